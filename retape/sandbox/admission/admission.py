"""The pipeline's first stage. Whatever is worked out about a request is worked out here, once."""

import time
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

from msgspec import Struct

from retape.cassettes.choosing import Asking
from retape.cassettes.playback import Found, Playback
from retape.cassettes.scrubbing.placeholders import NeedsTimeError
from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.cassettes.storage.index import ExactMatch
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
from retape.traces.events import Events, PinLeftOut

_MOST_ROUTES = 64


class _Lookup(Struct, frozen=True):
    arrival: Arrival
    asking: Asking
    exact_match: ExactMatch | None
    found: Found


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
        events: Events,
    ) -> None:
        self._simulated, self._events = simulated, events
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
        plain = _decompressed(wire := self.redirects.arriving(wire))
        if plain.json is None:
            plain.check_depth()
        protocol = recognise(plain)
        arrived = arrival = Arrival(plain, route)
        if self._rewrites and protocol.conversation:
            if self._slow and not may_search:
                return None
            arrival = self._rewritten(arrived, protocol, door)
        mode, dropped = self._treatment(arrival.route)
        self._scrubber.learn_route(arrival.route)
        if door.within_tool:  # replay never goes live for a tool's sake
            mode, door = (LIVE, door) if mode.fetches else (mode, door._replace(within_tool=False))
        lookup = self._look_up(arrival, protocol, door, mode, may_search)
        if lookup and self._rewrites and protocol.model_call and not lookup.found.answers:
            lookup = self._as_first_released(arrived, lookup, protocol, door, mode, may_search)
        if lookup is None:
            return None
        (sent, route, result_faults, pins_left_out, unharmed), asking, found = (
            lookup.arrival,
            lookup.asking,
            lookup.found,
        )
        request, clean, recorded = asking.request, asking.clean, bool(found.answers)
        for pin, why in pins_left_out:
            model = protocol.dialect and (protocol.dialect.model(clean) or protocol.dialect.deployment(clean.path))
            self._events.add(PinLeftOut(pin, (model or clean.upstream)[:200], why))

        recorded_id = None
        if mode.simulates and protocol.model_call and not recorded:
            if not may_search:
                return None
            recorded_id = self._simulated.recorded_id(found, asking)

        return Call(  # Python passes up to 15 keywords quickly
            -1 if door.within_tool else next(self._numbers),
            self._cassette.next_moment(),
            time.monotonic(),
            route,
            door,
            mode,
            protocol,
            wire if sent is plain else sent,
            sent,
            request,
            clean,
            rewritten=sent is not plain,
            result_faults=result_faults,
            unharmed=unharmed,
            key=found.keyed,
            subject=self._playback.subject(found.keyed),
            id=recorded_id or found.id,
            recorded=recorded or bool(recorded_id),
            ordered=mode.replays and recorded and request.upstream in self._cassette.with_writes,
            exact_match=lookup.exact_match,
            dropped=dropped,
            background=dropped or protocol.background,
            hide_recording=self.hide_recording,
        )

    def _look_up(
        self, arrival: Arrival, protocol: Protocol, door: Door, mode: Mode, may_search: bool
    ) -> _Lookup | None:
        request = door.address.conceal(arrival.request)
        if self._playback.expiries.moved:
            request = self._playback.expiries.as_recorded(request)
        exact_match = self._cassette.exact_match(request, protocol) if mode.replays else None
        clean = self._scrubber.scrub_head(request) if exact_match else self._scrubber.scrub(request)
        if exact_match and exact_match.ignored and not self._scrubber.are_harmless([exact_match.ignored]):
            exact_match, clean = None, self._scrubber.scrub(request)  # what the recording lacks may be a secret
        asking = Asking(request, clean)
        if mode.stores:
            self._scrubber.stored_asker(request)  # so that its slow tag is ready when the answer must be journalled

        if mode.replaces:  # the recordings that are being replaced must not decide the faults. Replay uses the new id.
            found = Found(self._playback.keyed(clean), self._playback.choosing.among([]))
        else:
            found = self._playback.find(asking, exact_match)
            if not exact_match and self._playback.may_need_search(found, request):
                if not may_search:
                    return None
                found = self._playback.search(found, asking)
        return _Lookup(arrival, asking, exact_match, found)

    def _as_first_released(
        self, arrived: Arrival, today: _Lookup, protocol: Protocol, door: Door, mode: Mode, may_search: bool
    ) -> _Lookup | None:
        """The request as the first release rewrote it, if the cassette has it from then. Otherwise `today`."""
        for rewrite in self._rewrites if mode.replays and not mode.replaces else ():
            if former := rewrite.formerly(arrived, today.arrival, protocol):
                if not (lookup := self._look_up(former, protocol, door, mode, may_search)):
                    return None
                answers, due = lookup.found.answers, lookup.found.entry
                # An upstream is only ever sent today's form, since it may refuse the other.
                settled = not mode.fetches or (due and due.response.status < 400 and not protocol.failed(due.response))
                if answers and settled and not any(entry.exchange().dialect for entry in answers):
                    return lookup
        return today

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
