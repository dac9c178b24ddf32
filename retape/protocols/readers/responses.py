"""OpenAI Responses."""

from collections.abc import Iterator

from retape.base.json_values import Json, at, dropping
from retape.protocols.readers.reading import Hosted, Part, Reading, Usage, call, objects, unknown_kind

# For each built-in tool's item, how the tool's `type` in the request begins.
_RUN_BY_AGENT = {
    "computer_call": "computer",
    "local_shell_call": "local_shell",
    "shell_call": "shell",
    "apply_patch_call": "apply_patch",
}
_HOSTED = {
    "web_search_call": "web_search",
    "file_search_call": "file_search",
    "code_interpreter_call": "code_interpreter",
    "image_generation_call": "image_generation",
    "tool_search_call": "tool_search",
    "clock_call": "clock",
    "video_read_call": "video_read",
    "video_metadata_call": "video_read",
    "multi_agent_call": "multi_agent",
    "program": "programmatic_tool_calling",
}
_BUILT_IN = _RUN_BY_AGENT | _HOSTED
_NO_CALLS = {
    *(f"{kind}_output" for kind in (*_BUILT_IN, "function_call", "custom_tool_call", "tool_search")),
    *("message", "agent_message", "reasoning", "reasoning_deadline", "current_time_reminder", "compaction"),
    *("additional_tools", "configuration_update", "mcp_list_tools", "mcp_approval_response"),
}
_CONTENT = ("output_text", "refusal", "output_audio", "text", "input_text")
_NOT_ARGUMENTS = ("type", "id", "call_id", "status", "caller", "created_by", "agent", "execution")
_RESULTS = ("result", "results", "outputs", "error")


def read(whole: Json, request: Json) -> Reading:
    going_on = whole.get("status") in ("queued", "in_progress")
    offered = [str(tool.get("type")) for tool in objects(request.get("tools")) + objects(whole.get("tools"))]
    # The tokens of the image tool are reported apart from the model's.
    usages = [usage_in(whole.get("usage")), *map(usage_in, filter(None, [at(whole, "tool_usage", "image_gen")]))]
    output = whole["output"] or []
    return Reading.of(
        (part for item in output for part in _in_item(item, offered)),
        Usage() if going_on else Usage.sum(usages),
        finished=bool(whole.get("status")) and not going_on,
        id=whole.get("id"),
        going_on=going_on,
    )


def usage_in(usage: Json | None) -> Usage:
    return Usage.of(*(at(usage, f"{side}_tokens") for side in ("input", "output", "total")))


def _in_item(item: Json, offered: list[str]) -> Iterator[Part]:
    kind, name = item.get("type"), item.get("name")
    if kind in ("function_call", "custom_tool_call"):
        space = item.get("namespace")
        aliases = [space, f"{space}.{name}"] if space else []
        yield call(name, item.get("arguments", item.get("input")), item.get("call_id"), aliases)
    elif kind in ("mcp_call", "mcp_approval_request"):
        id = item.get("approval_request_id") or item.get("id")  # an approved call is the one that was asked for
        made = call(name, item.get("arguments"), id, ["mcp"])
        yield Hosted(made) if kind == "mcp_call" else made
    elif kind in _BUILT_IN:
        yield _built_in(item, kind, offered)
    elif kind == "message":
        others = (each.get("type") for each in objects(item.get("content")) if each.get("type") not in _CONTENT)
        yield from (unknown_kind("content of the type", other) for other in others)
    elif kind not in _NO_CALLS:
        yield unknown_kind("an output item of the type", kind)


def _built_in(item: Json, kind: str, offered: list[str]) -> Part:
    family = _BUILT_IN[kind]
    name = next((each for each in offered if each.startswith(family)), family)
    arguments = {key: value for key, value in dropping(item, _NOT_ARGUMENTS + _RESULTS).items() if value is not None}
    for key in ("action", "operation", "arguments"):
        if isinstance(arguments.get(key), dict):
            arguments = arguments[key]
            break
    made = call(name, arguments, item.get("call_id") or item.get("id"), [family])
    in_container = at(item, "environment", "type") == "container_reference"
    return made if item.get("execution") == "client" or (kind in _RUN_BY_AGENT and not in_container) else Hosted(made)
