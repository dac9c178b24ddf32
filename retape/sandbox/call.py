"""The two values that pass between the pipeline's stages: a request, and what it is answered with."""

from typing import Any, NamedTuple, Self

from msgspec import Struct, structs

from retape.cassettes.choosing import Asking
from retape.cassettes.matching.keys import Keyed
from retape.cassettes.storage.index import Entry, ExactMatch
from retape.fault_profiles.fault import NO_RESPONSE, Damage, Fault
from retape.protocols import aws
from retape.protocols.addresses import OwnAddress, Route, Upstreams
from retape.protocols.exchange import Request, Response
from retape.protocols.failures import Failure
from retape.protocols.protocol import Protocol
from retape.sandbox.modes import Mode
from retape.traces.events import Refusal
from retape.traces.trace import Origin, ResultFault


class Door(NamedTuple):
    """How a request came in."""

    address: OwnAddress
    proxied: bool = False  # the client believes that it is talking to the real host
    within_tool: bool = False  # a function that is being recorded sends it, so it is no exchange of its own


class Call(Struct, frozen=True):
    """One request, as it was admitted."""

    number: int  # in order of arrival, from 0. -1 if it is no step.
    at: int  # microseconds since 1970
    started: float  # by time.monotonic()
    route: Route
    door: Door
    mode: Mode
    protocol: Protocol

    wire: Request  # as it came in, perhaps compressed. Only an upstream may see this or `sent`.
    sent: Request  # decompressed
    request: Request  # with a placeholder in place of retape's address
    clean: Request  # and scrubbed. The body of an exact match is left alone, since the cassette has it already.
    rewritten: bool  # all four differ from what the agent sent
    result_faults: tuple[ResultFault, ...]  # those that strike in this request for the first time
    unharmed: Request | None  # the request without those, and not scrubbed

    key: Keyed
    subject: str  # identical requests share this
    id: str  # faults are drawn from this
    recorded: bool  # the cassette had an answer to it when it arrived
    ordered: bool  # and which answer it gets may depend on the calls before it
    exact_match: ExactMatch | None
    dropped: bool  # by `hosts.drop`
    background: bool  # telemetry, or a protocol's own business. No fault or mock is meant for it.
    hide_recording: bool  # the agent is under test, so a miss must not show it what was recorded

    def __str__(self) -> str:
        line = self.protocol.describe(self.clean)
        return line if len(line) <= 200 else line[:199] + "…"

    @property
    def asking(self) -> Asking:
        return Asking(self.request, self.clean)

    def shown(self, response: Response, upstreams: Upstreams) -> Response:
        """The response as the client must see it. Its links lead back in through this call's door."""
        if not self.door.proxied:
            return self.door.address.restore(response, self.route)
        return self.door.address.restore(response.but(headers=upstreams.unlinked(response.headers)), None)


class Strike(NamedTuple):
    """What a fault did to an answer."""

    fault: Fault
    damage: Damage
    unharmed: "Served"


class Served(Struct, frozen=True):
    """What a call is answered with, and where that came from."""

    source: Origin
    response: Response
    entry: Entry | None = None  # the recording that answered
    basis: str = ""  # the rule or recording behind a simulated answer
    stale: bool = False  # that recording hands out a token or a session which must be fetched afresh
    fetched: Response | None = None  # as the upstream sent it, with its timing
    sent: bool = False  # the client has had it already
    explanation: str = ""  # the whole text, if the response is retape's own error. No fault may hide that.
    refusal: Refusal | None = None  # if that error fails the run
    strike: Strike | None = None

    def but(self, **changes: Any) -> Self:
        return structs.replace(self, **changes)


UNANSWERED = Served("fault", NO_RESPONSE)


def refused(call: Call, refusal: Refusal) -> Served:
    """The status is 400 because every SDK raises that at once. Some print nothing but the message."""
    message, blocked = str(refusal), refusal.kind == "blocked"
    if call.hide_recording and refusal.unrecorded and not blocked:
        where = f" at {', '.join(refusal.places)}" if refusal.places else ""
        message = f"{refusal.subject} has no recorded answer ({refusal.kind}{where}). The run's trace says why."
    message = f"retape: {message}"
    response = aws.refusal(call.sent, message) or call.protocol.error(Failure(400, message))
    mark = () if blocked else (("x-retape-miss", refusal.kind),)
    response = response.but(headers=(*response.headers, ("x-should-retry", "false"), *mark))
    return Served("blocked" if blocked else "missed", response, explanation=str(refusal), refusal=refusal)
