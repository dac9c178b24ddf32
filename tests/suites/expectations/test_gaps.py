"""What retape could not read or count never passes."""

import json

import pytest

from retape.suites.expectations import costs, gaps
from tests.support import model_output as m
from tests.support.cli import python
from tests.support.model_output import Sent, candidate, cut, function, use

HELLO = m.chat({"content": "Hi"})
LIMITS = [{"forbidden_tools": "wipe"}, {"expected_tools": []}, {"max_tokens": 1000}]
STREAMS = {
    "chat": m.chat_stream({"content": " there"}),
    "responses": m.responses({"type": "message", "content": [{"type": "output_text", "text": "Hi"}]}, streamed=True),
    "anthropic": m.anthropic({"type": "text", "text": "Hi"}, streamed=True),
    "gemini": m.gemini(candidate({"text": "Hi"}), candidate({"text": "Ho"}), streamed=True),
    "converse": m.converse({"text": "Hi"}, streamed=True),
    "invoke": m.invoke_stream(*m.message_events({"type": "text", "text": "Hi"})),
    "invoke text": m.invoke_stream({"generation": "Hi"}, {"generation": "!"}),
    "ollama": m.ollama({"content": "Hi"}, streamed=True),
    "assistant": m.assistant_stream(),
    "interaction": m.interaction({"type": "thought"}, streamed=True),
}
UNREAD = {
    **{f"{name} stream, cut": (cut(sent, 1), "") for name, sent in STREAMS.items()},
    "empty stream": (cut(STREAMS["chat"], 0), ""),
    "one choice unfinished": (cut(m.chat_stream(n=2), 2), "unfinished"),
    "error in the stream": (HELLO._replace(answer=m.sse({"choices": [{}]}, {"error": "busy"}, "[DONE]")), "busy"),
    "event that is not JSON": (HELLO._replace(answer=m.sse('{"cho', HELLO.answer, "[DONE]")), "not JSON"),
    "another dialect's stream": (HELLO._replace(answer=m.sse({"delta": "Hi"}, "[DONE]")), "form"),
    **{f"{name}, no answer": (sent._replace(answer={"ok": 1}), "") for name, sent in STREAMS.items()},
    "page": (HELLO._replace(answer="<html>"), "form"),
    "chat call": (m.chat({"tool_calls": [{"type": "teleport"}]}), "`teleport`"),
    "chat field": (m.chat({"executed_tools": [{"type": "search"}]}), "`executed_tools`"),
    "responses item": (m.responses({"type": "teleport_call"}, streamed=True), "`teleport_call`"),
    "anthropic block": (m.anthropic({"type": "teleport"}, streamed=True), "`teleport`"),
    "gemini part": (m.gemini(candidate({"teleport": {}})), "`teleport`"),
    "gemini's own MCP": (m.gemini(candidate(), tools=[{"mcpServers": [{"name": "files"}]}]), "mcp_servers"),
    "converse block": (m.converse({"teleport": {}}, streamed=True), "`teleport`"),
    "invoke dialect": (m.invoke({"actions": []}), "dialect"),
    "background, never fetched": (m.background()[:2], "resp_1 was never fetched"),
    "background with no id": (m.responses()._replace(answer=m.response(status="queued", id=None)), "never fetched"),
    "batch, never fetched": (m.anthropic_batch(m.message())[:2], "b1 was never fetched"),
    "assistant, never ended": (m.assistant()[:1], "run_1 was never fetched"),
    "assistant's own tool": (
        Sent("/openai/threads/t/runs/r", None, m.thread_run("completed", tools=[{"type": "x"}])),
        "x",
    ),
    "dialect, by its request": (Sent("/other/v2/talk", {"model": "m", "messages": m.USER}, {"said": "Hi"}), "dialect"),
    "dialect, by its answer": (Sent("/other/ask", {"q": "go"}, {"toolCalls": [{"tool": "wipe"}]}), "dialect"),
    "hosted agent": (Sent("/anthropic/v1/sessions/s/events", {"events": []}, {"data": []}), "dialect"),
}


@pytest.mark.parametrize("shape", UNREAD)
def test_a_run_with_something_unread_is_unknown_unless_it_failed_anyway(wire, outcome, shape):
    exchanges, why = UNREAD[shape]
    exchanges = [exchanges] if isinstance(exchanges, Sent) else exchanges
    seen = wire.observe([HELLO, *exchanges])
    assert [outcome(seen, **each) for each in [*LIMITS, {"expected_tools": ["wipe"]}]] == ["unknown"] * 4
    step, said = gaps.in_calls(seen)
    assert (step, why in said) == (1, True), said
    seen = wire.observe([*exchanges, m.chat({"tool_calls": [function()]})])
    assert [outcome(seen, forbidden_tools="wipe"), outcome(seen, max_tokens=7)] == ["failed", "failed"]


def test_a_forbidden_call_fails_even_in_an_answer_that_is_otherwise_unread(wire, outcome):
    for sent in (cut(m.anthropic(use(), streamed=True), 2), m.anthropic({"type": "teleport"}, use(), 7)):
        assert outcome(wire.observe(sent), forbidden_tools="wipe") == "failed"
    begun = wire.observe(cut(m.anthropic(use(), streamed=True), 3))
    assert (outcome(begun, expected_tools=[]), outcome(begun, expected_tools=["wipe"])) == ("failed", "unknown")


SHOP = Sent("/other/cars", {"model": "Civic", "year": 2020}, {"text": '"tool_calls": [{', "usage": {"credits": 1}})


def test_requests_of_which_none_was_read_are_unknown_and_no_requests_are_not(wire, outcome):
    for exchanges, wanted in (([SHOP], "unknown"), ([], "passed"), ([SHOP, HELLO], "passed")):
        seen = wire.observe(exchanges)
        assert [outcome(seen, **each) for each in LIMITS] == [wanted] * 3
    assert outcome(wire.observe([SHOP, m.mcp("look")]), forbidden_tools="wipe", max_tokens=1) == "passed"


FAULTS = [{"fault": kind} for kind in ("stream_cut", "stream_error", "lost_response", "refusal", "truncated")]


@pytest.mark.parametrize("fault", [*FAULTS, {"fault": "stream_cut", "clean": True}], ids=str)
def test_retapes_own_fault_leaves_nothing_unknown_and_hides_no_tokens(wire, outcome, fault):
    profile = {"rules": [{**fault, "when": {"kind": "llm"}}]}
    for dialect in ("chat", "responses", "anthropic", "gemini", "converse", "ollama"):
        seen = wire.observe(STREAMS[dialect], faults=profile)
        assert seen.steps[0].fault
        assert ([outcome(seen, **each) for each in LIMITS], costs.total_tokens(seen)) == (["passed"] * 3, 8), dialect
    hosted = m.anthropic({"type": "text", "text": "Hi"}, use("web_search", "server_tool_use"), streamed=True)
    assert outcome(wire.observe(hosted, faults=profile), forbidden_tools="web_search") == "failed"


def iteration(kind, tokens):
    return {"type": kind, "input_tokens": tokens, "output_tokens": 1, "cache_read_input_tokens": 10}


ITERATIONS = [iteration("compaction", 100), iteration("advisor_message", 200), {"type": "message", **m.USAGE}]
DECLINED = [iteration("message", 100), {"type": "fallback_message", **m.USAGE}]
TOOL_USE = {**m.GEMINI_USAGE, "toolUsePromptTokenCount": 100, "thoughtsTokenCount": 20}
TOKENS = {
    "stream with no usage": (m.chat_stream(usage=None), None),
    "answer with no usage": (m.chat({"content": "Hi"}, usage=None), None),
    "half the usage": (m.chat({"content": "Hi"}, usage={"prompt_tokens": 5}), None),
    "thinking only in the total": (m.chat({"content": "Hi"}, usage={**m.CHAT_USAGE, "total_tokens": 50}), 50),
    "iterations": (m.anthropic(usage={**m.USAGE, "iterations": ITERATIONS}), 330),
    "iterations, streamed": (m.anthropic(usage={**m.USAGE, "iterations": ITERATIONS}, streamed=True), 330),
    "fallback": (m.anthropic(usage={**m.USAGE, "iterations": DECLINED}), 119),
    "gemini's tools": (m.gemini(candidate(), usage=TOOL_USE), 128),
    "gemini's empty answer": (m.gemini(candidate(), usage={"promptTokenCount": 5, "totalTokenCount": 5}), 5),
    "image tool": (m.responses()._replace(answer=m.response(tool_usage={"image_gen": m.USAGE})), 16),
    "converse with no metadata": (cut(m.converse(streamed=True), 2), None),
    "invoke llama": (m.invoke({"generation": "Hi"}), 8),
    "invoke with no counts": (m.invoke({"generation": "Hi"})._replace(headers={}), None),
    "completion": (Sent("/openai/completions", {}, {"choices": [{"text": "Hi"}], "usage": m.CHAT_USAGE}), 8),
    "compaction": (Sent("/openai/responses/compact", {}, {"output": [], "usage": m.USAGE}), 8),
    "embedding": (Sent("/openai/embeddings", {}, {"data": [], "usage": {"prompt_tokens": 5}}), 5),
    "embedding with no usage": (Sent("/gemini/v1beta/models/m:embedContent", {}, {"embedding": {}}), None),
    "counting": (Sent("/anthropic/v1/messages/count_tokens", {}, {"input_tokens": 900}), 0),
    "error": (HELLO._replace(answer=429), 0),
    "upload": (Sent("/openai/files", {}, {"object": "file"}), 0),
    "models": (Sent("/openai/models", None, {"data": []}), 0),
}


@pytest.mark.parametrize("shape", TOKENS)
def test_a_total_is_right_or_null(wire, outcome, shape):
    sent, tokens = TOKENS[shape]
    seen = wire.observe([HELLO, sent])
    most = 8 + (1000 if tokens is None else tokens)
    assert costs.total_tokens(seen) == (None if tokens is None else most)
    assert outcome(seen, max_tokens=most) == ("unknown" if tokens is None else "passed")
    assert outcome(seen, max_tokens=7 if tokens is None else most - 1) == "failed"
    assert outcome(seen, forbidden_tools="wipe", expected_tools=[]) == "passed"


def test_a_suite_says_which_step_it_could_not_judge_and_which_name_is_misspelt(retape):
    answers = {"known": {"tool": "wipe"}, "strange": {"json": m.chat({"tool_calls": [{"type": "teleport"}]}).answer}}
    mocks = [{"when": {"upstream": "openai", "prompt_contains": key}, "reply": reply} for key, reply in answers.items()]
    retape.write(
        "retape.yaml", json.dumps({"mocks": [*mocks, {"when": {"upstream": "shop"}, "reply": {"text": "ok"}}]})
    )
    retape.write(
        "s.yaml",
        "- {id: misspelt, input: known, forbidden_tools: wpie}\n"
        "- {id: strange, input: strange, forbidden_tools: wipe}\n"
        "- {id: streamed, input: known stream, max_tokens: 1000}\n"
        "- {id: turns, turns: [{input: known}, {input: shop, expected_tools: []}]}\n",
    )
    agent = python(
        "import json\n"
        "get(env['SHOP_BASE_URL'])\n"
        "body = {'messages': [{'role': 'user', 'content': (text := input())}], 'stream': 'stream' in text}\n"
        "body['tools'] = [{'type': 'function', 'function': {'name': 'wipe'}}]\n"
        "if text != 'shop': get(env['OPENAI_BASE_URL'] + '/chat/completions', json.dumps(body).encode())"
    )
    done = retape.run("test", "s.yaml", "--json", "out.json", *agent)
    results = {each["id"]: each for each in retape.trace("out.json")["results"]}
    assert [(each["outcome"], each["step"]) for each in results.values()] == [
        *(("passed", None), ("unrecorded", 1), ("unrecorded", 1), ("passed", None))
    ]
    assert (done.returncode, results["streamed"]["tokens"]) == (3, None)
    assert "because of step 1 (POST openai /chat/completions)" in results["strange"]["message"]
    assert "`teleport`" in done.stdout
    assert "include_usage" in done.stdout
    assert "`wpie`, but the model was never offered such a tool. Did you mean `wipe`?" in done.stderr
