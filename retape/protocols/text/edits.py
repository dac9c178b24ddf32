"""Replacing values in text while leaving every other character as it was.

A finder names the spans to replace in a piece of text. This module shows it the text without
the escapes that a value can hide in, and maps its answer back.
"""

import json
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple
from urllib.parse import quote


class Edit(NamedTuple):
    start: int
    end: int
    text: str


Finder = Callable[[str], Iterable[Edit]]


def occurrences(text: str, value: str, replacement: str) -> Iterator[Edit]:
    start = text.find(value)
    while start >= 0:
        yield Edit(start, start + len(value), replacement)
        start = text.find(value, start + len(value))


def whole_words(text: str, value: str, replacement: str) -> Iterator[Edit]:
    """The occurrences that are not part of a longer word or number."""
    for edit in occurrences(text, value, replacement):
        edges = (text[max(0, edit.start - 1) : edit.start], value[0]), (text[edit.end : edit.end + 1], value[-1])
        if not any(outer.isascii() and outer.isalnum() and inner.isalnum() for outer, inner in edges):
            yield edit


def disjoint(edits: Iterable[Edit]) -> Iterator[Edit]:
    """Of edits that overlap, the one that starts first wins, then the longest, then the first given."""
    position = 0
    for edit in sorted(edits, key=lambda edit: (edit.start, -edit.end)):
        if edit.start >= position:
            position = edit.end
            yield edit


def apply(text: str, edits: Iterable[Edit]) -> str:
    if not edits:
        return text
    parts, position = [], 0
    for edit in disjoint(edits):
        parts += [text[position : edit.start], edit.text]
        position = edit.end
    return "".join([*parts, text[position:]]) if parts else text


# A run of backslashes counts as one, which also undoes JSON that was escaped again inside JSON.
# Likewise %25, for a URL inside a URL.
_ESCAPE = re.compile(
    r"""\\(?:
          \\*+u(?P<high>[dD][89abAB][0-9a-fA-F]{2})\\++u(?P<low>[0-9a-fA-F]{4})
        | \\*+u(?P<unit>[0-9a-fA-F]{4})
        | (?:\\\\)*+(?P<quote>")
        | \\*+(?P<letter>[nrt/])
        | \\*+
        )
      | %(?:25)*(?P<bytes>[0-7][0-9a-fA-F]|[c-fC-F][0-9a-fA-F](?:%(?:25)*[89abAB][0-9a-fA-F]){1,3})""",
    re.VERBOSE,
)
_JSON_ESCAPE = re.compile(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.")
_LETTERS = {"n": "\n", "r": "\r", "t": "\t", "/": "/"}


def _meaning(escape: re.Match[str]) -> str:
    match escape.lastgroup:
        case "letter":
            return _LETTERS[escape["letter"]]
        case "quote":
            return '"'
        case "unit":
            return chr(int(escape["unit"], 16))
        case "low":
            return bytes.fromhex(escape["high"] + escape["low"]).decode("utf-16-be", "replace")[0]
        case "bytes":
            return bytes.fromhex(re.sub("%(25)*", "", escape["bytes"])).decode(errors="replace")[0]
    return "\\"


def unescaped(text: str) -> str:
    """`text` with each JSON escape and percent-encoded character replaced by one character."""
    if "%" not in text:
        if "\\" not in text:
            return text
        # The usual escapes, at a tenth of the cost. Any other leaves a backslash behind.
        if "\\" not in (plain := text.replace("\\n", "\n")) or "\\" not in (plain := plain.replace('\\"', '"')):
            return plain
    return _ESCAPE.sub(_meaning, text)


def through_escapes(text: str, find: Finder) -> list[Edit]:
    """What `find` finds in `unescaped(text)`, as edits of `text`."""
    view = unescaped(text)
    edits = list(find(view))
    if not edits or len(view) == len(text):
        return edits
    return [
        Edit(start, end, _spelled_like(text[start:end], view[edit.start : edit.end], edit.text))
        for start, end, edit in _mapped(text, _ESCAPE, edits)
    ]


def through_string(written: str, find: Finder) -> list[Edit]:
    """What `find` finds in a JSON string, as edits of the way that it is `written` between its quotes."""
    try:
        edits = list(find(json.loads(f'"{written}"')))
    except ValueError:
        return []
    return [Edit(start, end, _escaped(edit.text)) for start, end, edit in _mapped(written, _JSON_ESCAPE, edits)]


def _mapped(text: str, escapes: re.Pattern[str], edits: list[Edit]) -> Iterator[tuple[int, int, Edit]]:
    """Where in `text` each edit falls, given that it counts each escape as one character."""
    in_view, shifts = [0], [0]
    for escape in escapes.finditer(text if edits else ""):
        shifts.append(shifts[-1] + len(escape[0]) - 1)
        in_view.append(escape.end() - shifts[-1])
    for edit in edits:
        start, end = (offset + shifts[bisect_right(in_view, offset) - 1] for offset in edit[:2])
        yield start, end, edit


def _escaped(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def shifted(edits: Iterable[Edit], by: int) -> list[Edit]:
    return [Edit(edit.start + by, edit.end + by, edit.text) for edit in edits]


def _spelled_like(written: str, meant: str, replacement: str) -> str:
    if replacement == meant:
        return written
    if written.count("%") > meant.count("%"):
        return quote(replacement, safe="")
    return _escaped(replacement) if len(written) > len(meant) else replacement


def to_text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
