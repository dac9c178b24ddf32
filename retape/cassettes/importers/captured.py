"""An exchange as another tool stored it: what the reader of each source format produces."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from retape.cassettes.scrubbing import placeholders
from retape.config import Count
from retape.protocols.exchange import Headers, Message

TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class Notes(Struct, frozen=True, omit_defaults=True):
    """What only retape knows of an exchange. It travels in an exported file, to be imported again."""

    gaps: tuple[Count, ...] = ()
    sizes: tuple[Count, ...] = ()
    broken: bool = False
    abandoned: bool = False
    credentials: tuple[Annotated[str, Meta(pattern=rf"^(\w+=)?{placeholders.ANY.pattern}$")], ...] = ()
    run: str = ""
    after: tuple[Annotated[int, Meta(ge=0, lt=2**57)], ...] = ()  # microseconds since 1970
    zone: Annotated[int, Meta(ge=-1440, le=1440)] = 0
    folders: tuple[str, ...] = ()


class Captured(Struct, frozen=True, kw_only=True):
    """Bodies may still be compressed, and headers may describe other bytes than those stored."""

    method: str
    url: str
    request: Message
    status: int
    response: Message
    started: datetime | None = None
    wait: int = 0
    notes: Notes = Notes()
    flaw: str = ""  # why it cannot be replayed; its secrets must be learnt all the same


def has_body(method: str, status: int) -> bool:
    """Whether HTTP lets this response have a body."""
    return method.upper() != "HEAD" and status not in (204, 205, 304)


def sendable(headers: Iterable[tuple[object, object]]) -> Headers:
    """The headers that HTTP/1.1 can carry, one pair for each value. HTTP/2's `:path` and its like go."""
    pairs = []
    for written, values in headers:
        if TOKEN.fullmatch(name := _text(written).strip()):
            for value in values if isinstance(values, list) else [values]:
                if value is not None:
                    pairs += [(name, line) for line in _lines(name, _text(value))]
    return tuple(pairs)


def _text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return (value if isinstance(value, bytes) else str(value).encode(errors="replace")).decode(errors="replace")


def _lines(name: str, value: str) -> list[str]:
    # Browsers join cookies with line breaks. In any other header, a line break is a fold.
    lines = value.strip().split("\n") if name.lower() == "set-cookie" else [value]
    return [re.sub(r"\s*[\x00-\x08\x0a-\x1f\x7f]+\s*", " ", line).strip() for line in lines]
