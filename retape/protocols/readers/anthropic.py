"""Anthropic Messages."""

import re
from collections.abc import Iterator

from retape.base.json_values import Json, at
from retape.protocols.dialects.answers import tokens
from retape.protocols.readers.reading import (
    CALL_NOT_SHOWN,
    Hosted,
    NamedCall,
    Part,
    Reading,
    Unread,
    Usage,
    call,
    objects,
    unknown_kind,
)

_NO_CALLS = re.compile(
    r"text|(redacted_)?thinking|\w+_tool_result|container_upload|compaction|fallback|mcp_tool_listing"
)
_UNNAMED_MCP = "its answer has the result of an MCP call that it does not show"
_VERSION = re.compile(r"_\d{8}$")


def read(whole: Json, request: Json) -> Reading:
    blocks = [*whole["content"], *(whole.get("incomplete_content") or [])]
    usage, finished = whole.get("usage") or {}, bool(whole.get("stop_reason"))
    return Reading.of(_parts(blocks, whole, request), _usage(usage), finished=finished)


def _parts(blocks: list[Json], whole: Json, request: Json) -> Iterator[Part]:
    hosted, tools = set(), objects(request.get("tools"))
    for block in blocks:
        kind = str(block.get("type")).removeprefix("incomplete_")
        if kind == "tool_use":
            yield _call(block, tools)
        elif kind == "server_tool_use":
            hosted.add(block.get("name"))
            yield Hosted(_call(block, tools))
        elif kind == "mcp_tool_use":
            yield Hosted(_call(block, [], "mcp", "mcp_toolset"))
        elif not _NO_CALLS.fullmatch(kind):
            yield unknown_kind("a content block of the type", block.get("type"))
    if whole.get("stop_reason") == "tool_use" and not any(str(b.get("type")).endswith("tool_use") for b in blocks):
        yield Unread(CALL_NOT_SHOWN)
    for name in _results_without_call(blocks, request):
        if name not in hosted:
            hosted.add(name)
            yield Unread(_UNNAMED_MCP) if name == "mcp" else Hosted(_call({"name": name}, tools))
    # A request can ask for a server tool's blocks to be left out. The bill still shows that it ran.
    for key, count in (at(whole, "usage", "server_tool_use") or {}).items():
        if count and (name := key.removesuffix("_requests")) not in hosted:
            yield Hosted(_call({"name": name}, tools))


def _results_without_call(blocks: list[Json], request: Json) -> Iterator[str]:
    """The tools whose result shows that they ran. After a pause, the call is in the request's history."""
    earlier = (block for turn in objects(request.get("messages")) for block in objects(turn.get("content")))
    shown = {str(block.get("id")) for block in (*earlier, *blocks) if str(block.get("type")).endswith("tool_use")}
    for block in blocks:
        if (kind := str(block.get("type"))).endswith("_tool_result") and str(block.get("tool_use_id")) not in shown:
            yield kind.removesuffix("_tool_result")


def _call(block: Json, tools: list[Json], *aliases: str) -> NamedCall:
    """A built-in tool also goes by its `type` in the request, with or without the version."""
    name = str(block.get("name") or "")
    is_part = block.get("type") != "tool_use" and name.endswith("_code_execution")
    family = "code_execution" if is_part else block.get("toolset_name")
    types = [
        str(tool["type"])
        for tool in tools
        if tool.get("type") not in (None, "custom")
        and (tool.get("name") == (family or name) or (family and str(tool["type"]).startswith(family)))
    ]
    names = [*aliases, family, *types, *(_VERSION.sub("", each) for each in types)]
    return call(name, block.get("input", block.get("partial_json")), block.get("id") or block.get("tool_use_id"), names)


def _usage(usage: Json) -> Usage:
    """The counts at the top leave out compaction, advisors, and models that declined before a fallback answered."""
    top, iterations = _counts(usage), usage.get("iterations") or []
    own = Usage.sum(_counts(each) for each in iterations if at(each, "type") in ("message", "fallback_message"))
    apart = (_counts(each) for each in iterations if at(each, "type") not in ("message", "fallback_message"))
    larger = (None if a is None or b is None else max(a, b) for a, b in zip(top, own, strict=True))
    return Usage.sum([Usage(*larger), *apart])


def _counts(usage: Json) -> Usage:
    """Other providers count cached tokens as input too."""
    fresh, *cached = (usage.get(f"{kind}input_tokens") for kind in ("", "cache_read_", "cache_creation_"))
    return Usage.of(None if fresh is None else tokens(fresh, *cached), usage.get("output_tokens"))
