"""Whether results fit a suite: every run is there, came from these files, and scores as it says."""

from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec
from msgspec import UNSET, Struct, structs

from retape.base import files
from retape.base.json_values import digest
from retape.base.wording import plural
from retape.proxy.runs import Runs
from retape.sandbox import provider_env
from retape.sandbox.settings import Settings
from retape.suites.judging import dialogue
from retape.suites.results import Asked, Report, Result
from retape.suites.scenario import Task
from retape.suites.sweep import trials_of
from retape.suites.trial import Performance, Plan, Trial
from retape.traces.summary import MISSED
from retape.traces.trace import Manifest, Trace

# These say where and how fast a run was, or quote scrubbed text. No figure of merit rests on them.
_NOT_SCORED = ("faults", "file", "message", "seconds", "manifest", "unrecorded", "reproduce", "scenario_sha256")
_ANSWER_KEPT = 4000


def _name(id: str, seed: int, *, clean: bool) -> str:
    return f"{id} (seed {seed}{'' if clean else ', faulted'})"


def changes(stated: Struct, found: Struct, ignored: Sequence[str] = ()) -> Iterator[str]:
    for field in (field for field in stated.__struct_fields__ if field not in ignored):
        yield from _changes(field, getattr(stated, field), getattr(found, field))


def _changes(place: str, stated: Any, found: Any) -> Iterator[str]:
    if isinstance(stated, Struct) and type(stated) is type(found):
        stated, found = structs.asdict(stated), structs.asdict(found)
    if isinstance(stated, dict) and isinstance(found, dict):
        for key in {**stated, **found}:
            yield from _changes(f"{place}.{key}", stated.get(key, UNSET), found.get(key, UNSET))
    elif stated != found:
        said, right = (
            "absent" if each is UNSET else msgspec.json.encode(each).decode()[:100] for each in (stated, found)
        )
        yield f"{place} is {said}, but should be {right}"


class Verifier:
    """`plan` has the faults of the sweep, and replays everything. `trace_of` finds a run's stored trace."""

    def __init__(self, plan: Plan, tasks: Sequence[Task], trace_of: Callable[[Result], Trace | None]) -> None:
        self._plan, self._tasks, self._trace_of = plan, tasks, trace_of
        self._hashes: dict[Path, str | None] = {}
        self.live: Counter[str] = Counter()  # the runs in which each upstream was live

    async def differences(self, report: Report, asked: Asked, runs: Runs) -> AsyncIterator[tuple[str, str]]:
        """Each difference, with the run that has it."""
        trials = trials_of(self._tasks, asked.seeds, faulted=bool(asked.faults))
        wanted, seen = {(trial.task.id, trial.seed, trial.clean): trial for trial in trials}, set()
        for result in report.results:
            key, name = (result.id, result.seed, result.clean), _name(result.id, result.seed, clean=result.clean)
            if key in seen or key not in wanted:
                yield name, "it is there twice" if key in seen else "it is no run of this suite and these seeds"
                continue
            seen.add(key)
            async for difference in self._of_run(result, wanted[key], asked, runs):
                yield name, difference
        for id, seed, clean in (key for key in wanted if key not in seen):
            yield _name(id, seed, clean=clean), "it is missing from the results"

    async def _of_run(self, result: Result, trial: Trial, asked: Asked, runs: Runs) -> AsyncIterator[str]:
        plan = replace(self._plan)
        plan.base = replace(self._plan.base, on_miss=result.manifest.on_miss or None, fail_on=frozenset(asked.fail_on))
        again = Performance(plan, trial, runs)
        if result.scenario_sha256 is UNSET:
            yield "it is from an older retape, which kept no answers. Run the suite again"
            return
        other_files = list(self._other_files(result.manifest, again.settings))
        if result.scenario_sha256 != again.result.scenario_sha256:
            other_files.append("its scenario is not this one, or Faker's version gave its `vars` other values")
        if (trace := self._trace_of(result)) is None or trace.conduct is UNSET:
            other_files.append("its trace was not found, so it cannot be scored again. Give its folder with --trace")
        elif trace.run != result.run or _unnamed(trace.manifest) != _unnamed(result.manifest):
            other_files.append("its trace is of another run")
        elif not _adds_up(trace):
            other_files.append("its trace was edited: its counts or its exit status do not fit its steps")
        elif not trace.conduct.label and len(trace.conduct.turns) != len(again.scenario.conversation):
            other_files.append("its trace was edited: it does not have the scenario's turns")
        if other_files and trace and any(step.source == "recorded" for step in trace.steps):
            other_files = ["it was recording, which changed its cassette. Run the suite again in replay"]
        for difference in other_files:
            yield difference
        if not other_files and trace and trace.conduct:
            self.live.update({step.upstream for step in trace.steps if step.source in ("live", "recorded")})
            await again.scoring.score(trace, trace.conduct)
            if _has_verdict(result) and any(run.events.unrecorded for run in again.judge.runs):
                yield "the judge's recordings have no verdict on its answer. A live judge's scores cannot be verified"
                return
            said = zip(again.scenario.conversation, trace.conduct.turns, strict=False)
            scrub = provider_env.scrubber(again.settings.config, again.settings.environ).scrub_text
            mask = again.scoring.safety.masked
            turns = ((str(asked.input), turn.answer) for asked, turn in said)
            dialogue.keep(again.result, turns, lambda text: scrub(mask(text)))
            again.result.answer = again.result.answer[:_ANSWER_KEPT]
            for difference in changes(result, again.result, _NOT_SCORED):
                yield f"scored again, its {difference}"

    def _other_files(self, stated: Manifest, settings: Settings) -> Iterator[str]:
        world = settings.loaded_world
        if stated.seed != settings.seed:
            yield "it ran under another seed than it says"
        if stated.cassette_sha256 != self._hash(settings.cassette):
            yield "its cassette is not this one"
        if stated.config_sha256 != digest(settings.config):
            yield "its config, mocks or state are not these"
        if stated.faults_sha256 != (digest(settings.profile) if settings.faults else None):
            yield "its faults are not those of this profile"
        if stated.world_sha256 != (world.sha256 if world else UNSET):
            yield "its world is not this one"

    def _hash(self, path: Path) -> str | None:
        if path not in self._hashes:
            self._hashes[path] = sha256(files.read(path)).hexdigest() if path.exists() else None
        return self._hashes[path]


def _unnamed(manifest: Manifest) -> Manifest:
    return structs.replace(manifest, cassette=None, faults=None, world=UNSET)


def _has_verdict(result: Result) -> bool:
    """Whether it claims that the judge answered all that it was asked."""
    return bool(result.judged and not result.judged.unscored and result.judged.goal != "unknown")


def _adds_up(trace: Trace) -> bool:
    sources, counts = Counter(step.source for step in trace.steps), trace.counts
    fatal = sources["blocked"] or (sources["missed"] and trace.manifest.on_miss not in ("fail", "answer"))
    simulated, unanswered = counts.simulated or 0, counts.missed + counts.blocked
    is_counted = (simulated, unanswered) == (sources["simulated"], sources["missed"] + sources["blocked"])
    return is_counted and not (fatal and not trace.outcome.limit and trace.outcome.status != MISSED)


def caveats(report: Report, live: Counter[str]) -> Iterator[str]:
    """What the results admit, and a reader must know."""
    for upstream, runs in sorted(live.items()):
        yield f"{upstream} was live in {plural(runs, 'run')}, so its answers are not from these files"
    if report.gate:
        yield "its gate was not checked. To apply your own baseline, give it to `retape merge`"
    if scored := sum(bool(result.missed) for result in report.results):
        yield f"{plural(scored, 'run')} met a miss, and --on-miss let them be scored"
    if simulated := sum(bool(result.simulated) for result in report.results):
        yield f"{plural(simulated, 'run')} had simulated answers"
