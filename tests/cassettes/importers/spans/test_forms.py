"""What each form of span becomes. tests/compat/traces checks the forms that today's instrumentations write."""

import json
from typing import NamedTuple

import pytest

from retape.cassettes.importers.importing import import_files
from retape.cassettes.storage import store
from retape.config import Config
from tests.support.cli import python
from tests.support.otlp import batch, chat, lines, raised, span, tool

ASKED, TOLD = {"id": 7}, {"id": 7, "total": 2.5}
ASKED_TEXT, TOLD_TEXT = json.dumps(ASKED), json.dumps(TOLD)
CALL = ("get_order", ASKED, TOLD)
OPENAI_CALL = {"id": "c1", "type": "function", "function": {"name": "get_order", "arguments": ASKED_TEXT}}
OPENAI = [
    {"role": "assistant", "tool_calls": [OPENAI_CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": TOLD_TEXT},
]
OPENINFERENCE = {"openinference.span.kind": "TOOL", "tool.name": "get_order"}
OPENLLMETRY = {"traceloop.span.kind": "tool", "traceloop.entity.name": "get_order"}
MODEL = {"gen_ai.request.model": "m"}


class Imported(NamedTuple):
    calls: list
    skipped: dict
    runs: int
    said: str


@pytest.fixture
def imported(tmp_path):
    def run(*spans):
        (tmp_path / "t.jsonl").write_text(lines(*map(batch, spans)))
        [report] = import_files([tmp_path / "t.jsonl"], tmp_path / "c.yaml", Config(), {}, {})
        exchanges = store.read(tmp_path / "c.yaml").exchanges
        calls = [
            (each.request.path[1:], each.request.json, each.response.json or each.response.body.decode())
            for each in exchanges
        ]
        skipped = {reason: len(places) for reason, places in report.skipped.items()}
        return Imported(calls, skipped, len({each.run for each in exchanges}), "\n".join(report.lines()))

    return run


FORMS = {
    "structured": span(
        {"gen_ai.tool.name": "get_order", "gen_ai.tool.call.arguments": ASKED, "gen_ai.tool.call.result": TOLD}
    ),
    "named by the span": tool(None, ASKED, TOLD) | {"name": "execute_tool get_order"},
    "repr": span(OPENINFERENCE | {"input.value": repr(ASKED), "output.value": repr(TOLD)}),
    "decorator": span(
        OPENLLMETRY
        | {"traceloop.entity.input": json.dumps({"args": [], "kwargs": ASKED}), "traceloop.entity.output": TOLD_TEXT}
    ),
    "prompt event": span(MODEL, events=[("gen_ai.content.prompt", {"gen_ai.prompt": json.dumps(OPENAI)})]),
    "message events": span(
        MODEL,
        events=[(f"gen_ai.{each['role']}.message", {"gen_ai.event.content": json.dumps(each)}) for each in OPENAI],
    ),
    "events attribute": span(
        MODEL | {"events": json.dumps([{"event.name": f"gen_ai.{each['role']}.message", **each} for each in OPENAI])}
    ),
    "flat openllmetry": span(
        {
            "gen_ai.prompt.0.role": "assistant",
            "gen_ai.prompt.0.tool_calls.0.id": "c1",
            "gen_ai.prompt.0.tool_calls.0.name": "get_order",
            "gen_ai.prompt.0.tool_calls.0.arguments": ASKED_TEXT,
            "gen_ai.prompt.10.role": "tool",
            "gen_ai.prompt.10.tool_call_id": "c1",
            "gen_ai.prompt.10.content": TOLD_TEXT,
        }
    ),
    "flat openinference": span(
        {
            "openinference.span.kind": "LLM",
            "llm.input_messages.10.message.role": "tool",
            "llm.input_messages.10.message.tool_call_id": "c1",
            "llm.input_messages.10.message.content": TOLD_TEXT,
            "llm.input_messages.9.message.tool_calls.0.tool_call.id": "c1",
            "llm.input_messages.9.message.tool_calls.0.tool_call.function.name": "get_order",
            "llm.input_messages.9.message.tool_calls.0.tool_call.function.arguments": ASKED_TEXT,
        }
    ),
    "anthropic blocks": span(
        {
            "gen_ai.prompt.0.role": "assistant",
            "gen_ai.prompt.0.content": json.dumps(
                [{"type": "tool_use", "id": "c", "name": "get_order", "input": ASKED}]
            ),
            "gen_ai.prompt.1.content": json.dumps([{"type": "tool_result", "tool_use_id": "c", "content": TOLD_TEXT}]),
        }
    ),
    "gemini parts": span(
        {
            "gcp.vertex.agent.llm_request": json.dumps(
                {
                    "contents": [
                        {"parts": [{"function_call": {"name": "get_order", "args": ASKED}}]},
                        {"parts": [{"function_response": {"name": "get_order", "response": TOLD}}]},
                    ]
                }
            )
        }
    ),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_each_form_gives_the_same_call(imported, form):
    assert imported(form)[:2] == ([CALL], {})


@pytest.mark.parametrize(
    "result",
    ["", "42", "[1] says so", "[INFO] done", '{"a": 1} and more', "{'a': (1, 2)}", "To be continued...", "**** 1234"],
)
def test_a_text_that_only_looks_like_something_else_stays_as_it_is(imported, result):
    assert imported(tool("read", {}, result)).calls == [("read", {}, result)]


@pytest.mark.parametrize(
    ("arguments", "result", "reason"),
    [
        (None, TOLD, "its arguments were not captured"),
        (ASKED, None, "its result was not captured"),
        ('{"id": "7', TOLD, "its arguments were truncated"),
        ("7", TOLD, "its arguments were captured without their names"),
        ({"id": "[Scrubbed due to 'auth']"}, TOLD, "its arguments were redacted"),
        (ASKED, "__REDACTED__", "its result was redacted"),
        (ASKED, {"card": {"number": "****"}}, "its result was redacted"),
        (ASKED, {"when": "<not serializable>"}, "its result was redacted"),
        (ASKED, '[{"id": 7}, {"id": 8}', "its result was truncated"),
        (ASKED, '{"note": "a } in a text', "its result was truncated"),
        (ASKED, "{'id': 7, 'tot", "its result was truncated"),
        (ASKED, {"page": "It was a dark... [truncated 812 chars]"}, "its result was truncated"),
        (ASKED, "x" * 4096, "its result was truncated"),
    ],
)
def test_content_that_is_not_whole_is_skipped_with_its_place(imported, arguments, result, reason):
    found = imported(tool(*CALL), partial := tool("get_page", arguments, result))
    assert found[:2] == ([CALL], {reason: 1})
    assert f"t.jsonl:2  span {partial['spanId']}  get_page" in found.said


def test_plain_text_as_long_as_json_that_was_cut_is_cut_too(imported):
    found = imported(tool(*CALL), tool("get_a", {}, json.dumps(["word"] * 99)[:77]), tool("get_b", {}, "w" * 77))
    assert found[:2] == ([CALL], {"its result was truncated": 2})


def test_messages_supply_what_the_tool_span_lacks(imported):
    call = ("c1", "get_order", ASKED)
    found = imported(chat([], [call]), tool("get_order", None, TOLD_TEXT[:9], id="c1"), chat([(*call, TOLD)]))
    assert found[:2] == ([CALL], {})
    assert "not replayable: 2 model spans" in found.said


@pytest.mark.parametrize("ids", [("c1", "c2"), ("call_0", "call_0"), (None, None)])
@pytest.mark.parametrize("with_spans", [False, True])
def test_a_call_counts_once_however_often_history_repeats_it_and_twice_if_made_twice(imported, ids, with_spans):
    first, second = ((id, "poll", {}) for id in ids)
    spans = [chat([], [first]), tool("poll", {}, "busy", id=ids[0]), chat([(*first, "busy")], [second])]
    spans += [tool("poll", {}, "done", id=ids[1]), chat([(*first, "busy"), (*second, "done")])]
    found = imported(*(spans if with_spans else spans[::2]))
    assert found[:2] == ([("poll", {}, "busy"), ("poll", {}, "done")], {})


def test_requests_that_are_each_a_trace_are_joined_by_their_calls(imported):
    call = ("c1", "get_order", ASKED)
    found = imported(chat([], [call], trace=1), chat([(*call, TOLD)], trace=2), chat([(*call, TOLD)], trace=3))
    assert found[:3] == ([CALL], {}, 1)


def test_conversations_that_reuse_a_call_id_stay_apart(imported):
    call = ("call_0", "get_time", {})
    spans = [chat([], [call], trace=1), chat([], [call], trace=2)]
    found = imported(*spans, chat([(*call, "noon")], trace=1), chat([(*call, "one")], trace=2))
    assert found[:3] == ([("get_time", {}, "noon"), ("get_time", {}, "one")], {}, 2)


def test_a_result_finds_its_call_where_the_provider_keeps_the_history(imported):
    answer = [{"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": TOLD}]}]
    found = imported(chat([], [("c1", "get_order", ASKED)]), span({"gen_ai.input.messages": json.dumps(answer)}))
    assert found[:2] == ([CALL], {})


def test_traces_of_one_session_are_one_conversation(imported):
    assert (
        imported(*(tool(*CALL, trace=n, session=name) for n, name in enumerate("aab", 1)), tool(*CALL, trace=4)).runs
        == 3
    )


def test_spans_are_ordered_by_time_and_read_once(imported):
    first, second = tool("poll", {}, "busy"), tool("poll", {}, "done")
    pending = (
        tool("poll", {}, None) | {key: first[key] for key in ("spanId", "startTimeUnixNano")} | {"endTimeUnixNano": 0}
    )
    found = imported(second, first, second | {"spanId": second["spanId"].upper()}, pending)
    assert found[:2] == ([("poll", {}, "busy"), ("poll", {}, "done")], {})
    assert "read once: 2 spans" in found.said


def test_two_instrumentations_of_one_call_give_one_exchange(imported):
    outer = tool(*CALL, at=1, lasts=2)
    inner = span(OPENINFERENCE | {"input.value": ASKED_TEXT, "output.value": TOLD_TEXT}, at=2, parent=outer)
    assert imported(outer, inner)[:2] == ([CALL], {})


def test_what_a_tool_calls_is_part_of_its_call(imported):
    outer = tool(*CALL, at=1, lasts=3)
    found = imported(outer, tool("query", {}, "rows", at=2, parent=outer))
    assert found[:2] == ([CALL], {"another tool called it, so it is part of that call": 1})


def test_an_agent_used_as_a_tool_gives_way_to_its_own_calls(imported):
    outer = tool("clerk", {"task": "look"}, "found", at=1, lasts=5)
    found = imported(outer, chat(at=2, parent=outer), tool(*CALL, at=3, parent=outer))
    assert found.calls == [CALL] and "it runs an agent" in found.said


@pytest.mark.parametrize(
    "steering",
    [
        tool("transfer_to_agent", {"agent_name": "clerk"}, {}, at=0),
        span({"openinference.span.kind": "TOOL", "input.value": "desk"}, name="handoff to clerk", at=0),
        tool("pay", ASKED, None, at=0, **raised("langgraph.errors.GraphInterrupt", "approve?")),
    ],
)
def test_control_flow_is_listed_and_left_out(imported, steering):
    found = imported(steering, tool(*CALL))
    assert found.calls == [CALL] and "skipped 1: it is a framework's own control flow" in found.said


def test_an_exception_that_the_tool_caught_is_no_failure(imported):
    assert imported(tool(*CALL, events=raised("KeyError", "cache")["events"])).calls == [CALL]


def test_a_failure_whose_text_was_not_captured_is_skipped(imported):
    assert imported(tool(*CALL), tool("get_page", {}, None, error=""))[:2] == (
        [CALL],
        {"its result was not captured": 1},
    )


def test_a_call_that_may_have_seen_a_skipped_write_is_skipped_too(imported):
    other = ("get_order", {"order_id": "B2"}, "open")
    found = imported(
        tool("cancel_order", {"order_id": "A1"}, "[REDACTED]"),
        tool("get_order", {"order_id": "A1"}, "cancelled"),
        tool("get_order", {"order_id": "A1"}, "cancelled", trace=2),
        tool(*other),
    )
    assert found[:2] == ([other], {"its result was redacted": 1, "it may have seen a write that was skipped": 2})


def test_a_text_cut_inside_a_structured_result_is_skipped(imported):
    cut = span(
        {"gen_ai.tool.name": "get_page", "gen_ai.tool.call.arguments": {}, "gen_ai.tool.call.result": {"a": "w" * 256}}
    )
    assert imported(tool(*CALL), cut)[:2] == ([CALL], {"its result was truncated": 1})


def test_a_langchain_artifact_is_not_replayed_as_its_text_alone(imported):
    message = {"type": "tool", "data": {"content": "2 rows", "artifact": [1, 2], "tool_call_id": "c1"}}
    found = imported(tool(*CALL), span(OPENINFERENCE | {"input.value": "{}", "output.value": json.dumps(message)}))
    assert found.calls == [CALL] and "skipped 1: it returned an artifact" in found.said


def test_adk_gets_back_the_none_that_it_wrapped(imported, tmp_path):
    content = {"gcp.vertex.agent.tool_call_args": "{}", "gcp.vertex.agent.tool_response": '{"result": null}'}
    imported(span({"gen_ai.tool.name": "ping"} | content))
    [exchange] = store.read(tmp_path / "c.yaml").exchanges
    assert (exchange.response.media_type, exchange.response.body) == ("application/json", b"null")


def test_a_result_has_the_type_that_the_models_messages_give_it(retape):
    calls = [(f"c{n}", "check", {"n": n}, result) for n, result in enumerate([False, 7, 2.5, "7"])]
    spans = [tool(name, arguments, result, id=id) for id, name, arguments, result in calls]
    retape.ok("import", retape.write("t.jsonl", lines(batch(*spans, chat(calls)))))
    agent = "import retape\n@retape.tool\ndef check(n): ...\nprint([check(n) for n in range(4)])"
    assert retape.ok("replay", *python(agent)).stdout == "[False, 7, 2.5, '7']\n"
