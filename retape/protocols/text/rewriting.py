"""Replacing values in a whole message while leaving every other byte as it was."""

from collections import defaultdict
from typing import TypeVar

from retape.protocols.exchange import Headers, Message, Request, Response
from retape.protocols.text import deltas
from retape.protocols.text.edits import Edit, Finder, apply, to_bytes, to_text, unescaped
from retape.protocols.wire import bodies

M = TypeVar("M", bound=Message)


def edit_body(message: Message, find: Finder) -> bytes:
    body = message.body
    if isinstance(message, Response) and (framing := message.framing):
        edited_stream = deltas.stream_of(framing, body).edited(find)
        return body if edited_stream is None else edited_stream
    if (spans := bodies.text_amid_binary(body)) is not None:
        return _edited_spans(body, spans, find)
    text = to_text(body)
    if text.startswith("[{") and '"candidates"' in text[:40]:  # Gemini streams one JSON array
        return to_bytes(",\r\n".join(deltas.Deltas(text.split(",\r\n")).edited(find)))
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
