"""Replacing values in a message while leaving every other byte as it was.

A finder names the spans to replace in a piece of text. This module shows it the text in the forms
that a value can hide in (escaped, or split over a stream's deltas) and maps its answer back.
"""

import json
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple, TypeVar
from urllib.parse import quote

from retape.protocols import bodies
from retape.protocols.exchange import Headers, Message, Request, Response
from retape.protocols.streams import Framing

M = TypeVar("M", bound=Message)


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
        if "\\" not in (plain := text.replace("\\n", "\n").replace('\\"', '"')):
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


_DELTA = re.compile(
    r'"(content|text|arguments|partial_json|delta|input|thinking|reasoning|reasoning_content|refusal'
    r'|response|transcript)"\s*:\s*"((?:[^"\\]++|\\.)++)"'
)
_POSITION = re.compile(r'"\w*[iI]ndex"\s*:\s*(\d+)')
_Span = tuple[int, int, int]  # an event's number, and a start and an end in it


class _Events:
    """The events of a stream as text, with the deltas that continue one another gathered into channels."""

    def __init__(self, texts: list[str]) -> None:
        self.texts, self._whole = texts, "\n".join(texts)
        channels: dict[tuple[object, ...], list[_Span]] = {}
        for number, event in enumerate(texts):
            position = tuple(_POSITION.findall(event))
            seen: list[str] = []
            for delta in _DELTA.finditer(event):
                channels.setdefault((name := delta[1], position, seen.count(name)), []).append((number, *delta.span(2)))
                seen.append(name)
        self._channels = [
            (deltas, "".join([texts[number][start:end] for number, start, end in deltas]))
            for deltas in channels.values()
            if len(deltas) > 1
        ]

    def edited(self, find: Finder) -> list[str]:
        """Edit each event, also where a value is spread over the deltas of several. `texts` itself if none is found.

        The replacement goes where the value began, and the rest of the value is removed from later events.
        """
        edits: dict[int, list[Edit]] = defaultdict(list)
        for deltas, joined in self._channels:
            for number, edit in _across(deltas, list(find(joined))):
                edits[number].append(edit)
        # One search of the whole stream costs far less than one per event, and rarely finds anything.
        if any(True for _ in find(self._whole)):
            for number, event in enumerate(self.texts):
                spread = edits[number]
                spread += [e for e in find(event) if all(e.end <= s.start or s.end <= e.start for s in spread)]
        return [apply(event, edits[number]) for number, event in enumerate(self.texts)] if edits else self.texts


def _events_of(framing: Framing, body: bytes) -> _Events:
    return _Events([_text(framing.text(event)) for event in framing.split(body)])


# One stream is searched several times as it ends, while other streams wait.
_recent_events = lru_cache(maxsize=4)(_events_of)


def _across(deltas: list[_Span], found: list[Edit]) -> Iterator[tuple[int, Edit]]:
    offsets = [0, *accumulate(end - start for _, start, end in deltas)] if found else []
    for edit in disjoint(found):
        index, text = bisect_right(offsets, edit.start) - 1, edit.text
        while index < len(deltas) and offsets[index] < edit.end:
            number, start, end = deltas[index]
            shift = start - offsets[index]
            yield number, Edit(max(start, edit.start + shift), min(end, edit.end + shift), text)
            index, text = index + 1, ""


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def edit_body(message: Message, find: Finder) -> bytes:
    body = message.body
    if isinstance(message, Response) and (framing := message.framing):
        events = (_recent_events if len(body) < 1_000_000 else _events_of)(framing, body)
        if (after := events.edited(find)) is events.texts:
            return body
        pairs = zip(framing.split(body), events.texts, after, strict=True)
        return b"".join(event if old == new else framing.with_text(event, _bytes(new)) for event, old, new in pairs)
    if (spans := bodies.text_amid_binary(body)) is not None:
        return _edited_spans(body, spans, find)
    text = _text(body)
    if text.startswith("[{") and '"candidates"' in text[:40]:  # Gemini streams one JSON array
        return _bytes(",\r\n".join(_Events(text.split(",\r\n")).edited(find)))
    edited = apply(text, find(text))
    return body if edited is text else _bytes(edited)


def _edited_spans(body: bytes, spans: list[tuple[int, int]], find: Finder) -> bytes:
    texts = [_text(body[start:end]) for start, end in spans]
    found = list(find("".join(texts)))
    edits: dict[int, list[Edit]] = defaultdict(list)
    for number, edit in _across([(number, 0, len(text)) for number, text in enumerate(texts)], found):
        edits[number].append(edit)
    parts, position = [], 0
    for number, each in edits.items():
        parts += [body[position : spans[number][0]], _bytes(apply(texts[number], each))]
        position = spans[number][1]
    return b"".join([*parts, body[position:]]) if parts else body


def edit_headers(headers: Headers, find: Finder) -> Headers:
    if not any(True for _ in find("\n".join(value for _, value in headers))):
        return headers
    return tuple((name, apply(value, find(value))) for name, value in headers)


def edit_message(message: M, find: Finder) -> M:
    """The message with its headers, body and any path and query edited; itself if nothing changed."""
    parts: dict[str, object] = {
        "headers": edit_headers(message.headers, find),
        "body": edit_body(message, find),
    }
    if isinstance(message, Request):
        parts["path"] = apply(message.path, find(message.path))
        parts["query"] = apply(message.query, find(message.query))
    return changed(message, **parts)


def changed(message: M, **parts: object) -> M:
    """`message.but(**parts)`, but the same object, with all that it has cached, if they are its own."""
    return message if all(getattr(message, k) == v for k, v in parts.items()) else message.but(**parts)


def readable_text(message: Message) -> str:
    """All that a finder would be shown of the message, unescaped: for searching, not for reading back."""
    shown: list[str] = []

    def look(text: str) -> list[Edit]:
        shown.append(unescaped(text))
        return []

    edit_message(message, look)
    return "\n".join(shown)
