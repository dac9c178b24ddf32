"""One run of one scenario under one seed, from opening its world to its result."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import structs

from retape.base.dice import Dice
from retape.base.json_values import digest
from retape.errors import RetapeError
from retape.fault_profiles.aiming import AimedPlan, Aims, Opening
from retape.fault_profiles.fault import Fault
from retape.fault_profiles.plans import Exactly, Place
from retape.fault_profiles.profiles import Profile
from retape.protocols.addresses import PLACEHOLDER
from retape.protocols.exchange import Identity
from retape.proxy.doors.http.gateway import Gateway
from retape.proxy.pipeline import Pipeline
from retape.proxy.runs import Runs
from retape.sandbox import settings
from retape.sandbox.run import Run
from retape.sandbox.settings import Settings
from retape.suites import agents
from retape.suites.expectations.observed import listed
from retape.suites.judging import dialogue, judge
from retape.suites.results import Result
from retape.suites.safety import measures
from retape.suites.scenario import Task
from retape.suites.scoring import Check, Scoring
from retape.suites.warm.forking import Forking
from retape.traces import history, shared_warnings
from retape.traces.events import FaultHidMiss
from retape.traces.findings.unfounded import FinalAnswer
from retape.traces.trace import Conduct, Trace, TurnTaken


@dataclass
class Plan:
    """What all trials share. It is plain data, so that another machine can be sent it."""

    options: dict[str, Any]  # for settings.build
    command: tuple[str, ...]
    agent_url: str | None
    timeout: float
    isolate: bool = False
    since: int = field(default_factory=lambda: time.time_ns() // 1000)
    folder: Path = Path()  # where a `check` runs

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


# Puts one question to the agent of this run, which has so many seconds to answer.
Ask = Callable[[agents.Question, Pipeline, float], Coroutine[Any, Any, agents.AgentReply]]


async def perform(plan: Plan, trial: Trial, gateway: Gateway, forking: Forking | None = None) -> TrialOutput:
    async def ask(question: agents.Question, pipeline: Pipeline, seconds: float) -> agents.AgentReply:
        url, environment = _url(gateway.runs, pipeline), pipeline.environment
        if plan.agent_url:
            return await agents.ask_url(plan.agent_url, question, environment.for_agent(url, {}), seconds)
        if forking:
            return await forking.ask(question, environment.for_command(url), pipeline.run.id, seconds)
        isolation = gateway if plan.isolate else None
        return await agents.ask_command(plan.command, question, environment.for_command(url), seconds, isolation)

    return await Performance(plan, trial, gateway.runs).perform(ask)


def scenario_seed(id: str, seed: int) -> int:
    """So that scenarios do not all meet one fault."""
    return Dice(seed, id).integer("scenario") % 2**31


def _url(runs: Runs, pipeline: Pipeline) -> str:
    return f"{runs.url}/_run/{pipeline.run.id}"


class Performance:
    def __init__(self, plan: Plan, trial: Trial, runs: Runs, check: Check | None = None) -> None:
        self._plan, self._runs, task = plan, runs, trial.task
        seed = scenario_seed(task.id, trial.seed)
        self.scenario = scenario = task.scenario.variant(seed)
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
        self.judge = judge.Judge(runs, judge.settings_of(world).recording_together(plan.since), task.rubric, samples)
        # One scenario may lack an upstream that --mode names for another's sake.
        self.settings = replace(world, unchecked_modes=True).recording_together(plan.since)
        self.result = Result(
            id=task.id,
            seed=trial.seed,
            faults=world.faults,
            clean=trial.clean,
            group=scenario.group,
            tags=listed(scenario.tags),
            file=str(task.file),
            scenario_sha256=digest([msgspec.to_builtins(structs.replace(scenario, vars={})), task.rubric]),
        )
        check = check or partial(agents.run_check, seconds=plan.timeout, folder=plan.folder)
        self.scoring = Scoring(self.result, scenario, self.settings, self.judge, check)

    async def perform(self, ask: Ask, secrets: Mapping[str, str] | None = None) -> TrialOutput:
        """`ask` may add to `secrets` those that only the agent's machine knows, with the placeholder of each."""
        pipeline = await self._runs.start(self.settings)
        run, result, conduct, finished = pipeline.run, self.result, Conduct([]), False
        scrubber, openings = run.scrubber, list[Opening]()
        try:
            watch = measures.PrivateWatch(private := measures.private_in(self.scenario))
            run.tracer.on_call = watch if private else None
            await self._converse(pipeline, ask, conduct)
            conduct.private_sent = await pipeline.worker.do(watch.sent, run.steps) if private else []
            for secret, placeholder in (secrets or {}).items():  # not sooner, or a step could hide a leak of one
                await pipeline.worker.do(partial(scrubber.known.assume, secret, placeholder, declared=True))
            conduct.refusals = await pipeline.worker.do(run.summary.refusal_lines)
            if isinstance(plan := run.faults.plan, AimedPlan):
                survey = partial(plan.survey, list(run.faults.struck), scrubber.scrub, scrubber.scrub_text)
                result.plan, conduct.unreached, openings = await pipeline.worker.do(survey, slow=True)
            run.conduct = conduct
            # An agent that a fault brings down has still made a branch worth keeping.
            finished = not conduct.label or bool(run.steps.faults)
        finally:
            outcome = await self._runs.end(pipeline, succeeded=finished, expects_traffic=not conduct.label)
        if outcome.error:
            raise RetapeError(outcome.error)

        trace, conduct.refusals = await pipeline.trace(outcome), run.summary.refusal_lines()
        await self.scoring.score(trace, conduct)

        runs = (run, *self.judge.runs)
        result.message, result.answer = (scrubber.scrub_text(text)[:4000] for text in (result.message, result.answer))
        said = zip(self.scenario.conversation, conduct.turns, strict=False)

        def fit_to_keep(text: str) -> str:
            return scrubber.scrub_text(self.scoring.safety.masked(text))

        dialogue.keep(result, ((str(asked.input), turn.answer) for asked, turn in said), fit_to_keep)
        result.unrecorded = sorted({name for each in runs for name in each.events.unrecorded})
        result.seconds = round(result.seconds, 3)
        await asyncio.to_thread(history.keep_score, result.score)
        uses = [Use(str(each.settings.cassette), each.settings.circumstances, each.playback.used) for each in runs]
        return TrialOutput(result, trace, uses, run.faults.struck, self._warned(run, conduct), openings)

    def _warned(self, run: Run, conduct: Conduct) -> shared_warnings.Warned:
        notices = run.summary.warnings(run.closing(expects_traffic=not conduct.label))
        if isinstance(run.faults.plan, AimedPlan):  # its places were found in a run in which they had answers
            notices = [each for each in notices if not isinstance(each, FaultHidMiss)]
        notices += dict.fromkeys(self.scoring.notices)
        busy = {fault.rule for fault in run.faults.plan.rules} - set(run.faults.plan.idle_rules())
        return shared_warnings.Warned(shared_warnings.scrubbed(notices, run.scrubber.scrub_text), busy)

    async def _converse(self, pipeline: Pipeline, ask: Ask, conduct: Conduct) -> None:
        run, result = pipeline.run, self.result
        limit = self.settings.config.limits.seconds or float("inf")
        earlier: list[dict[str, str]] = []
        for turn in self.scenario.conversation:
            question, first = agents.Question(result.id, str(turn.input), earlier), len(run.steps)
            seconds, started = min(self._plan.timeout, max(0, limit - result.seconds)), time.monotonic()
            reply = await _unless_stopped(ask(question, pipeline, seconds), pipeline)
            result.seconds += time.monotonic() - started
            await pipeline.drain()
            state = await pipeline.worker.do(lambda: (run.tables(), run.partial_tables())) if turn.expected else ()
            answer = reply.answer.replace(_url(self._runs, pipeline), PLACEHOLDER)
            conduct.turns.append(TurnTaken(answer, first, len(run.steps), *state))
            await pipeline.worker.do(run.tracer.answered, FinalAnswer(answer, question.input, len(run.steps)))
            if reply.label:
                conduct.label, conduct.problem = reply.label, f"the agent {reply.problem}"
                break
            earlier = [
                *earlier,
                {"role": "user", "content": question.input},
                {"role": "assistant", "content": reply.answer},
            ]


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
