"""Cohere, Groq, and the models on Bedrock and Vertex, through their own SDKs."""

import json
import re
import urllib.request

import anthropic
import cohere
import groq
import pytest
from google import genai
from google.oauth2.credentials import Credentials

from tests.support import model_output, sdks
from tests.support.servers import sse

ARGUMENTS = {"city": "Paris"}
MOCKS = """
mocks:
  - {when: {tool_result_contains: sunny}, reply: {text: "It is {{request.tool_results[0].sky}} in Paris today."}}
  - reply: {tool: weather, arguments: {city: Paris}}
"""
RESULT = '{"sky": "sunny"}'


class Cohere:
    """`turn` returns the text, the calls and the output tokens. Given an `id`, it sends that call's result too."""

    upstream, rate_limit = "cohere", cohere.TooManyRequestsError

    def __init__(self, url):
        self.client = cohere.ClientV2("test", base_url=f"{url}/cohere", max_retries=0)

    def history(self, id, content):
        call = {"id": id, "type": "function", "function": {"name": "weather", "arguments": json.dumps(ARGUMENTS)}}
        more = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": id, "content": content}]
        return [{"role": "user", "content": "Weather?"}, *(more if id else [])]

    def turn(self, streamed, id=None):
        asked = {
            "model": "command-a",
            "messages": self.history(id, [{"type": "document", "document": {"data": RESULT}}]),
        }
        if not streamed:
            answer = self.client.chat(**asked)
            calls = [(c.function.name, json.loads(c.function.arguments)) for c in answer.message.tool_calls or []]
            return "".join(b.text for b in answer.message.content or []), calls, answer.usage.tokens.output_tokens
        *events, last = self.client.chat_stream(**asked)
        if last.delta.error:  # the SDK leaves this to its caller
            raise cohere.ServiceUnavailableError(last.delta.error)
        text = "".join(e.delta.message.content.text for e in events if e.type == "content-delta")
        parts = [
            e.delta.message.tool_calls.function for e in events if e.type in ("tool-call-start", "tool-call-delta")
        ]
        return text, joined(parts), last.delta.usage.tokens.output_tokens


def joined(parts):
    return [(parts[0].name, json.loads("".join(part.arguments for part in parts)))] if parts else []


class Groq(Cohere):
    upstream, rate_limit = "groq", groq.RateLimitError

    def __init__(self, url):
        self.client = groq.Groq(api_key="test", base_url=f"{url}/groq", max_retries=0)

    def turn(self, streamed, id=None):
        answer = self.client.chat.completions.create(model="llama", messages=self.history(id, RESULT), stream=streamed)
        if not streamed:
            said = answer.choices[0].message
            return (
                said.content or "",
                joined([c.function for c in said.tool_calls or []]),
                answer.usage.completion_tokens,
            )
        chunks = list(answer)
        said = [chunk.choices[0].delta for chunk in chunks]
        calls = joined([call.function for delta in said for call in delta.tool_calls or []])
        return "".join(delta.content or "" for delta in said), calls, chunks[-1].x_groq.usage.completion_tokens


class ClaudeOnBedrock:
    upstream, rate_limit = "bedrock", anthropic.RateLimitError

    def __init__(self, url):
        keys = {"aws_access_key": "test", "aws_secret_key": "test", "aws_region": "us-east-1"}
        self.client = anthropic.AnthropicBedrock(base_url=f"{url}/bedrock", max_retries=0, **keys)

    def turn(self, streamed, id=None):
        more = [
            {"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": "weather", "input": ARGUMENTS}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": RESULT}]},
        ]
        messages = [{"role": "user", "content": "Weather?"}, *(more if id else [])]
        asked = {"model": "claude-x", "max_tokens": 99, "messages": messages}
        if streamed:
            with self.client.messages.stream(**asked) as stream:
                answer = stream.get_final_message()
        else:
            answer = self.client.messages.create(**asked)
        calls = [(block.name, block.input) for block in answer.content if block.type == "tool_use"]
        return "".join(b.text for b in answer.content if b.type == "text"), calls, answer.usage.output_tokens


class ClaudeOnVertex(ClaudeOnBedrock):
    upstream = "vertex"

    def __init__(self, url):
        account = {"region": "global", "project_id": "p", "access_token": "test"}
        self.client = anthropic.AnthropicVertex(base_url=f"{url}/vertex/v1", max_retries=0, **account)


class GeminiOnVertex:
    upstream, rate_limit = "vertex", genai.errors.ClientError

    def __init__(self, url):
        options = {"base_url": f"{url}/vertex", "retry_options": {"attempts": 1}}
        account = {"project": "p", "location": "global", "credentials": Credentials("test")}
        self.client = genai.Client(vertexai=True, http_options=options, **account)

    def turn(self, streamed, id=None):
        more = [
            {"role": "model", "parts": [{"function_call": {"name": "weather", "args": ARGUMENTS}}]},
            {"role": "user", "parts": [{"function_response": {"name": "weather", "response": json.loads(RESULT)}}]},
        ]
        contents = [{"role": "user", "parts": [{"text": "Weather?"}]}, *(more if id else [])]
        ask = self.client.models.generate_content_stream if streamed else self.client.models.generate_content
        answer = ask(model="gemini-x", contents=contents)
        chunks = list(answer) if streamed else [answer]
        parts = [part for chunk in chunks for part in chunk.candidates[0].content.parts]
        calls = [(part.function_call.name, part.function_call.args) for part in parts if part.function_call]
        return "".join(part.text or "" for part in parts), calls, chunks[-1].usage_metadata.candidates_token_count


class Nova(sdks.Bedrock):
    @property
    def rate_limit(self):
        return self.client.exceptions.ThrottlingException

    def turn(self, streamed, id=None):
        more = [
            {"role": "assistant", "content": [{"toolUse": {"toolUseId": id, "name": "weather", "input": ARGUMENTS}}]},
            {"role": "user", "content": [{"toolResult": {"toolUseId": id, "content": [{"text": RESULT}]}}]},
        ]
        messages = [{"role": "user", "content": [{"text": "Weather?"}]}, *(more if id else [])]
        asked = {"modelId": "us.amazon.nova-pro-v1:0", "body": json.dumps({"messages": messages})}
        if not streamed:
            answer = self.client.invoke_model(**asked)
            blocks = json.load(answer["body"])["output"]["message"]["content"]
            calls = [(b["toolUse"]["name"], b["toolUse"]["input"]) for b in blocks if "toolUse" in b]
            count = answer["ResponseMetadata"]["HTTPHeaders"]["x-amzn-bedrock-output-token-count"]
            return "".join(block.get("text", "") for block in blocks), calls, int(count)
        stream = self.client.invoke_model_with_response_stream(**asked)["body"]
        events = [json.loads(event["chunk"]["bytes"]) for event in stream]
        names = [e["contentBlockStart"]["start"]["toolUse"]["name"] for e in events if "contentBlockStart" in e]
        said = [e["contentBlockDelta"]["delta"] for e in events if "contentBlockDelta" in e]
        calls = [(name, json.loads("".join(delta["toolUse"]["input"] for delta in said))) for name in names]
        count = events[-1]["amazon-bedrock-invocationMetrics"]["outputTokenCount"]
        return "".join(delta.get("text", "") for delta in said), calls, count


each_sdk = pytest.mark.parametrize("sdk", [Cohere, Groq, ClaudeOnBedrock, ClaudeOnVertex, GeminiOnVertex, Nova])


def conversations(client, id="call_1"):
    return [client.turn(streamed, each) for streamed in (False, True) for each in (None, id)]


@each_sdk
def test_a_conversation_is_mocked_recorded_and_replayed_with_other_call_ids(retape, sdk):
    retape.write("mocks.yaml", MOCKS)
    with retape.serve("--config", "mocks.yaml", "-c", "none.yaml") as model:
        route = f"-u{sdk.upstream}={model.url}/{sdk.upstream}"
        with retape.serve("--mode", "record", route) as server:
            recorded = conversations(sdk(server.url))
    assert [turn[:2] for turn in recorded] == [("", [("weather", ARGUMENTS)]), ("It is sunny in Paris today.", [])] * 2
    with retape.serve("--trace", "trace.json") as server:
        assert conversations(sdk(server.url), "another") == recorded
    read = [step["llm"] for step in retape.trace()["steps"]]
    calls = [[(call["name"], call["arguments"]) for call in llm["tool_calls"]] for llm in read]
    assert [(llm["text"], made, llm["output_tokens"]) for llm, made in zip(read, calls, strict=True)] == recorded
    assert ["sunny" in str(llm["tool_results"]) for llm in read] == [False, True] * 2
    assert all(llm["model"] and llm["input_tokens"] for llm in read)
    assert not any("unread" in step or "uncounted" in step for step in retape.trace()["steps"])


def under(retape, rule):
    retape.write("retape.yaml", MOCKS)
    retape.write("faults.yaml", f"rules: [{rule}]")
    return retape.serve("--faults", "faults.yaml", "--trace", "trace.json")


@each_sdk
def test_faults_change_what_the_model_says_and_keep_its_usage(retape, sdk):
    with under(retape, "{fault: unknown_tool, tool: wether}, {fault: truncated}") as server:
        turns = conversations(sdk(server.url))
    assert turns == [("", [("wether", ARGUMENTS)], 6), ("It is sunny", [], 7)] * 2


@each_sdk
def test_a_fault_reaches_a_tools_result_in_the_request(retape, sdk):
    with under(retape, "{fault: tool_error, when: {kind: tool_result, tool: weather}}") as server:
        assert sdk(server.url).turn(False, "call_1")[1] == [("weather", ARGUMENTS)]
    assert "sunny" not in str(retape.trace()["steps"][0]["llm"]["tool_results"])


@each_sdk
def test_the_sdk_raises_its_own_errors(retape, upstream, sdk):
    with under(retape, "{fault: rate_limit}") as server, pytest.raises((client := sdk(server.url)).rate_limit):
        client.turn(False)
    busy = pytest.raises(Exception, match=r"(?i)overloaded|unavailable|too many requests")
    with under(retape, "{fault: stream_error, after: 2}") as server, busy as caught:
        sdk(server.url).turn(True, "call_1")
    assert re.match("cohere|groq|anthropic|google|botocore", type(caught.value).__module__)
    [step] = retape.trace()["steps"]
    assert step["llm"]["error"] in str(caught.value)
    retape.write("retape.yaml", "{}")
    with retape.serve(f"-u{sdk.upstream}={upstream().url}") as server, pytest.raises(Exception, match="no cassette at"):
        sdk(server.url).turn(False)


def cohere_event(kind, index=0, **said):
    return {"type": kind, "index": index, "delta": {"message": said}}


def test_coheres_own_stream_is_read_with_its_plan_thinking_and_parallel_calls(retape, upstream):
    usage = {
        "billed_units": {"input_tokens": 5, "output_tokens": 3},
        "tokens": {"input_tokens": 90.0, "output_tokens": 8.0},
    }
    events = [
        {
            "id": "a",
            "type": "message-start",
            "delta": {"message": {"role": "assistant", "content": [], "tool_plan": ""}},
        },
        cohere_event("content-start", content={"type": "thinking", "thinking": ""}),
        cohere_event("content-delta", content={"thinking": "Two cities."}),
        cohere_event("tool-plan-delta", tool_plan="I will look."),
        *(
            cohere_event("tool-call-start", n, tool_calls={"id": f"c{n}", "function": {"name": "weather"}})
            for n in (0, 1)
        ),
        *(cohere_event("tool-call-delta", n, tool_calls={"function": {"arguments": f'{{"n": {n}}}'}}) for n in (1, 0)),
        {"type": "message-end", "delta": {"finish_reason": "TOOL_CALL", "usage": usage}},
    ]
    service = upstream(lambda h: h.stream(model_output.sse(*events, "[DONE]")[1]))
    with retape.record(service, "--trace", "trace.json", name="any") as server:
        server.send("/any/v2/chat", json={"model": "m", "messages": [], "stream": True})
    [step] = retape.trace()["steps"]
    assert [(call["id"], call["arguments"]) for call in step["llm"]["tool_calls"]] == [
        ("c0", {"n": 0}),
        ("c1", {"n": 1}),
    ]
    assert [step["llm"][key] for key in ("text", "input_tokens", "output_tokens")] == ["", 90, 8]
    assert "unread" not in step


def test_cohere_streams_lines_to_a_client_that_accepts_only_json(retape, upstream):
    asked = {"json": {"model": "m", "messages": [], "stream": True}, "headers": {"Accept": "application/json"}}
    with under(retape, "{fault: unknown_tool, tool: wether}") as server:
        lines = server.send("/cohere/v2/chat", **asked).body.splitlines(keepends=True)
    assert json.loads(lines[1])["delta"]["message"]["tool_calls"]["function"]["name"] == "wether"
    retape.write("retape.yaml", "{}")
    service = upstream(lambda h: h.stream(lines, "application/stream+json"))
    with retape.record(service, "--trace", "trace.json", name="cohere") as server:
        server.send("/cohere/v2/chat", **asked)
    assert [call["name"] for call in retape.trace()["steps"][0]["llm"]["tool_calls"]] == ["wether"]


def test_groqs_usage_survives_a_fault_under_any_name(retape, upstream):
    last = {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}
    last["x_groq"] = {"id": "req_1", "usage": {"prompt_tokens": 5, "completion_tokens": 3, "total_tokens": 8}}
    first = {"choices": [{"index": 0, "delta": {"content": "One two"}}], "x_groq": {"id": "req_1"}}
    service = upstream(lambda h: h.stream(sse(first, last, "[DONE]")))
    retape.write("faults.yaml", "rules: [{fault: truncated}]")
    with retape.record(service, "--faults", "faults.yaml", name="any") as server:
        client = Groq(server.url)
        client.client.base_url = f"{server.url}/any"
        assert client.turn(True) == ("One", [], 3)


@pytest.mark.parametrize(
    ("path", "answer", "count"),
    [
        ("/cohere/v2/embed", {"embeddings": {}, "meta": {"billed_units": {"input_tokens": 4}}}, 4),
        (
            "/vertex/v1/publishers/google/models/text-embedding-005:predict",
            {"predictions": [{"embeddings": {"statistics": {"token_count": n}}} for n in (2, 3)]},
            5,
        ),
        ("/vertex/v1/publishers/anthropic/models/count-tokens:rawPredict", {"input_tokens": 9}, None),
    ],
)
def test_embeddings_are_counted_and_a_count_of_tokens_is_free(retape, upstream, path, answer, count):
    service = upstream(lambda h: h.reply(answer))
    with retape.record(service, "--trace", "trace.json", name=path.split("/")[1]) as server:
        server.send(path, json={"model": "m", "messages": [], "anthropic_version": "v"})
    [step] = retape.trace()["steps"]
    assert (step["llm"]["input_tokens"], "unread" in step, "uncounted" in step) == (count, False, False)


@pytest.mark.parametrize(
    "path",
    [
        "/mistral/v1/chat/completions",
        "/vertex/v1/projects/p/locations/l/publishers/mistralai/models/mistral-small:streamRawPredict",
    ],
)
def test_a_mock_streams_a_tool_call_whole_as_mistrals_sdk_requires(retape, path):
    retape.write("retape.yaml", MOCKS)
    asked = {"model": "mistral-small", "messages": [{"role": "user", "content": "Weather?"}], "stream": True}
    with retape.serve() as server:
        request = urllib.request.Request(server.url + path, json.dumps(asked).encode())
        request.add_header("Content-Type", "application/json")
        with urllib.request.urlopen(request) as response:
            chunks = [json.loads(data) for data in re.findall(r"data: (\{.*)", response.read().decode())]
    pieces = [call["function"] for chunk in chunks for call in chunk["choices"][0]["delta"].get("tool_calls", [])]
    assert [(piece["name"], json.loads(piece["arguments"])) for piece in pieces] == [("weather", ARGUMENTS)]
