"""One connection to the gateway."""

import asyncio
import logging
import re
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import quote

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError

from retape.proxy.doors.http.heads import Head
from retape.proxy.fetch.connections import MAX_HEADERS, MAX_LINE

_UNESCAPED_TARGET = re.compile(rb"[A-Z]+ [!-~]*+[\x80-\xff][!-~\x80-\xff]*+(?= HTTP/1\.[01]\r\n)")
# aiohttp logs the bytes of a request that it cannot parse, and they may hold a secret.
_QUIET = logging.Logger("retape.gateway", logging.CRITICAL)


class Destination(NamedTuple):
    """Where a client believes that its connection leads."""

    origin: str
    run: str | None  # None is the default run, whichever that is when a request comes
    port: int  # the client's


def port_of(transport: asyncio.BaseTransport | None) -> int:
    """That of the other end, or 0."""
    peer = transport.get_extra_info("peername") if transport else None
    return int(peer[1]) if isinstance(peer, tuple) else 0


class Connection(web.RequestHandler):
    def __init__(
        self, server: web.Server, on_garbage: Callable[[], None], destination: Destination | None = None
    ) -> None:
        loop = asyncio.get_running_loop()
        super().__init__(
            server,
            loop=loop,
            access_log=None,  # type: ignore[arg-type]
            logger=_QUIET,
            auto_decompress=False,  # the upstream gets the very bytes, which may be signed
            max_line_size=MAX_LINE,
            max_field_size=MAX_LINE,
            max_headers=MAX_HEADERS,
        )
        self.left: asyncio.Future[None] = loop.create_future()
        self.reading_body = False
        self.head: Head | None = None
        self.destination = destination
        self.used: asyncio.Future[None] = loop.create_future()  # done at the first bytes
        self._on_garbage = on_garbage

    @property
    def client_port(self) -> int:
        return self.destination.port if self.destination else port_of(self.transport)

    def data_received(self, data: bytes) -> None:
        if self.destination and not self.used.done():
            self.used.set_result(None)
        # curl sends ?q=Tromsø as it is typed. Most servers accept that, but aiohttp's parser does not.
        if not self.reading_body and (line := _UNESCAPED_TARGET.match(data)):
            data = re.sub(rb"[\x80-\xff]+", lambda raw: quote(raw[0]).encode(), line[0]) + data[line.end() :]
        super().data_received(data)

    def connection_lost(self, exc: BaseException | None) -> None:
        self.left.set_result(None)
        super().connection_lost(exc)

    def handle_error(
        self, request: web.BaseRequest, status: int = 500, exc: BaseException | None = None, message: str | None = None
    ) -> web.StreamResponse:
        if isinstance(exc, HttpProcessingError):
            self._on_garbage()
            message = "retape: this is not valid HTTP/1.1, or a URL or header is over 64 KB"
        return super().handle_error(request, status, exc, message)


class Doorway(asyncio.Protocol):
    """Hands a new connection to the protocol that its first bytes call for."""

    def __init__(self, protocol_for: Callable[[bytes], asyncio.Protocol | None]) -> None:
        self._protocol_for = protocol_for

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        if (protocol := self._protocol_for(data)) is None:
            self._transport.close()
            return
        self._transport.set_protocol(protocol)
        protocol.connection_made(self._transport)
        protocol.data_received(data)
