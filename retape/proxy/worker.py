"""Keeps one run's slow work off the event loop, which all runs share."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")
LARGE = 64 * 1024  # bytes. A body of this size can take a few milliseconds to scrub.


class Worker:
    """Does one piece of work at a time, in the order given. So the work needs no locks.

    Quick work is done at once, on the loop. Slow work goes to a thread, and so does whatever has to wait behind it.
    """

    def __init__(self) -> None:
        self._thread: ThreadPoolExecutor | None = None
        self.pending = 0

    async def do(self, work: Callable[[*Arguments], T], *arguments: *Arguments, slow: bool = False) -> T:
        """The work is done even if the caller is cancelled. The cancellation then takes effect afterwards."""
        if not slow and not self.pending:
            return work(*arguments)
        future, cancelled = self._submit(work, *arguments), None
        self.pending += 1
        while not future.done():
            try:
                await asyncio.wait([future])
            except asyncio.CancelledError as error:
                cancelled = error
        self.pending -= 1
        try:
            if cancelled:
                raise cancelled
            return future.result()
        finally:
            del future, cancelled  # an error refers to this frame. A cycle would keep its large bodies in memory.

    def soon(self, work: Callable[[*Arguments], object], *arguments: *Arguments) -> None:
        """Do quick work in its turn, for a caller that cannot wait."""
        if not self.pending:
            work(*arguments)
            return
        self.pending += 1
        self._submit(work, *arguments).add_done_callback(self._done)

    def _done(self, _: object) -> None:
        self.pending -= 1

    def _submit(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> asyncio.Future[T]:
        # A thread of its own. In a shared pool, a few runs with large bodies could take every thread.
        self._thread = self._thread or ThreadPoolExecutor(1, "retape")
        return asyncio.wrap_future(self._thread.submit(work, *arguments))

    def close(self) -> None:
        """Let the thread end. Later work starts another."""
        if self._thread and not self.pending:
            self._thread.shutdown(wait=False)
            self._thread = None
