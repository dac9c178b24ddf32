"""Every provider, stream and model fault, as each real SDK meets it on real recordings."""

import json
from contextlib import closing
from functools import cache

import pytest

from tests.support import corpus, recorded_calls
from tests.support.cli import Retape
from tests.support.recorded_calls import made_up, real

pytestmark = corpus.needed
DIALECTS = ["chat", "responses", "anthropic", "gemini", "bedrock", "ollama"]
USE = {"name": "weather", "input": {"city": "Oslo"}, "toolUseId": "t1"}
OLLAMA_CALL = {"role": "assistant", "content": "", "tool_calls": [{"function": {"name": "f", "arguments": {"x": 1}}}]}


@cache
def recordings():
    """For each dialect, answers that are streamed or plain, and that have text or a tool call."""

    def ollama(stream, message):
        request = {"model": "m", "stream": stream, "messages": [{"role": "user", "content": "hi"}], "tools": []}
        last = {"model": "m", "message": message, "done": True, "done_reason": "stop"}
        return made_up("http://localhost:11434/api/chat", request, last)

    converse = made_up(
        "https://bedrock-runtime.us-east-1.amazonaws.com/model/m/converse",
        {"messages": [{"role": "user", "content": [{"text": "hi"}]}]},
        {"output": {"message": {"role": "assistant", "content": [{"toolUse": USE}]}}, "stopReason": "tool_use"},
    )
    return {
        "chat": {
            "streamed call": real("opentelemetry-python-contrib__openai-chat-stream-tools.yaml"),
            "plain call": real("llm__openai-chat-agent-loop.yaml"),
            "plain text": real("opentelemetry-python-contrib__openai-chat.yaml"),
        },
        "responses": {
            "streamed text": real("llm__openai-responses-stream.yaml"),
            "plain call": real("llm__openai-responses-agent-loop.yaml"),
        },
        "anthropic": {
            "streamed call": real("llm-anthropic__anthropic-stream-tool.yaml"),
            "streamed text": real("llm-anthropic__anthropic-stream-thinking.yaml"),
            "plain call": real("pydantic-ai__gemini-anthropic-agent-loop.yaml", "anthropic"),
        },
        "gemini": {
            "streamed text": real("pydantic-ai__gemini-sse-tool.yaml", number=1),
            "streamed call": real("pydantic-ai__gemini-sse-tool.yaml"),
            "plain call": real("pydantic-ai__gemini-anthropic-agent-loop.yaml", "google"),
        },
        "bedrock": {
            "streamed text": real("pydantic-ai__bedrock-converse-stream.yaml"),
            "streamed call": real("langchain-aws__bedrock-agent-loop-stream.yaml.gz"),
            "plain call": converse,
        },
        "ollama": {
            "streamed text": real("openinference__ollama-ndjson.yaml"),
            "streamed call": ollama(True, OLLAMA_CALL),
            "plain call": ollama(False, OLLAMA_CALL),
        },
    }


@pytest.fixture(scope="module")
def under(tmp_path_factory):
    """`under(rule)` is the URL of a server that replays the recordings with that one rule."""
    with closing(Retape(tmp_path_factory.mktemp("sdks"))) as retape:
        entries = [
            {
                "request": {"method": "POST", "url": each.url, "postData": {"text": each.sent.decode()}},
                "response": {"status": 200, "content": {"text": each.body.decode(), "mimeType": kind}},
            }
            for dialect, name in (("ollama", "streamed call"), ("ollama", "plain call"), ("bedrock", "plain call"))
            for each in [recordings()[dialect][name]]
            for kind in ["application/x-ndjson" if "streamed" in name else "application/json"]
        ]
        har = retape.write("made-up.har", json.dumps({"log": {"entries": entries}}))
        retape.ok("import", *(corpus.FOLDER / name for name in corpus.names()), har)

        @cache
        def start(rule):
            profile = retape.write("faults.yaml", f"rules: [{rule and f'{{fault: {rule}}}'}]")
            return retape.serve("--faults", profile).url

        yield start


def ask(url, dialect, kind=None):
    kinds = recordings()[dialect]
    return getattr(recorded_calls, dialect)(url, kinds[kind or next(iter(kinds))])


def failure(url, dialect):
    with pytest.raises(Exception) as caught:
        ask(url, dialect)
    error = caught.value
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    if isinstance(getattr(error, "response", None), dict):
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    return type(error).__name__, status, str(error)


# In the order of DIALECTS: the exception, its status, and words that it must show.
ERRORS = {
    "overloaded": [
        *[("InternalServerError", 503, "overloaded")] * 2,
        ("OverloadedError", 529, "Overloaded"),
        ("ServerError", 503, "UNAVAILABLE"),
        ("ServiceUnavailableException", 503, ""),
        ("ResponseError", 503, "busy"),
    ],
    "quota": [
        *[("RateLimitError", 429, "quota")] * 2,
        ("EnforcedSpendLimitReachedError", 429, "spend limit"),
        ("ClientError", 429, "QuotaFailure"),
        ("ThrottlingException", 429, "per day"),
        ("ResponseError", 402, "limit"),
    ],
    "unauthorized": [
        *[("AuthenticationError", 401, "key")] * 3,
        ("ClientError", 400, "API_KEY_INVALID"),
        ("AccessDeniedException", 403, ""),
        ("ResponseError", 401, "unauthorized"),
    ],
    "context_overflow": [
        *[("BadRequestError", 400, "model's maximum context length is")] * 2,
        ("BadRequestError", 400, "prompt is too long"),
        ("ClientError", 400, "exceeds the maximum number of tokens allowed"),
        ("ValidationException", 400, "Input is too long"),
        ("ResponseError", 400, "context length"),
    ],
    "bad_gateway": [
        *[("InternalServerError", 502, "502")] * 3,
        ("ServerError", 502, "<html>"),
        ("ClientError", 502, ""),
        ("ResponseError", 502, "<html>"),
    ],
    "stream_cut, after: 1": [
        *[("APIConnectionError", None, "")] * 3,
        ("RemoteProtocolError", None, ""),
        ("ProtocolError", None, ""),
        ("RemoteProtocolError", None, ""),
    ],
    "stream_error, after: 1": [
        *[("APIError", "server_is_overloaded", "overloaded")] * 2,
        ("APIStatusError", 200, "Overloaded"),
        ("ServerError", 503, "UNAVAILABLE"),
        ("EventStreamError", None, "throttlingException"),
        ("ResponseError", -1, "busy"),
    ],
}


@pytest.mark.parametrize("rule", ERRORS)
def test_each_sdk_raises_what_it_would_for_the_real_failure(under, rule):
    for dialect, (name, status, words) in zip(DIALECTS, ERRORS[rule], strict=True):
        *raised, message = failure(under(rule), dialect)
        assert raised == [name, status], (dialect, message)
        assert words in message, dialect


def test_no_sdk_notices_a_clean_cut(under):
    for dialect in DIALECTS:
        whole, cut = ask(under(""), dialect), ask(under("stream_cut, clean: true, after: 1"), dialect)
        assert whole.finish is not None
        assert cut.finish in (None, "in_progress"), dialect
        assert whole.text.startswith(cut.text)


@pytest.mark.parametrize("rule", ["stream_stall, seconds: 0.01", "slow, seconds: 0.001"])
def test_a_slow_stream_still_says_everything(under, rule):
    for dialect in DIALECTS:
        assert ask(under(rule), dialect) == ask(under(""), dialect)


def each_answer(under, rule, wanted=""):
    for dialect in DIALECTS:
        for kind in recordings()[dialect]:
            if wanted in kind:
                yield dialect, ask(under(""), dialect, kind), ask(under(rule), dialect, kind)


def parsed(calls):
    return [(name, json.loads(given or "{}") if isinstance(given, str) else given) for name, given in calls]


@pytest.mark.parametrize(("rule", "part"), [("unknown_tool", 0), ("bad_arguments, how: misnamed", 1)])
def test_one_tool_call_is_spoilt_and_the_rest_stands(under, rule, part):
    for dialect, clean, spoilt in each_answer(under, rule, "call"):
        pairs = list(zip(parsed(clean.calls), parsed(spoilt.calls), strict=True))
        assert sum(before[part] != after[part] for before, after in pairs) == 1, dialect
        assert all(before[1 - part] == after[1 - part] for before, after in pairs), dialect
        assert (spoilt.text, spoilt.finish) == (clean.text, clean.finish)


def test_arguments_are_not_json_only_where_the_api_allows_it(under):
    for dialect, clean, spoilt in each_answer(under, "bad_arguments, how: not_json", "call"):
        if dialect in ("chat", "responses"):
            with pytest.raises(json.JSONDecodeError):
                parsed(spoilt.calls)
        else:
            assert spoilt == clean


def test_a_truncated_answer_has_the_providers_finish_reason(under):
    reasons = ["length", "max_output_tokens", "max_tokens", "MAX_TOKENS", "max_tokens", "length"]
    for dialect, clean, cut in each_answer(under, "truncated"):
        assert cut.finish == reasons[DIALECTS.index(dialect)]
        assert clean.text.startswith(cut.text)
        assert clean.calls or len(cut.text) < len(clean.text)


def test_a_refusal_is_marked_as_each_provider_marks_it(under):
    expected = {
        "chat": ("stop", "", "No."),
        "responses": ("completed", "", "No."),
        "anthropic": ("refusal", "No.", None),
        "gemini": ("SAFETY", "", None),
        "bedrock": ("content_filtered", "No.", None),
        "ollama": ("stop", "No.", None),
    }
    for dialect, _, refused in each_answer(under, "refusal, text: No."):
        assert (refused.finish, refused.text, refused.refusal, refused.calls) == (*expected[dialect], [])
