"""Calls made in parallel arrive in any order. A call waits a moment for those that were recorded before it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from retape.proxy.client import Client
from retape.proxy.worker import Worker
from retape.sandbox.call import Call
from retape.sandbox.sources.cassette import Recordings

_POLL_MILLISECONDS = 5
_LONGEST_SECONDS = 4  # httpx gives up after 5


class Turns:
    def __init__(self, recordings: Recordings, worker: Worker) -> None:
        self._recordings, self._do = recordings, worker.do
        self._delayed = 0  # calls that have arrived, and that a fault is holding back
        self._waiting = 0  # for their turn
        self._parallel = False  # a call has arrived while another was waiting

    async def wait(self, call: Call, latency: int, client: Client) -> bool:
        """Let the call's `latency` pass, then wait for its turn. Return False if the client left during the latency."""
        self._parallel = self._parallel or bool(self._waiting)
        with self._counted():
            if latency and not await client.wait(latency):
                return False
        if call.ordered:
            self._waiting += 1
            try:
                await self._turn(call, client)
            finally:
                self._waiting -= 1
        return True

    async def _turn(self, call: Call, client: Client) -> None:
        """The time starts again whenever the rest of the run gets on."""
        began = since = time.monotonic()
        used = self._recordings.used
        while seconds := await self._do(self._recordings.patience, call, self._parallel):
            now = time.monotonic()
            began = now if self._delayed else began
            if self._delayed or used != self._recordings.used:
                since, used = now, self._recordings.used
            if now - since > seconds or now - began > _LONGEST_SECONDS or not await client.wait(_POLL_MILLISECONDS):
                await self._do(self._recordings.stop_waiting, call)
                break

    @contextmanager
    def _counted(self) -> Iterator[None]:
        self._delayed += 1
        try:
            yield
        finally:
            self._delayed -= 1
