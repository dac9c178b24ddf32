"""The tool calls and results in a request's history, in no dialect."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from retape.base.json_paths import leaves
from retape.base.json_values import Json
from retape.protocols.dialects.answers import UNEXPECTED_SHAPE, Slot, ToolCall
from retape.protocols.dialects.dialect import Dialect


class Carried(NamedTuple):
    """A tool's result, as a request carries it."""

    slot: Slot  # with its place in the request's body
    call: ToolCall | None  # None if the request does not say which call it answers
    before: Sequence[ToolCall]  # the calls that the model made before that one
    answered: bool  # the model has spoken since

    @property
    def tool(self) -> str:
        """Empty if it is not known."""
        return self.call.name if self.call else str(self.slot.name or "")

    @property
    def attempt(self) -> int:
        """How often the conversation has made this call, counted from 1."""
        call = self.call
        return 1 + sum((each.name, each.arguments) == (call.name, call.arguments) for each in self.before if call)


class Conversation(NamedTuple):
    calls: list[ToolCall]
    results: list[Carried]  # in the order of their calls, because tools that run side by side end in any order


def read(dialect: Dialect, body: Json, earlier: Sequence[ToolCall] = ()) -> Conversation:
    """`earlier` are the calls of a history that the provider keeps."""
    calls, spoke = list(earlier), -1
    by_id = {call.id: number for number, call in enumerate(calls)}
    waiting: list[int] = []  # the calls of the model's last turn that have no result yet
    found: list[tuple[int, int, Slot, int | None]] = []
    for index, item in _history(dialect, body):
        if dialect.is_models(item):
            waiting, spoke = waiting if spoke == index - 1 else [], index
        for part in _tool_parts(dialect, item):
            if isinstance(part, ToolCall):
                by_id[part.id] = len(calls)
                waiting.append(len(calls))
                calls.append(part)
                continue
            number = _call_of(part, calls, waiting, by_id)
            waiting = [n for n in waiting if n != number]
            slot = part._replace(place=(dialect.history, index, *part.place))
            found.append((len(calls) if number is None else number, index, slot, number))
    results = [
        Carried(slot, None, (), index < spoke) if n is None else Carried(slot, calls[n], calls[:n], index < spoke)
        for _, index, slot, n in sorted(found, key=lambda each: each[:2])
    ]
    return Conversation(calls, results)


def unanswered(dialect: Dialect, body: Json) -> list[tuple[str, Any]]:
    """The tool and the id of each result since the model last spoke. Only the end of the history is read."""
    items, tail, in_turn = body.get(dialect.history), [], False
    for item in reversed(items) if isinstance(items, list) else ():
        is_models = isinstance(item, dict) and dialect.is_models(item)
        if in_turn and not is_models:
            break
        in_turn = is_models
        tail.append(item)
    results = read(dialect, {dialect.history: tail[::-1]}).results
    return [(result.tool, result.slot.id) for result in results]


def opening(dialect: Dialect, body: Json) -> list[str]:
    """The texts of the user's first message."""
    if isinstance(whole := body.get(dialect.history), str):
        return [whole]
    first = next((item for _, item in _history(dialect, body) if item.get("role") == "user"), {})
    return [leaf for place, leaf in leaves(first) if place[-1] in ("text", "content") and isinstance(leaf, str)]


def _call_of(slot: Slot, calls: list[ToolCall], waiting: list[int], by_id: dict[str | None, int]) -> int | None:
    """Go by the id. Without one, a result answers the first call of its name that is still waiting."""
    id = str(slot.id) if slot.id else None
    if id and id in by_id:
        return next((n for n in waiting if calls[n].id == id), by_id[id])
    return next((n for n in waiting if not (id and calls[n].id) and slot.name in (None, calls[n].name)), None)


def _history(dialect: Dialect, body: Json) -> list[tuple[int, Json]]:
    items = body.get(dialect.history)
    return [pair for pair in enumerate(items) if isinstance(pair[1], dict)] if isinstance(items, list) else []


def _tool_parts(dialect: Dialect, item: Json) -> list[ToolCall | Slot]:
    try:
        return list(dialect.tool_parts(item))
    except UNEXPECTED_SHAPE:
        return []
