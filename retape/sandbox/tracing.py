"""Turns each finished call into a scrubbed step."""

import time
from collections.abc import Callable, Container, Iterator
from typing import Any

import msgspec
from msgspec import structs

from retape.base.json_values import to_json
from retape.cassettes.order import reads
from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.config import Config
from retape.protocols.exchange import Request, Response
from retape.protocols.wire.codings import TooLargeError
from retape.sandbox.call import Call, Served, Strike
from retape.sandbox.faults import Draw
from retape.sandbox.refusals import unsupported
from retape.traces import findings, rendering
from retape.traces.events import Events, FaultHidMiss, Notice, Refusal, ToolsGivenPlaceholders, ToolsUnseen
from retape.traces.findings import unfounded
from retape.traces.steps import Step, Steps
from retape.traces.trace import Conduct, FaultMet, Finding, Origin, RecordChange, TracedStep
from retape.traces.unseen_tools import UnseenTools


def is_as_recorded(served: Served) -> bool:
    """Whether the body is the cassette's own, and so is scrubbed already."""
    return served.entry is not None and served.entry.response.body is served.response.body


class Tracer:
    def __init__(
        self, scrubber: Scrubber, events: Events, numbers: Iterator[int], simulated: Container[str], config: Config
    ) -> None:
        """`simulated` are the upstreams that a world answers for."""
        self._simulated, self._config = simulated, config
        self._answers: list[unfounded.FinalAnswer] = []  # the agent's own, in a suite
        self._last_model_call: Step | None = None
        self._scrubber, self._events, self._numbers = scrubber, events, numbers
        self.steps = Steps()
        self.on_call: Callable[[Call], None] | None = None  # is shown each call, with its request as it was sent
        self._began = time.monotonic()
        self._hidden: dict[str, Notice] = {}  # the unrecorded requests that only a fault has answered
        self._rejected = False  # some credentials have been rejected
        self._findings: tuple[int, list[Finding]] = (0, [])  # with the number of steps that they are from
        self._unseen = UnseenTools()  # as of the same steps

    def add(self, call: Call, draw: Draw, served: Served) -> Step:
        if self.on_call:
            self.on_call(call)
        entry = served.entry if is_as_recorded(served) else None
        if served.refusal:
            self._events.add(served.refusal)
        response = served.response if entry else self._scrubbed(served.response, call)
        timed = served.entry.response if served.entry else served.fetched
        step = Step(  # Python passes up to 15 keywords quickly, so what few steps have is set afterwards
            number=call.number,
            kind=call.protocol.kind,
            source=served.source,
            subject=call.subject,
            dropped=call.dropped,
            refusal=served.explanation,
            basis=served.basis,
            cut=response.broken and response.status > 0,
            started=call.started - self._began,
            seconds=time.monotonic() - call.started,
            first_byte=timed.wait / 1000 if timed else None,
            upstream_seconds=(timed.wait + sum(timed.gaps)) / 1000 if timed else None,
            latency=draw.latency / 1000,
            request=call.clean,
            response=response,
        )
        if served.refusal:
            step.mismatches = served.refusal.mismatches
        if self._hidden and step.source != "fault":
            self._hidden.pop(call.subject, None)
        if strike := served.strike:
            self._note_strike(step, call, strike)
        if fault := strike.fault if strike else call.result_faults[0] if call.result_faults else draw.delay:
            step.fault, step.result_faults = FaultMet(fault.kind, fault.rule), call.result_faults
            step.fault_detail = "; ".join(filter(None, [step.fault_detail, *map(str, call.result_faults)]))
            step.unharmed_request = call.unharmed and self._scrubber.scrub(call.door.address.conceal(call.unharmed))
        self._rejected |= response.status in (400, 401, 403) and served.source != "missed"
        if self._rejected:
            step.asker = self._scrubber.asker(call.request)
        self.steps.add(step, call.exact_match, entry)
        if step.kind == "llm" and (not self._last_model_call or self._last_model_call.number < step.number):
            self._last_model_call = step
        return step

    def answered(self, answer: unfounded.FinalAnswer) -> None:
        """Note what the agent told its user. Without this, the model's last answer stands for it."""
        scrub = self._scrubber.scrub_text
        self._answers.append(answer._replace(text=scrub(answer.text), question=scrub(answer.question or "")))
        self._findings = -1, []

    def _needs_no_recording(self, call: Call) -> bool:
        upstream, config = call.clean.upstream, self._config
        mocked = any(mock.when.matches(call.request, call.protocol) for mock in config.mocks)
        return mocked or upstream in self._simulated or upstream in config.state

    def _note_strike(self, step: Step, call: Call, strike: Strike) -> None:
        if step.source == "fault" and not (call.mode.fetches or call.recorded or self._needs_no_recording(call)):
            self._hidden[call.subject] = FaultHidMiss(str(call))
        step.fault_detail, step.canary = self._scrubber.scrub_text(strike.damage.detail), strike.damage.canary
        if upstream := self._config.declared_upstreams().get(call.clean.upstream):
            asked = call.clean.method, call.clean.path, call.protocol.tool or ""
            step.only_reads = any(reads.fits(pattern, *asked) for pattern in upstream.reads)
        if strike.fault.effect.needs_answer:
            step.unharmed = self._scrubbed(strike.unharmed.response, call)
        if strike.fault.effect.cuts:
            step.cut = True
            if step.unharmed and (whole := call.protocol.answer(step.unharmed)):
                step.uncut = (whole.text, *(each.as_text for each in whole.tool_calls))

    def block(self, refusal: Refusal, request: Request | None = None) -> None:
        """Count what was turned away at the door."""
        self._count(request or Request(upstream="", method="", path=""), "blocked", 403, str(refusal))
        self._events.add(refusal)

    def failed(self, request: Request, error: Exception) -> None:
        """Fail the run, because handling this request raised `error`."""
        if isinstance(error, TooLargeError):
            self.block(unsupported.too_large(self._scrubber.scrub(request), str(error)), request)
        else:
            self._events.add(unsupported.failed(self._scrubber.scrub(request), error))

    def let_through(self, request: Request) -> None:
        """Count a connection that retape cannot see into."""
        self._count(request, "live", 200)

    def _count(self, request: Request, source: Origin, status: int, refusal: str = "") -> None:
        number = next(self._numbers)
        step = Step(
            number=number,
            kind="tool",
            source=source,
            subject=str(number),
            refusal=refusal,
            started=time.monotonic() - self._began,
            request=self._scrubber.scrub(request),
            response=Response(status=status),
        )
        self.steps.add(step)

    def _scrubbed(self, response: Response, call: Call) -> Response:
        return self._scrubber.scrub(call.door.address.conceal(response))

    def findings(self) -> list[Finding]:
        if (steps := len(self.steps)) != self._findings[0]:
            self._unseen = UnseenTools()
            answers = self._answers or unfounded.last_of_model(self._last_model_call)
            claims = unfounded.find(answers, self.traced_steps, self._config.declared_upstreams())
            self._findings = steps, [*findings.find(self._unseen.watching(self.steps)), *claims]
            for finding in self._findings[1]:
                finding.message = self._scrubber.scrub_text(finding.message)
        return self._findings[1]

    def notices(self, *, in_process: bool) -> list[Notice]:
        """What the steps as a whole have to tell. With `in_process`, retape has looked for the tools already."""
        self.findings()
        tools = {
            ToolsUnseen: set() if in_process else self._unseen.names,
            ToolsGivenPlaceholders: self._unseen.given_placeholders,
        }
        listings = (kind(tuple(name[:100] for name in sorted(names))) for kind, names in tools.items() if names)
        return [*dict.fromkeys(self._hidden.values()), *listings]

    def traced_steps(self) -> Iterator[TracedStep]:
        return rendering.traced(self._scrubbed_again())

    def _scrubbed_again(self) -> Iterator[Step]:
        """Each step is scrubbed again, because a value in it may have turned out to be a secret since."""
        scrubber = self._scrubber
        for step in self.steps:
            step.request, step.response = scrubber.scrub(step.request), scrubber.scrub(step.response)
            step.unharmed = step.unharmed and scrubber.scrub(step.unharmed)
            step.unharmed_request = step.unharmed_request and scrubber.scrub(step.unharmed_request)
            step.fault_detail, step.refusal = (
                text and scrubber.scrub_text(text) for text in (step.fault_detail, step.refusal)
            )
            step.mismatches = step.mismatches and step.mismatches.scrubbed(scrubber.scrub_text)
            step.result_faults = tuple(
                msgspec.structs.replace(fault, detail=scrubber.scrub_text(fault.detail)) for fault in step.result_faults
            )
            yield step

    def scrubbed_json(self, value: Any) -> Any:
        return msgspec.json.decode(self._scrubber.scrub(Response(status=200, body=to_json(value))).body)

    def scrubbed_change(self, change: RecordChange) -> RecordChange:
        """Its records are scrubbed in the shape of the trace's `state`, so that the same `redact.fields` apply."""
        tables = self.scrubbed_json({change.upstream: {change.path: [change.before, change.after]}})
        [[(before, after)]] = (paths.values() for paths in tables.values())
        return structs.replace(change, id=self._scrubber.scrub_text(change.id), before=before, after=after)

    def scrubbed_conduct(self, conduct: Conduct) -> Conduct:
        scrub = self._scrubber.scrub_text
        turns = [
            structs.replace(turn, answer=scrub(turn.answer), state=turn.state and self.scrubbed_json(turn.state))
            for turn in conduct.turns
        ]
        refusals, unreached = (list(map(scrub, lines)) for lines in (conduct.refusals, conduct.unreached))
        return Conduct(turns, conduct.label, scrub(conduct.problem), refusals, unreached, conduct.private_sent)
