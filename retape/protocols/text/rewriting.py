"""Replacing values in a whole message while leaving every other byte as it was."""

import re
from collections import defaultdict
from contextlib import suppress
from operator import itemgetter
from typing import TypeVar

from retape.protocols.exchange import Headers, Message, Request, Response
from retape.protocols.text import deltas, encodings
from retape.protocols.text.edits import Edit, Finder, apply, to_bytes, to_text, unescaped
from retape.protocols.wire import archives, bodies

M = TypeVar("M", bound=Message)
_VALUE = itemgetter(1)
_DEEPEST = 3  # archives within archives, as in a .tar.gz inside a .zip


def edit_body(message: Message, find: Finder, inside: Finder | None = None) -> bytes:
    """With `inside`, an archive or UTF-16 text is unpacked, and that finder edits what it holds."""
    body = message.body
    if inside and archives.is_archive(body):
        return edit_file(body, inside)
    if inside and body.startswith(b"--") and (upload := _edited_upload(body, find, inside)):
        return upload
    if isinstance(message, Response) and (framing := message.framing):
        edited_stream = deltas.stream_of(framing, body).edited(find)
        return body if edited_stream is None else edited_stream
    return _edited_bytes(body, find)


def edit_file(data: bytes, find: Finder, depth: int = 0) -> bytes:
    """The file edited, or the files in it if it is an archive. The same object if `find` finds nothing."""

    def change(file: bytes) -> bytes | None:
        return None if (edited := edit_file(file, find, depth + 1)) is file else edited

    if depth < _DEEPEST and archives.is_archive(data):
        with suppress(ValueError):  # what cannot be unpacked is searched as it is
            return archives.repacked(data, change) or data
    return _edited_bytes(data, find)


def _edited_upload(body: bytes, find: Finder, inside: Finder) -> bytes | None:
    """A multipart body edited, or None if it has no archive among its parts."""
    boundary = body[: body.find(b"\r\n", 0, 100)]
    pieces = re.split(rb"(?s)(\r\n\r\n)(.*?)(?=\r\n%b)" % re.escape(boundary), body) if len(boundary) < 100 else []
    if not any(map(archives.is_archive, pieces[2::3])):
        return None
    edited = []
    for head, blank, content in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=False):
        if archives.is_archive(content):
            edited += [_edited_bytes(head, find), blank, edit_file(content, inside)]
        else:  # a field is known by its name above and the boundary below
            edited.append(_edited_bytes(head + blank + content + b"\r\n--", find).removesuffix(b"\r\n--"))
    return b"".join([*edited, pieces[-1]])


def _edited_bytes(body: bytes, find: Finder) -> bytes:
    if (spans := bodies.text_amid_binary(body)) is not None:
        return _edited_spans(body, spans, find)
    text = to_text(body)
    if text.startswith("[{") and '"candidates"' in text[:40]:  # Gemini streams one JSON array
        events = deltas.Deltas(text.split(",\r\n"))
        return body if (after := events.edited(find)) is events.texts else to_bytes(",\r\n".join(after))
    edited = apply(text, find(text))
    return body if edited is text else to_bytes(edited)


def _edited_spans(body: bytes, spans: list[tuple[int, int]], find: Finder) -> bytes:
    texts = [to_text(body[start:end]) for start, end in spans]
    found = list(find("".join(texts)))
    edits: dict[int, list[Edit]] = defaultdict(list)
    for number, edit in deltas.across([(number, 0, len(text)) for number, text in enumerate(texts)], found):
        edits[number].append(edit)
    parts, position = [], 0
    for number, each in edits.items():
        parts += [body[position : spans[number][0]], to_bytes(apply(texts[number], each))]
        position = spans[number][1]
    return b"".join([*parts, body[position:]]) if parts else body


def edit_headers(headers: Headers, find: Finder) -> Headers:
    for _ in find("\n".join(map(_VALUE, headers))):  # one search of them all rarely finds anything
        return tuple((name, apply(value, find(value))) for name, value in headers)
    return headers


def edit_message(message: M, find: Finder, inside: Finder | None = None) -> M:
    """The message with its headers, body and any path and query edited; itself if nothing changed."""
    parts: dict[str, object] = {
        "headers": edit_headers(message.headers, find),
        "body": edit_body(message, find, inside),
    }
    if isinstance(message, Request):
        parts["path"] = apply(message.path, find(message.path))
        parts["query"] = apply(message.query, find(message.query))
    return changed(message, **parts)


def changed(message: M, **parts: object) -> M:
    """`message.but(**parts)`, but the same object, with all that it has cached, if they are its own."""
    for name, value in parts.items():
        if getattr(message, name) != value:
            return message.but(**parts)
    return message


def readable_text(message: Message) -> str:
    """All that a finder would be shown of the message, unescaped: for searching, not for reading back."""
    shown: list[str] = []

    def look(text: str) -> list[Edit]:
        shown.append(unescaped(text))
        return []

    edit_message(message, look)
    return "\n".join(shown)


def decoded_text(message: Message) -> str:
    """The `readable_text`, with all that is inside base64 and archives."""
    shown: list[str] = []

    def look(text: str) -> list[Edit]:
        shown.append(view := unescaped(text))
        for encoded in encodings.base64_in(view, encodings.long_runs(view)):
            edit_file(encoded.data, look)
        return []

    edit_message(message, look, look)
    return "\n".join(shown)
