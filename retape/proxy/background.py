"""One gateway for the whole process, on a thread of its own, for code that runs retape in process."""

import asyncio
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from retape.proxy import loop
from retape.proxy.doors.http.gateway import Gateway, listen
from retape.proxy.runs import Runs

T = TypeVar("T")


class Background:
    def __init__(self) -> None:
        self._loop = loop.new()
        threading.Thread(target=self._loop.run_forever, name="retape", daemon=True).start()
        self.gateway = self.submit(_started()).result()

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)


async def _started() -> Gateway:
    return await Gateway(listen("127.0.0.1", 0), Runs()).__aenter__()


_starting = threading.Lock()
_shared: Background | None = None


def _forget() -> None:
    """A forked child has the loop but not its thread."""
    global _shared, _starting
    _shared, _starting = None, threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget)


def shared() -> Background:
    global _shared
    with _starting:
        _shared = _shared or Background()
        return _shared
