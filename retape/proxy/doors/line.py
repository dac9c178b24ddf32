"""A connection from inside an agent's process. `inside/in_process/link.py` is its other end."""

import asyncio
import json
from collections import deque
from collections.abc import Callable
from typing import cast

from retape.inside.in_process.link import OPENING
from retape.protocols.wire.codings import MAX_BODY
from retape.sandbox.in_process import Message


class Line(asyncio.Protocol):
    """Its first line names the run, and each later one is a JSON object."""

    def __init__(self, on_opened: Callable[["Line", str | None], None]) -> None:
        self._on_opened: Callable[[Line, str | None], None] | None = on_opened
        self._loop = asyncio.get_running_loop()
        self._unread, self._messages = bytearray(), deque[Message]()
        self._arrival: asyncio.Future[None] | None = None
        self._ended = False
        self.left: asyncio.Future[None] = self._loop.create_future()
        self.body_is_running = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        *ends, rest = data.split(b"\n")
        for end in ends:
            whole, self._unread = self._unread + end, bytearray()
            self._line_received(whole)
        self._unread += rest
        if len(self._unread) > MAX_BODY:
            self.close()

    def _line_received(self, line: bytearray) -> None:
        if on_opened := self._on_opened:
            self._on_opened = None
            on_opened(self, line.removeprefix(OPENING).strip().decode(errors="replace") or None)
            return
        try:
            message = json.loads(line)
        except ValueError:
            message = None
        if not isinstance(message, dict) or "cancelled" in message:
            self._end(cancelled=isinstance(message, dict))
        elif not self._ended:
            self._messages.append(message)
            self._wake()

    def connection_lost(self, exc: Exception | None) -> None:
        self._end(cancelled=False)

    def _end(self, *, cancelled: bool) -> None:
        # A call that the agent cancels is recorded as one that never ends. One during which it dies is not recorded.
        if not self._ended and (cancelled or not self.body_is_running):
            self.left.set_result(None)
        self._ended = True
        self._wake()

    def _wake(self) -> None:
        if self._arrival and not self._arrival.done():
            self._arrival.set_result(None)

    async def receive(self) -> Message | None:
        """None: there will be no more."""
        if not self._messages and not self._ended:
            self._arrival = self._loop.create_future()
            await self._arrival
        return self._messages.popleft() if self._messages else None

    def send(self, message: Message) -> None:
        if not self._transport.is_closing():
            self._transport.write(json.dumps(message).encode() + b"\n")

    def close(self) -> None:
        self._transport.close()
