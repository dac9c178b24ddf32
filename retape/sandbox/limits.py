"""`limits`: stops a runaway agent. Once one is passed, the run answers nothing more."""

import time
from collections import Counter

from retape.config import Limits
from retape.sandbox.call import Call
from retape.traces.steps import Step


class Budget:
    def __init__(self, limits: Limits, *, running: bool) -> None:
        """Unless `running`, the time counts from the first request."""
        self._limits, self.unlimited = limits, limits == Limits()
        self.passed: str | None = None  # which limit, in words
        self._started = time.monotonic() if running else None
        self._tokens = 0
        self._failures: Counter[str] = Counter()  # in a row, by request

    def allows(self, call: Call) -> bool:
        """`call.found` must be known if there is a limit on retries."""
        limits = self._limits
        if self._started is None:
            self._started = call.started
        self._check("requests", call.number + 1)
        self._check("seconds", call.started - self._started)
        if limits.retries is not None:
            self._check("retries", self._failures[call.subject])
        return self.passed is None

    def spend(self, step: Step) -> None:
        self._check("seconds", time.monotonic() - (self._started or 0))
        if self._limits.tokens is not None and step.answer:
            answer = step.answer.with_estimated_usage(step.request.json)  # many streams report none
            self._tokens += (answer.input_tokens or 0) + (answer.output_tokens or 0)
            self._check("tokens", self._tokens)
        if self._limits.retries is not None:
            if step.failed:
                self._failures[step.subject] += 1
            else:
                del self._failures[step.subject]

    def out_of_time(self) -> None:
        self._check("seconds", float("inf"))

    def _check(self, name: str, spent: float) -> None:
        if self.passed is None and (limit := getattr(self._limits, name)) is not None and spent > limit:
            self.passed = f"{limit:.10g} {name}"
