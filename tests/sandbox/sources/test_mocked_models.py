"""Each real SDK in a tool loop on mocks alone. One set of mocks serves every dialect."""

import json
import subprocess
from contextlib import closing
from itertools import islice
from typing import NamedTuple

import pytest
from google.genai.types import Part

from tests import node
from tests.support import sdks
from tests.support.cli import Retape

CONFIG = """
limits: {requests: 3}  # so that a loop which never ends fails at once
mocks:
  - when: {kind: llm, tool_result_contains: [sunny in Oslo, sunny in Tromsø]}
    reply: {tool: forecast, arguments: {city: Bergen}}
  - when: {kind: llm, tool_result_contains: sunny in Bergen}
    reply: {text: "It is sunny in all three ☀\\n\\nBring a \\"hat\\"."}
  - when: {kind: llm, prompt_contains: weather}
    reply:
      text: Let me look.
      tools:
        - {tool: forecast, arguments: {city: Oslo}}
        - {tool: forecast, arguments: {city: Tromsø}}
"""
QUESTION = "What is the weather in Oslo and Tromsø?"
PARAMETERS = {"type": "object", "properties": {"city": {"type": "string"}}}
FUNCTION = {"name": "forecast", "parameters": PARAMETERS}
EXPECTED = [
    ("Let me look.", [("forecast", {"city": "Oslo"}), ("forecast", {"city": "Tromsø"})]),
    ("", [("forecast", {"city": "Bergen"})]),
    ('It is sunny in all three ☀\n\nBring a "hat".', []),
]


class Turn(NamedTuple):
    """What an SDK made of one answer."""

    id: str | None
    text: str
    calls: list  # (id, name, arguments)
    tokens: tuple


def forecast(arguments):
    return {"sky": f"sunny in {arguments['city']}"}


def chat(url, stream):
    completions = sdks.Chat(url).client.chat.completions
    messages = [{"role": "user", "content": QUESTION}]
    ask = {"model": "m", "messages": messages, "tools": [{"type": "function", "function": FUNCTION}]}
    while True:
        if stream:
            with completions.stream(**ask, stream_options={"include_usage": True}) as events:
                reply = events.get_final_completion()
        else:
            reply = completions.create(**ask)
        message = reply.choices[0].message
        calls = [(c.id, c.function.name, json.loads(c.function.arguments)) for c in message.tool_calls or []]
        yield Turn(reply.id, message.content or "", calls, (reply.usage.prompt_tokens, reply.usage.completion_tokens))
        messages.append(message)
        messages += [{"role": "tool", "tool_call_id": id, "content": json.dumps(forecast(a))} for id, _, a in calls]


def responses(url, stream):
    api = sdks.Responses(url).client.responses
    items = [{"role": "user", "content": QUESTION}]
    ask = {"model": "m", "input": items, "tools": [{"type": "function", **FUNCTION}]}
    while True:
        if stream:
            with api.stream(**ask) as events:
                text = "".join(event.delta for event in events if event.type == "response.output_text.delta")
                reply = events.get_final_response()
            assert text == reply.output_text
        else:
            reply = api.create(**ask)
        calls = [(c.call_id, c.name, json.loads(c.arguments)) for c in reply.output if c.type == "function_call"]
        yield Turn(reply.id, reply.output_text, calls, (reply.usage.input_tokens, reply.usage.output_tokens))
        items += reply.output
        items += [
            {"type": "function_call_output", "call_id": id, "output": json.dumps(forecast(a))} for id, _, a in calls
        ]


def anthropic(url, stream):
    api = sdks.Anthropic(url).client.messages
    messages = [{"role": "user", "content": QUESTION}]
    tools = [{"name": "forecast", "input_schema": PARAMETERS}]
    ask = {"model": "m", "max_tokens": 99, "messages": messages, "tools": tools}
    while True:
        if stream:
            with api.stream(**ask) as events:
                reply = events.get_final_message()
        else:
            reply = api.create(**ask)
        text = "".join(block.text for block in reply.content if block.type == "text")
        calls = [(block.id, block.name, block.input) for block in reply.content if block.type == "tool_use"]
        assert reply.stop_reason == ("tool_use" if calls else "end_turn")
        yield Turn(reply.id, text, calls, (reply.usage.input_tokens, reply.usage.output_tokens))
        results = [{"type": "tool_result", "tool_use_id": id, "content": json.dumps(forecast(a))} for id, _, a in calls]
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]


def gemini(url, stream):
    client = sdks.Gemini(url).client  # it closes when the last reference to it goes
    conversation = client.chats.create(model="m", config={"tools": [{"function_declarations": [FUNCTION]}]})
    message = QUESTION
    while True:
        chunks = list(conversation.send_message_stream(message)) if stream else [conversation.send_message(message)]
        text = "".join(part.text or "" for chunk in chunks for part in chunk.parts or [])
        calls = [(call.id, call.name, call.args) for chunk in chunks for call in chunk.function_calls or []]
        usage = chunks[-1].usage_metadata
        yield Turn(chunks[-1].response_id, text, calls, (usage.prompt_token_count, usage.candidates_token_count))
        message = [Part(function_response={"id": id, "name": name, "response": forecast(a)}) for id, name, a in calls]


def gathered(events):
    """A Bedrock stream as the reply that `converse` gives. boto3 has no helper for it."""
    blocks, reply = {}, {}
    for event in events:
        [(kind, data)] = event.items()
        if kind == "contentBlockStart":
            blocks[data["contentBlockIndex"]] = {"toolUse": data["start"]["toolUse"] | {"input": ""}}
        elif kind == "contentBlockDelta" and "text" in data["delta"]:
            blocks.setdefault(data["contentBlockIndex"], {"text": ""})["text"] += data["delta"]["text"]
        elif kind == "contentBlockDelta":
            blocks[data["contentBlockIndex"]]["toolUse"]["input"] += data["delta"]["toolUse"]["input"]
        elif kind == "contentBlockStop" and (use := blocks[data["contentBlockIndex"]].get("toolUse")):
            use["input"] = json.loads(use["input"])
        else:
            reply |= data
    return reply | {"output": {"message": {"role": reply["role"], "content": list(blocks.values())}}}


def bedrock(url, stream):
    client = sdks.Bedrock(url).client
    messages = [{"role": "user", "content": [{"text": QUESTION}]}]
    tools = [{"toolSpec": {"name": "forecast", "inputSchema": {"json": PARAMETERS}}}]
    ask = {"modelId": "m", "messages": messages, "toolConfig": {"tools": tools}}
    while True:
        reply = gathered(client.converse_stream(**ask)["stream"]) if stream else client.converse(**ask)
        message, usage = reply["output"]["message"], reply["usage"]
        text = "".join(block.get("text", "") for block in message["content"])
        uses = [block["toolUse"] for block in message["content"] if "toolUse" in block]
        calls = [(use["toolUseId"], use["name"], use["input"]) for use in uses]
        assert reply["stopReason"] == ("tool_use" if calls else "end_turn")
        yield Turn(None, text, calls, (usage["inputTokens"], usage["outputTokens"]))
        results = [{"toolResult": {"toolUseId": id, "content": [{"json": forecast(a)}]}} for id, _, a in calls]
        messages += [message, {"role": "user", "content": results}]


def ollama(url, stream):
    client = sdks.Ollama(url).client
    messages = [{"role": "user", "content": QUESTION}]
    while True:
        reply = client.chat("m", messages, tools=[{"type": "function", "function": FUNCTION}], stream=stream)
        chunks = list(reply) if stream else [reply]
        text = "".join(chunk.message.content or "" for chunk in chunks)
        asked = [call for chunk in chunks for call in chunk.message.tool_calls or []]
        calls = [(None, call.function.name, call.function.arguments) for call in asked]
        yield Turn(None, text, calls, (chunks[-1].prompt_eval_count, chunks[-1].eval_count))
        messages.append({"role": "assistant", "content": text, "tool_calls": asked})
        messages += [{"role": "tool", "tool_name": name, "content": json.dumps(forecast(a))} for _, name, a in calls]


LOOPS = {
    "openai-chat": chat,
    "openai-responses": responses,
    "anthropic": anthropic,
    "gemini": gemini,
    "bedrock": bedrock,
    "ollama": ollama,
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with closing(Retape(tmp_path_factory.mktemp("mocks"))) as retape:
        retape.write("retape.yaml", CONFIG)
        with retape.serve() as server:
            yield server


def assert_finished(turns, trace, dialect, stream):
    """The SDK saw what the mocks say, and the trace says what the SDK saw."""
    assert [(turn.text, [(name, arguments) for _, name, arguments in turn.calls]) for turn in turns] == EXPECTED
    call_ids = [id for turn in turns for id, _, _ in turn.calls]
    if dialect not in ("gemini", "ollama"):  # they may match a result to its call by name
        assert len(set(call_ids) - {None, ""}) == 3
    if dialect not in ("bedrock", "ollama"):  # their answers have no id
        assert len({turn.id for turn in turns} - {None, ""}) == 3
    assert 0 < turns[0].tokens[0] < turns[1].tokens[0] < turns[2].tokens[0]
    assert all(turn.tokens[1] > 0 for turn in turns)

    assert (trace["outcome"]["status"], trace["counts"]["mocked"], trace["manifest"]["models"]) == (0, 3, ["m"])
    for step, turn, answered in zip(trace["steps"], turns, [[], turns[0].calls, turns[1].calls], strict=True):
        llm = step["llm"]
        assert (llm["dialect"], llm["streamed"], llm["text"]) == (dialect, stream, turn.text)
        assert llm["finish"] == ("tool_calls" if turn.calls else "stop")
        assert (llm["input_tokens"], llm["output_tokens"]) == tuple(turn.tokens)
        for traced, (id, name, arguments) in zip(llm["tool_calls"], turn.calls, strict=True):
            assert (traced["name"], traced["arguments"]) == (name, arguments)
            assert traced["id"] == id or dialect == "ollama"  # its SDK drops ids
        for traced, (id, name, arguments) in zip(llm["tool_results"], answered, strict=True):
            content = traced["content"]
            # Each SDK wraps a result in its own way.
            assert str(forecast(arguments)) in str(json.loads(content) if isinstance(content, str) else content)
            assert traced["id"] == id if id else traced["name"] == name


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("dialect", LOOPS)
def test_each_python_sdk_finishes_a_tool_loop_with_the_same_ids_every_run(server, dialect, stream):
    runs = [server.open(), server.open()]
    first, second = (list(islice(LOOPS[dialect](run["url"], stream), len(EXPECTED))) for run in runs)
    assert first == second
    for run in runs:
        assert_finished(first, server.close(run), dialect, stream)


def test_the_npm_openai_package_finishes_a_tool_loop_with_the_same_ids_every_run(server, retape):
    command = node.command("openai_tool_loop.js")
    cases = [(dialect, stream) for dialect in ("openai-chat", "openai-responses") for stream in (False, True)] * 2
    runs = [server.open() for _ in cases]
    jobs = json.dumps([[run["url"], *case] for run, case in zip(runs, cases, strict=True)])
    output = subprocess.run([*command, jobs], env=retape.env, stdout=subprocess.PIPE, check=True).stdout
    loops = [[Turn(**turn) for turn in json.loads(line)] for line in output.splitlines()]
    assert loops[:4] == loops[4:]
    for turns, run, case in zip(loops, runs, cases, strict=True):
        assert_finished(turns, server.close(run), *case)
