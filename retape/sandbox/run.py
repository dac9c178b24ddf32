"""One execution of one agent: every decision about its requests, and no network."""

import secrets
import time
from datetime import UTC, datetime
from itertools import count
from typing import Any

import msgspec

from retape import __version__
from retape.cassettes.cassette import Cassette
from retape.cassettes.matching.keys import Keys, digest
from retape.cassettes.scrubbing import tokens
from retape.errors import RetapeError
from retape.fault_profiles import fake
from retape.fault_profiles.fault import Effect
from retape.fault_profiles.schedule import Fired
from retape.protocols import providers
from retape.protocols.addresses import OwnAddress, Route, Upstreams
from retape.protocols.exchange import Request, Response
from retape.sandbox import findings, misses, trace, upstreams
from retape.sandbox.call import Call
from retape.sandbox.chaos import Chaos
from retape.sandbox.findings.detector import Finding
from retape.sandbox.misses import Refusal
from retape.sandbox.settings import Settings
from retape.sandbox.steps import Step, Steps
from retape.sandbox.summary import Summary
from retape.sandbox.tape import Tape


def open_cassette(settings: Settings) -> Cassette:
    path = settings.cassette
    if settings.modes.need_cassette and not settings.cassette_optional and not path.exists():
        raise RetapeError(f"there is no cassette at {path}. Make it with `retape record`, or name another with -c.")
    return Cassette(path, Keys(settings.config, Upstreams(settings.urls), settings.environ))


class Run:
    def __init__(self, settings: Settings, cassette: Cassette) -> None:
        self.id = secrets.token_hex(8)
        self.settings, self.cassette = settings, cassette
        header, declared = cassette.header, settings.config.declared_upstreams()
        self.upstreams = Upstreams(upstreams.regional(settings.environ) | header.upstreams | settings.urls)
        self.variables: dict[str, str | None] = dict.fromkeys([*self.upstreams.urls, *declared]) | header.variables
        self.variables |= {name: upstream.env for name, upstream in declared.items() if upstream.env}
        settings.modes.check(self.variables)

        self.scrubber = upstreams.scrubber(settings.config, settings.environ)
        self.summary, self.steps = Summary(settings), Steps()
        self.chaos = Chaos(settings)
        self._rejected = False  # some credentials have been
        self._numbers = count()
        self._started, self._clock = datetime.now(UTC), time.monotonic()
        self._sha256 = cassette.sha256
        self.tape = Tape(self.id, settings, cassette, self.upstreams, self.scrubber, self.summary)
        if settings.modes.any("record", "auto"):
            unset = [name for name in settings.config.redact.env if name not in settings.environ]
            self.summary.warn(*(f"redact.env names {name}, which is not set, so it hid nothing." for name in unset))

    def admit(self, sent: Request, route: Route, address: OwnAddress) -> Call:
        request = address.conceal(sent)
        clean = self.scrubber.scrub(request)
        self.tape.purge()
        mode, api = self.settings.modes.of(route.upstream), providers.recognise(request)
        return Call(next(self._numbers), self.cassette.next_moment(), route, address, mode, api, sent, request, clean)

    def draw(self, call: Call) -> list[Fired]:
        if not self.settings.profile.rules:
            return []
        return self.chaos.schedule.draw(self.tape.find(call).id, call.clean, call.api)

    def answer(self, call: Call) -> bool:
        """Answer the call without the network, if its mode allows. False: it must be fetched."""
        retrying = self.chaos.is_retry(call)
        if self.chaos.release(call) or (call.mode in ("replay", "auto") and self.tape.play(call, retrying=retrying)):
            return True
        if not call.route.base:
            self._refuse(call, misses.unaddressed(call, list(self.upstreams.urls)))
        elif call.found and call.mode == "replay" and not call.renews:
            miss = self.tape.playback.explain(call.found)
            context = misses.context(self.chaos.recent, self._faker, self.cassette)
            self._refuse(call, misses.unrecorded(call, call.found, miss, self.cassette)._replace(context=context))
        elif tokens.sent(call.sent):
            self._refuse(call, misses.stale_token(call))
        else:
            return False
        return True

    @property
    def _faker(self) -> str:
        return fake.faker_version() if self.chaos.faked else ""

    def _refuse(self, call: Call, refusal: Refusal) -> None:
        call.source, call.response = "blocked" if refusal.kind == "blocked" else "missed", refusal.response(call)
        call.refused = True
        self.summary.refused(refusal)

    def unreadable(self) -> None:
        """Count a request that could not even be parsed."""
        self.steps.sources["blocked"] += 1
        self.summary.refused(misses.UNREADABLE)

    def fetched(self, call: Call, response: Response, *, abandoned: bool, final: bool) -> None:
        """Take the upstream's response. Until `final`, more of it may follow."""
        call.response = response
        self.tape.keep(
            call, self.variables.get(call.route.upstream), faker=self._faker, abandoned=abandoned, final=final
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
        step = Step(
            number=call.number,
            kind=call.api.kind,
            source=call.source,
            subject=call.subject,
            asker=self.scrubber.asker(call.request) if self._rejected else "",
            fault={"kind": call.fault.kind, "rule": call.fault.rule} if call.fault else None,
            fault_detail=self.scrubber.scrub_text(call.damage.detail) if call.damage else "",
            canary=call.damage.canary if call.damage else "",
            cut=broke or (response.broken and response.status > 0),
            uncut=(whole.text, *(each.as_text for each in whole.tool_calls)) if whole else (),
            started=call.started - self._clock,
            seconds=time.monotonic() - call.started,
            latency=call.latency / 1000,
            request=call.clean,
            response=response,
        )
        self.steps.add(step, entry)

    def _scrubbed(self, response: Response, call: Call) -> Response:
        return self.scrubber.scrub(call.address.conceal(response))

    def findings(self) -> list[Finding]:
        found = findings.find(self.steps)
        for finding in found:
            finding.message = self.scrubber.scrub_text(finding.message)
        return found

    def counts(self) -> dict[str, int]:
        sources = ("replayed", "recorded", "live", "mocked", "missed", "blocked")
        return {name: self.steps.sources[name] for name in sources} | {
            "faults": self.steps.faults,
            "unused": len(self.tape.unused()),
        }

    def trace(self) -> dict[str, Any]:
        steps = list(self.steps)
        for step in steps:  # again, for what has only since turned out to be a secret
            step.request, step.response = (
                self.scrubber.scrub(step.request),
                self.scrubber.scrub(step.response),
            )
            step.fault_detail = self.scrubber.scrub_text(step.fault_detail)
        manifest = {
            "retape": __version__,
            "started": self._started.isoformat(timespec="seconds"),
            "seed": self.settings.seed,
            "cassette_sha256": self._sha256,
            "config_sha256": digest(self.settings.config),
            "faults": self.settings.faults,
            "faker": self._faker or None,
        }
        return {
            "format": trace.FORMAT,
            "run": self.id,
            "manifest": manifest,
            "counts": self.counts(),
            "steps": [trace.step_as_json(step) for step in steps],
            "findings": msgspec.to_builtins(self.findings()),
        }

    def end(self, *, succeeded: bool) -> None:
        """Save what was recorded. Only a run that `succeeded`, and missed nothing, replaces anything."""
        if self.steps.sources and (idle := self.chaos.schedule.idle_rules()):
            self.summary.warn(
                f"{'these fault rules' if idle[1:] else 'this fault rule'} matched nothing: {'; '.join(idle)}"
            )
        self.tape.save(succeeded=succeeded and not self.summary.refusals)
