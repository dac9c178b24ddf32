"""HAR files, as browsers, debugging proxies and Polly.js write them."""

from base64 import b64decode
from contextlib import suppress
from datetime import datetime
from email.message import Message as MimeHeaders
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from msgspec import Struct, field

from retape.base import documents
from retape.base.json_values import parse_json
from retape.cassettes.importers.captured import Captured, Notes, has_body, sendable
from retape.protocols.exchange import Message
from retape.protocols.wire import bodies, streams

_FIREFOX_LIMIT = 1 << 20  # by default it keeps this much of a body, and marks nothing
_LONGEST_WAIT = 24 * 60 * 60 * 1000


class _Pair(Struct):
    name: str
    value: Any = None


class _Body(Struct, rename="camel"):
    """`postData` or `content`."""

    mime_type: str | None = None
    text: str | None = None
    size: float | None = None
    params: list[_Pair] | None = None
    encoding: str | None = None
    own_encoding: str | None = field(name="_encoding", default=None)  # HAR gives `postData` no such field
    is_binary: bool = field(name="_isBinary", default=False)  # Polly.js before version 6


class _Message(Struct, kw_only=True, rename="camel"):
    headers: list[_Pair] | None = None
    body_size: float | None = None


class _Request(_Message, kw_only=True, rename="camel"):
    method: str
    url: str
    post_data: _Body | None = None


class _Response(_Message, kw_only=True):
    status: int | None = None
    content: _Body | None = None


class _Timings(Struct):
    wait: float | None = None


class _Entry(Struct, rename="camel"):
    request: _Request
    response: _Response | None = None
    started_date_time: str | None = None
    timings: _Timings | None = None
    polly_order: int | None = field(name="_order", default=None)
    notes: Notes = field(name="_retape", default=Notes())


def entries(path: Path, document: Any) -> list[Any] | None:
    """The document's entries, or None if it is not HAR."""
    match document:
        case {"log": {"entries": list(found)}}:
            return found
    return None


def captured(entry: Any) -> Captured:
    """Raises ValueError with the reason if `entry` is no HTTP exchange."""
    found = documents.convert(entry, _Entry)
    request, response = found.request, found.response or _Response()
    sent, content = request.post_data or _Body(), response.content or _Body()
    question, answer = _headers(request, sent), _headers(response, content)
    status, polly, flaw = response.status or 0, found.polly_order is not None, ""
    try:
        question = question.but(body=_request_body(question, request, sent))
        if has_body(request.method, status):  # for a 304, browsers store the body from their cache
            answer = answer.but(body=_response_body(answer, response, content, polly=polly))
    except ValueError as error:
        flaw = str(error)
    wait = (found.timings and found.timings.wait) or 0
    return Captured(
        method=request.method,
        url=request.url,
        request=question,
        status=status,
        response=answer,
        started=_started(found),
        wait=round(wait) if 0 < wait < _LONGEST_WAIT else 0,
        notes=found.notes,
        flaw=flaw,
    )


def charset(message: Message) -> str:
    """HAR holds text as characters, whatever bytes carried them; this names those bytes' encoding."""
    headers = MimeHeaders()
    headers["content-type"] = message.header("content-type")
    return headers.get_content_charset() or "utf-8"


def _started(entry: _Entry) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(entry.started_date_time or "")
    return None


def _headers(stored: _Message, body: _Body) -> Message:
    message = Message(headers=sendable((pair.name, pair.value) for pair in stored.headers or ()))
    if not message.media_type and (body.text or body.params) and body.mime_type:
        return message.but(headers=message.headers + sendable([("Content-Type", body.mime_type)]))
    return message


def _had_bytes(message: Message, body_size: float | None) -> bool:
    """Whether there was a body. Content-Length decides, as Firefox counts headers in `bodySize`."""
    length = message.header("content-length")
    return length.strip("0") != "" if length.isdecimal() else (body_size or 0) > 0


def _request_body(message: Message, request: _Request, sent: _Body) -> bytes:
    if sent.text:
        return _bytes(message, sent, sent.text)
    if sent.params and message.media_type == bodies.FORM:
        return urlencode([(pair.name, "" if pair.value is None else pair.value) for pair in sent.params]).encode()
    if sent.params or _had_bytes(message, request.body_size):
        raise ValueError("its request body was never stored")
    return b""


def _response_body(message: Message, response: _Response, content: _Body, *, polly: bool) -> bytes:
    if not content.text:
        known_empty = message.header("content-length") == "0" or content.text == ""
        # Browsers give size 0 to a stream that they did not keep.
        known_empty |= content.size == 0 and not streams.framing_of(message.media_type or content.mime_type or "")
        if not known_empty or (content.size or 0) > 0 or _had_bytes(message, response.body_size):
            raise ValueError("its response body was never stored")
        return b""
    if polly:
        return _polly_bytes(message, content, content.text)
    body = _bytes(message, content, content.text)
    if len(body) < (content.size or 0) and not content.encoding:
        # A sanitiser shortens bodies too, so the size alone proves nothing.
        opened = message.media_type == "application/json" and body[:1] in b"{["
        if (opened and parse_json(body) is None) or len(body) >= _FIREFOX_LIMIT:
            raise ValueError("only the start of its response body was stored")
    return body


def _polly_bytes(message: Message, content: _Body, text: str) -> bytes:
    """Polly.js keeps a compressed body as a JSON array of chunks: in hex, or since version 6 in base64."""
    if content.encoding == "base64":
        return b"".join(map(_base64, _chunks(text)))
    if content.is_binary or message.header("content-encoding"):
        with suppress(ValueError):  # its browser adapters see the body decompressed, and keep it as text
            chunks = _chunks(text)
            if content.is_binary or (text.startswith("[") and bytes.fromhex("".join(chunks))):
                return bytes.fromhex("".join(chunks))
    return _bytes(message, content, text)


def _chunks(text: str) -> list[str]:
    return documents.convert(documents.parse_json(text.encode()), list[str]) if text.startswith("[") else [text]


def _bytes(message: Message, body: _Body, text: str) -> bytes:
    if (body.encoding or body.own_encoding or "").lower() == "base64":
        return _base64(text)
    try:
        return text.encode(charset(message), errors="surrogateescape")
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"a body cannot be written in its charset, {charset(message)}") from error


def _base64(text: str) -> bytes:
    try:
        return b64decode("".join(text.split()), validate=True)
    except ValueError as error:
        raise ValueError("a body is marked as base64 and is not") from error
