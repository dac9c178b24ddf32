"""The pipeline's first stage. Whatever is worked out about a request is worked out here, once."""

import time
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

from retape.cassettes.choosing import Asking
from retape.cassettes.playback import Found, Playback
from retape.cassettes.scrubbing.placeholders import NeedsTimeError
from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.config import Hosts
from retape.protocols.addresses import Route
from retape.protocols.exchange import Request, Response, without
from retape.protocols.protocol import Protocol
from retape.protocols.recognition import recognise
from retape.protocols.wire import codings
from retape.sandbox.admission.redirects import Redirects
from retape.sandbox.admission.rewrite import Arrival, Rewrite
from retape.sandbox.call import Call, Door
from retape.sandbox.modes import LIVE, Mode, Modes
from retape.sandbox.refusals import hosts
from retape.sandbox.sources.simulated_model import SimulatedModel
from retape.traces.trace import ResultFault

_MOST_ROUTES = 64


class Admission:
    def __init__(
        self,
        modes: Modes,
        rewrites: Sequence[Rewrite],
        listed: Hosts,
        playback: Playback,
        scrubber: Scrubber,
        numbers: Iterator[int],
        simulated: SimulatedModel,
    ) -> None:
        self._simulated = simulated
        self._numbers = numbers
        self._treatment = lru_cache(_MOST_ROUTES)(partial(_treatment, modes, listed))
        self._rewrites, self._slow = rewrites, any(rewrite.slow for rewrite in rewrites)
        self._playback, self._cassette, self._scrubber = playback, playback.cassette, scrubber
        self.redirects = Redirects()
        self.hide_recording = False

    def admit(self, wire: Request, route: Route, door: Door, may_search: bool) -> Call | None:
        """Return None if that takes a slow rewrite, a slow search or a slow tag, unless it `may_search`."""
        self._scrubber.known.hurried = not may_search
        try:
            return self._admit(wire, route, door, may_search)
        except NeedsTimeError:
            return None
        finally:
            self._scrubber.known.hurried = False

    def _admit(self, wire: Request, route: Route, door: Door, may_search: bool) -> Call | None:
        plain = sent = _decompressed(wire := self.redirects.arriving(wire))
        plain.check_depth()
        protocol = recognise(plain)
        result_faults: tuple[ResultFault, ...] = ()
        if self._rewrites and protocol.conversation:
            if self._slow and not may_search:
                return None
            sent, route, result_faults = self._rewritten(Arrival(plain, route), protocol, door)
        request = door.address.conceal(sent)
        if self._playback.expiries.moved:
            request = self._playback.expiries.as_recorded(request)
        mode, dropped = self._treatment(route)
        self._scrubber.learn_route(route)
        if door.within_tool:  # replay never goes live for a tool's sake
            mode, door = (LIVE, door) if mode.fetches else (mode, door._replace(within_tool=False))
        exact_match = self._cassette.exact_match(request) if mode.replays else None
        clean = self._scrubber.scrub_head(request) if exact_match else self._scrubber.scrub(request)
        asking = Asking(request, clean)
        if mode.stores:
            self._scrubber.stored_asker(request)  # so that its slow tag is ready when the answer must be journalled

        if mode.replaces:  # the recordings that are being replaced must not decide the faults. Replay uses the new id.
            found = Found(self._playback.keyed(clean), [])
        else:
            found = self._playback.find(asking, exact_match)
            if not exact_match and self._playback.may_need_search(found, request):
                if not may_search:
                    return None
                found = self._playback.search(found, asking)

        recorded_id = None
        if mode.simulates and protocol.model_call and not found.answers:
            if not may_search:
                return None
            recorded_id = self._simulated.recorded_id(found, asking)

        return Call(
            number=-1 if door.within_tool else next(self._numbers),
            at=self._cassette.next_moment(),
            started=time.monotonic(),
            route=route,
            door=door,
            mode=mode,
            protocol=protocol,
            wire=wire if sent is plain else sent,
            sent=sent,
            request=request,
            clean=clean,
            rewritten=sent is not plain,
            result_faults=result_faults,
            key=found.keyed,
            subject=self._playback.subject(found.keyed),
            id=recorded_id or found.id,
            recorded=bool(found.answers or recorded_id),
            ordered=mode.replays and bool(found.answers) and request.upstream in self._cassette.with_writes,
            exact_match=exact_match,
            dropped=dropped,
            background=dropped or protocol.background,
            hide_recording=self.hide_recording,
        )

    def _rewritten(self, arrival: Arrival, protocol: Protocol, door: Door) -> Arrival:
        for rewrite in self._rewrites:
            arrival = rewrite.apply(arrival, protocol, door)
        return arrival

    def answered(self, call: Call, response: Response) -> None:
        for rewrite in self._rewrites if call.protocol.conversation else ():
            rewrite.answered(call, response)


def _treatment(modes: Modes, listed: Hosts, route: Route) -> tuple[Mode, bool]:
    """The mode of the requests on this route, and whether they are dropped."""
    return LIVE if hosts.passes(route, listed) else modes.of(route.upstream), hosts.drops(route, listed)


def _decompressed(wire: Request) -> Request:
    coding = wire.header("content-encoding")
    body = codings.decompress(wire.body, coding) if coding else None
    return wire if body is None else wire.but(body=body, headers=without(wire.headers, {"content-encoding"}))
