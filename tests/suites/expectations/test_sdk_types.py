"""Each kind of output in the installed SDKs is read as a call, or is listed here as holding none.

A newer SDK fails these tests until its new kinds are sorted. Until then, runs that meet one are unknown.
"""

import re
from pathlib import Path
from typing import Annotated, Literal, get_args, get_origin

import botocore.session
import ollama
import pytest
from anthropic import types as anthropic
from anthropic.types import beta as anthropic_beta
from google.genai import interactions
from google.genai import types as genai
from openai.types import CompletionUsage, chat, responses
from openai.types import beta as openai_beta
from openai.types.beta.threads import runs

from retape.suites.expectations import gaps
from tests import node
from tests.support import model_output as m

BEDROCK = botocore.session.get_session().get_service_model("bedrock-runtime")
NAMED = {"name": "wipe", "id": "c1"}
PAUSED = [*m.USER, {"role": "assistant", "content": [m.use(kind="server_tool_use")]}]  # the call of a result


def kinds(*unions):
    """The `type` of each member."""
    found = set()
    for union in unions:
        if get_origin(union) is Literal:
            found |= set(get_args(union))
        elif get_origin(union) is Annotated:
            found |= kinds(get_args(union)[0])
        elif hasattr(union, "__value__") or get_args(union):
            found |= kinds(*get_args(union) or [union.__value__])
        elif union is not type(None):
            found |= kinds(union.model_fields["type"].annotation)
    return found


def members(*shapes):
    return {name for shape in shapes for name in BEDROCK.shape_for(shape).members}


def chat_call(kind, streamed):
    made = {"type": kind, kind: NAMED}
    return m.chat_stream({"tool_calls": [{"index": 0, **made}]}) if streamed else m.chat({"tool_calls": [made]})


def responses_item(kind, streamed):
    return m.responses({"type": kind, **NAMED}, streamed=streamed)


def assistants_call(kind, streamed):
    made = {"id": "c1", "type": kind, kind: NAMED}
    step = {"object": "thread.run.step", "run_id": "run_1", "step_details": {"tool_calls": [made]}}
    return (
        m.assistant_stream(made) if streamed else m.Sent("/openai/threads/t/runs/run_1/steps", None, {"data": [step]})
    )


def gemini_part(kind, streamed):
    part = {kind: "Hi" if kind == "text" else {**NAMED, "toolType": "URL_CONTEXT"}}
    return m.gemini(m.candidate(part), streamed=streamed)


RESPONSES_WITHOUT_CALLS = (
    r"\w+_output|(agent_)?message|reasoning(_deadline)?|current_time_reminder|compaction|additional_tools"
    r"|configuration_update|mcp_list_tools|mcp_approval_response"
)
UNIONS = {  # the kinds, an exchange that has one, and those that hold no call
    "chat": (
        kinds(chat.ChatCompletionMessageToolCallUnion),
        chat_call,
        "",
    ),
    "responses": (
        kinds(responses.ResponseOutputItem, openai_beta.BetaResponseOutputItem),
        responses_item,
        RESPONSES_WITHOUT_CALLS,
    ),
    "responses' content": (
        kinds(responses.ResponseOutputMessage.model_fields["content"].annotation),
        lambda kind, streamed: m.responses({"type": "message", "content": [{"type": kind}]}, streamed=streamed),
        "output_text|refusal",
    ),
    "assistants": (kinds(runs.ToolCall), assistants_call, ""),
    "anthropic": (
        kinds(anthropic.ContentBlock, anthropic_beta.BetaContentBlock, anthropic_beta.BetaIncompleteContentBlock),
        lambda kind, streamed: m.anthropic(
            {"type": kind, "tool_use_id": "t1", **NAMED}, streamed=streamed, messages=PAUSED
        ),
        r"(incomplete_)?(text|thinking)|redacted_thinking|\w+_tool_result|container_upload|compaction|fallback"
        r"|mcp_tool_listing",
    ),
    "gemini": (
        {field.alias for field in genai.Part.model_fields.values()},
        gemini_part,
        r"text|thought(Signature)?|\w+(Data|Metadata|Response|Result)|media(Resolution|Processing)|audioTranscription",
    ),
    "gemini's tools": (
        {kind.value for kind in genai.ToolType} - {"TOOL_TYPE_UNSPECIFIED"},
        lambda kind, streamed: m.gemini(m.candidate({"toolCall": {"toolType": kind}}), streamed=streamed),
        "",
    ),
    "interactions": (
        kinds(interactions.Step) - {"UNKNOWN"},
        lambda kind, streamed: m.interaction({"type": kind, **NAMED}, streamed=streamed),
        r"\w+_result|model_output|thought|(user|system)_input",
    ),
    "converse": (
        members("ContentBlock", "ContentBlockStart", "ContentBlockDelta"),
        lambda kind, streamed: m.converse(
            {kind: "Hi" if kind == "text" else {**NAMED, "input": {}}}, streamed=streamed
        ),
        r"text|image|document|video|audio|citation|\w+(Content|Result)|cachePoint|tool(Addition|Removal)",
    ),
}


def check(wire, found, exchange, without_calls, streamed=False):
    assert found
    read = {}
    for kind in found:
        seen = wire.observe(exchange(kind, streamed))
        read[kind] = gaps.in_calls(seen) or len(seen.tool_calls)
    assert read == {kind: 0 if re.fullmatch(without_calls, kind) else 1 for kind in found}


@pytest.mark.parametrize("streamed", [False, True], ids=["plain", "streamed"])
@pytest.mark.parametrize("union", UNIONS)
def test_each_kind_of_output_is_a_call_or_known_to_be_none(wire, union, streamed):
    found, exchange, without_calls = UNIONS[union]
    check(wire, found, exchange, without_calls, streamed)
    new = wire.observe(exchange("teleport", streamed))
    assert gaps.in_calls(new) or [call.name for call in new.tool_calls] == ["teleport"]


def test_so_is_each_kind_that_the_npm_sdks_know(wire):
    modules = Path(node.command("node_modules")[1])
    vercel = (modules / "@ai-sdk/openai/dist/index.js").read_text()
    openai = (modules / "openai/resources/responses/responses.d.ts").read_text()
    item = r"([a-z_]+_call(?:_output)?|mcp_[a-z_]+)"
    found = {*re.findall(rf'literal\("{item}"\)', vercel), *re.findall(rf"\n +type\??: '{item}';", openai)}
    check(wire, {kind for kind in found if not kind.endswith("_error")}, responses_item, RESPONSES_WITHOUT_CALLS)


FIELDS = [  # each with the fields that were weighed when its reader was written
    (chat.ChatCompletionMessage, "content refusal role annotations audio function_call tool_calls"),
    (chat.chat_completion_chunk.ChoiceDelta, "content refusal role audio function_call tool_calls"),
    (ollama.Message, "role content thinking images tool_name tool_calls"),
    (CompletionUsage, "prompt_tokens completion_tokens total_tokens"),
    (responses.ResponseUsage, "input_tokens output_tokens total_tokens"),
    (responses.response.ToolUsage, "image_gen web_search"),
    *(
        (
            usage,
            "input_tokens output_tokens cache_creation_input_tokens cache_read_input_tokens iterations "
            "server_tool_use cache_creation fallback_credit inference_geo service_tier speed",
        )
        for usage in (anthropic.Usage, anthropic_beta.BetaUsage, anthropic_beta.BetaMessageDeltaUsage)
    ),
    (
        genai.GenerateContentResponseUsageMetadata,
        "prompt_token_count candidates_token_count thoughts_token_count tool_use_prompt_token_count "
        "total_token_count cached_content_token_count traffic_type service_tier",
    ),
]


def test_no_sdk_has_a_field_for_calls_or_tokens_that_no_reader_has_weighed():
    new = {f"{model.__name__}.{name}" for model, known in FIELDS for name in model.model_fields.keys() - known.split()}
    assert [name for name in new if not name.endswith("_details")] == []  # a breakdown of another field
    counts = {"inputTokens", "outputTokens", "totalTokens", "cacheReadInputTokens", "cacheWriteInputTokens"}
    assert members("TokenUsage") - {"cacheDetails"} == counts
