"""The `Source` seam: a way to answer a call without the network."""

from abc import ABC, abstractmethod

from retape.sandbox.call import Call, Served


class Source(ABC):
    """A run asks its sources in order, and the first answer wins. `Run.__init__` has the list."""

    @abstractmethod
    def answer(self, call: Call) -> Served | None:
        """None leaves the call to the next source."""
