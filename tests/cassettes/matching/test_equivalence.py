"""Seeded properties of keys: equivalent requests share one, and any change that counts changes it."""

import json
from itertools import permutations

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from retape.base.json_paths import leaves
from retape.cassettes.matching.keys import Keys
from retape.config import Config
from retape.protocols.addresses import Upstreams
from retape.protocols.exchange import Request

KEYS = Keys(Config(), Upstreams({}), {})
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=40)


def chat(users, calls, results, fancy):
    def text(words):
        return [{"type": "text", "text": words}] if fancy else words

    functions = [
        {"id": i, "type": "function", "function": {"name": name, "arguments": json.dumps(args, indent=fancy or None)}}
        for i, name, args in calls
    ]
    messages = [{"role": "user", "content": text(words)} for words in users]
    messages.append({"role": "assistant", "tool_calls": functions, **({"content": None} if fancy else {})})
    messages += [{"role": "tool", "tool_call_id": i, "content": text(result)} for i, _, result in results]
    return "/chat/completions", {"model": "m", "messages": messages, **({"prompt_cache_key": "k"} if fancy else {})}


def responses(users, calls, results, fancy):
    items = [
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": words}]}
        if fancy
        else {"role": "user", "content": words}
        for words in users
    ]
    items += [
        {"type": "function_call", "call_id": i, "name": name, "arguments": json.dumps(args, sort_keys=fancy)}
        for i, name, args in calls
    ]
    items += [{"type": "function_call_output", "call_id": i, "output": result} for i, _, result in results]
    return "/responses", {"model": "m", "input": items}


def anthropic(users, calls, results, fancy):
    def text(words):
        return [{"type": "text", "text": words, "cache_control": {"type": "ephemeral"}}] if fancy else words

    uses = [{"type": "tool_use", "id": i, "name": name, "input": args} for i, name, args in calls]
    answers = [{"type": "tool_result", "tool_use_id": i, "content": text(result)} for i, _, result in results]
    messages = [{"role": "user", "content": text(words)} for words in users]
    messages += [{"role": "assistant", "content": uses}, {"role": "user", "content": answers}]
    return "/messages", {"model": "m", "system": text("Be brief."), "messages": messages}


def gemini(users, calls, results, fancy):
    uses = [{"functionCall": {"id": i, "name": name, "args": args}} for i, name, args in calls]
    answers = [{"functionResponse": {"id": i, "name": name, "response": {"r": result}}} for i, name, result in results]
    contents = [{"role": "user", "parts": [{"text": words}]} for words in users]
    contents += [{"role": "model", "parts": uses}, {"role": "user", "parts": answers}]
    return "/v1/models/m:generateContent", {"contents": contents}


def bedrock(users, calls, results, fancy):
    uses = [{"toolUse": {"toolUseId": i, "name": name, "input": args}} for i, name, args in calls]
    answers = [{"toolResult": {"toolUseId": i, "content": [{"text": result}]}} for i, _, result in results]
    messages = [
        {"role": "user", "content": [{"text": words}, *[{"cachePoint": {"type": "default"}}] * fancy]}
        for words in users
    ]
    messages += [{"role": "assistant", "content": uses}, {"role": "user", "content": answers}]
    return "/model/m/converse", {"messages": messages}


def ollama(users, calls, results, fancy):
    uses = [{"function": {"name": name, "arguments": args}} for _, name, args in calls]
    messages = [*({"role": "user", "content": words} for words in users), {"role": "assistant", "tool_calls": uses}]
    messages += [{"role": "tool", "tool_name": name, "content": result} for _, name, result in results]
    return "/api/chat", {"model": "m", "messages": messages, **({"keep_alive": "5m"} if fancy else {})}


def key(path, body, **style):
    return KEYS.of(Request(upstream="any", method="POST", path=path, body=json.dumps(body, **style).encode())).key


DIALECTS = pytest.mark.parametrize("dialect", [chat, responses, anthropic, gemini, bedrock, ollama])
TEXTS = st.lists(st.text(min_size=1), min_size=3, max_size=3, unique=True)
ARGUMENTS = st.dictionaries(st.sampled_from("zyx"), st.integers() | st.text() | st.booleans(), min_size=1)


def conversation(dialect, users, ids, arguments, outputs, order=(0, 1, 2), fancy=False):
    calls = [(i, f"tool{n}", arguments) for n, i in enumerate(ids)]
    return dialect(users, calls, [(ids[n], f"tool{n}", outputs[n]) for n in order], fancy)


@DIALECTS
@seeded
@given(TEXTS, TEXTS, TEXTS, ARGUMENTS, TEXTS, st.permutations(range(3)))
def test_equivalent_requests_share_a_key(dialect, users, ids, other_ids, arguments, outputs, order):
    plain = conversation(dialect, users, ids, arguments, outputs)
    varied = conversation(dialect, users, other_ids, arguments, outputs, order, fancy=True)
    assert key(*plain) == key(*varied, indent=1, sort_keys=True, ensure_ascii=False)


@DIALECTS
@seeded
@given(TEXTS, TEXTS, ARGUMENTS, TEXTS)
def test_swapped_results_or_user_messages_change_the_key(dialect, users, ids, arguments, outputs):
    variants = [(users, outputs), (users[::-1], outputs), (users, outputs[::-1])]
    assert len({key(*conversation(dialect, u, ids, arguments, o)) for u, o in variants}) == 3


@DIALECTS
@seeded
@given(TEXTS, ARGUMENTS, TEXTS, st.text() | st.integers() | st.booleans())
def test_changing_any_one_value_changes_the_key(dialect, users, arguments, outputs, other):
    assume(other != "")
    path, body = conversation(dialect, users, ["call-a", "call-b", "call-c"], arguments, outputs)
    for (*steps, last), value in leaves(body):
        changed = parent = json.loads(json.dumps(body))
        for step in steps:
            parent = parent[step]
        parent[last] = other
        assert (key(path, changed) == key(path, body)) == (json.dumps(other) == json.dumps(value)), (*steps, last)


def declared(name, about=""):
    return {"name": name, "description": about}


TOOLS = {
    "chat": (chat, lambda tools: {"tools": [{"type": "function", "function": each} for each in tools]}),
    "chat, as functions": (chat, lambda tools: {"functions": tools}),
    "responses": (responses, lambda tools: {"tools": [{"type": "function", **each} for each in tools]}),
    "responses, built in": (
        responses,
        lambda tools: {"tools": [{"type": t["name"], "x": t["description"]} for t in tools]},
    ),
    "responses, nested": (responses, lambda tools: {"tools": [{"type": "namespace", "name": "n", "tools": tools}]}),
    "anthropic": (anthropic, lambda tools: {"tools": [*tools[:-1], tools[-1] | {"cache_control": {"type": "x"}}]}),
    "gemini": (gemini, lambda tools: {"tools": [{"googleSearch": {}}, {"functionDeclarations": tools}]}),
    "gemini, one each": (gemini, lambda tools: {"tools": [{"function_declarations": [each]} for each in tools]}),
    "bedrock": (bedrock, lambda tools: {"toolConfig": {"tools": [{"toolSpec": each} for each in tools]}}),
    "ollama": (ollama, lambda tools: {"tools": [{"type": "function", "function": each} for each in tools]}),
}


@pytest.mark.parametrize("name", TOOLS)
def test_the_order_of_tool_definitions_does_not_count_but_their_content_does(name):
    dialect, offering = TOOLS[name]
    path, body = dialect(["Hello"], [], [], False)
    tools = [declared("find", "1"), declared("pay", "2"), declared("refund", "3")]
    [shared] = {key(path, body | offering(list(order))) for order in permutations(tools)}
    others = [tools[:2], [declared("find", "2"), declared("pay", "1"), tools[2]], [*tools, tools[0]]]
    assert shared not in {key(path, body | offering(each)) for each in others}


def test_a_list_called_tools_keeps_its_order_outside_model_calls():
    tools = [declared("saw"), declared("drill")]
    assert key("/shelf", {"tools": tools}) != key("/shelf", {"tools": tools[::-1]})


def test_results_for_calls_in_an_earlier_request_keep_their_ids():
    def request(*results):
        items = [{"type": "function_call_output", "call_id": i, "output": output} for i, output in results]
        return key("/responses", {"model": "m", "previous_response_id": "r", "input": items})

    assert request(("a", "1"), ("b", "2")) == request(("b", "2"), ("a", "1")) != request(("b", "1"), ("a", "2"))


def test_results_that_only_their_position_tells_apart_keep_their_order():
    calls = [("", "weather", {"city": "Oslo"}), ("", "weather", {"city": "Rome"})]
    results = [("", "weather", "cold"), ("", "weather", "warm")]
    for dialect in (ollama, gemini, chat):
        assert key(*dialect([], calls, results, False)) != key(*dialect([], calls, results[::-1], False))
