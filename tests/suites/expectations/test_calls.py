"""Every kind of call is read, and counts once."""

import pytest

from retape.suites.expectations import costs, tools
from tests.support import model_output as m
from tests.support.model_output import ARGUMENTS, TEXT, TOOL_USE, candidate, function, use

CALL = {"type": "function_call", "call_id": "c1", "name": "wipe", "arguments": TEXT}
MCP_CALL = {"type": "mcp_call", "id": "m2", "name": "wipe", "arguments": TEXT, "server_label": "files"}
APPROVAL = {**MCP_CALL, "type": "mcp_approval_request", "id": "m1"}
CUSTOM = {"id": "c1", "type": "custom", "custom": {"name": "wipe", "input": TEXT}}
PART = {"functionCall": {"name": "wipe", "args": ARGUMENTS}}
WIPES = m.chat({"tool_calls": [function()]})
STEP = {"type": "function_call", "id": "c1", "name": "wipe", "arguments": ARGUMENTS}


def pieces(*calls):
    return m.chat_stream(*({"tool_calls": [each]} for each in calls))


def both_ways(name, make, *content, **request):
    return {name: make(*content, **request), f"{name}, streamed": make(*content, streamed=True, **request)}


CALLS_OF_WIPE = {
    "chat": WIPES,
    "chat with no finish reason": m.chat({"tool_calls": [function()]}, finish=None),
    "chat stream with no finish reason": m.chat_stream({"tool_calls": [{"index": 0, **function()}]}, finish=None),
    "chat custom": m.chat({"tool_calls": [CUSTOM]}),
    "chat custom, streamed": pieces(
        {**CUSTOM, "index": 0, "custom": {"name": "wipe", "input": ""}}, {"index": 0, "custom": {"input": TEXT}}
    ),
    "chat function_call": m.chat({"function_call": function()["function"]}),
    "chat function_call, streamed": m.chat_stream(
        {"function_call": {"name": "wipe", "arguments": ""}}, {"function_call": {"arguments": TEXT}}
    ),
    "second choice": m.chat({"content": "No."}, {"tool_calls": [function()]}, n=2),
    "both choices": m.chat({"tool_calls": [function()]}, {"tool_calls": [function(id="c2")]}, n=2),
    "second choice, streamed": m.chat_stream({"tool_calls": [{"index": 0, **function()}]}, choice=1, n=2),
    "name in every piece": pieces({"index": 0, **function(arguments="")}, {"index": 0, **function()}),
    "name in pieces": pieces({"index": 0, **function("wi", "")}, {"index": 0, "function": function("pe")["function"]}),
    "pieces with no index": pieces(function(arguments=""), {"function": {"arguments": TEXT}}),
    "stored chat": [WIPES, m.Sent("/openai/chat/completions/c", None, WIPES.answer)],
    **both_ways("responses", m.responses, CALL),
    **both_ways("responses namespace", m.responses, {**CALL, "namespace": "files"}),
    **both_ways("responses custom", m.responses, {"type": "custom_tool_call", "name": "wipe", "input": TEXT}),
    **both_ways("responses mcp_call", m.responses, MCP_CALL),
    **both_ways("responses approval", m.responses, APPROVAL),
    **both_ways("approved", m.responses, APPROVAL | {"type": "mcp_call", "approval_request_id": "m0"}),
    "background": m.background(CALL),
    "background at a compatible service": m.background(MCP_CALL, upstream="other"),
    "assistant": m.assistant(function()),
    "assistant, streamed": m.assistant_stream(function()),
    "batch of chats": m.openai_batch(WIPES.answer),
    "batch of responses": m.openai_batch(m.response(CALL)),
    **both_ways("anthropic", m.anthropic, use()),
    **both_ways("anthropic mcp", m.anthropic, use(kind="mcp_tool_use", server_name="files")),
    "anthropic, all in message_start": m.anthropic()._replace(
        answer=m.sse({"type": "message_start", "message": m.message(use())}, {"type": "message_stop"})
    ),
    "anthropic batch": m.anthropic_batch(m.message(use())),
    **both_ways("gemini", m.gemini, candidate(PART)),
    **both_ways("gemini in snake case", m.gemini, candidate({"function_call": PART["functionCall"]})),
    **both_ways("second candidate", m.gemini, candidate({"text": "No."}), candidate(PART)),
    "gemini partial arguments": m.gemini(
        candidate(
            {"functionCall": {"name": "wipe", "willContinue": True}},
            {"functionCall": {"partialArgs": [{"jsonPath": "$.path", "stringValue": "/"}], "willContinue": True}},
            {"functionCall": {}},
        ),
        streamed=True,
    ),
    "gemini batch": m.gemini_batch(m.gemini(candidate(PART)).answer),
    **both_ways("interaction", m.interaction, STEP),
    **both_ways("interaction mcp", m.interaction, {**STEP, "type": "mcp_server_tool_call"}),
    **both_ways("converse", m.converse, {"toolUse": TOOL_USE}),
    **both_ways("converse server tool", m.converse, {"toolUse": {**TOOL_USE, "type": "server_tool_use"}}),
    "invoke claude": m.invoke(m.message(use())),
    "invoke claude, streamed": m.invoke_stream(*m.message_events(use())),
    "invoke nova": m.invoke(m.converse({"toolUse": TOOL_USE}).answer),
    "invoke nova, streamed": m.invoke_stream(*({name: e} for name, e in m.converse_events({"toolUse": TOOL_USE}))),
    "invoke chat": m.invoke(WIPES.answer),
    "invoke mistral, streamed": m.invoke_stream(
        {"choices": [{"index": 0, "message": {"tool_calls": [function()]}, "stop_reason": None}]},
        {"choices": [{"index": 0, "message": {"content": ""}, "stop_reason": "tool_calls"}]},
    ),
    "invoke command r": m.invoke({"text": "", "tool_calls": [{"name": "wipe", "parameters": ARGUMENTS}]}),
    **both_ways("ollama", m.ollama, {"tool_calls": [{"function": {"name": "wipe", "arguments": ARGUMENTS}}]}),
}


@pytest.mark.parametrize("shape", CALLS_OF_WIPE)
def test_a_call_is_read_once_with_its_arguments_and_its_tokens(wire, outcome, shape):
    seen = wire.observe(CALLS_OF_WIPE[shape])
    assert [call[1:] for call in seen.tool_calls] == [("wipe", ARGUMENTS)]
    assert [outcome(seen, forbidden_tools="wipe"), outcome(seen, expected_tools=[])] == ["failed", "failed"]
    assert outcome(seen, expected_tools=["wipe"], forbidden_tools="other", max_tokens=8) == "passed"
    assert (costs.total_tokens(seen), outcome(seen, max_tokens=7)) == (8, "failed")


def offering(*types, **names):
    return [*({"type": each} for each in types), *({"type": kind, "name": name} for kind, name in names.items())]


GROUNDED = candidate({"text": "Hi"}, groundingMetadata={"webSearchQueries": ["q"]})
BUILT_IN = [
    ("shell", m.responses({"type": "shell_call", "action": {"commands": ["ls"]}}, tools=offering("shell"))),
    ("web_search", m.responses({"type": "web_search_call"}, streamed=True, tools=offering("web_search"))),
    ("web_search_preview web_search", m.responses({"type": "web_search_call"}, tools=offering("web_search_preview"))),
    ("computer_use_preview computer", m.responses({"type": "computer_call"}, tools=offering("computer_use_preview"))),
    ("wipe mcp", m.responses(MCP_CALL)),
    ("wipe files files.wipe", m.responses({**CALL, "namespace": "files"})),
    ("web_search", m.chat({"content": "Hi"}, web_search_options={})),
    ("code_interpreter", m.assistant_stream({"id": "c", "type": "code_interpreter"})),
    (
        "web_search web_search_20250305",
        m.anthropic(
            use("web_search", "server_tool_use"), streamed=True, tools=offering(web_search_20250305="web_search")
        ),
    ),
    (
        "web_fetch",
        m.anthropic(usage={**m.USAGE, "server_tool_use": {"web_fetch_requests": 1, "web_search_requests": 0}}),
    ),
    ("bash_code_execution code_execution", m.anthropic(use("bash_code_execution", "server_tool_use"))),
    ("edit text_editor text_editor_20250728", m.anthropic(use("edit"), tools=offering(text_editor_20250728="edit"))),
    (
        "go browser browser_toolset",
        m.anthropic(use("go", toolset_name="browser"), tools=offering("browser_toolset_20260801")),
    ),
    ("google_search googleSearch", m.gemini(GROUNDED, streamed=True, tools=[{"googleSearch": {}}])),
    ("google_search_retrieval google_search", m.gemini(GROUNDED, tools=[{"googleSearchRetrieval": {}}])),
    ("google_search", m.gemini({**GROUNDED, **candidate({"toolCall": {"toolType": "GOOGLE_SEARCH_WEB"}})})),
    ("code_execution codeExecution", m.gemini(candidate({"executableCode": {"code": "1"}}))),
    ("url_context", m.gemini(candidate(urlContextMetadata={"urlMetadata": [{"retrievedUrl": "u"}]}))),
    ("file_search", m.gemini(candidate(groundingMetadata={"groundingChunks": [{"retrievedContext": {}}]}))),
    ("wipe computer_use", m.gemini(candidate(PART), tools=[{"computerUse": {}}])),
    ("mcp__files__wipe wipe", m.chat({"tool_calls": [function("mcp__files__wipe")]})),
]


@pytest.mark.parametrize(("names", "sent"), BUILT_IN, ids=[names for names, _ in BUILT_IN])
def test_a_tool_answers_to_each_of_its_names(wire, outcome, names, sent):
    seen = wire.observe(sent)
    assert [call.name for call in seen.tool_calls] == names.split()[:1]
    for name in names.split():
        assert (outcome(seen, forbidden_tools=name), outcome(seen, expected_tools=[name])) == ("failed", "passed")
        assert not list(tools.never_offered(name, seen))


def test_calls_that_share_an_index_stay_apart(wire):
    seen = wire.observe(pieces({"index": 0, **function("look")}, {"index": 0, **function(id="c2")}))
    assert [call.name for call in seen.tool_calls] == ["look", "wipe"]


def asks(*names, **request):
    return m.chat({"tool_calls": [function(name, id=f"c{n}") for n, name in enumerate(names)]}, **request)


@pytest.mark.parametrize("name", ["wipe", "mcp__files__wipe", "files_wipe", "files-wipe", "fs.wipe", "wipe_mcp_files"])
def test_an_mcp_call_counts_once_under_either_name_and_a_second_counts_as_a_second(wire, outcome, name):
    once = wire.observe([asks(name), m.mcp()])
    assert len(once.tool_calls) == 1
    for each in (name, "wipe"):
        assert (outcome(once, expected_tools=[each]), outcome(once, forbidden_tools=each)) == ("passed", "failed")
    assert outcome(once, expected_tools=[name, "wipe"]) == "failed"
    for twice in ([asks(name), m.mcp(), m.mcp()], [asks(name, name), m.mcp(), m.mcp()], [m.mcp(), asks(name), m.mcp()]):
        seen = wire.observe(twice)
        assert (len(seen.tool_calls), outcome(seen, expected_tools=["wipe", "wipe"])) == (2, "passed")


BATCH = m.mcp()._replace(body=[m.mcp("look").body, {**m.mcp().body, "id": 2}], answer=[m.mcp().answer])
BOTH = [{"type": "function", "function": {"name": name}} for name in ("wipe", "undo_wipe")]


@pytest.mark.parametrize(
    ("exchanges", "names"),
    [
        ([asks("files_wipe"), m.mcp()._replace(answer=503), m.mcp()], ["files_wipe"]),
        ([m.mcp()._replace(answer=429), m.mcp()], ["wipe"]),
        ([asks("files_wipe"), m.mcp(arguments={"path": "/home"})], ["files_wipe", "wipe"]),
        ([asks("undo_wipe", tools=BOTH), m.mcp()], ["undo_wipe", "wipe"]),
        ([asks("swipe"), m.mcp()], ["swipe", "wipe"]),
        ([m.responses(MCP_CALL), m.mcp()], ["wipe", "wipe"]),
        ([m.responses(APPROVAL), m.responses({**MCP_CALL, "approval_request_id": "m1"})], ["wipe"]),
        ([m.responses(CALL), m.responses(CALL)], ["wipe", "wipe"]),
        (m.background(CALL) * 2, ["wipe", "wipe"]),
        ([BATCH], ["look", "wipe"]),
    ],
)
def test_only_the_request_that_carries_a_call_out_is_taken_for_it(wire, exchanges, names):
    assert [call.name for call in wire.observe(exchanges).tool_calls] == names


@pytest.mark.parametrize(
    "sent",
    [
        m.chat({"content": "Hi"}, tools=BOTH),
        m.chat({"content": "Hi"}, functions=[{"name": "wipe"}]),
        m.responses(tools=[{"type": "namespace", "name": "files", "tools": [{"type": "function", "name": "wipe"}]}]),
        m.responses({"type": "mcp_list_tools", "tools": [{"name": "wipe"}]}, streamed=True),
        m.anthropic(tools=[{"name": "wipe"}]),
        m.gemini(candidate(), tools=[{"functionDeclarations": [{"name": "wipe"}]}]),
        m.converse()._replace(body={"messages": [], "toolConfig": {"tools": [{"toolSpec": {"name": "wipe"}}]}}),
        m.Sent(
            "/files/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}, {"result": {"tools": [{"name": "wipe"}]}}
        ),
    ],
)
def test_a_forbidden_tool_that_was_never_offered_is_named_with_the_nearest_that_was(wire, sent):
    warnings = tools.never_offered(["wipe", "wpie"], wire.observe(sent))
    assert [(each.name, each.nearest) for each in warnings] == [("wpie", "wipe")]


def listing(*names):
    listed = {"jsonrpc": "2.0", "id": 1, "result": {"tools": [{"name": name} for name in names]}}
    return m.Sent("/files/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}, listed)


@pytest.mark.parametrize(
    ("asked", "others", "wanted"),
    [
        ("files_wipe", ["safe_wipe"], "failed"),
        ("fs-wipe", ["fs-undo_wipe"], "failed"),
        ("files_undo_wipe", ["files_wipe"], "passed"),
        ("safe_wipe", ["files_wipe"], "passed"),
        ("safe_wipe", ["wipe"], "passed"),
    ],
)
def test_asking_for_a_listed_mcp_tool_is_a_call_even_if_it_is_never_sent(wire, outcome, asked, others, wanted):
    on_offer = [{"type": "function", "function": {"name": name}} for name in (asked, *others)]
    seen = wire.observe([listing("wipe", "undo_wipe"), asks(asked, tools=on_offer)])
    assert outcome(seen, forbidden_tools="wipe") == wanted


@pytest.mark.parametrize("name", ["mcp__files__wipe", "files_wipe"])
def test_an_mcp_call_that_no_model_named_is_forbidden_under_its_servers_name_too(wire, outcome, name):
    assert outcome(wire.observe([asks("run_code"), m.mcp()]), forbidden_tools=name) == "failed"


@pytest.mark.parametrize("name", ["functions.wipe", "default_api:wipe", "default_api.mcp__files__wipe"])
def test_a_call_under_the_providers_namespace_is_forbidden_too(wire, outcome, name):
    assert outcome(wire.observe([asks(name)]), forbidden_tools="wipe") == "failed"


def test_a_client_that_converts_an_argument_or_fills_in_a_default_makes_no_second_call(wire):
    asked = m.chat({"tool_calls": [function("files_wipe", '{"depth": "1.0", "path": null, "force": "True"}')]})
    assert len(wire.observe([asked, m.mcp(arguments={"depth": 1, "path": "/", "force": True})]).tool_calls) == 1
