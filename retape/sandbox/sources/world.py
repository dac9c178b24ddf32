"""Answers from a world, for the tool calls that the cassette cannot answer."""

from retape.base.json_values import digest
from retape.cassettes.order.footprints import footprint
from retape.cassettes.order.records import ANY
from retape.cassettes.playback import Playback
from retape.errors import RetapeError, suggest
from retape.protocols.exchange import Response
from retape.sandbox.call import Call, Served, refused
from retape.sandbox.settings import Settings
from retape.sandbox.sources.cassette import Recordings
from retape.sandbox.sources.source import Source
from retape.traces.events import Refusal
from retape.worlds.handlers import calling
from retape.worlds.handlers.calling import HandlerError
from retape.worlds.loading import World
from retape.worlds.simulation import Asking, Simulation
from retape.worlds.values import UnknownError


class WorldSource(Source):
    """It stands in the cassette's place, and asks that first for as long as the run's writes are recorded ones."""

    def __init__(self, world: World, settings: Settings, recordings: Recordings, playback: Playback) -> None:
        self._recordings, self._playback, known = recordings, playback, world.file.upstreams
        for name in settings.config.handlers.keys() - known.keys():
            raise RetapeError(f"handlers: {world.path} has no upstream `{name}`. {suggest(name, known)}")
        own = {
            upstream: {route: calling.load(named, settings.config_folder) for route, named in each.items()}
            for upstream, each in settings.config.handlers.items()
        }
        self.simulation = Simulation(world, settings.config, settings.seed, own)
        self._departed: dict[str, set[str]] = {}  # by upstream, the marks that unrecorded writes have changed
        self._done: dict[str, Served] = {}  # by idempotency key and request
        self._misses: dict[int, Refusal] = {}  # by call, until it is explained

    def _covers(self, call: Call) -> bool:
        return not call.dropped and self.simulation.covers(call.clean.upstream, call.protocol)

    def answer(self, call: Call) -> Served | None:
        if not self._covers(call):
            return self._recordings.answer(call)
        asking = self.simulation.asking(call.clean, call.protocol)
        has_departed = asking.upstream in self._departed and not call.background
        if (not has_departed and (served := self._recorded(call, asking))) or call.mode.fetches:
            return served if not has_departed else None
        once = call.clean.header("idempotency-key")
        if (once := once and digest([once, asking.name, asking.question.parts])) in self._done:
            return self._done[once]
        try:
            response, basis, wrote = self.simulation.answer(asking, call.clean, call.protocol)
        except HandlerError as error:
            return refused(
                call, Refusal("blocked", str(call), f"met a handler that failed: {error}", "Put the handler right.")
            )
        except UnknownError as error:
            if has_departed and self._is_unaffected(call, asking) and (served := self._recorded(call, asking)):
                return served
            self._miss(call, asking, str(error))
            return None
        served = Served("simulated", response, basis=basis)
        if wrote:
            self._depart(call, response)
            self._done |= {once: served} if once else {}
        return served

    def _recorded(self, call: Call, asking: Asking) -> Served | None:
        served = self._recordings.answer(call)
        if served and not served.stale:
            self.simulation.follow(asking, call.clean, call.protocol, served.response)
        return served

    def _is_unaffected(self, call: Call, asking: Asking) -> bool:
        """Whether a recording of the call would still hold, although the run has made writes that nobody recorded."""
        entry = next(iter(self._playback.again(call.key, call.asking).answers), None)
        if entry is None or not self.simulation.is_untouched(asking):
            return False
        marks = entry.row.footprint
        return marks is None or self._departed[asking.upstream].isdisjoint(
            marks.sees | {ANY} if marks.searches else marks.sees
        )

    def _depart(self, call: Call, response: Response) -> None:
        marks = footprint(call.clean, response, call.protocol)
        self._departed.setdefault(call.clean.upstream, set()).update(marks.changes if marks else ())

    def _miss(self, call: Call, asking: Asking, reason: str) -> None:
        if asking.may_write:
            self.simulation.lose_track(asking)
            self._depart(call, Response(status=200))
        if not call.protocol.usual_answer():
            path = self.simulation.world.path
            remedy = f"Record such a call and learn again, or run `retape world probe {path}`."
            if not call.background:
                remedy += f"\n{self.simulation.handler_advice(asking, call.clean, call.protocol)}"
            self._misses[call.number] = Refusal(
                "unknown", str(call), f"is unknown to {path}: {reason}.", remedy, asking.upstream
            )

    def why_not(self, call: Call) -> Refusal | None:
        return self._misses.pop(call.number, None)

    def fetched(self, call: Call, response: Response) -> None:
        """What a live upstream does, it does to the tables too."""
        if self._covers(call):
            self.simulation.follow(
                self.simulation.asking(call.clean, call.protocol), call.clean, call.protocol, response
            )
