"""The `Rewrite` seam: a change to a conversation's request, made before anything else sees the request."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from retape.protocols.addresses import Route
from retape.protocols.exchange import Request, Response
from retape.protocols.protocol import Protocol
from retape.sandbox.call import Call, Door
from retape.traces.trace import ResultFault


class Arrival(NamedTuple):
    request: Request  # decompressed, and not scrubbed
    route: Route
    result_faults: tuple[ResultFault, ...] = ()
    pins_left_out: tuple[tuple[str, str], ...] = ()  # each with the reason
    unharmed: Request | None = None  # without the `result_faults`


class Rewrite(ABC):
    slow: ClassVar[bool] = False  # it runs off the event loop, and only once for each request

    @abstractmethod
    def apply(self, arrival: Arrival, protocol: Protocol, door: Door) -> Arrival:
        """The request that is matched, recorded, sent upstream and traced."""

    def formerly(self, arrival: Arrival, today: Arrival, protocol: Protocol) -> Arrival | None:
        """What the first release made of the model call that is `today` after all rewrites, if something else."""
        return None

    def answered(self, call: Call, response: Response) -> None:  # noqa: B027
        """The model has answered. One call's answer may be told more than once, and the last one holds."""
