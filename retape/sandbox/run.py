"""One execution of one agent. A run builds its parts, and gives each of them only what it needs.

Nothing here touches the network. Nothing is safe to call from two threads at once, except `misses`.
"""

import secrets
from datetime import UTC, datetime
from itertools import count
from typing import TYPE_CHECKING

from msgspec import UNSET

from retape.base.fakes import Fakes
from retape.cassettes.cassette import Cassette
from retape.cassettes.playback import Playback
from retape.cassettes.storage import recovery
from retape.config import Pin
from retape.errors import RetapeError
from retape.protocols import functions
from retape.sandbox import provider_env, unused
from retape.sandbox.admission.admission import Admission
from retape.sandbox.admission.pins import Pins
from retape.sandbox.admission.result_faults import ResultFaults
from retape.sandbox.call import Call, Served
from retape.sandbox.faults import Draw, Faults
from retape.sandbox.in_process import InProcess
from retape.sandbox.limits import Budget
from retape.sandbox.manifest import manifest_of
from retape.sandbox.providers.use import ProviderUse
from retape.sandbox.recording import Recording
from retape.sandbox.refusals.escapes import Escapes
from retape.sandbox.refusals.guards import Guards
from retape.sandbox.refusals.misses import Misses
from retape.sandbox.refusals.on_miss import MissPolicy
from retape.sandbox.settings import Settings
from retape.sandbox.sources.cassette import Recordings
from retape.sandbox.sources.defaults import Defaults
from retape.sandbox.sources.mocks import Mocks
from retape.sandbox.sources.rest import RestApi
from retape.sandbox.sources.simulated_model import SimulatedModel
from retape.sandbox.sources.source import Source
from retape.sandbox.sources.state import State
from retape.sandbox.sources.withheld import Withheld
from retape.sandbox.tracing import Tracer
from retape.traces.events import Events, NothingReplayed, Notice, NoTraffic, SecretNotSet
from retape.traces.summary import BAD_INPUT, Outcome, Summary
from retape.traces.trace import (
    Conduct,
    Counts,
    Ending,
    Finding,
    PartialTable,
    PartialTables,
    RecordChange,
    Tables,
    Trace,
    format_of,
)

if TYPE_CHECKING:
    from retape.sandbox.sources.world import WorldSource


def _world_source(settings: Settings, recordings: Recordings, playback: Playback) -> "WorldSource | None":
    if settings.loaded_world is None:
        return None
    from retape.sandbox.sources.world import WorldSource

    return WorldSource(settings.loaded_world, settings, recordings, playback)


def _joined(first: Tables, second: Tables) -> Tables:
    return {name: first.get(name, {}) | second.get(name, {}) for name in first | second}


def open_cassette(settings: Settings) -> Cassette:
    path, config = settings.cassette, settings.config
    optional = settings.cassette_optional or config.mocks or config.state or settings.world
    if settings.modes.need_cassette and not optional and not path.exists():
        remedy = recovery.unsaved_advice(path) or settings.caller.how_to_record
        raise RetapeError(f"there is no cassette at {path}. {remedy}")
    return Cassette(path, settings.keys, settings.renewal.replaces if settings.renewal else None)


class Run:
    def __init__(self, settings: Settings, cassette: Cassette) -> None:
        self.id = secrets.token_hex(12)  # whoever knows it can use the run
        self.settings, self._cassette = settings, cassette
        self.conduct: Conduct | None = None  # for whoever put a scenario to the agent to set
        self._started, self._cassette_sha256 = datetime.now(UTC), cassette.sha256
        config, modes, header, numbers = settings.config, settings.modes, cassette.header, count()

        services = settings.loaded_world.file.upstreams if settings.loaded_world else {}
        known = {name: each.url for name, each in services.items() if each.url} | header.upstreams
        recorded = {name: url for name, url in known.items() if url != functions.URL}
        own_variables = {name: each.env for name, each in services.items() if each.env} | header.variables
        providers = self.providers = ProviderUse(settings, cassette, recorded, own_variables)
        upstreams, variables = self.upstreams, self.variables = providers.upstreams, providers.variables
        if not settings.unchecked_modes:
            modes.check([*variables, *[functions.UPSTREAM] * settings.is_in_process], settings.caller.mode_option)
        scrubber = self.scrubber = provider_env.scrubber(config, settings.environ, cassette.secret_variables)
        events = self.events = Events()
        fakes = self._fakes = Fakes()
        self.in_process = InProcess(settings, cassette, events) if settings.is_in_process else None
        playback = self.playback = Playback(cassette, scrubber, self.in_process.draws if self.in_process else None)

        self.budget = Budget(config.limits, events, running=not settings.awaits_first_request)
        self.withheld = Withheld()
        self.faults = Faults(settings.plan(), self.withheld, fakes, scrubber.scrub)
        on_results = any(rule.when.kind == "tool_result" for rule in settings.profile.rules)
        # In the order in which they change a conversation's request. A new rewrite is registered here.
        rewrites = [
            Pins(config.pin) if config.pin != Pin() else None,
            ResultFaults(self.faults, cassette.keys, scrubber, events) if on_results else None,
        ]
        simulated = SimulatedModel(settings, playback, scrubber)
        self.admission = Admission(
            modes, list(filter(None, rewrites)), config.hosts, playback, scrubber, numbers, simulated, events
        )
        self._state = State(config.state, settings.seed, fakes) if config.state else None
        self.recordings = Recordings(playback, modes, settings.pace, self.faults.is_retry, events)
        self.world = _world_source(settings, self.recordings, playback)
        # In the order in which they are asked. A new source is registered here.
        sources = [
            self.withheld,
            Mocks(config.mocks, settings.seed, fakes, scrubber.scrub_text) if config.mocks else None,
            RestApi(self._state) if self._state else None,
            self.world or self.recordings,
            simulated if modes.some.simulates else None,
            Defaults(),
        ]
        self._sources: list[Source] = list(filter(None, sources))
        self.misses = Misses(
            playback, simulated, variables, self.faults.recent, fakes, settings.caller.mode_option, self.world
        )
        self.on_miss = MissPolicy(settings.on_miss)
        self.guards = Guards(settings, upstreams, variables, scrubber)
        self.tracer = Tracer(scrubber, events, numbers, services, config)
        self.steps = self.tracer.steps
        self.escapes = Escapes(settings, upstreams, self.tracer, events)
        self.summary = Summary(events, settings.fail_on, settings.on_miss, config.match, settings.invocation)
        self.recording = Recording(self.id, settings, playback, providers, scrubber, fakes, events)
        for name in config.redact.env if modes.some.stores else ():
            if name not in settings.environ:
                events.add(SecretNotSet(name))

    def replace_source(self, old: Source, new: Source) -> None:
        self._sources[self._sources.index(old)] = new

    def refuse(self, call: Call) -> Served | None:
        """The error that the call gets if the run is over already."""
        return self.on_miss.check(call) or self.budget.check(call)

    def answer(self, call: Call) -> Served | None:
        """The answer of the first source that has one."""
        served = None
        for source in self._sources:
            if served := source.answer(call):
                break
        if call.ordered and served and served.source == "mocked" and served.response.status < 400:
            self.recordings.answered_elsewhere(call)
        self.faults.retried(call)
        return served

    def finish(self, call: Call, draw: Draw, served: Served) -> None:
        self.faults.finish(call, draw, served)
        self.admission.answered(call, served.response)
        self.admission.redirects.leaving(call, served.response, self.upstreams)
        if (
            self.world
            and (real := served.strike.unharmed if served.strike else served).fetched
            and not call.door.within_tool
        ):
            self.world.fetched(call, self.scrubber.scrub(real.response))
        if not call.door.within_tool:
            self.budget.spend(self.tracer.add(call, draw, served))
        elif served.refusal:
            self.events.add(served.refusal)

    def tables(self) -> Tables:
        return _joined(
            self.world.simulation.tables() if self.world else {}, self._state.as_json() if self._state else {}
        )

    def partial_tables(self) -> PartialTables:
        """Those of the world that may have records which it does not know."""
        found, declared = self.world.simulation.partial_tables() if self.world else {}, self.settings.config.state
        return {
            name: {path: PartialTable(**each) for path, each in paths.items() if path not in declared.get(name, ())}
            for name, paths in found.items()
        }

    def _changes(self) -> list[RecordChange]:
        own = map(self.tracer.scrubbed_change, self._state.changes()) if self._state else ()
        return [*(self.world.simulation.changes() if self.world else ()), *own]

    def counts(self) -> Counts:
        by_source = {source: number for source, number in self.steps.sources.items() if source != "fault"}
        return Counts(**by_source, faults=self.steps.faults, unused=len(self.recording.unused()))

    def findings(self) -> list[Finding]:
        return [*self.tracer.findings(), *unused.findings(self.recording.unused, self.playback, self.settings)]

    def verdict(self, *, expects_traffic: bool = False) -> Outcome:
        """What retape makes of the run so far."""
        return self.summary.outcome(self.counts(), self.findings(), self.closing(expects_traffic=expects_traffic))

    def closing(self, *, expects_traffic: bool) -> list[Notice]:
        """The warnings that hold if the run ends now."""
        closing: list[Notice] = list(self.faults.notices()) if self.steps else []
        closing += self.tracer.notices(in_process=bool(self.in_process))
        if self.in_process:
            closing += self.in_process.notices(agent_ran=expects_traffic or bool(self.steps))
        if expects_traffic and not self.steps:
            replaying = not self.settings.modes.default.fetches and (self._cassette.entries or self.world)
            closing.append(NothingReplayed() if replaying else NoTraffic())
        return closing

    def conclude(self, *, succeeded: bool, expects_traffic: bool = False) -> Outcome:
        """Save what was recorded. That replaces nothing unless the agent `succeeded` and retape has no complaint."""
        status, (*problems, counts), error = self.verdict(expects_traffic=expects_traffic)
        try:
            lines = [*problems, *self.recording.save(succeeded=succeeded and not status), counts]
        except RetapeError as unsaved:
            status, lines, error = BAD_INPUT, [*problems, counts, f"error: {unsaved}"], str(unsaved)
        return Outcome(status, list(map(self.scrubber.scrub_text, lines)), self.scrubber.scrub_text(error))

    def trace(self, outcome: Outcome) -> Trace:
        steps = list(self.tracer.traced_steps())
        manifest = manifest_of(
            self.settings,
            steps,
            started=self._started,
            cassette_sha256=self._cassette_sha256,
            faker=self._fakes.version,
            labels=self.tracer.scrubbed_json(self.settings.labels),
        )
        own = self.tracer.scrubbed_json(self._state.as_json()) if self._state else {}
        return Trace(
            format=format_of(manifest, steps),
            run=self.id,
            manifest=manifest,
            outcome=Ending(outcome.status, self.events.limit, list(map(self.scrubber.scrub_text, outcome.lines))),
            counts=self.counts(),
            steps=steps,
            findings=self.findings(),
            state=_joined(self.world.simulation.tables() if self.world else {}, own),  # a world sees nothing unscrubbed
            partial_state=self.partial_tables() or UNSET,
            changes=self._changes() if self.world or self._state else UNSET,
            conduct=self.tracer.scrubbed_conduct(self.conduct) if self.conduct else UNSET,
        )
