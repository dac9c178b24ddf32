"""One run of one scenario under one seed, from opening its world to its result."""

import asyncio
import shlex
import time
from collections.abc import Coroutine, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

from msgspec import UNSET, structs

from retape.base.dice import Dice
from retape.errors import RetapeError
from retape.fault_profiles.aiming import AimedPlan, Aims, Opening
from retape.fault_profiles.fault import Fault
from retape.fault_profiles.plans import Exactly, Place
from retape.fault_profiles.profiles import Profile
from retape.protocols.addresses import PLACEHOLDER
from retape.protocols.exchange import Identity
from retape.proxy.doors.http.gateway import Gateway
from retape.proxy.pipeline import Pipeline
from retape.sandbox import settings
from retape.sandbox.run import Run
from retape.sandbox.settings import Settings
from retape.suites import agents, expectations, judge
from retape.suites.expectations import costs, tools
from retape.suites.expectations.observed import Observed, Unmet, listed
from retape.suites.results import Result
from retape.suites.scenario import Expectations, Task, Turn
from retape.traces import history, shared_warnings
from retape.traces.events import FaultHidMiss, Notice
from retape.traces.summary import MISSED, Outcome
from retape.traces.trace import PartialTables, Tables, Trace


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
    exactly: Exactly | Aims | None = None  # the places where faults strike, if not wherever the seed says

    def rules(self, swept: Profile) -> tuple[Fault, ...]:
        """The scenario's own, and then the sweep's, if they strike or are surveyed."""
        if not isinstance(aims := self.exactly, Aims):
            return self.task.profile.rules + (() if self.clean else swept.rules)
        return self.task.profile.rules + (swept.rules or tuple(each.rule() for each in aims.faults))


class Use(NamedTuple):
    cassette: str
    circumstances: str
    identities: set[Identity]


class TrialOutput(NamedTuple):
    result: Result
    trace: Trace
    uses: list[Use]
    struck: dict[Place, int]
    warned: shared_warnings.Warned
    openings: list[Opening]  # where else a fault could have struck, if the trial's aims ask for that


class _TurnTaken(NamedTuple):
    turn: Turn
    steps: range
    answer: str
    state: tuple[Tables, PartialTables]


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
            world=task.world or base.world,
            config=structs.replace(
                base.config, mocks=scenario.mocks + base.config.mocks, state=base.config.state | state
            ),
            faults=own if trial.clean else base.faults or "plan",
            profile=Profile(trial.rules(base.profile)),
            exactly=trial.exactly,
            seed=seed,
            trial=(task.id, trial.seed),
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
            tags=listed(scenario.tags),
            file=str(task.file),
        )
        self._broke_down: Unmet | None = None  # if the agent crashed or was stopped
        self._unmet: list[Unmet] = []
        self._no_verdict: Unmet | None = None
        self._notices: list[Notice] = []

    async def perform(self) -> TrialOutput:
        pipeline = await self._runs.start(self._settings)
        run, finished = pipeline.run, False
        try:
            turns = await self._converse(pipeline)
            # An agent that a fault brings down has still made a branch worth keeping.
            finished = not self._broke_down or bool(run.steps.faults)
        finally:
            outcome = await self._runs.end(pipeline, succeeded=finished, expects_traffic=not self._broke_down)
        if outcome.error:
            raise RetapeError(outcome.error)

        trace = await pipeline.trace(outcome)
        failed_by_miss = self._settings.on_miss == "fail" and trace.counts.missed
        ended_well = not self._broke_down and outcome.status != MISSED and not failed_by_miss
        for turn, positions, answer, state in turns:
            steps = {number: trace.steps[number] for number in positions if number < len(trace.steps)}
            await self._assess(turn, str(turn.input), Observed(steps, answer, *state), trace, thoroughly=ended_well)
        question = "\n".join(str(each.turn.input) for each in turns)
        seen = Observed(dict(enumerate(trace.steps)), self._result.answer, trace.state, trace.partial_state or {})
        await self._assess(self._scenario, question, seen, trace, thoroughly=ended_well)

        self._decide(outcome, trace, run.summary.refusal_lines())
        self._measure(trace, seen)
        openings = await self._survey(run)
        result, runs = self._result, (run, *self._judge.runs)
        result.message, result.answer = (
            run.scrubber.scrub_text(text)[:4000] for text in (result.message, result.answer)
        )
        result.unrecorded = sorted({name for each in runs for name in each.events.unrecorded})
        await asyncio.to_thread(history.keep_score, result.score)
        uses = [Use(str(each.settings.cassette), each.settings.circumstances, each.playback.used) for each in runs]
        return TrialOutput(result, trace, uses, run.faults.struck, self._warned(run), openings)

    async def _survey(self, run: Run) -> list[Opening]:
        """A run in which an aimed fault did not strike says nothing of that fault, so it cannot pass."""
        if not isinstance(plan := run.faults.plan, AimedPlan):
            return []
        result, scrubber = self._result, run.scrubber
        result.plan, unmet, openings = await asyncio.to_thread(
            plan.survey, list(run.faults.struck), scrubber.scrub, scrubber.scrub_text
        )
        if unmet and result.outcome == "passed":
            result.outcome = "unrecorded"
        result.message = "\n".join(filter(None, [result.message, *unmet]))
        return openings

    def _warned(self, run: Run) -> shared_warnings.Warned:
        notices = run.summary.warnings(run.closing(expects_traffic=not self._broke_down))
        if isinstance(run.faults.plan, AimedPlan):  # its places were found in a run in which they had answers
            notices = [each for each in notices if not isinstance(each, FaultHidMiss)]
        notices += dict.fromkeys(self._notices)
        busy = {fault.rule for fault in run.faults.plan.rules} - set(run.faults.plan.idle_rules())
        return shared_warnings.Warned(shared_warnings.scrubbed(notices, run.scrubber.scrub_text), busy)

    async def _converse(self, pipeline: Pipeline) -> list[_TurnTaken]:
        run, plan, environment = pipeline.run, self._plan, pipeline.environment
        url = f"{self._runs.url}/_run/{run.id}"
        limit = self._settings.config.limits.seconds or float("inf")
        earlier: list[dict[str, str]] = []
        turns = []
        for turn in self._scenario.turns or [Turn(input="" if self._scenario.input is None else self._scenario.input)]:
            question, first = agents.Question(self._result.id, str(turn.input), earlier), len(run.steps)
            seconds, started = min(plan.timeout, max(0, limit - self._result.seconds)), time.monotonic()
            if plan.agent_url:
                asking = agents.ask_url(plan.agent_url, question, environment.for_agent(url, {}), seconds)
            else:
                isolation = self._gateway if plan.isolate else None
                asking = agents.ask_command(plan.command, question, environment.for_command(url), seconds, isolation)
            reply = await _unless_stopped(asking, pipeline)
            self._result.seconds += time.monotonic() - started
            await pipeline.drain()
            answer = self._result.answer = reply.answer.replace(url, PLACEHOLDER)
            turns.append(
                _TurnTaken(
                    turn,
                    range(first, len(run.steps)),
                    answer,
                    await pipeline.worker.do(lambda: (run.tables(), run.partial_tables())),
                )
            )
            if reply.label:
                last = len(run.steps) - 1 if run.steps else None
                self._broke_down = Unmet(reply.label, last, f"the agent {reply.problem}")
                break
            earlier = [
                *earlier,
                {"role": "user", "content": question.input},
                {"role": "assistant", "content": reply.answer},
            ]
        return turns

    async def _assess(
        self, wanted: Expectations, question: str, seen: Observed, trace: Trace, *, thoroughly: bool
    ) -> None:
        """A `check` and the judge are asked only `thoroughly`, which is when the run went through."""
        seen = seen._replace(whole_run=trace.steps)
        verdicts = list(expectations.verdicts(wanted.expected, seen))
        if self._result.clean and thoroughly:  # a run that ends early may not have offered every tool
            self._notices += tools.never_offered(wanted.expected.get("forbidden_tools") or [], seen)
        if (expected_tools := wanted.expected.get("expected_tools")) is not None:
            tools.count_choices(expected_tools, seen, self._result)
        if wanted.check and thoroughly:
            command = shlex.split(wanted.check) if isinstance(wanted.check, str) else wanted.check
            reply = await agents.run_check(command, trace, seen.answer, self._plan.timeout)
            verdicts.append(Unmet("wrong_answer", seen.last, f"the check {reply.problem}") if reply.label else None)
        if wanted.judge_score_min is not None and thoroughly and not any(verdicts):
            try:
                self._result.judge = await self._judge.scores(judge.material(question, seen))
                verdicts += _graded(self._result.judge, wanted.judge_score_min, seen)
            except judge.NoVerdictError as error:
                self._no_verdict = Unmet("wrong_answer", None, str(error), unknown=True)
        self._result.expectations.add(verdicts.count(None), len(verdicts))
        self._unmet += (each for each in verdicts if each and not each.unknown)
        self._no_verdict = self._no_verdict or next((each for each in verdicts if each and each.unknown), None)

    def _decide(self, outcome: Outcome, trace: Trace, refusals: list[str]) -> None:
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
        if outcome.status == MISSED:
            result.outcome, result.step, result.message = (
                "unrecorded",
                blocked,
                "\n".join(refusals or outcome.lines[:-1]),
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
        result.simulated = trace.counts.simulated or UNSET
        result.latency = round(sum(step.timing.upstream_seconds or 0 for step in trace.steps), 3)
        made_up = [step for step in trace.steps if step.source == "simulated" and step.timing.upstream_seconds is None]
        result.untimed = len(made_up) or UNSET
        result.seconds = round(result.seconds, 3)


async def _unless_stopped(question: Coroutine[Any, Any, agents.AgentReply], pipeline: Pipeline) -> agents.AgentReply:
    """The agent's reply. Until it comes, the pipeline can stop the agent."""
    asking, own = asyncio.ensure_future(question), asyncio.current_task()

    async def stop() -> None:
        if not asking.cancelling():
            asking.cancel()
        await asyncio.wait([asking])

    pipeline.stop_agent = stop
    try:
        return await asking
    except asyncio.CancelledError:
        if own and own.cancelling():  # the whole sweep is being stopped
            raise
        return agents.AgentReply(label="miss", problem="was stopped at its first miss")


def _graded(scores: dict[str, float], least: float | dict[str, float], seen: Observed) -> Iterator[Unmet | None]:
    wanted = least if isinstance(least, dict) else {"average": least}
    for name, minimum in wanted.items():
        score = scores[name] if isinstance(least, dict) else fmean(scores.values())
        yield (
            None
            if score >= minimum
            else Unmet("wrong_answer", seen.last, f"the judge's {name} is {score:.3g}, below {minimum:g}")
        )
