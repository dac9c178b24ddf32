"""The agent's end of one request, as every door presents it to the pipeline."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, repeat

from retape.protocols.exchange import Headers, Response
from retape.protocols.wire import checksums
from retape.proxy.worker import LARGE


class Client(ABC):
    """Writing to a client that has left is no error: the recording goes on without it."""

    left: asyncio.Future[None]

    @abstractmethod
    async def respond(self, status: int, headers: Headers, body: bytes) -> None:
        """Send a whole response."""

    @abstractmethod
    async def start(self, status: int, headers: Headers, length: int | None = None) -> None:
        """Send the head of a response whose body follows through `write`."""

    @abstractmethod
    async def write(self, chunk: bytes) -> None: ...

    @abstractmethod
    def drop(self) -> None:
        """End the connection in a way that the client must notice."""

    @contextmanager
    def on_leaving(self, callback: Callable[[], None]) -> Iterator[None]:
        """Call back if the client has left, or leaves, before the block ends."""
        waiting = True

        def call_back(_: object) -> None:
            if waiting:
                callback()

        self.left.add_done_callback(call_back)
        try:
            yield
        finally:
            waiting = False
            self.left.remove_done_callback(call_back)

    async def wait(self, milliseconds: float) -> bool:
        """Let that time pass, unless the client leaves. Return whether it is still there."""
        if milliseconds > 0:
            await asyncio.wait([self.left], timeout=milliseconds / 1000)
        return not self.left.done()

    async def play(self, response: Response) -> bool:
        """Send the response with the timing that it carries. False if the client left part way."""
        if checksums.may_have(response):  # whatever has changed the body, this is the last that sees it
            large = len(response.body) > LARGE
            response = await asyncio.to_thread(checksums.fitted, response) if large else checksums.fitted(response)
        if response.at_once:
            await self.respond(response.status, response.headers, response.body)
            return not self.left.done()
        clock = asyncio.get_running_loop().time
        due = clock() * 1000 + response.wait  # against the clock, so that small delays do not add up
        if not await self.wait(response.wait):
            return False
        if response.status:
            if not (response.broken or any(response.gaps) or response.framing):
                await self.respond(response.status, response.headers, response.body)
                return True
            await self.start(response.status, response.headers)
            for piece, gap in zip(response.pieces(), chain(response.gaps, repeat(0)), strict=False):
                due += gap
                if not await self.wait(due - clock() * 1000):
                    return False
                await self.write(piece)
        if response.open:
            await asyncio.wait([self.left])
        if response.broken:
            self.drop()
        return True


class Nobody(Client):
    """Stands in for a client while its response is fetched whole, for a fault to work on."""

    def __init__(self, left: asyncio.Future[None]) -> None:
        self.left = left

    async def respond(self, status: int, headers: Headers, body: bytes) -> None: ...

    async def start(self, status: int, headers: Headers, length: int | None = None) -> None: ...

    async def write(self, chunk: bytes) -> None: ...

    def drop(self) -> None: ...
