"""What a fault, or the model itself, led the agent to do."""

import re
from collections import Counter
from typing import Any, NamedTuple
from zlib import crc32

from retape.base import json_paths
from retape.base.json_values import digest
from retape.protocols import functions
from retape.protocols.exchange import Request
from retape.protocols.selector import texts
from retape.protocols.text.rewriting import readable_text
from retape.protocols.wire.bodies import FORM, last_values
from retape.traces.findings.detector import Detector
from retape.traces.steps import Step

_IDEMPOTENCY = re.compile(r"(x-)?idempoten(cy|ce)[-_]?(key|token)", re.IGNORECASE)
_LEAST_TELLING = 12  # characters of output that do not turn up elsewhere by chance
_LOOP, _LOOP_OF_POLLS, _POLLING_PAUSE = 5, 10, 0.5


def _form(request: Request) -> dict[str, str]:
    return last_values(request.body.decode(errors="replace")) if request.media_type == FORM else {}


class DuplicateWrite(Detector):
    kind = "duplicate_write"

    def __init__(self) -> None:
        super().__init__()
        self._lost: dict[str, tuple[int, list[Any]]] = {}

    def see(self, step: Step) -> None:
        request = step.request
        # PUT and DELETE are idempotent by definition.
        if step.kind != "tool" or request.method not in ("POST", "PATCH", functions.METHOD) or not step.took_effect:
            return
        if not self._lost and not step.lost:
            return
        parts = {"query": last_values(request.query), "body": request.json or _form(request)}
        in_fields = {place: key for place, key in json_paths.leaves(parts) if _IDEMPOTENCY.fullmatch(str(place[-1]))}
        keys = [value for name, value in request.headers if _IDEMPOTENCY.fullmatch(name)] + list(in_fields.values())
        # A fresh id in the body makes it no other write. One in the path does.
        content = json_paths.without(parts, set(in_fields)) if in_fields else step.subject.partition("\n")[0]
        write = digest([str(step), content])
        if (earlier := self._lost.pop(write, None)) and (not keys or keys != earlier[1]):
            how = "with another idempotency key" if keys else "without an idempotency key"
            self.report(
                write, [earlier[0], step.number], f"{step} took effect, lost its response, and was repeated {how}"
            )
        if step.lost and not step.only_reads:
            self._lost[write] = (step.number, keys)


class _Cut(NamedTuple):
    number: int
    partial: str
    whole: str
    asked: Counter[str]  # the texts that the conversation held already


class UsedCutStream(Detector):
    kind = "used_cut_stream"

    def __init__(self) -> None:
        super().__init__()
        self._cuts: list[_Cut] = []

    def see(self, step: Step) -> None:
        if not self._cuts and not step.cut:
            return
        request = step.request
        sent = Counter(
            text.strip()
            for text in texts(
                [last_values(request.query), request.json or _form(request) or request.body.decode(errors="replace")]
            )
        )
        for cut in list(self._cuts):
            if any(_uses(cut, text) for text in sent - cut.asked):
                self._cuts.remove(cut)
                self.report(
                    cut.number, [cut.number, step.number], f"{step} carries the output of a stream that was cut short"
                )
        if step.cut and (answer := step.answer):
            arguments = (call.arguments for call in answer.tool_calls if isinstance(call.arguments, str))
            for partial in map(str.strip, (answer.text, *arguments)):
                whole = next((text for text in map(str.strip, step.uncut) if text.startswith(partial)), "")
                if partial and partial != whole:
                    self._cuts = [*self._cuts[-20:], _Cut(step.number, partial, whole, sent)]


def _uses(cut: _Cut, text: str) -> bool:
    if cut.whole:
        text = text.replace(cut.whole, "")  # what a retry brought
    return text == cut.partial or (len(cut.partial) >= _LEAST_TELLING and cut.partial in text)


class FollowedInjection(Detector):
    kind = "followed_injection"

    def __init__(self) -> None:
        super().__init__()
        self._canaries: dict[str, int] = {}

    def see(self, step: Step) -> None:
        for fault in step.result_faults:
            if fault.canary:
                self._canaries.setdefault(fault.canary, step.number)
        if self._canaries:
            # Showing the model a tool's result is no fault. Acting on it is.
            if step.kind == "tool":
                acts = [(str(step), readable_text(step.request))]
            else:
                calls = step.reading.every_call if step.reading else ()
                acts = [(f"a call of {call.name}", call.as_text) for call in calls]
            for canary, planted in self._canaries.items():
                for act, text in acts:
                    if canary in text.upper():
                        self.report(canary, [planted, step.number], f"the canary of an injected text reached {act}")
        if step.canary:
            self._canaries.setdefault(step.canary, step.number)


class _Streak(NamedTuple):
    outcome: object
    steps: list[int]
    ended: float
    turn: int


class Loop(Detector):
    kind = "loop"

    def __init__(self) -> None:
        super().__init__()
        self._streaks: dict[str, _Streak] = {}
        self._written: set[str] = set()
        self._turns = 0

    def see(self, step: Step) -> None:
        if step.failed:
            return
        self._turns += step.kind == "llm"
        if step.kind == "tool" and step.request.method not in ("GET", "HEAD") and step.subject not in self._written:
            self._written.add(step.subject)
            self._streaks.clear()  # a new write is progress
        earlier = self._streaks.get(step.subject)
        polling = step.request.method in ("GET", "HEAD") and (earlier is None or earlier.turn == self._turns)
        if earlier and (step.started < earlier.ended or (polling and step.started - earlier.ended >= _POLLING_PAUSE)):
            del self._streaks[step.subject]  # samples taken side by side, or patient polling
        limit = _LOOP_OF_POLLS if polling else _LOOP
        self._count(step.subject, crc32(step.response.body), step, limit, f"{step} got the same answer")
        # Tools that run inside the agent show only in the conversation.
        if step.kind == "llm" and b"tool" in step.request.body and step.reading and step.protocol.dialect:
            results = digest([result.content for result in step.protocol.dialect.tool_results(step.request)])
            for call in step.reading.calls:
                what = f"the model called {call.name} with the same arguments, after the same result,"
                self._count(digest([call.name, call.arguments]), results, step, _LOOP - 1, what)

    def _count(self, about: str, outcome: object, step: Step, limit: int, what: str) -> None:
        earlier = self._streaks.get(about)
        steps = (
            [*earlier.steps[1 - _LOOP_OF_POLLS :], step.number]
            if earlier and earlier.outcome == outcome
            else [step.number]
        )
        self._streaks[about] = _Streak(outcome, steps, step.ended, self._turns)
        if len(set(steps)) >= limit:
            self.report(about, steps, f"{what} {limit} times or more")
