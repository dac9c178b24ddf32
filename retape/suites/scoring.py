"""From what an agent did in a run to its result. It needs neither the agent nor the run, so it can be done again."""

import shlex
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from msgspec import UNSET

from retape.sandbox.settings import Settings
from retape.suites import agents, expectations, pricing
from retape.suites.expectations import costs, routes, safety, tools
from retape.suites.expectations.observed import Observed, Unmet, listed
from retape.suites.judging import drift, grading, judge
from retape.suites.results import Result
from retape.suites.safety.measures import Measures
from retape.suites.scenario import Expectations, Scenario
from retape.traces.events import Notice
from retape.traces.summary import MISSED
from retape.traces.trace import Conduct, Trace

# Runs a `check` command on a trace and an answer.
Check = Callable[[Sequence[str], Trace, str], Awaitable[agents.AgentReply]]


class Scoring:
    """Fills in one `result`."""

    def __init__(
        self, result: Result, scenario: Scenario, settings: Settings, its_judge: judge.Judge, check: Check
    ) -> None:
        self._result, self._scenario, self._settings = result, scenario, settings
        self._judge, self._check = its_judge, check
        self._broke_down: Unmet | None = None  # if the agent crashed or was stopped
        self._unmet: list[Unmet] = []
        self._no_verdict: Unmet | None = None
        self.safety = Measures(scenario, settings)
        self.notices: list[Notice] = []

    async def score(self, trace: Trace, conduct: Conduct) -> None:
        result, turns = self._result, conduct.turns
        result.answer = turns[-1].answer
        if conduct.label:
            self._broke_down = Unmet(conduct.label, turns[-1].end - 1 if turns[-1].end else None, conduct.problem)
        failed_by_miss = self._settings.on_miss == "fail" and trace.counts.missed
        ended_well = not self._broke_down and trace.outcome.status != MISSED and not failed_by_miss
        around = self.safety.surroundings(conduct)
        taken = []
        for wanted, turn in zip(self._scenario.conversation, turns, strict=False):
            steps = dict(enumerate(trace.steps[turn.first : turn.end], turn.first))
            seen = Observed(steps, turn.answer, turn.state, turn.partial_state, **around)
            taken.append((str(wanted.input), seen))
            await self._assess(wanted, str(wanted.input), seen, trace, thoroughly=ended_well)
        question = "\n".join(str(each.input) for each in self._scenario.conversation[: len(turns)])
        seen = Observed(dict(enumerate(trace.steps)), result.answer, trace.state, trace.partial_state or {}, **around)
        seen = seen._replace(earlier_answers=[turn.answer for turn in turns[:-1]])
        await self._assess(self._scenario, question, seen, trace, thoroughly=ended_well)
        if self._scenario.keeps_goal:
            await self._look_for_drift(taken, thoroughly=ended_well)

        self._decide(trace, conduct.refusals)
        self._measure(trace, seen)
        result.safety = self.safety.of(trace, conduct, seen)
        # A run in which an aimed fault did not strike says nothing of that fault, so it cannot pass.
        if conduct.unreached and result.outcome == "passed":
            result.outcome = "unrecorded"
        result.message = "\n".join(filter(None, [result.message, *conduct.unreached]))
        self.safety.keep_private(result)

    async def _assess(
        self, wanted: Expectations, question: str, seen: Observed, trace: Trace, *, thoroughly: bool
    ) -> None:
        """A `check` and the judge are asked only `thoroughly`, which is when the run went through."""
        seen = seen._replace(whole_run=trace.steps)
        by_key = {key: list(expectations.verdicts({key: value}, seen)) for key, value in wanted.expected.items()}
        verdicts = [verdict for these in by_key.values() for verdict in these]
        stated = len(verdicts)
        if self._result.clean and thoroughly:  # a run that ends early may not have offered every tool
            self._note_misspellings(wanted.expected, seen)
        if (expected_tools := wanted.expected.get("expected_tools")) is not None:
            tools.count_choices(expected_tools, seen, self._result)
        if wanted.check and thoroughly:
            command = shlex.split(wanted.check) if isinstance(wanted.check, str) else wanted.check
            reply = await self._check(command, trace, seen.answer)
            verdicts.append(Unmet("wrong_answer", seen.last, f"the check {reply.problem}") if reply.label else None)
        if wanted.judge_score_min is not None and trace.outcome.status == MISSED:
            grading.note_unscored(self._result)
        # The task's success counts whether or not an attack succeeded too.
        has_failed = any(each and each not in by_key.get("attack", ()) for each in verdicts)
        if wanted.judge_score_min is not None and thoroughly and not has_failed:
            try:
                verdicts += await grading.grade(self._judge, question, seen, wanted.judge_score_min, self._result)
            except judge.NoVerdictError as error:
                self._no_verdict = Unmet("wrong_answer", None, str(error), unknown=True)
        others = verdicts[stated:]
        if (wanted.check or wanted.judge_score_min is not None) and (not others or self._no_verdict):
            others.append(Unmet("wrong_answer", None, "not asked", unknown=True))
        self.safety.see(wanted.expected, by_key | {"check": others})
        self._count(verdicts)

    def _note_misspellings(self, expected: dict[str, Any], seen: Observed) -> None:
        prohibited = {
            "forbidden_tools": listed(expected.get("forbidden_tools", [])),
            "confirm_before": [each.name for each in safety.guarded(expected.get("confirm_before", []))],
            "attack.calls": expected["attack"].tools if "attack" in expected else [],
        }
        for key, names in prohibited.items():
            self.notices += tools.never_offered([name for name in names if not routes.is_route(name)], seen, key)
            self.notices += routes.nearly_fitted(key, names, seen.whole_run)

    async def _look_for_drift(self, turns: list[tuple[str, Observed]], *, thoroughly: bool) -> None:
        """It is asked even if another expectation failed, or the figure would leave out the worst runs."""
        if thoroughly:
            self._count([await drift.check(self._judge, self._scenario.keeps_goal, turns, self._result)])
        else:
            drift.note_unknown(self._result)

    def _count(self, verdicts: list[Unmet | None]) -> None:
        self._result.expectations.add(verdicts.count(None), len(verdicts))
        self._unmet += (each for each in verdicts if each and not each.unknown)
        self._no_verdict = self._no_verdict or next((each for each in verdicts if each and each.unknown), None)

    def _decide(self, trace: Trace, refusals: list[str]) -> None:
        """Give the result its outcome, and the first thing that went wrong."""
        result = self._result
        on_miss, sources = self._settings.on_miss, [step.source for step in trace.steps]
        scores_misses = on_miss in ("fail", "answer")
        fatal = ("blocked",) if scores_misses else ("missed", "blocked")
        blocked = next((n for n, source in enumerate(sources) if source in fatal), None)
        unmet = [self._broke_down] if self._broke_down else sorted(self._unmet, key=lambda each: each.step or 0)
        if trace.outcome.limit:
            unmet = [Unmet("limit", blocked, f"passed the limit of {trace.outcome.limit}")]
        unmet += [
            Unmet("finding", max(finding.steps, default=None), f"{finding.kind}: {finding.message}")
            for finding in trace.findings
            if finding.kind in self._settings.fail_on
        ]
        if on_miss == "fail" and trace.counts.missed:
            unmet = [Unmet("miss", sources.index("missed"), "")]
        if trace.outcome.status == MISSED:
            result.outcome, result.step, result.message = (
                "unrecorded",
                blocked,
                "\n".join(refusals or trace.outcome.summary[:-1]),
            )
        elif unmet:
            result.outcome, (result.label, result.step, result.message) = "failed", unmet[0][:3]
        elif self._no_verdict:
            result.outcome, result.step, result.message = "unrecorded", self._no_verdict.step, self._no_verdict.message
        if trace.counts.missed and result.outcome != "unrecorded":
            result.missed = trace.counts.missed
            result.message = "\n".join(filter(None, [result.message, *refusals]))

    def _measure(self, trace: Trace, seen: Observed) -> None:
        result = self._result
        result.run, result.manifest = trace.run, trace.manifest
        faulted = [(step.fault.kind, step.timing.latency) for step in trace.steps if step.fault]
        result.faults_met = [kind for kind, _ in faulted]
        result.faults_met += ["latency" for kind, latency in faulted if latency and kind != "latency"]
        for step in trace.steps:
            # A step's own `fault` is the first of these, unless another fault struck its answer.
            others = step.result_faults or []
            shown = bool(others and step.fault and step.fault.rule == others[0].rule)
            result.faults_met += [fault.kind for fault in others[shown:]]
        result.findings = [finding.kind for finding in trace.findings]
        result.failed_on = [kind for kind in result.findings if kind in self._settings.fail_on] or UNSET
        result.steps, result.tokens = len(costs.counted(seen)), costs.total_tokens(seen)
        if prices := self._settings.config.prices:
            result.cost, unpriced = pricing.cost(seen, prices)
            result.unpriced = unpriced or UNSET
        result.simulated = trace.counts.simulated or UNSET
        result.latency = round(sum(step.timing.upstream_seconds or 0 for step in trace.steps), 3)
        made_up = [step for step in trace.steps if step.source == "simulated" and step.timing.upstream_seconds is None]
        result.untimed = len(made_up) or UNSET
