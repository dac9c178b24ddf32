"""What a response promises, as opposed to what it happens to say. No I/O."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from retape.base import json_paths
from retape.base.json_values import parse_json
from retape.protocols.dialects.dialect import error_in_stream
from retape.protocols.exchange import Response
from retape.protocols.protocol import Protocol

_TYPES = {
    dict: "object",
    list: "array",
    str: "string",
    bool: "boolean",
    int: "number",
    float: "number",
    type(None): "null",
}
_MODELS_CHOICE = ("content", "output", "parts", "tool_calls", "logprobs")  # what is in these varies with the wording
_DATA_KEY = re.compile(r"^\d|\d{4}|[0-9a-f]{8}-|[@/ ]")  # a date or an id, not the name of a field
Shape = dict[tuple[str, ...], set[str]]


class Change(NamedTuple):
    kind: str  # status, type, added, removed, retyped, model, tool or unfinished
    message: str


def _shape(value: Any, opaque: tuple[str, ...]) -> Shape:
    shape: Shape = defaultdict(set)

    def walk(value: Any, place: tuple[str, ...]) -> None:
        shape[place].add(_TYPES[type(value)])
        if isinstance(value, list):
            for item in value:
                walk(item, (*place, "[*]"))
        for key, item in value.items() if isinstance(value, dict) else ():
            if key not in opaque:
                walk(item, (*place, "[*]" if _DATA_KEY.search(key) else json_paths.written((key,))))

    walk(value, ())
    return shape


def _data(response: Response, protocol: Protocol) -> Any:
    if protocol.dialect and protocol.answer(response):
        return protocol.dialect.whole(response)
    if framing := response.framing:
        return [parse_json(framing.payload(event)) for event in response.pieces()]
    return response.json


def changes(recorded: Response, today: Response, protocol: Protocol) -> Iterator[Change]:
    if recorded.status != today.status:
        yield Change("status", f"{recorded.status} became {today.status}")
        return
    if recorded.media_type and recorded.media_type != today.media_type:
        yield Change("type", f"{recorded.media_type} became {today.media_type or 'no Content-Type'}")
        return
    if (before := protocol.answer(recorded)) and (now := protocol.answer(today)):
        if before.finish and not now.finish:
            yield Change("unfinished", error_in_stream(today) or "the answer ends without a finish reason")
            return
        if before.model != now.model:
            yield Change("model", f"{before.model} became {now.model}")
        chosen = [", ".join(sorted({call.name for call in each.tool_calls})) or "no tool" for each in (before, now)]
        if chosen[0] != chosen[1]:
            yield Change("tool", f"the model chose {chosen[1]}, not {chosen[0]}")
    old, new = (
        _shape(_data(each, protocol), _MODELS_CHOICE if protocol.model_call else ()) for each in (recorded, today)
    )
    for place in sorted(old.keys() | new.keys()):
        path = "$" + "".join(place)
        if place in old and place in new:
            # Null and an empty list say nothing of what they would have held.
            was, is_ = old[place] - {"null"}, new[place] - {"null"}
            if was and not is_ <= was:
                yield Change("retyped", f"{path} was {' or '.join(sorted(was))}, and is {' or '.join(sorted(is_))}")
        elif place[-1] != "[*]" and all("object" in side.get(place[:-1], ()) for side in (old, new)):
            yield Change("added" if place in new else "removed", path)
