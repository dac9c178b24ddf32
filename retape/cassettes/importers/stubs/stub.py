"""A stub as any mock server might have it: what the reader of each format produces."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import quote

from msgspec import Struct, structs

from retape.base import files
from retape.errors import RetapeError
from retape.protocols.conditions import Condition, Conditions, as_condition
from retape.protocols.exchange import Message

BODILESS_METHODS = ("GET", "HEAD", "DELETE", "OPTIONS")
NO_DELAY = "its delay is left out; a `latency` fault gives one"


class UnsupportedError(Exception):
    """The stub is valid, but retape has nothing that means the same. The message never quotes a value."""


class Exact(NamedTuple):
    """The one request that a stub is meant for."""

    target: str
    message: Message


class Stub(Struct, frozen=True, kw_only=True, dict=True):
    number: int  # in its source, from 1
    rank: tuple[int, int]  # of two stubs that match a request, the lower answers. Between equals, the later does.
    file: str = ""  # within a folder
    scheme: str | None = None
    host: Condition | None = None
    method: str | None = None
    conditions: Conditions = Conditions()
    needs: dict[str, str] = {}
    sets: dict[str, str] = {}
    exact: Exact | None = None
    unsure: str = ""  # why `conditions` lacks one of the stub's, and so holds of more requests

    status: int = 200
    response: Message = Message()
    wait: int = 0
    templated: bool = False  # with WireMock's Handlebars
    flaw: str = ""  # why retape cannot give its response
    losses: tuple[str, ...] = ()  # what it is imported without

    def but(self, **changes: Any) -> Self:
        return structs.replace(self, **changes)

    @cached_property
    def head(self) -> tuple[str, bool]:
        """What every path that it matches starts with, and whether that is the whole path."""
        given = self.conditions.decoded_path or self.conditions.path or self.conditions.url
        condition = as_condition(given or Condition())
        if condition.equals is not None:
            return condition.equals.partition("?")[0] if given is self.conditions.url else condition.equals, True
        return literal_start((condition.all_[0] if condition.all_ else condition).regex or ""), False

    def __str__(self) -> str:
        head, whole = self.head
        host = self.host and self.host.equals
        return f"{self.method or 'ANY'} {host or ''}{head}{'' if whole else '…'}  {self.file}".rstrip()


class Stubs(NamedTuple):
    """The stubs of one file or folder."""

    path: Path
    stubs: list[Stub]
    server: tuple[str, str]  # a name and URL for the stubs that name no host, unless the user has others


class Doubts:
    """Collects why some of a stub's conditions are left out."""

    def __init__(self) -> None:
        self.first = ""

    def add(self, reason: str) -> None:
        self.first = self.first or reason

    def attempt(self, translate: Callable[..., Condition], *arguments: Any) -> Condition | None:
        try:
            return translate(*arguments)
        except UnsupportedError as error:
            self.add(str(error))
            return None


def literal_start(regex: str) -> str:
    """What every path starts with that the regex matches whole."""
    outside_groups = re.sub(r"\([^()]*\)", "", re.sub(r"\\.|\[[^]]*\]", "", regex))
    literal = re.match(r"(?:\(\?a\))?\^?((?:[\w/~-](?![?*{]))*)", "" if "|" in outside_groups else regex)
    return literal[1] if literal else ""


def encoded(path: str) -> str:
    """A `decoded_path` as clients send it."""
    return "%2F".join(quote(part, safe="/:@!$&'()*+,;=") for part in path.split("%2F"))


def all_of(conditions: list[Condition | None]) -> Condition | None:
    known = tuple(filter(None, conditions))
    return Condition(all_=known) if known[1:] else known[0] if known else None


@contextmanager
def refusing(place: str) -> Iterator[None]:
    """A malformed stub might have outranked any other, so none is imported without it."""
    try:
        yield
    except (ValueError, RecursionError) as error:
        raise RetapeError(f"{place}: {error}. Put it right, or remove it. Nothing was imported.") from error


def body_file(folder: Path, name: str) -> bytes:
    file = folder / name.lstrip("/")
    if not file.resolve().is_relative_to(folder.resolve()):
        raise UnsupportedError(f"its body file lies outside {folder}")
    if not file.is_file():
        raise UnsupportedError(f"its body file is not in {folder}")
    return files.read(file)
