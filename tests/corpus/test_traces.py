"""The trace of real recordings, against what each provider's own SDK reads from them and what their files say."""

import hashlib
import json
from contextlib import closing
from typing import NamedTuple

import pytest

from retape import __version__
from tests.support import corpus, recorded_calls
from tests.support.cli import Retape, send

pytestmark = corpus.needed


class Case(NamedTuple):
    dialect: str
    file: str
    number: int
    streamed: bool
    model: str
    tokens: tuple[int, int]
    temperature: float | None = None
    result: tuple[str, str] | None = None  # the call's id or the tool's name, and the result's text


CHAT_LOOP = "llm__openai-chat-agent-loop.yaml"
CHAT_STREAM = "opentelemetry-python-contrib__openai-chat-stream-tools.yaml"
RESPONSES_LOOP = "llm__openai-responses-agent-loop.yaml"
MIXED_LOOP = "pydantic-ai__gemini-anthropic-agent-loop.yaml"
GEMINI_STREAM = "pydantic-ai__gemini-sse-tool.yaml"
BEDROCK_LOOP = "langchain-aws__bedrock-agent-loop-stream.yaml.gz"
# The figures are copied from the files. The corpus has no Ollama answer that is not streamed.
CASES = [
    Case(
        "openai-chat",
        CHAT_LOOP,
        1,
        False,
        "gpt-4o-mini-2024-07-18",
        (118, 18),
        result=("call_TTY8UFNo7rNCaOBUNtlRSvMG", "123124"),
    ),
    Case(
        "openai-chat",
        CHAT_LOOP,
        2,
        False,
        "gpt-4o-mini-2024-07-18",
        (146, 3),
        result=("call_aq9UyiSFkzX6W8Ydc33DoI9Y", "true"),
    ),
    Case("openai-chat", CHAT_STREAM, 0, True, "gpt-4o-mini-2024-07-18", (75, 51)),
    Case(
        "openai-responses",
        RESPONSES_LOOP,
        1,
        False,
        "gpt-5.5-2026-04-23",
        (171, 118),
        result=("call_I670mAzR6AYszdoqaI96qg0k", "Begin with the value 7."),
    ),
    Case("openai-responses", "llm__openai-responses-stream.yaml", 0, True, "gpt-5.5-2026-04-23", (11, 5)),
    Case(
        "anthropic",
        MIXED_LOOP,
        4,
        False,
        "claude-sonnet-4-5-20250929",
        (1101, 29),
        result=("toolu_01P1KHB7WG1b5n2MX4Z1UQu4", "order-456: refund allowed for 30 days"),
    ),
    Case("anthropic", "llm-anthropic__anthropic-stream-tool.yaml", 0, True, "claude-haiku-4-5-20251001", (543, 40), 1),
    Case(
        "anthropic", "llm-anthropic__anthropic-stream-thinking.yaml", 0, True, "claude-haiku-4-5-20251001", (46, 133), 1
    ),
    Case(
        "anthropic",
        "llm-anthropic__anthropic-stream-web-search.yaml",
        0,
        True,
        "claude-opus-4-1-20250805",
        (10423, 341),
        1,
    ),
    # Gemini reports thinking tokens apart from the answer's.
    Case(
        "gemini", MIXED_LOOP, 1, False, "gemini-3-flash-preview", (261, 24 + 61), result=("load_capability", "refund")
    ),
    Case("gemini", GEMINI_STREAM, 0, True, "gemini-3-pro-preview", (29, 10 + 202)),
    Case("gemini", GEMINI_STREAM, 1, True, "gemini-3-pro-preview", (257, 8), result=("get_country", "Mexico")),
    Case(
        "bedrock",
        BEDROCK_LOOP,
        1,
        False,
        "us.anthropic.claude-sonnet-5",
        (512, 25),
        result=("tooluse_q8A6U9X7S4apz8TPXNx4Kq", "It's sunny."),
    ),
    Case("bedrock", BEDROCK_LOOP, 0, True, "us.anthropic.claude-sonnet-5", (446, 55)),
    Case("bedrock", "pydantic-ai__bedrock-converse-stream.yaml", 0, True, "openai.gpt-oss-120b-1:0", (70, 43)),
    Case("ollama", "openinference__ollama-ndjson.yaml", 0, True, "qwen3.6:latest", (21, 889), 0),
]
SDKS = {
    "openai-chat": (recorded_calls.chat, "OpenAI/Python"),
    "openai-responses": (recorded_calls.responses, "OpenAI/Python"),
    "anthropic": (recorded_calls.anthropic, "Anthropic/Python"),
    "gemini": (recorded_calls.gemini, "google-genai-sdk"),
    "bedrock": (recorded_calls.bedrock, "Boto3"),
    "ollama": (recorded_calls.ollama, "ollama-python"),
}
JSON_ARRAY, UNAUTHORIZED = "llm-gemini__gemini-json-array-stream.yaml", "openinference__openai-401.yaml"


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    files = sorted({case.file for case in CASES} | {JSON_ARRAY, UNAUTHORIZED})
    with closing(Retape(tmp_path_factory.mktemp("traces"))) as retape:
        retape.ok("import", *(corpus.FOLDER / "vcr" / file for file in files))
        yield retape


@pytest.fixture(scope="module")
def server(imported):
    with imported.serve("--label", "suite=corpus") as server:
        yield server


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.file}-{case.number}")
def test_the_trace_says_what_the_providers_own_sdk_read(imported, server, case):
    ask, client = SDKS[case.dialect]
    run = server.open(seed=7, labels={"task": "one"})
    seen = ask(run["url"], recorded_calls.real(case.file, number=case.number))
    trace = server.close(run)
    [step] = trace["steps"]
    llm, manifest = step["llm"], trace["manifest"]

    assert seen.text or seen.calls
    assert (step["source"], step["kind"], llm["text"]) == ("replayed", "llm", seen.text)
    assert [(call["name"], call["arguments"]) for call in llm["tool_calls"]] == [
        (name, json.loads(arguments) if isinstance(arguments, str) else arguments) for name, arguments in seen.calls
    ]
    assert llm["finish"] == ("tool_calls" if seen.calls else "stop")
    assert (llm["dialect"], llm["streamed"], llm["model"]) == (case.dialect, case.streamed, case.model)
    assert (llm["input_tokens"], llm["output_tokens"]) == case.tokens
    assert llm["temperature"] == case.temperature
    if case.result:
        [result], (call, text) = llm["tool_results"], case.result
        assert call in (result["id"], result["name"])
        assert text in json.dumps(result["content"])
    else:
        assert llm["tool_results"] == []

    assert manifest["models"] == [case.model]
    assert manifest["temperatures"] == ([] if case.temperature is None else [case.temperature])
    assert [agent.startswith(client) for agent in manifest["clients"]] == [True]
    assert manifest["cassette_sha256"] == hashlib.sha256(imported.cassette.read_bytes()).hexdigest()
    assert (manifest["retape"], manifest["seed"]) == (__version__, 7)
    assert manifest["labels"] == {"suite": "corpus", "task": "one"}


def traced(server, recorded):
    """The trace of the recorded request, sent without an SDK."""
    run = server.open()
    reply = send(f"{run['url']}/{recorded.url.replace('://', '/', 1)}", body=recorded.sent, headers=recorded.headers)
    assert (reply.miss, reply.status) == (None, recorded.status)
    return server.close(run)


def test_a_gemini_stream_sent_as_one_json_array_is_summarised_too(server):
    recorded = recorded_calls.real(JSON_ARRAY, number=1)
    llm = traced(server, recorded)["steps"][0]["llm"]
    parts = [part for chunk in recorded.answer for part in chunk["candidates"][0]["content"]["parts"]]
    assert llm["text"] == "".join(part["text"] for part in parts) != ""
    assert (llm["finish"], llm["input_tokens"], llm["output_tokens"]) == ("stop", 121, 9)
    assert [(result["name"], result["content"]) for result in llm["tool_results"]] == [("multiply", {"output": "15"})]
    assert llm["streamed"]


def test_a_refused_call_has_unknown_usage_and_credits_no_model(server):
    trace = traced(server, recorded_calls.real(UNAUTHORIZED))
    llm = trace["steps"][0]["llm"]
    assert (llm["text"], llm["finish"], llm["input_tokens"], llm["output_tokens"]) == ("", None, None, None)
    assert trace["manifest"]["models"] == []
