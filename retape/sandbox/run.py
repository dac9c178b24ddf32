"""One execution of one agent: every decision about its requests, and no network."""

import secrets
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import count
from typing import Any

from retape import __version__
from retape.cassettes import store
from retape.cassettes.cassette import Cassette
from retape.cassettes.keys import Keys, digest
from retape.cassettes.playback import Found, Playback
from retape.cassettes.recorder import Recorder
from retape.cassettes.scrubber import Scrubber
from retape.config import Upstream
from retape.errors import RetapeError
from retape.fault_profiles.fault import Effect
from retape.fault_profiles.schedule import Fired, Schedule
from retape.protocols import providers
from retape.protocols.addresses import OwnAddress, Route, Upstreams
from retape.protocols.exchange import Exchange, Request, Response
from retape.sandbox import misses, trace, upstreams
from retape.sandbox.call import Call
from retape.sandbox.misses import Refusal
from retape.sandbox.settings import Settings
from retape.sandbox.summary import Summary
from retape.sandbox.trace import Step, Steps

DUMMY_KEY = "retape-dummy-key"


def open_cassette(settings: Settings) -> Cassette:
    path = settings.cassette
    if settings.modes.need_cassette and not settings.cassette_optional and not path.exists():
        raise RetapeError(f"there is no cassette at {path}. Make it with `retape record`, or name another with -c.")
    return Cassette(path, Keys(settings.config, Upstreams(settings.urls)))


class Run:
    def __init__(self, settings: Settings, cassette: Cassette) -> None:
        self.id = secrets.token_hex(8)
        self.settings, self.cassette = settings, cassette
        header, declared = cassette.header, settings.config.declared_upstreams()
        self.upstreams = Upstreams(upstreams.regional(settings.environ) | header.upstreams | settings.urls)
        self.variables: dict[str, str | None] = dict.fromkeys([*self.upstreams.urls, *declared]) | header.variables
        self.variables |= {name: upstream.env for name, upstream in declared.items() if upstream.env}
        settings.modes.check(self.variables)

        keys = (settings.environ.get(key) for provider in upstreams.PROVIDERS.values() for key in provider.keys)
        self.scrubber = Scrubber([DUMMY_KEY, *filter(None, keys)])
        self._playback = Playback(cassette, self.scrubber)
        self._schedule = Schedule(settings.profile.rules, settings.seed)
        self._faulted: set[str] = set()  # the requests whose latest answer was a fault
        self._numbers = count()
        self._started, self._clock = datetime.now(UTC), time.monotonic()
        self._sha256 = cassette.sha256
        self.summary = Summary()
        self.steps = Steps()

        with ExitStack() as stack:
            if settings.modes.any("record"):
                stack.enter_context(store.held(cassette.path))
            self._recorder = None
            if settings.modes.any("record", "auto"):
                self._recorder = Recorder(cassette.path, self.id, self.scrubber, self.upstreams)
            self._hold = stack.pop_all()

    def admit(self, sent: Request, route: Route, address: OwnAddress) -> Call:
        request = address.conceal(sent)
        clean = self.scrubber.scrub(request)
        self._purge()
        mode, api = self.settings.modes.of(route.upstream), providers.recognise(request)
        return Call(next(self._numbers), self.cassette.next_moment(), route, address, mode, api, sent, request, clean)

    def draw(self, call: Call) -> list[Fired]:
        if not self._schedule.rules:
            return []
        # What `record` is about to replace must not decide its draws: replay will go by the new id.
        looked_up = call.mode != "record"
        call.id = self._playback.find(call.request, call.clean).id if looked_up else self._playback.identify(call.clean)
        return self._schedule.draw(call.id, call.clean, call.api)

    def answer(self, call: Call) -> bool:
        """Answer the call without the network, if its mode allows. False: it must be fetched."""
        found = None
        if call.mode in ("replay", "auto"):
            found = self._playback.find(call.request, call.clean)
            if entry := found.entry or (found.answers[-1] if self._may_repeat(call, found) else None):
                self._playback.take(entry)
                call.source, call.entry = "replayed", entry
                call.response = entry.response.paced(self.settings.pace)
                return True
        if not call.route.base:
            self._refuse(call, misses.unaddressed(call, list(self.upstreams.urls)))
        elif found and call.mode == "replay":
            self._refuse(call, misses.unrecorded(call, found, self._playback.explain(found), self.cassette))
        else:
            return False
        return True

    def _may_repeat(self, call: Call, found: Found) -> bool:
        repeats = self.settings.config.match.repeats
        if not found.answers or repeats != "sequence":
            return bool(found.answers) and repeats == "reuse"
        harmless = call.clean.method in ("GET", "HEAD") or call.api.model_call
        return call.mode == "replay" and (harmless or found.id in self._faulted)

    def _refuse(self, call: Call, refusal: Refusal) -> None:
        call.source, call.response = "missed", refusal.response(call)
        self.summary.refused(refusal)

    def fetched(self, call: Call, response: Response, *, abandoned: bool, final: bool) -> None:
        """Take the upstream's response. Until `final`, more of it may follow."""
        call.source, call.response = "live", response
        if self._recorder is None or call.mode == "live":
            return
        call.source = "recorded"
        exchange = Exchange(
            id=call.id or self._playback.identify(call.clean),
            at=call.at,
            request=call.request,
            response=call.address.conceal(response),
            abandoned=abandoned,
        )
        upstream = Upstream(call.route.base, self.variables.get(call.route.upstream))
        exchange = self._recorder.keep(exchange, upstream, replaces=call.mode == "record")
        if final and call.mode == "auto":
            self._playback.take(self.cassette.add(exchange))

    def finish(self, call: Call) -> None:
        if call.id and call.fault and call.fault.effect is not Effect.DELAYS:
            self._faulted.add(call.id)
        elif call.id:
            self._faulted.discard(call.id)
        entry = call.entry if call.entry and call.entry.response.body is call.response.body else None
        response = call.response if entry else self.scrubber.scrub(call.address.conceal(call.response))
        self._purge()
        step = Step(
            number=call.number,
            kind=call.api.kind,
            source=call.source,
            fault={"kind": call.fault.kind, "rule": call.fault.rule} if call.fault else None,
            started=call.started - self._clock,
            seconds=time.monotonic() - call.started,
            latency=call.latency / 1000,
            request=call.clean,
            response=response,
        )
        self.steps.add(step, entry)

    def _purge(self) -> None:
        if self._recorder:
            self._recorder.purge()

    def counts(self) -> dict[str, int]:
        sources = ("replayed", "recorded", "live", "mocked", "missed", "blocked")
        modes = self.settings.modes
        unused = sum(modes.of(entry.row.upstream) in ("replay", "auto") for entry in self._playback.unused())
        return {name: self.steps.sources[name] for name in sources} | {
            "faults": self.steps.faults,
            "unused": unused,
        }

    def trace(self) -> dict[str, Any]:
        steps = list(self.steps)
        for step in steps:  # again, for what has only since turned out to be a secret
            step.request, step.response = (
                self.scrubber.scrub(step.request),
                self.scrubber.scrub(step.response),
            )
        manifest = {
            "retape": __version__,
            "started": self._started.isoformat(timespec="seconds"),
            "seed": self.settings.seed,
            "cassette_sha256": self._sha256,
            "config_sha256": digest(self.settings.config),
            "faults": self.settings.faults,
        }
        return {
            "format": trace.FORMAT,
            "run": self.id,
            "manifest": manifest,
            "counts": self.counts(),
            "steps": [step.as_json() for step in steps],
        }

    def end(self, *, succeeded: bool) -> None:
        """Save what was recorded. Only a run that `succeeded`, and missed nothing, replaces anything."""
        with self._hold:
            if self._recorder:
                recorder, self._recorder = self._recorder, None
                try:
                    saved, waiting = recorder.save(succeeded=succeeded and not self.summary.refusals)
                finally:
                    self.summary.warn(*recorder.problems)
                self.summary.saved(self.cassette.path, saved, waiting)
