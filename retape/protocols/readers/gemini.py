"""Gemini's generateContent. Its JSON may spell any key in camel case or in snake case."""

from collections.abc import Iterator
from typing import Any

from retape.base.json_values import Json, at
from retape.protocols.dialects.answers import tokens
from retape.protocols.readers.offers import snake_case
from retape.protocols.readers.reading import Hosted, Part, Reading, Unread, Usage, call, in_any, objects, unknown_kind

_NO_CALLS = {
    *("text", "thought", "thought_signature", "inline_data", "file_data", "media_resolution", "media_processing"),
    *("function_response", "code_execution_result", "tool_response", "audio_transcription"),
}
_SEARCHES = ("google_search", "google_search_retrieval", "enterprise_web_search", "parallel_ai_search", "exa_ai_search")
_LOST_CALLS = ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS")


def read(whole: Json, request: Json) -> Reading:
    whole, request = _snake(whole), _snake(request)
    usage, candidates = _snake(whole.get("usage_metadata")), [_snake(each) for each in whole.get("candidates") or []]
    blocked = bool(_snake(whole.get("prompt_feedback")).get("block_reason"))
    if not (candidates or blocked or usage):
        raise ValueError("not an answer")
    tools = {key: value for tool in objects(request.get("tools")) for key, value in _snake(tool).items()}
    wanted = tokens(_snake(request.get("generation_config")).get("candidate_count")) or 1
    asked = tokens(usage.get("prompt_token_count"))
    said = tokens(usage.get("candidates_token_count"), usage.get("thoughts_token_count"))
    return Reading.of(
        in_any(_in_candidate(candidate, tools) for candidate in candidates),
        Usage.of(
            asked and tokens(asked, usage.get("tool_use_prompt_token_count")), said, usage.get("total_token_count")
        ),
        finished=blocked or (len(candidates) >= wanted and all(each.get("finish_reason") for each in candidates)),
    )


def _in_candidate(candidate: Json, tools: Json) -> Iterator[Part]:
    parts = [_snake(part) for part in at(candidate, "content", "parts") or []]
    declared = {each.get("name") for each in objects(tools.get("function_declarations"))}
    for made in _joined([_snake(part["function_call"]) for part in parts if "function_call" in part]):
        is_action = "computer_use" in tools and made.get("name") not in declared
        yield call(made.get("name"), made.get("args"), made.get("id"), ["computer_use", "computerUse"] * is_action)
    shown = set()
    for part in parts:
        if "executable_code" in part:
            yield _hosted("code_execution", part["executable_code"], tools)
        if "tool_call" in part:
            made = _snake(part["tool_call"])
            kind = str(made.get("tool_type") or "").lower().removesuffix("_web").removesuffix("_image")
            shown.add(kind := "" if kind == "tool_type_unspecified" else kind)
            yield _hosted(kind, made.get("args"), tools, made.get("tool_name"), made.get("id"))
        for key in part.keys() - _NO_CALLS - {"function_call", "executable_code", "tool_call"}:
            if not key.endswith("_metadata"):
                yield unknown_kind("a part with the field", key)
    yield from (_hosted(kind, given, tools) for kind, given in _evidence(candidate, tools) if kind not in shown)
    if candidate.get("finish_reason") in _LOST_CALLS:
        yield Unread(f"the model tried a call that its answer does not show ({candidate['finish_reason']})")
    if tools.get("mcp_servers") and not shown:
        yield Unread("Gemini may have called its `mcp_servers` without showing the calls")


def _evidence(candidate: Json, tools: Json) -> Iterator[tuple[str, Json]]:
    """Unless it is asked to show the calls of its own tools, Gemini shows only what they found."""
    grounding = _snake(candidate.get("grounding_metadata"))
    sources = {key for chunk in objects(grounding.get("grounding_chunks")) for key in _snake(chunk)}
    queries = [*grounding.get("web_search_queries", []), *grounding.get("image_search_queries", [])]
    only_maps = "google_maps" in tools and tools.keys().isdisjoint(_SEARCHES)
    if (queries and not only_maps) or sources & {"web", "image"} or grounding.get("search_entry_point"):
        yield "google_search", {"queries": queries}
    if "maps" in sources or grounding.get("google_maps_widget_context_token") or (queries and only_maps):
        yield "google_maps", {}
    if "retrieved_context" in sources or grounding.get("retrieval_queries"):
        yield (
            "retrieval" if "retrieval" in tools else "file_search",
            {"queries": grounding.get("retrieval_queries", [])},
        )
    if pages := objects(_snake(candidate.get("url_context_metadata")).get("url_metadata")):
        yield "url_context", {"urls": [_snake(page).get("retrieved_url") for page in pages]}


def _hosted(kind: str, arguments: Any, tools: Json, name: Any = None, id: Any = None) -> Hosted:
    offered = next((each for each in _SEARCHES if each in tools), kind) if kind == "google_search" else kind
    first, *rest = offered.split("_")
    return Hosted(call(name or offered, arguments, id, [offered, kind, first + "".join(map(str.title, rest))]))


def _joined(pieces: list[Json]) -> list[Json]:
    """A streamed call may come in pieces. The first has its name, and the others its arguments, each by its path."""
    calls: list[Json] = []
    for piece in pieces:
        if not (calls and calls[-1].get("will_continue") and piece.get("name") in (None, calls[-1].get("name"))):
            calls.append({**piece, "args": dict(piece.get("args") or {})})
        calls[-1]["will_continue"] = piece.get("will_continue")
        for partial in map(_snake, piece.get("partial_args") or []):
            *outer, last = partial["json_path"].removeprefix("$.").split(".")
            holder = calls[-1]["args"]
            for key in outer:
                holder = holder.setdefault(key, {})
            if "string_value" in partial:
                holder[last] = holder.get(last, "") + partial["string_value"]
            else:
                holder[last] = partial.get("number_value", partial.get("bool_value"))
    return calls


def _snake(value: Json | None) -> Json:
    return {snake_case(key): each for key, each in (value or {}).items() if each is not None}
