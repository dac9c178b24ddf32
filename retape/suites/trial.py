"""One run of one scenario under one seed, from opening its world to its result."""

import shlex
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

from msgspec import structs

from retape.base.dice import Dice
from retape.errors import RetapeError
from retape.fault_profiles.plans import Only, Ticket
from retape.fault_profiles.profiles import Profile
from retape.protocols.addresses import PLACEHOLDER
from retape.protocols.exchange import Identity
from retape.proxy.doors.http.gateway import Gateway
from retape.proxy.pipeline import Pipeline
from retape.proxy.process import environment
from retape.sandbox import settings, tracing
from retape.sandbox.outcome import BAD_INPUT, MISSED, Outcome
from retape.sandbox.run import Run
from retape.sandbox.settings import Settings
from retape.suites import agents, expectations, judge
from retape.suites.expectations import Observed, Unmet
from retape.suites.results import Result
from retape.suites.scenario import Expectations, Task, Turn


@dataclass
class Plan:
    """What all trials share. It is plain data, so that another machine can be sent it."""

    options: dict[str, Any]  # for settings.build
    command: tuple[str, ...]
    agent_url: str | None
    timeout: float
    isolate: bool = False
    since: int = field(default_factory=lambda: time.time_ns() // 1000)

    @cached_property
    def base(self) -> Settings:
        return settings.build(**self.options)


class Trial(NamedTuple):
    task: Task
    seed: int
    clean: bool  # without the sweep's faults
    only: Only | None = None  # of the faults that would strike, these


class Use(NamedTuple):
    cassette: str
    circumstances: str
    identities: set[Identity]


class TrialOutput(NamedTuple):
    result: Result
    trace: dict[str, Any]
    uses: list[Use]
    struck: dict[Ticket, int]


async def perform(plan: Plan, trial: Trial, gateway: Gateway) -> TrialOutput:
    return await _Performance(plan, trial, gateway).perform()


class _Performance:
    def __init__(self, plan: Plan, trial: Trial, gateway: Gateway) -> None:
        self._plan, self._gateway, self._runs, task = plan, gateway, gateway.runs, trial.task
        seed = Dice(trial.seed, task.id).integer("scenario") % 2**31  # so that scenarios do not all meet one fault
        self._scenario = scenario = task.scenario.variant(seed)
        own = scenario.faults if isinstance(scenario.faults, str | None) else "inline"
        base = plan.base
        state = {name: base.config.state.get(name, {}) | paths for name, paths in scenario.state.items()}
        world = replace(
            base,
            cassette=task.cassette,
            cassette_optional=True,
            config=structs.replace(
                base.config, mocks=scenario.mocks + base.config.mocks, state=base.config.state | state
            ),
            faults=own if trial.clean else base.faults,
            profile=Profile(task.profile.rules + (() if trial.clean else base.profile.rules)),
            only=trial.only,
            seed=seed,
            labels=base.labels | {"scenario": task.id},
        )
        samples = scenario.samples or base.config.judge.samples
        self._judge = judge.Judge(
            gateway.runs, judge.settings_of(world).recording_together(plan.since), task.rubric, samples
        )
        # One scenario may lack an upstream that --mode names for another's sake.
        self._settings = replace(world, unchecked_modes=True).recording_together(plan.since)
        self._result = Result(
            id=task.id,
            seed=trial.seed,
            faults=world.faults,
            clean=trial.clean,
            group=scenario.group,
            file=str(task.file),
        )
        self._unmet: list[Unmet] = []
        self._no_verdict = ""

    async def perform(self) -> TrialOutput:
        pipeline = await self._runs.start(self._settings)
        run, finished = pipeline.run, False
        try:
            turns = await self._converse(pipeline)
            # An agent that a fault brings down has still made a branch worth keeping.
            finished = not self._unmet or bool(run.steps.faults)
        finally:
            outcome = await self._runs.end(pipeline, succeeded=finished, expects_traffic=not self._unmet)
        if outcome.status == BAD_INPUT:
            raise RetapeError(outcome.lines[-1].removeprefix("error: "))
        whole = pipeline.final_trace or tracing.of(run, outcome)
        steps = dict(enumerate(whole["steps"]))
        ended_well = not self._unmet and outcome.status != MISSED
        for turn, (first, last), answer, state in turns:
            seen = Observed({n: steps[n] for n in range(first, min(last, len(steps)))}, answer, state)
            await self._assess(turn, str(turn.input), seen, whole, thoroughly=ended_well)
        question = "\n".join(str(turn.input) for turn, *_ in turns)
        seen = Observed(steps, self._result.answer, whole["state"])
        await self._assess(self._scenario, question, seen, whole, thoroughly=ended_well)
        self._conclude(run, outcome, whole)
        uses = [
            Use(str(r.cassette.path), r.settings.circumstances, r.tape.playback.used) for r in (run, *self._judge.runs)
        ]
        return TrialOutput(self._result, whole, uses, run.chaos.struck)

    async def _converse(self, pipeline: Pipeline) -> list[tuple[Turn, tuple[int, int], str, Any]]:
        run, plan = pipeline.run, self._plan
        url = f"{self._runs.url}/_run/{run.id}"
        limit = run.settings.config.limits.seconds
        history: list[dict[str, str]] = []
        turns = []
        for turn in self._scenario.turns or [Turn(input="" if self._scenario.input is None else self._scenario.input)]:
            question, first = agents.Question(self._result.id, str(turn.input), history), run.steps.sources.total()
            seconds, started = (
                min(plan.timeout, max(0, (limit or float("inf")) - self._result.seconds)),
                time.monotonic(),
            )
            if plan.agent_url:
                said = await agents.ask_url(plan.agent_url, question, environment.for_agent(pipeline, url, {}), seconds)
            else:
                isolation = self._gateway if plan.isolate else None
                said = await agents.ask_command(
                    plan.command, question, environment.for_command(pipeline, url), seconds, isolation
                )
            self._result.seconds += time.monotonic() - started
            await pipeline.drain()
            answer = self._result.answer = said.answer.replace(url, PLACEHOLDER)
            turns.append((turn, (first, run.steps.sources.total()), answer, run.state.as_json() if run.state else {}))
            if said.label:
                last = run.steps.sources.total() - 1
                self._unmet.append(Unmet(said.label, last if last >= 0 else None, f"the agent {said.problem}"))
                break
            history = [
                *history,
                {"role": "user", "content": question.input},
                {"role": "assistant", "content": said.answer},
            ]
        return turns

    async def _assess(
        self, expected: Expectations, question: str, seen: Observed, whole: dict[str, Any], *, thoroughly: bool
    ) -> None:
        """Programs and models are asked only about a run that went through."""
        verdicts = list(expectations.checks(expected, seen, self._result))
        if expected.check and thoroughly:
            command = shlex.split(expected.check) if isinstance(expected.check, str) else expected.check
            said = await agents.run_check(command, whole, seen.answer, self._plan.timeout)
            verdicts.append(Unmet("wrong_answer", seen.last, f"the check {said.problem}") if said.label else None)
        if expected.judge_score_min is not None and thoroughly and not any(verdicts):
            try:
                self._result.judge = await self._judge.scores(judge.material(question, seen))
                verdicts += _graded(self._result.judge, expected.judge_score_min, seen)
            except judge.NoVerdictError as error:
                self._no_verdict = str(error)
        self._result.expectations.add(verdicts.count(None), len(verdicts))
        self._unmet += filter(None, verdicts)

    def _conclude(self, run: Run, outcome: Outcome, whole: dict[str, Any]) -> None:
        result, steps = self._result, whole["steps"]
        blocked = next((n for n, step in enumerate(steps) if step["source"] in ("missed", "blocked")), None)
        broke_down = [each for each in self._unmet[:1] if each.message.startswith("the agent ")]
        unmet = broke_down or sorted(self._unmet, key=lambda each: each.step or 0)
        if run.budget.passed:
            unmet = [Unmet("limit", blocked, f"passed the limit of {run.budget.passed}")]
        unmet += [
            Unmet("finding", f["steps"][-1], f"{f['kind']}: {f['message']}")
            for f in whole["findings"]
            if f["kind"] in run.settings.fail_on
        ]
        if outcome.status == MISSED:
            lines = run.summary.refusal_lines() or outcome.lines[:-1]
            result.outcome, result.step, result.message = "unrecorded", blocked, "\n".join(lines)
        elif unmet:
            result.outcome, (result.label, result.step, result.message) = "failed", unmet[0]
        elif self._no_verdict:
            result.outcome, result.message = "unrecorded", self._no_verdict
        by_step = dict(enumerate(steps))
        tokens = expectations.tokens_by_step(by_step)
        result.run, result.manifest = run.id, whole["manifest"]
        result.message, result.answer = (
            run.scrubber.scrub_text(text)[:4000] for text in (result.message, result.answer)
        )
        result.faults_met = [step["fault"]["kind"] for step in steps if step["fault"]]
        result.faults_met += ["latency" for s in steps if s["timing"]["latency"] and s["fault"]["kind"] != "latency"]
        result.findings = [finding["kind"] for finding in whole["findings"]]
        result.steps, result.tokens = len(expectations.counted(by_step)), sum(tokens.values()) if tokens else None
        result.latency = round(sum(step["timing"]["upstream_seconds"] or 0 for step in steps), 3)
        result.seconds = round(result.seconds, 3)
        result.unrecorded = sorted(
            run.summary.unrecorded | {name for r in self._judge.runs for name in r.summary.unrecorded}
        )


def _graded(scores: dict[str, float], least: float | dict[str, float], seen: Observed) -> Iterator[Unmet | None]:
    wanted = least if isinstance(least, dict) else {"average": least}
    for name, minimum in wanted.items():
        score = scores[name] if isinstance(least, dict) else fmean(scores.values())
        yield (
            None
            if score >= minimum
            else Unmet("wrong_answer", seen.last, f"the judge's {name} is {score:.3g}, below {minimum:g}")
        )
