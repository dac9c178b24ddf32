"""One request on its way through a run."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from retape.cassettes.matching.volatile import MOMENTS
from retape.cassettes.playback import Found
from retape.cassettes.storage.index import Entry
from retape.fault_profiles.fault import NO_RESPONSE, Damage, Fault
from retape.protocols.addresses import OwnAddress, Route
from retape.protocols.exchange import Exchange, Request, Response
from retape.protocols.recognition import Api
from retape.sandbox.modes import Mode

Source = Literal["replayed", "recorded", "live", "mocked", "missed", "blocked", "fault"]


class Door(NamedTuple):
    """How a request came in."""

    address: OwnAddress
    proxied: bool = False  # the client believes that it is talking to the real host
    socket: Path | None = None  # where the upstream listens, if it is a stdio server


@dataclass(slots=True)
class Call:
    number: int  # in order of arrival, from 0
    at: int
    route: Route
    mode: Mode
    api: Api
    sent: Request  # as the agent sent it; only an upstream may see this
    request: Request  # the same, with a placeholder for retape's address
    clean: Request  # and scrubbed. With a `exact_match` the body is as it was: it says only what the cassette does.
    exact_match: Entry | None
    door: Door
    dropped: bool  # by `hosts.drop`
    started: float = field(default_factory=time.monotonic)

    # Filled in as the pipeline proceeds, so that a call that is cut short is traced as far as it got.
    found: Found | None = None  # what the cassette had for it, when last asked
    source: Source = "fault"
    response: Response = NO_RESPONSE
    entry: Entry | None = None  # the recording that answered
    fetched: Response | None = None  # as the upstream sent it
    kept: tuple[Response, Exchange] | None = None  # what the recorder was last given of it
    renews: Entry | None = None  # the recording whose token must be fetched afresh
    refusal: str = ""  # if the response is retape's own explanation, which no fault may hide: all of it
    given_up: bool = False  # the answer was still arriving when nobody waited for it any more
    fault: Fault | None = None
    damage: Damage | None = None
    unharmed: Response = NO_RESPONSE  # the answer before the fault
    latency: int = 0  # milliseconds

    @property
    def background(self) -> bool:
        """Telemetry, or MCP's own business: not what the agent asked for, so no fault or mock is meant for it."""
        return self.dropped or bool(self.api.mcp and self.api.mcp.housekeeping)

    @property
    def subject(self) -> str:
        """The same for identical requests: those that differ at most in the time of asking."""
        assert self.found is not None
        keyed = self.found.keyed
        if not keyed.values:
            return keyed.loose
        return "\n".join([keyed.loose, *(value.text for value in keyed.values if value.kind not in MOMENTS)])
