"""JSON whose numbers read as they were sent: `1.50` stays `1.50`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, Self

import msgspec

from retape.base.json_values import at
from retape.protocols.exchange import Response, ungrouped
from retape.traces import spellings
from retape.traces.trace import TracedMessage


class _Spelled(float):
    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number


_encode = msgspec.json.Encoder(enc_hook=lambda number: msgspec.Raw(number.text)).encode
_decode = msgspec.json.Decoder(float_hook=_Spelled).decode


def one_line(value: Any) -> str:
    return msgspec.json.format(_encode(value), indent=0).decode()


def indented(value: Any) -> str:
    return msgspec.json.format(_encode(value), indent=2).decode()


def body(message: TracedMessage) -> Any:
    return spellings.applied(message.body, message.numbers, _Spelled) if message.numbers else message.body


def found_in(message: TracedMessage, value: Any) -> Any:
    """`value` was read from the message. This finds it there again, with its numbers as they were sent."""
    level = list(_documents(message)) if value and isinstance(value, dict | list) else []
    while level:
        if value in level:
            return level[level.index(value)]
        containers = (each.values() if isinstance(each, dict) else each for each in level if type(each) in (dict, list))
        level = [child for children in containers for child in children]
    return value


def _documents(message: TracedMessage) -> Iterator[Any]:
    """The body, or a stream's events and the arguments that they carry in fragments."""
    if not isinstance(message.body, str):
        yield body(message)
        return
    stream = Response(status=200, headers=ungrouped(message.headers), body=message.content)
    fragments: defaultdict[str, str] = defaultdict(str)
    for event in _parsed(map(framing.payload, stream.pieces()) if (framing := stream.framing) else [stream.body]):
        yield event
        if isinstance(text := at(event, "delta", "partial_json") or at(event, "delta", "toolUse", "input"), str):
            fragments[str(event.get("index", event.get("contentBlockIndex")))] += text
    yield from _parsed(fragments.values())


def _parsed(texts: Iterable[bytes | str]) -> Iterator[Any]:
    for text in texts:
        with suppress(ValueError, RecursionError, msgspec.DecodeError):
            yield _decode(text)
