"""For `--isolate`: the one thing that the agent can reach leads to the server."""

import asyncio
import socket
from contextlib import suppress
from urllib.parse import urlsplit

_PORT = 8750  # each agent has a network of its own, so any will do


class Relay:
    def __init__(self, server: str) -> None:
        self._server = urlsplit(server)
        self.url = f"http://127.0.0.1:{_PORT}"

    async def accept(self, listener: socket.socket) -> asyncio.Server:
        return await asyncio.start_server(self._pass_on, sock=listener)

    async def _pass_on(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        secure = self._server.scheme == "https"
        with suppress(OSError, asyncio.CancelledError):  # when the agent ends, so does the loop's interest in this
            port = self._server.port or (443 if secure else 80)
            answers, requests = await asyncio.open_connection(self._server.hostname, port, ssl=secure or None)
            await asyncio.gather(_copy(reader, requests), _copy(answers, writer))
        writer.close()


async def _copy(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
    try:
        while data := await source.read(65536):
            target.write(data)
            await target.drain()
    except OSError:
        target.transport.abort()  # a reset must reach the agent as one
    finally:
        target.close()
