"""The child processes of a test that has no run. The hooks in `inside/` tell this of each connection that they open."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from retape import inside
from retape.inside import children, sockets
from retape.proxy import background
from retape.pytest_plugin import runs
from retape.pytest_plugin.network import Network, address_of


class Children:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._server: asyncio.Server | None = None

    @contextmanager
    def watching(self, *, refusing: bool) -> Iterator[None]:
        if sockets.VARIABLE in os.environ:  # a run around this test sees them already
            yield
            return
        if self._server is None:
            self._server = background.shared().submit(asyncio.start_server(self._answer, "127.0.0.1", 0)).result()
            inside.start()
        own = f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        described = [
            own,
            sockets.children_only(),
            "offline" if refusing else "online",
            *self._network.real_on_loopback(),
        ]
        with runs.variables({sockets.VARIABLE: ",".join(described)} | children.loading(os.environ)):
            yield

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError, ValueError, IndexError, asyncio.LimitOverrunError):
            address = address_of((await reader.readuntil(b"\r\n\r\n")).split()[1].decode())
            try:
                self._network.child_connects(address)
                status = "421 Connect by yourself"
            except ConnectionRefusedError as refusal:
                status = "403 " + " ".join(str(refusal).split())
            writer.write(f"HTTP/1.1 {status}\r\n\r\n".encode())
        writer.close()
