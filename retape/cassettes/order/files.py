"""The files and folders that a procedure's arguments name, and their marks.

A folder shows what is in it. A relative path may be the end of any absolute one.
"""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from retape.cassettes.order import records

_FIELD = re.compile(r"(\w+_)?(paths?|files?|dir|directory|folder|cwd|root)|filename|filepath|source|destination")


def _named(arguments: Any) -> Iterator[tuple[str, list[str]]]:
    """Each path's kind and parts."""
    for (_, name), leaf in records.scalars(arguments):
        if _FIELD.fullmatch(name):
            parts = posixpath.normpath(leaf.replace("\\", "/")).split("/")
            absolute = re.match(r"/|[A-Za-z]:", leaf)
            yield "absolute" if absolute else "relative", [part for part in parts if part not in ("", ".")]


def _marks(role: str, parts: list[str]) -> Iterator[str]:
    """One for the path itself and one for each folder that it is in."""
    return (f"file {role} {'/'.join(parts[:depth])}" for depth in range(len(parts) + 1))


def _ends(parts: list[str]) -> Iterator[list[str]]:
    return (parts[start:] for start in range(len(parts)))


def seen(arguments: Any) -> Iterator[str]:
    for kind, parts in _named(arguments):
        yield f"file within {kind} {'/'.join(parts)}"
        yield from _marks(f"at {kind}", parts)
        if kind == "absolute":
            yield from (f"file at relative {'/'.join(end)}" for end in _ends(parts))


def changed(arguments: Any) -> Iterator[str]:
    for kind, parts in _named(arguments):
        yield f"file at {kind} {'/'.join(parts)}"
        yield from _marks(f"within {kind}", parts)
        for end in _ends(parts) if kind == "absolute" else ():
            yield from _marks("within relative", end)
