"""A client at the other end of an aiohttp connection."""

import asyncio
import socket
import struct
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from http.client import responses

from aiohttp import EMPTY_PAYLOAD, HttpVersion11, hdrs, web
from multidict import CIMultiDict

from retape.protocols.exchange import CONNECTION_HEADERS, Headers, without
from retape.proxy.client import Client

_ADDED = (hdrs.SERVER, hdrs.DATE, hdrs.CONTENT_TYPE)
_NEVER_PAUSES = 1 << 16  # bytes. With more, aiohttp may stop reading the socket until the body has been read.


class HttpRequest(web.BaseRequest):
    """Keeps aiohttp from adding headers that the upstream did not send: they would give a fault away."""

    unwanted: Sequence[str] = ()

    @property
    def target(self) -> str:
        """As the request line has it: a path, or for a proxy a whole URL."""
        return self._message.path

    @property
    def is_usual(self) -> bool:
        """Whether its connection stays open, and its response has a body and a length as in HTTP/1.1."""
        message = self._message
        return not message.should_close and message.version == HttpVersion11 and message.method != "HEAD"

    def arrived_body(self) -> bytes | None:
        """The body, if it is small and came whole with the head. Reading it would run aiohttp's parser once more."""
        content = self._payload
        if not content.is_eof():
            return None
        if content is EMPTY_PAYLOAD:
            return b""
        pieces = content._buffer
        return pieces[0] if len(pieces) == 1 and len(pieces[0]) < _NEVER_PAUSES else content.read_nowait()

    async def _prepare_hook(self, response: web.StreamResponse) -> None:
        for name in self.unwanted:
            response.headers.popall(name, None)


class _Written(web.StreamResponse):
    """A whole response, on a connection that stays open. aiohttp takes a fifth of a replay's time to write one."""

    keep_alive = True

    def __init__(self, data: bytes) -> None:
        self._data = data

    async def prepare(self, request: web.BaseRequest) -> None:
        await request.writer.write(self._data)

    async def write_eof(self, data: bytes = b"") -> None: ...


@lru_cache(maxsize=256)
def _head(status: int, headers: Headers) -> bytes | None:
    """All that comes before the body's length. None: leave this response to aiohttp, which knows the special cases."""
    lines = [f"HTTP/1.1 {status} {responses.get(status, '')}", *map(": ".join, headers), "Content-Length: "]
    usual = status >= 200 and status not in (204, 304) and without(headers, CONNECTION_HEADERS) == headers
    return "\r\n".join(lines).encode() if usual and "".join(lines).isprintable() else None


class HttpResponder(Client):
    def __init__(self, request: HttpRequest, left: asyncio.Future[None]) -> None:
        self._request, self.left = request, left
        self.response: web.StreamResponse | None = None

    async def respond(self, status: int, headers: Headers, body: bytes) -> None:
        if self._request.is_usual and (head := _head(status, headers)):
            self.response = _Written(b"%b%d\r\n\r\n%b" % (head, len(body), body))
        else:
            self.response = web.Response(status=status, headers=self._exactly(headers), body=body or None)

    async def start(self, status: int, headers: Headers, length: int | None = None) -> None:
        self.response = web.StreamResponse(status=status, headers=self._exactly(headers))
        if length is not None:
            self.response.content_length = length
        with suppress(ConnectionError):
            await self.response.prepare(self._request)

    async def write(self, chunk: bytes) -> None:
        if self.response is not None and not self.left.done():
            try:  # noqa: SIM105 - `suppress` costs three calls, and this runs for each event of each stream
                await self.response.write(chunk)
            except ConnectionError:
                pass

    def drop(self) -> None:
        if (transport := self._request.transport) is None:
            return
        if self.response is None:
            # A reset. Once a body has begun, a plain close instead: a reset would discard what is in flight.
            with suppress(OSError):
                linger = struct.pack("ii", 1, 0)
                transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
        transport.close()

    def _exactly(self, headers: Headers) -> CIMultiDict[str]:
        given = CIMultiDict(headers)
        self._request.unwanted = [name for name in _ADDED if name not in given]
        return given
