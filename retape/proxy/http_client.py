"""A client at the other end of an aiohttp connection."""

import asyncio
import socket
import struct
from contextlib import suppress

from aiohttp import web
from multidict import CIMultiDict

from retape.protocols.exchange import Headers
from retape.proxy.client import Client


class HttpRequest(web.BaseRequest):
    """Keeps aiohttp from adding headers that the upstream did not send: they would give a fault away."""

    unwanted: tuple[str, ...] = ()

    @property
    def target(self) -> str:
        """As the request line has it: a path, or for a proxy a whole URL."""
        return self._message.path

    async def _prepare_hook(self, response: web.StreamResponse) -> None:
        for name in self.unwanted:
            response.headers.popall(name, None)


class HttpClient(Client):
    def __init__(self, request: HttpRequest, left: asyncio.Future[None]) -> None:
        self._request, self.left = request, left
        self.response: web.StreamResponse | None = None

    async def respond(self, status: int, headers: Headers, body: bytes) -> None:
        self.response = web.Response(status=status, headers=self._exactly(headers), body=body or None)

    async def start(self, status: int, headers: Headers, length: int | None = None) -> None:
        self.response = web.StreamResponse(status=status, headers=self._exactly(headers))
        if length is not None:
            self.response.content_length = length
        with suppress(ConnectionError):
            await self.response.prepare(self._request)

    async def write(self, chunk: bytes) -> None:
        if self.response is not None and not self.left.done():
            with suppress(ConnectionError):
                await self.response.write(chunk)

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
        self._request.unwanted = tuple(name for name in ("Server", "Date", "Content-Type") if name not in given)
        return given
