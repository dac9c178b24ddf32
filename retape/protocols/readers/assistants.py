"""OpenAI Assistants. A run is seen many times: when it starts, at each poll, and in a stream of its steps."""

from collections.abc import Iterator

from retape.base.json_values import Json, at
from retape.protocols.dialects.answers import Answer, extend
from retape.protocols.readers.reading import Hosted, Part, Reading, Unread, Usage, call, objects, unknown_kind

_HOSTED = ("code_interpreter", "file_search")
_GOING_ON = ("queued", "in_progress", "requires_action", "cancelling")


def read(pieces: list[Json], *, streamed: bool) -> Reading | None:
    """`pieces` are a stream's events, or the one object of a plain answer."""
    pieces = [each for piece in pieces for each in (objects(piece.get("data")) or [piece])]
    runs = [each for each in pieces if each.get("object") == "thread.run"]
    steps = [each for each in pieces if each.get("object") == "thread.run.step"]
    if not (runs or steps):
        return None
    if len({each.get("id") for each in runs}) > 1:
        return Reading.unknown("it lists several runs of an assistant")
    parts = _parts(runs, steps, [each for each in pieces if each.get("object") == "thread.run.step.delta"], streamed)
    if not runs:
        return Reading.of(parts, Usage(), id=steps[0].get("run_id"), partial=True).but(uncounted="")
    run = runs[-1]
    going_on = run.get("status") in _GOING_ON
    counts = (None if going_on else at(run, "usage", f"{side}_tokens") for side in ("prompt", "completion", "total"))
    return Reading.of(
        parts, Usage.of(*counts), id=run.get("id"), going_on=going_on, answer=Answer(model=run.get("model"))
    )


def _parts(runs: list[Json], steps: list[Json], deltas: list[Json], streamed: bool) -> Iterator[Part]:
    begun: dict[object, Json] = {}
    for delta in deltas:
        for piece in at(delta, "delta", "step_details", "tool_calls") or []:
            if piece.get("id"):
                extend(begun.setdefault(piece["id"], {}), piece)
    lists = [at(step, "step_details", "tool_calls") for step in steps]
    lists += [at(run, "required_action", "submit_tool_outputs", "tool_calls") for run in runs]
    for made in (begun | {each.get("id"): each for calls in lists for each in calls or []}).values():
        kind = made.get("type")
        if kind == "function":
            yield call(at(made, kind, "name"), at(made, kind, "arguments"), made.get("id"))
        elif kind in _HOSTED:
            given = at(made, kind, "input")
            yield Hosted(call(kind, {"input": given} if given else {}, made.get("id")))
        else:
            yield unknown_kind("a tool call of the type", kind)
    hosted = [tool.get("type") for run in runs[-1:] for tool in objects(run.get("tools")) if "function" not in tool]
    if hosted and not streamed and runs[-1].get("status") not in _GOING_ON:
        yield Unread(f"the assistant has the tool {hosted[0]}, and only a streamed run is sure to show all its calls")
