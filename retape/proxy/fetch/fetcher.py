"""The `Fetcher` seam: a way to get the real answer. The door that a request came through supplies it."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple

from retape.protocols.exchange import Request, Response


class FetchError(Exception):
    """There is no answer, or no more of it. The message is the reason, and holds no secret."""

    def __init__(self, reason: str, *, reached: bool) -> None:
        super().__init__(reason)
        self.reached = reached  # the request may have arrived


class UnrecordableError(FetchError):
    """The request cannot be sent as it must be, or no cassette can hold its answer. That fails the run."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, reached=True)
        self.remedy = remedy


class Arriving(NamedTuple):
    """A response whose body is still on its way."""

    head: Response
    length: int | None  # of the body, if that is known
    chunks: AsyncIterator[bytes] | None  # decompressed. None if there is no body.
    at_end: Callable[[], bool]  # whether the latest chunk is known to be the last


class Fetcher(ABC):
    @abstractmethod
    def fetch(self, url: str, request: Request) -> AbstractAsyncContextManager[Arriving]:
        """Raises FetchError, and so do the chunks."""
