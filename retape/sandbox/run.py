"""One execution of one agent: every decision about its requests, and no network."""

import secrets
import time
from datetime import UTC, datetime
from itertools import count

from retape.base.fakes import Fakes
from retape.cassettes.cassette import Cassette
from retape.config import Pin
from retape.errors import RetapeError
from retape.fault_profiles.fault import Effect
from retape.fault_profiles.plans import Fired
from retape.protocols import recognition
from retape.protocols.addresses import Route, Upstreams
from retape.protocols.exchange import Request, Response
from retape.sandbox import pins, provider_env
from retape.sandbox.call import Call, Door, Source
from retape.sandbox.faults import Chaos
from retape.sandbox.limits import Budget
from retape.sandbox.recording import Tape
from retape.sandbox.refusals import guards, hosts, misses
from retape.sandbox.refusals.misses import Refusal
from retape.sandbox.settings import Settings
from retape.sandbox.sources.mocks import Mocks
from retape.sandbox.sources.rest import RestApi
from retape.sandbox.sources.state import State
from retape.traces import findings
from retape.traces.findings.detector import Finding
from retape.traces.steps import Step, Steps
from retape.traces.summary import Summary, unsaved


def open_cassette(settings: Settings) -> Cassette:
    path, config = settings.cassette, settings.config
    optional = settings.cassette_optional or config.mocks or config.state
    if settings.modes.need_cassette and not optional and not path.exists():
        remedy = unsaved(path) or "Make it with `retape record`, or name another with -c."
        raise RetapeError(f"there is no cassette at {path}. {remedy}")
    return Cassette(path, settings.keys, settings.renewal.replaces if settings.renewal else None)


class Run:
    def __init__(self, settings: Settings, cassette: Cassette) -> None:
        self.id = secrets.token_hex(12)  # whoever knows it can use the run
        self.settings, self.cassette, self.cassette_sha256 = settings, cassette, cassette.sha256
        self.started, self._clock = datetime.now(UTC), time.monotonic()
        self.hide_recording = False  # the agent is under test, so a miss must not show it the recording
        config, header = settings.config, cassette.header
        self.upstreams = Upstreams(
            provider_env.regional(settings.environ) | settings.fallback_urls | header.upstreams | settings.urls
        )
        self.variables = provider_env.names(config, self.upstreams.urls, header.variables)
        if not settings.unchecked_modes:
            settings.modes.check(self.variables)

        self.scrubber = provider_env.scrubber(config, settings.environ)
        self.summary, self.steps, self.fakes = Summary(settings), Steps(), Fakes()
        self.chaos = Chaos(settings, self.fakes, self.scrubber)
        self.budget = Budget(config.limits, running=not settings.awaits_first_request)
        self.state = State(config.state, settings.seed, self.fakes) if config.state else None
        self._rest = RestApi(self.state) if self.state else None
        self._mocks = Mocks(config.mocks, settings.seed, self.fakes) if config.mocks else None
        self._pin = config.pin if config.pin != Pin() else None
        self._rejected = False  # some credentials have been
        self._findings: tuple[int, list[Finding]] = (0, [])  # as of that many steps
        self._numbers = count()
        self.tape = Tape(self.id, settings, cassette, self.upstreams, self.scrubber, self.summary)
        if settings.modes.any("record", "auto"):
            unset = [name for name in config.redact.env if name not in settings.environ]
            self.summary.warn(*(f"redact.env names {name}, which is not set, so it hid nothing." for name in unset))

    def admit(self, sent: Request, route: Route, door: Door) -> Call:
        api = recognition.recognise(sent)
        if self._pin:
            sent, route = pins.pinned(sent, route, api, self._pin)
        request = door.address.conceal(sent)
        mode = "live" if hosts.passes(route, self.settings) else self.settings.modes.of(route.upstream)
        exact_match = self.cassette.exact_match(request) if mode in ("replay", "auto") else None
        clean = self.scrubber.scrub_head(request) if exact_match else self.scrubber.scrub(request)
        self.tape.purge()
        number, at, dropped = next(self._numbers), self.cassette.next_moment(), hosts.drops(route, self.settings)
        return Call(number, at, route, mode, api, sent, request, clean, exact_match, door, dropped)

    def within_limits(self, call: Call) -> bool:
        if self.budget.unlimited:
            return True
        if self.settings.config.limits.retries is not None:
            self.tape.find(call)
        if not self.budget.allows(call):
            self._refuse(call, misses.over_limit(call, self.budget.passed or ""), reported=False)
        return not call.refusal

    def draw(self, call: Call) -> list[Fired]:
        if not self.settings.profile.rules or call.background:
            return []
        return self.chaos.schedule.draw(self.tape.find(call).id, call.clean, call.api)

    def answer(self, call: Call) -> bool:
        """Answer the call without the network, if its mode allows. False: it must be fetched."""
        retrying = not call.background and self.chaos.is_retry(call)
        if not call.background and (self.chaos.release(call) or self._mock(call)):
            return True
        if call.mode in ("replay", "auto") and self.tape.play(call, retrying=retrying):
            return True
        usual = call.api.mcp.usual_answer() if call.api.mcp and call.mode == "replay" else None
        if response := (hosts.EMPTY if call.dropped else usual):
            call.source, call.response = "mocked", response
        elif not call.route.base:
            self._refuse(call, misses.unaddressed(call, list(self.variables)))
        elif (
            call.mode == "replay"
            and call.door.proxied
            and call.route.upstream not in self.variables
            and call.route.upstream not in self.cassette.by_upstream
        ):
            self._refuse(call, misses.unrecorded_host(call, hosts.advice(call.route.base)))
        elif call.found and call.mode == "replay" and not call.renews:
            miss = self.tape.playback.explain(call.found)
            context = misses.context(self.chaos.recent, self.fakes.version, self.cassette)
            self._refuse(call, misses.unrecorded(call, call.found, miss, self.cassette)._replace(context=context))
        elif refusal := guards.objection(call, self.settings, self.upstreams, self.summary):
            self._refuse(call, refusal)
        else:
            return False
        return True

    def _mock(self, call: Call) -> bool:
        response = None
        if self._mocks:
            try:
                self.tape.find(call)
                response = self._mocks.answer(call)
            except ValueError as error:
                self._refuse(call, misses.broken_mock(call, self.scrubber.scrub_text(str(error))))
                return True
        if response is None and self._rest:
            response = self._rest.answer(call.sent)
        if response is not None:
            call.source, call.response = "mocked", response
        return response is not None

    def _refuse(self, call: Call, refusal: Refusal, *, reported: bool = True) -> None:
        call.source = "blocked" if refusal.kind == "blocked" else "missed"
        call.refusal, call.response = str(refusal), refusal.response(call, hide_recording=self.hide_recording)
        if reported:
            self.summary.refused(refusal)

    def shown(self, call: Call, response: Response) -> Response:
        """The response as the client must see it: its links lead back in by the door that the call came through."""
        if not call.door.proxied:
            return call.door.address.restore(response, call.route)
        return call.door.address.restore(response.but(headers=self.upstreams.unlinked(response.headers)), None)

    def block(self, refusal: Refusal, request: Request | None = None) -> None:
        """Count what was turned away at the door."""
        request = request or Request(upstream="", method="", path="")
        self.count(request, "blocked", Response(status=403), str(refusal))
        self.summary.refused(refusal)

    def count(self, request: Request, source: Source, response: Response, refusal: str = "") -> None:
        """Trace something that never became a call."""
        number, now = next(self._numbers), time.monotonic() - self._clock
        step = Step(
            number=number,
            kind="tool",
            source=source,
            subject=str(number),
            refusal=refusal,
            started=now,
            request=self.scrubber.scrub(request),
            response=response,
        )
        self.steps.add(step)

    def fetched(self, call: Call, response: Response, *, abandoned: bool, final: bool) -> None:
        """Take the upstream's response. Until `final`, more of it may follow."""
        call.response = call.fetched = response
        self.tape.keep(
            call, self.variables.get(call.route.upstream), faker=self.fakes.version, abandoned=abandoned, final=final
        )

    def finish(self, call: Call) -> None:
        found = call.found or self.tape.find(call)
        if call.damage and call.source == "fault" and call.mode == "replay" and not found.answers:
            self.summary.warn(f"{misses.subject(call)} is not in the cassette; a fault answered it.")
        entry = call.entry if call.entry and call.entry.response.body is call.response.body else None
        response = call.response if entry else self._scrubbed(call.response, call)
        self.tape.purge()
        self._rejected |= response.status in (400, 401, 403) and call.source != "missed"
        broke = bool(call.fault and call.fault.effect is Effect.BREAKS)
        whole = call.api.answer(self._scrubbed(call.unharmed, call)) if broke else None
        timed = call.entry.response if call.entry else call.fetched
        step = Step(
            number=call.number,
            kind=call.api.kind,
            source=call.source,
            subject=call.subject,
            asker=self.scrubber.asker(call.request) if self._rejected else "",
            fault={"kind": call.fault.kind, "rule": call.fault.rule} if call.fault else None,
            fault_detail=self.scrubber.scrub_text(call.damage.detail) if call.damage else "",
            refusal=call.refusal,
            canary=call.damage.canary if call.damage else "",
            cut=broke or (response.broken and response.status > 0),
            uncut=(whole.text, *(each.as_text for each in whole.tool_calls)) if whole else (),
            started=call.started - self._clock,
            seconds=time.monotonic() - call.started,
            first_byte=timed.wait / 1000 if timed else None,
            upstream_seconds=(timed.wait + sum(timed.gaps)) / 1000 if timed else None,
            latency=call.latency / 1000,
            request=call.clean,
            response=response,
        )
        if not self.budget.unlimited:
            self.budget.spend(step)
        self.steps.add(step, call.exact_match, entry)

    def _scrubbed(self, response: Response, call: Call) -> Response:
        return self.scrubber.scrub(call.door.address.conceal(response))

    def findings(self) -> list[Finding]:
        if (steps := self.steps.sources.total()) != self._findings[0]:
            self._findings = steps, findings.find(self.steps)
            for finding in self._findings[1]:
                finding.message = self.scrubber.scrub_text(finding.message)
        return self._findings[1]

    def counts(self) -> dict[str, int]:
        sources = ("replayed", "recorded", "live", "mocked", "missed", "blocked")
        return {name: self.steps.sources[name] for name in sources} | {
            "faults": self.steps.faults,
            "unused": len(self.tape.unused()),
        }
