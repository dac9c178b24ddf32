"""Real recordings of each dialect, asked again through that dialect's own SDK."""

import json
from dataclasses import dataclass, field
from urllib.parse import unquote

from tests.support import corpus, sdks


@dataclass
class Seen:
    """What an SDK made of an answer."""

    text: str = ""
    calls: list = field(default_factory=list)  # (name, arguments as the SDK gave them)
    finish: str | None = None
    refusal: str | None = None


def _passed(request, *names):
    known = {name: request[name] for name in names if name in request}
    return known | {"extra_body": {k: v for k, v in request.items() if k not in known and k != "stream"}}


def chat(url, recorded):
    request, completions = recorded.request, sdks.Chat(url).client.chat.completions
    if request.get("stream"):
        # The SDK's own accumulator, which unlike .stream() does not raise at a finish reason.
        from openai.lib.streaming.chat import ChatCompletionStreamState

        state = ChatCompletionStreamState()
        for chunk in completions.create(**_passed(request, "model", "messages", "stream")):
            state.handle_chunk(chunk)
        choice = state.current_completion_snapshot.choices[0]
    else:
        choice = completions.create(**_passed(request, "model", "messages", "stream")).choices[0]
    calls = [(call.function.name, call.function.arguments) for call in choice.message.tool_calls or []]
    return Seen(choice.message.content or "", calls, choice.finish_reason, choice.message.refusal)


def responses(url, recorded):
    request = recorded.request
    response = sdks.Responses(url).client.responses.create(**_passed(request, "model", "input", "stream"))
    if request.get("stream"):
        events = list(response)
        text = "".join(event.delta for event in events if event.type == "response.output_text.delta")
        if not hasattr(events[-1], "response"):
            return Seen(text)
        response = events[-1].response
        assert text == response.output_text
    calls = [(item.name, item.arguments) for item in response.output if item.type == "function_call"]
    parts = [part for item in response.output if item.type == "message" for part in item.content]
    finish = response.incomplete_details.reason if response.incomplete_details else response.status
    return Seen(response.output_text, calls, finish, next((p.refusal for p in parts if p.type == "refusal"), None))


def anthropic(url, recorded):
    request, messages = recorded.request, sdks.Anthropic(url).client.with_options(timeout=60).messages
    options = _passed(request, "model", "messages", "max_tokens")
    options["extra_query"] = {"beta": "true"} if "beta=true" in recorded.url else {}
    if request.get("stream"):
        with messages.stream(**options) as stream:
            message = stream.get_final_message()
    else:
        message = messages.create(**options, **({"stream": False} if "stream" in request else {}))
    calls = [(block.name, block.input) for block in message.content if block.type == "tool_use"]
    return Seen("".join(block.text for block in message.content if block.type == "text"), calls, message.stop_reason)


def gemini(url, recorded):
    client = sdks.Gemini(url).client
    model, _, method = recorded.url.partition("/models/")[2].partition(":")
    # The recorded body goes out as it is, whatever today's SDK would make of the same arguments.
    config = {"http_options": {"api_version": "v1beta", "extra_body": recorded.request}}
    config["automatic_function_calling"] = {"disable": True}
    ask = {"model": model, "contents": "replaced", "config": config}
    chunks = (
        list(client.models.generate_content_stream(**ask))
        if "stream" in method
        else [client.models.generate_content(**ask)]
    )
    parts = [part for chunk in chunks for part in chunk.parts or []]
    calls = [(part.function_call.name, part.function_call.args) for part in parts if part.function_call]
    finish = chunks[-1].candidates[0].finish_reason
    return Seen("".join(part.text or "" for part in parts if not part.thought), calls, finish and finish.value)


def bedrock(url, recorded):
    client = sdks.Bedrock(url).client
    ask = {"modelId": unquote(recorded.url.split("/")[-2]), **recorded.request}
    if not recorded.url.endswith("-stream"):
        reply = client.converse(**ask)
        blocks = reply["output"]["message"]["content"]
        calls = [(block["toolUse"]["name"], block["toolUse"]["input"]) for block in blocks if "toolUse" in block]
        return Seen("".join(block.get("text", "") for block in blocks), calls, reply["stopReason"])
    seen = Seen()
    for event in client.converse_stream(**ask)["stream"]:
        delta = event.get("contentBlockDelta", {}).get("delta", {})
        seen.text += delta.get("text", "")
        if start := event.get("contentBlockStart", {}).get("start", {}).get("toolUse"):
            seen.calls.append((start["name"], ""))
        if "toolUse" in delta:
            seen.calls[-1] = (seen.calls[-1][0], seen.calls[-1][1] + delta["toolUse"]["input"])
        seen.finish = event.get("messageStop", {}).get("stopReason", seen.finish)
    return seen


def ollama(url, recorded):
    reply = sdks.Ollama(url).client.chat(**recorded.request)
    chunks = list(reply) if recorded.request["stream"] else [reply]
    calls = [
        (call.function.name, call.function.arguments) for chunk in chunks for call in chunk.message.tool_calls or []
    ]
    return Seen("".join(chunk.message.content for chunk in chunks), calls, chunks[-1].done_reason)


def real(name, url_part="", number=0):
    return [recorded for recorded in corpus.read(f"vcr/{name}") if url_part in recorded.url][number]


def made_up(url, request, answer):
    """For what the corpus lacks."""
    lines = answer if isinstance(answer, list) else [answer]
    body = "".join(json.dumps(line) + "\n" for line in lines).encode()
    return corpus.Recorded("POST", url, {}, json.dumps(request).encode(), 200, body)
