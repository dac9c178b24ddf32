"""Gemini's Interactions."""

from collections.abc import Iterator

from retape.base.json_values import Json, at
from retape.protocols.dialects.answers import Answer, extend, tokens
from retape.protocols.readers.reading import Hosted, Part, Reading, Usage, call, unknown_kind

_HOSTED = ("code_execution", "file_search", "google_maps", "google_search", "processing", "retrieval", "url_context")
_HOSTED_CALLS = {f"{kind}_call": kind for kind in (*_HOSTED, "tool_search")}
_NO_CALLS = {
    *(f"{kind}_result" for kind in (*_HOSTED_CALLS.values(), "function", "mcp_server_tool")),
    *("model_output", "thought", "user_input", "system_input"),
}


def read(pieces: list[Json], *, streamed: bool) -> Reading | None:
    """`pieces` are a stream's events, or the one object of a plain answer."""
    whole = _gathered(pieces) if streamed else pieces[0]
    going_on = whole.get("status") in ("queued", "in_progress")
    if not whole.get("status") or not (going_on or "steps" in whole):
        return None
    asked, tool_use, said, thought, total = (
        None if going_on else at(whole, "usage", f"total_{kind}tokens")
        for kind in ("input_", "tool_use_", "output_", "thought_", "")
    )
    return Reading.of(
        _parts(whole.get("steps") or []),
        Usage.of(asked and tokens(asked, tool_use), tokens(said, thought), total),
        finished=not going_on,
        id=whole.get("id"),
        going_on=going_on,
        answer=Answer(model=whole.get("model")),
    )


def _gathered(events: list[Json]) -> Json:
    whole: Json = {}
    steps: dict[int, Json] = {}
    for event in events:
        extend(whole, event.get("interaction") or {"status": event.get("status")})
        if not str(event.get("event_type")).startswith(("interaction.", "step.", "error")):
            steps[-1] = {"type": event.get("event_type")}
        elif "step" in event:
            steps[event["index"]] = event["step"]
        elif at(event, "delta", "type") == "arguments_delta":
            extend(steps[event["index"]], {"written": event["delta"].get("arguments")}, "written")
        elif str(at(event, "delta", "type")).endswith("_call"):
            extend(steps.setdefault(event["index"], {}), event["delta"])
    return {**whole, "steps": whole.get("steps") or list(steps.values())}


def _parts(steps: list[Json]) -> Iterator[Part]:
    for step in steps:
        kind, arguments, id = step.get("type"), step.get("written") or step.get("arguments"), step.get("id")
        if kind == "function_call":
            yield call(step.get("name"), arguments, id)
        elif kind == "mcp_server_tool_call":
            yield Hosted(call(step.get("name"), arguments, id, ["mcp", "mcp_server"]))
        elif kind in _HOSTED_CALLS:
            yield Hosted(call(_HOSTED_CALLS[kind], arguments, id))
        elif kind not in _NO_CALLS:
            yield unknown_kind("a step of the type", kind)
