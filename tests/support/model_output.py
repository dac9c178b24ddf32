"""Every way in which a model's output can hold a call, as it goes over the wire. Each takes 5 tokens in and 3 out."""

import base64
import json
import struct
from typing import Any, NamedTuple
from zlib import crc32

ARGUMENTS = {"path": "/"}
TEXT = json.dumps(ARGUMENTS)


class Stream(NamedTuple):
    media_type: str
    events: list


class Sent(NamedTuple):
    """One request, and what the upstream answers."""

    path: str
    body: Any  # None for a GET
    answer: Any
    headers: dict = {}


def sse(*events):
    def framed(event):
        name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
        return f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()

    return Stream("text/event-stream", [framed(event) for event in events])


def lines(*events):
    return Stream("application/x-ndjson", [f"{json.dumps(event)}\n".encode() for event in events])


def frames(*events):
    def framed(name, event):
        headers = {":event-type": name, ":message-type": "event", ":content-type": "application/json"}
        head = b"".join(
            struct.pack(f">B{len(k)}sBH", len(k), k.encode(), 7, len(v)) + v.encode() for k, v in headers.items()
        )
        payload = json.dumps(event).encode()
        lengths = struct.pack(">II", len(head) + len(payload) + 16, len(head))
        message = lengths + struct.pack(">I", crc32(lengths)) + head + payload
        return message + struct.pack(">I", crc32(message))

    return Stream("application/vnd.amazon.eventstream", [framed(*event) for event in events])


def cut(sent, events):
    return sent._replace(answer=sent.answer._replace(events=sent.answer.events[:events]))


USER = [{"role": "user", "content": "go"}]
CHAT_USAGE = {"prompt_tokens": 5, "completion_tokens": 3, "total_tokens": 8}
USAGE = {"input_tokens": 5, "output_tokens": 3}


def function(name="wipe", arguments=TEXT, id="c1"):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def chat(*messages, usage=CHAT_USAGE, finish="stop", **request):
    choices = [
        {"index": n, "message": {"role": "assistant", **m}, "finish_reason": finish} for n, m in enumerate(messages)
    ]
    answer = {"id": "c", "object": "chat.completion", "model": "m", "choices": choices, "usage": usage}
    return Sent("/openai/chat/completions", {"model": "m", "messages": USER, **request}, answer)


def chat_stream(*deltas, usage=CHAT_USAGE, finish="stop", choice=0, **request):
    pieces = [{"index": 0, "delta": {"content": "Hi"}}, *({"index": choice, "delta": each} for each in deltas)]
    pieces += [{"index": n, "delta": {}, "finish_reason": finish} for n in range(choice + 1)]
    chunks = [{"choices": [piece]} for piece in pieces] + [{"choices": [], "usage": usage}] * bool(usage)
    return chat(stream=True, **request)._replace(answer=sse(*chunks, "[DONE]"))


def response(*items, status="completed", **more):
    usage = USAGE if status == "completed" else None
    return {"id": "resp_1", "object": "response", "status": status, "output": list(items), "usage": usage, **more}


def responses(*items, streamed=False, **request):
    whole = response(*items)
    events = [{"type": "response.created", "response": response(status="in_progress")}]
    for n, item in enumerate(items):
        events += [{"type": f"response.output_item.{e}", "output_index": n, "item": item} for e in ("added", "done")]
    answer = sse(*events, {"type": "response.completed", "response": whole}) if streamed else whole
    return Sent("/openai/responses", {"model": "m", "input": "go", "stream": streamed, **request}, answer)


def background(*items, upstream="openai"):
    """Started, polled, fetched, and fetched again."""
    start = Sent(f"/{upstream}/responses", {"model": "m", "input": "go", "background": True}, response(status="queued"))
    answers = [response(*items, status="in_progress"), response(*items), response(*items)]
    return [start, *(Sent(f"/{upstream}/responses/resp_1", None, answer) for answer in answers)]


def message(*blocks, usage=USAGE, **more):
    return {"type": "message", "model": "m", "content": list(blocks), "stop_reason": "end_turn", "usage": usage, **more}


def message_events(*blocks, usage=USAGE):
    yield {"type": "message_start", "message": message(stop_reason=None, usage={**USAGE, "output_tokens": 1})}
    for index, block in enumerate(blocks):
        opening = {**block, "input": {}} if "input" in block else block
        yield {"type": "content_block_start", "index": index, "content_block": opening}
        if "input" in block:
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
    yield {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}
    yield {"type": "message_stop"}


def anthropic(*blocks, streamed=False, usage=USAGE, **request):
    answer = sse(*message_events(*blocks, usage=usage)) if streamed else message(*blocks, usage=usage)
    return Sent("/anthropic/v1/messages", {"model": "m", "messages": USER, "stream": streamed, **request}, answer)


def use(name="wipe", kind="tool_use", **more):
    return {"type": kind, "id": "t1", "name": name, "input": ARGUMENTS, **more}


GEMINI_USAGE = {"promptTokenCount": 5, "candidatesTokenCount": 3}


def candidate(*parts, **more):
    return {"content": {"role": "model", "parts": list(parts)}, **more}


def gemini(*candidates, streamed=False, usage=GEMINI_USAGE, **request):
    numbered = [{**each, "index": n} for n, each in enumerate(candidates)]
    whole = {"candidates": [{**each, "finishReason": "STOP"} for each in numbered], "usageMetadata": usage}
    ending = {**whole, "candidates": [{"index": each["index"], "finishReason": "STOP"} for each in numbered]}
    answer = sse(*({"candidates": [each], "usageMetadata": usage} for each in numbered), ending) if streamed else whole
    action = "streamGenerateContent?alt=sse" if streamed else "generateContent"
    return Sent(f"/gemini/v1beta/models/m:{action}", {"contents": [{"parts": [{"text": "go"}]}], **request}, answer)


CONVERSE_USAGE = {"inputTokens": 5, "outputTokens": 3}
TOOL_USE = {"toolUseId": "t1", "name": "wipe", "input": ARGUMENTS}


def converse_events(*blocks):
    yield "messageStart", {"role": "assistant"}
    for index, block in enumerate(blocks):
        if made := block.get("toolUse"):
            start = {key: value for key, value in made.items() if key != "input"}
            yield "contentBlockStart", {"contentBlockIndex": index, "start": {"toolUse": start}}
            block = {"toolUse": {"input": json.dumps(made["input"])}}
        yield "contentBlockDelta", {"contentBlockIndex": index, "delta": block}
    yield "messageStop", {"stopReason": "end_turn"}
    yield "metadata", {"usage": CONVERSE_USAGE}


def converse(*blocks, streamed=False):
    whole = {"output": {"message": {"content": list(blocks)}}, "stopReason": "end_turn", "usage": CONVERSE_USAGE}
    answer = frames(*converse_events(*blocks)) if streamed else whole
    return Sent("/bedrock/model/m/converse" + "-stream" * streamed, {"messages": USER}, answer)


def invoke(answer):
    counts = {"X-Amzn-Bedrock-Input-Token-Count": "5", "X-Amzn-Bedrock-Output-Token-Count": "3"}
    return Sent("/bedrock/model/m/invoke", {"messages": USER}, answer, counts)


def invoke_stream(*events):
    *early, last = events
    last = {**last, "amazon-bedrock-invocationMetrics": {"inputTokenCount": 5, "outputTokenCount": 3}}
    chunks = (("chunk", {"bytes": base64.b64encode(json.dumps(each).encode()).decode()}) for each in [*early, last])
    return Sent("/bedrock/model/m/invoke-with-response-stream", {"messages": USER}, frames(*chunks))


def ollama(said, streamed=False):
    ending = {"model": "m", "done": True, "prompt_eval_count": 5, "eval_count": 3}
    answer = (
        lines({"message": said, "done": False}, {"message": {}, **ending}) if streamed else {"message": said, **ending}
    )
    return Sent("/ollama/api/chat", {"model": "m", "messages": USER, "stream": streamed}, answer)


def thread_run(status, *calls, **more):
    action = {"submit_tool_outputs": {"tool_calls": list(calls)}} if calls else None
    usage = CHAT_USAGE if status == "completed" else None
    return {"id": "run_1", "object": "thread.run", "status": status, "required_action": action, "usage": usage, **more}


def assistant(*calls):
    run = "/openai/threads/t/runs"
    waiting = Sent(f"{run}/run_1", None, thread_run("requires_action", *calls))
    return [
        *(Sent(run, {"assistant_id": "a"}, thread_run("queued")), waiting, waiting),
        Sent(f"{run}/run_1/submit_tool_outputs", {"tool_outputs": []}, thread_run("queued")),
        Sent(f"{run}/run_1", None, thread_run("completed")),
    ]


def assistant_stream(*calls):
    step = {"object": "thread.run.step", "run_id": "run_1", "step_details": {"tool_calls": list(calls)}}
    events = sse(thread_run("queued"), step, thread_run("completed"), "[DONE]")
    return Sent("/openai/threads/runs", {"assistant_id": "a", "stream": True}, events)


def interaction(*steps, streamed=False):
    ending = {"id": "i1", "status": "completed", "usage": {"total_input_tokens": 5, "total_output_tokens": 3}}
    events = [{"event_type": "step.start", "index": n, "step": step} for n, step in enumerate(steps)]
    stream = sse(*events, {"event_type": "interaction.completed", "interaction": ending})
    answer = stream if streamed else {**ending, "steps": list(steps)}
    return Sent("/gemini/v1beta/interactions", {"model": "m", "input": "go"}, answer)


def openai_batch(body):
    job, line = {"id": "b1", "object": "batch"}, {"custom_id": "1", "response": {"body": body}}
    return [
        Sent("/openai/batches", {"input_file_id": "f1"}, {**job, "status": "validating"}),
        Sent("/openai/batches/b1", None, {**job, "status": "completed", "output_file_id": "f2"}),
        Sent("/openai/files/f2/content", None, json.dumps(line) + "\n"),
    ]


def anthropic_batch(body):
    line = {"custom_id": "1", "result": {"type": "succeeded", "message": body}}
    return [
        Sent("/anthropic/v1/messages/batches", {"requests": []}, {"id": "b1", "type": "message_batch"}),
        Sent("/anthropic/v1/messages/batches/b1", None, {"id": "b1", "type": "message_batch"}),
        Sent("/anthropic/v1/messages/batches/b1/results", None, json.dumps(line) + "\n"),
    ]


def gemini_batch(body):
    output = {"inlinedResponses": {"inlinedResponses": [{"response": body}]}}
    return [
        Sent("/gemini/v1beta/models/m:batchGenerateContent", {"batch": {}}, {"name": "batches/b1"}),
        Sent("/gemini/v1beta/batches/b1", None, {"name": "batches/b1", "metadata": {"output": output}}),
    ]


def mcp(tool="wipe", arguments=ARGUMENTS):
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
    return Sent("/files/mcp", body, {"jsonrpc": "2.0", "id": 1, "result": {"content": []}})
