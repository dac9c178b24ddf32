"""`limits` stops a runaway agent. Once a limit is passed, the run answers nothing more."""

import time
from collections import Counter

from retape.config import Limits
from retape.protocols.dialects.answers import Answer
from retape.protocols.readers.reading import Reading
from retape.sandbox.call import Call, Served, refused
from retape.traces.events import Events, LimitPassed, Refusal
from retape.traces.readings import Readings
from retape.traces.steps import Step


class Budget:
    def __init__(self, limits: Limits, events: Events, *, running: bool) -> None:
        """Unless the run is `running` already, its time counts from the first request."""
        self._limits, self._events, self._unlimited = limits, events, limits == Limits()
        self._started = time.monotonic() if running else None
        self._tokens, self._readings = 0, Readings()
        self._estimates: dict[str, int] = {}
        self._failures: Counter[str] = Counter()  # in a row, by request

    def check(self, call: Call) -> Served | None:
        """The error that the call gets if the run has passed a limit."""
        if self._unlimited:
            return None
        if self._started is None:
            self._started = call.started
        self._check("requests", call.number + 1)
        self._check("seconds", call.started - self._started)
        self._check("retries", self._failures[call.subject])
        if not (limit := self._events.limit):
            return None
        cause = f"was refused: the run has passed its limit of {limit}."
        # The limit is the event. Were each refused call one too, the run would end as if it had missed.
        return refused(call, Refusal("blocked", str(call), cause, "See `limits` in retape.yaml.")).but(refusal=None)

    def spend(self, step: Step) -> None:
        if self._unlimited:
            return
        self._check("seconds", time.monotonic() - (self._started or 0))
        if self._limits.tokens is not None and (reading := self._readings.new_in(step)):
            self._count_tokens(step, reading)
        if self._limits.retries is not None:
            if step.failed:
                self._failures[step.subject] += 1
            else:
                del self._failures[step.subject]

    def _count_tokens(self, step: Step, reading: Reading) -> None:
        """What is not reported is estimated. So is an answer that is still to come, until it is fetched."""
        asked, said = reading.usage
        begins = reading.awaits and step.protocol.model_call
        if reading.uncounted or begins:
            answer = (reading.answer or Answer()).but(tool_calls=reading.calls, input_tokens=asked, output_tokens=said)
            answer = answer.with_estimated_usage(step.request.json)
            asked, said = answer.input_tokens, answer.output_tokens
        spent = (asked or 0) + (said or 0)
        if begins:
            self._estimates[str(reading.id)] = spent
        elif reading.completes and not reading.uncounted:
            spent -= self._estimates.pop(str(reading.id), 0)
        self._tokens += spent
        self._check("tokens", self._tokens)

    def out_of_time(self) -> None:
        self._check("seconds", float("inf"))

    def _check(self, name: str, spent: float) -> None:
        if (limit := getattr(self._limits, name)) is not None and spent > limit:
            self._events.add(LimitPassed(f"{limit:.10g} {name}"))
