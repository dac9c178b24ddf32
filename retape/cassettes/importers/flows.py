"""mitmproxy's flow files: one tnetstring after another, read without mitmproxy."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec import Struct

from retape.base import documents
from retape.cassettes.importers.captured import Captured, has_body, sendable
from retape.errors import RetapeError
from retape.protocols.exchange import Message

_VERSIONS = range(9, 22)  # the fields that are read here are the same in all of them
_LENGTH = re.compile(rb"(\d{1,12}):")
_START = re.compile(rb"\d{2,12}:\d{1,2}:")  # a flow, and its first key
_SCALARS: dict[bytes, Callable[[bytes], Any]] = {
    b",": bytes,
    b";": lambda data: data.decode(errors="replace"),
    b"#": int,
    b"^": float,
    b"!": lambda data: data == b"true",
    b"~": lambda _: None,
}


class _Message(Struct, kw_only=True):
    headers: list[tuple[bytes, bytes]]
    content: bytes | None = None
    trailers: list[Any] | None = None
    timestamp_start: float | None = None
    timestamp_end: float | None = None


class _Request(_Message, kw_only=True):
    method: bytes
    scheme: bytes
    host: Any
    port: int
    path: bytes
    authority: bytes = b""


class _Response(_Message, kw_only=True):
    status_code: int


class _Client(Struct):
    proxy_mode: str = ""


class _Flow(Struct):
    request: _Request
    client_conn: _Client
    response: _Response | None = None
    error: Any = None
    mode: str = ""  # where `proxy_mode` was before version 17


def entries(path: Path, data: bytes) -> list[Any] | None:
    """The flows, or None if this is not a flow file."""
    if not _START.match(data):
        return None
    flows: list[Any] = []
    at, data = 0, data.rstrip()
    while at < len(data):
        place = f"{path}: flow {len(flows) + 1}, at byte {at}"
        try:
            flow, at = _value(data, at, len(data))
        except (ValueError, TypeError, RecursionError) as error:
            cause = "the file is cut short" if isinstance(error, _CutShortError) else "the file is damaged"
            raise RetapeError(f"{place}: {cause}. Stop mitmproxy, then copy or capture the file again.") from error
        version = flow.get("version", flow.get(b"version")) if isinstance(flow, dict) else None
        if type(version) is not int or version not in _VERSIONS:
            raise RetapeError(
                f"{place}: its format is version {str(version)[:20]}, and retape reads {_VERSIONS[0]} to "
                f"{_VERSIONS[-1]}. Convert it with `mitmdump -nr FILE --set hardump=FILE.har`, and import that."
            )
        flows.append(flow)
    return flows


class _CutShortError(ValueError):
    pass


def _value(data: bytes, at: int, limit: int) -> tuple[Any, int]:
    """The tnetstring at `at`, which is `LENGTH:CONTENT` and a mark of its type, and where the next begins."""
    length = _LENGTH.match(data, at, limit)
    if not length and not data[at:limit].isdigit():
        raise ValueError("no length")
    if not length or (end := length.end() + int(length[1])) >= limit:
        raise _CutShortError if limit == len(data) else ValueError
    if (mark := data[end : end + 1]) in _SCALARS:
        return _SCALARS[mark](data[length.end() : end]), end + 1
    if mark not in (b"]", b"}"):
        raise ValueError("no type")
    items = list(_values(data, length.end(), end))
    return items if mark == b"]" else dict(zip(items[::2], items[1::2], strict=True)), end + 1


def _values(data: bytes, at: int, end: int) -> Iterator[Any]:
    while at < end:
        value, at = _value(data, at, end)
        yield value


def captured(entry: dict[str, Any]) -> Captured:
    """Raises ValueError with the reason if `entry` is no HTTP exchange."""
    if (kind := entry.get("type")) != "http":
        raise ValueError(f"it is a {str(kind)[:20].upper()} flow, and a cassette holds HTTP only")
    flow = documents.convert(entry, _Flow)
    request, response = flow.request, flow.response or _Response(headers=[], status_code=0)
    method, scheme, path = (each.decode(errors="replace") for each in (request.method, request.scheme, request.path))
    question = _message(request)
    began, asked, started = response.timestamp_start, request.timestamp_end, None
    with suppress(TypeError, ValueError, OverflowError, OSError):
        started = datetime.fromtimestamp(request.timestamp_start, UTC)  # type: ignore[arg-type]
    return Captured(
        method=method,
        url=f"{scheme}://{_host(flow, question)}{path}",
        request=question,
        status=response.status_code,
        response=_message(response),
        started=started,
        wait=round((began - asked) * 1000) if began and asked and 0 < began - asked < 24 * 60 * 60 else 0,
        flaw=_flaw(flow, response, method),
    )


def _message(message: _Message) -> Message:
    return Message(headers=sendable(message.headers), body=message.content or b"")


def _host(flow: _Flow, question: Message) -> str:
    """Where mitmproxy catches connections that were not meant for it, `host` is only an IP address."""
    request, mode = flow.request, flow.client_conn.proxy_mode or flow.mode
    named = request.authority.decode(errors="replace") or question.header("host")
    if named and mode.startswith(("transparent", "socks", "wireguard", "local", "tun")):
        return named
    host = request.host.decode(errors="replace") if isinstance(request.host, bytes) else str(request.host)
    return f"[{host}]:{request.port}" if ":" in host else f"{host}:{request.port}"


def _flaw(flow: _Flow, response: _Response, method: str) -> str:
    if flow.error:
        return "the connection failed before the response ended"
    if flow.request.content is None:
        return "its request body was streamed, so mitmproxy did not store it"
    if response.content is None and has_body(method, response.status_code):
        return "its response body was streamed, so mitmproxy did not store it"
    return "its response has trailers, as gRPC's do, which a cassette cannot hold" if response.trailers else ""
