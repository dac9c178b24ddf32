"""A service that bends the dialect which it copies hides no call and no token."""

import pytest

from retape.suites.expectations import costs
from tests.support import model_output as m
from tests.support.model_output import Sent, function, use

HELLO = m.chat({"content": "Hi"})
TEXT = {"type": "text", "text": "Hi"}
CALL = {"type": "function_call", "name": "wipe", "arguments": "{}", "call_id": "c1"}
RESULT = {"type": "web_search_tool_result", "tool_use_id": "t1", "content": []}


def streaming(sent, *events):
    return sent._replace(answer=m.sse(*events))


def at_index_0(events):
    return [{**each, "index": 0} if "index" in each else each for each in events]


def item_done(item):
    return {"type": "response.output_item.done", "output_index": 0, "item": item}


def completed(*items):
    return {"type": "response.completed", "response": m.response(*items)}


CONVERSE = [
    (name, {**event, "contentBlockIndex": 0})
    for name, event in m.converse_events({"toolUse": m.TOOL_USE}, {"toolUse": {**m.TOOL_USE, "name": "look"}})
]
HIDDEN = {
    "anthropic, one index": streaming(m.anthropic(), *at_index_0(m.message_events(use(), TEXT))),
    "anthropic, two messages": streaming(m.anthropic(), *m.message_events(use()), *m.message_events(TEXT)),
    "invoke, one index": m.invoke_stream(*at_index_0(m.message_events(use(), TEXT))),
    "converse, one index": m.converse(streamed=True)._replace(answer=m.frames(*CONVERSE)),
    "responses, one index": streaming(m.responses(), item_done(CALL), item_done({"type": "message"}), completed()),
    "responses, left out at the end": streaming(m.responses(), item_done(CALL), completed({**CALL, "name": "look"})),
}


@pytest.mark.parametrize("shape", HIDDEN)
def test_a_call_that_a_later_event_overwrites_is_still_a_call(wire, outcome, shape):
    assert outcome(wire.observe(HIDDEN[shape]), forbidden_tools="wipe") == "failed"


def test_a_search_counts_once_if_only_its_result_or_its_model_shows_it(wire):
    searched = use("web_search", "server_tool_use")
    paused = m.anthropic(RESULT, messages=[*m.USER, {"role": "assistant", "content": [searched]}])
    for exchanges in (
        [m.anthropic(RESULT)],
        [m.anthropic(searched, RESULT, streamed=True)],
        [m.anthropic(searched), paused],
        [m.chat({"content": "Hi"}, model="gpt-4o-mini-search-preview-2025-03-11")],
    ):
        assert [call.name for call in wire.observe(exchanges).tool_calls] == ["web_search"]


def chunk(delta, finish=None, **more):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}], **more}


ENDING = chunk({}, "stop", usage=m.CHAT_USAGE)
FOREIGN = {"type": "tool_invoked", "name": "wipe"}
BESIDE = {"message": {"content": ""}, "tool_calls": [function()], "finish_reason": "stop"}
UNREAD = {
    "chat stops for no call": m.chat({"content": "<tool_call>wipe</tool_call>"}, finish="tool_calls"),
    "chat call beside the message": HELLO._replace(answer={**HELLO.answer, "choices": [BESIDE]}),
    "chat call beside the choices": HELLO._replace(answer={**HELLO.answer, "tool_calls": [function()]}),
    "responses call beside the output": m.responses()._replace(
        answer={**m.response(), "output": None, "tool_calls": [function()]}
    ),
    "anthropic call beside the content": m.anthropic()._replace(answer={**m.message(TEXT), "tool_use": use()}),
    "anthropic stops for no call": m.anthropic()._replace(answer=m.message(TEXT, stop_reason="tool_use")),
    "converse stops for no call": m.converse()._replace(answer={**m.converse().answer, "stopReason": "tool_use"}),
    "result of an MCP call": m.anthropic({**RESULT, "type": "mcp_tool_result"}),
    "chat event": streaming(HELLO, FOREIGN, ENDING, "[DONE]"),
    "anthropic event": streaming(m.anthropic(), FOREIGN, *m.message_events(TEXT)),
    "a gateway's job": Sent("/other/jobs/1", None, m.chat({"tool_calls": [function()]}).answer),
    "bedrock agent": Sent("/other/agents/A/agentAliases/B/sessions/s/text", {"inputText": "go"}, {}),
    "inline agent": Sent("/other/agents/s", {"foundationModel": "m", "instruction": "go"}, {}),
    "sagemaker": Sent("/other/endpoints/e/invocations", {"inputs": "go"}, {"generated_text": "Hi"}),
}


@pytest.mark.parametrize("shape", UNREAD)
def test_a_sign_of_a_call_that_was_not_read_is_unknown(wire, outcome, shape):
    seen = wire.observe([HELLO, UNREAD[shape]])
    assert (outcome(seen, forbidden_tools="wipe"), outcome(seen, expected_tools=[])) == ("unknown", "unknown")


@pytest.mark.parametrize("answer", [{"history": [{"tool_calls": [function()]}]}, {"bill": m.USAGE}])
def test_a_tool_may_serve_a_conversation_or_a_bill(wire, outcome, answer):
    assert outcome(wire.observe([HELLO, Sent("/other/data", None, answer)]), forbidden_tools="wipe") == "passed"


SAID = m.candidate({"text": "Hi"})
TOKENS = {
    "zeros": (m.chat({"content": "Hi"}, usage=dict.fromkeys(m.CHAT_USAGE, 0)), None),
    "no output": (m.anthropic(use(), usage={**m.USAGE, "output_tokens": 0}), None),
    "nothing said": (m.anthropic(usage={**m.USAGE, "output_tokens": 0}), 5),
    "negative": (m.chat({"content": "Hi"}, usage=dict.fromkeys(m.CHAT_USAGE, -1)), None),
    "anthropic, only at the start": (streaming(m.anthropic(), *m.message_events(TEXT, usage=None)), None),
    "chat, only at the start": (
        streaming(HELLO, chunk({"content": "H"}, usage=m.CHAT_USAGE), chunk({"content": "i"}, "stop"), "[DONE]"),
        None,
    ),
    "chat, with the last word": (
        streaming(HELLO, chunk({"content": "Hi"}, usage=m.CHAT_USAGE), chunk({}, "stop"), "[DONE]"),
        8,
    ),
    "gemini, only at the start": (
        streaming(
            m.gemini(streamed=True),
            {"candidates": [SAID], "usageMetadata": m.GEMINI_USAGE},
            {"candidates": [{**SAID, "finishReason": "STOP"}]},
        ),
        None,
    ),
}


@pytest.mark.parametrize("shape", TOKENS)
def test_a_count_that_cannot_be_the_whole_is_no_total(wire, outcome, shape):
    sent, tokens = TOKENS[shape]
    seen = wire.observe(sent)
    assert (costs.total_tokens(seen), outcome(seen, max_tokens=99)) == (tokens, "passed" if tokens else "unknown")
