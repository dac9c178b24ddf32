"""Calls made in parallel arrive in any order. A call waits a moment for those that were recorded just before it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from retape.proxy.client import Client
from retape.proxy.worker import Worker
from retape.sandbox.call import Call
from retape.sandbox.sources.cassette import Recordings

_POLL_MILLISECONDS = 5


class Turns:
    def __init__(self, recordings: Recordings, worker: Worker) -> None:
        self._recordings, self._do = recordings, worker.do
        self._delayed = 0  # calls that have arrived, and that a fault is holding back

    async def wait(self, call: Call, latency: int, client: Client) -> bool:
        """Let the call's `latency` pass, then wait for its turn. Return False if the client left during the latency."""
        with self._counted():
            if latency and not await client.wait(latency):
                return False
        since = time.monotonic()
        while call.ordered and (seconds := await self._do(self._recordings.patience, call)):
            since = time.monotonic() if self._delayed else since
            if time.monotonic() - since > seconds or not await client.wait(_POLL_MILLISECONDS):
                await self._do(self._recordings.stop_waiting, call)
                break
        return True

    @contextmanager
    def _counted(self) -> Iterator[None]:
        self._delayed += 1
        try:
            yield
        finally:
            self._delayed -= 1
