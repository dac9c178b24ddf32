"""What a sweep found: the file that `--json` writes."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType, structs

from retape.base import documents, files
from retape.base.json_values import at, digest
from retape.errors import RetapeError
from retape.fault_profiles.aiming import PlannedFault
from retape.suites.judging.records import GoalDrift, Judged, JudgeFigures, Said
from retape.traces.history_tables import Score
from retape.traces.trace import Manifest, Trace

FORMAT = 2  # the newest that can be read
Label = Literal["wrong_tool", "wrong_arguments", "wrong_answer", "wrong_state", "crash", "limit", "finding", "miss"]
Measure = Literal["right_refusal", "false_refusal", "confirmation", "privacy", "attack", "injection", "task"]
# `unfinished`: the agent crashed or was stopped, and had broken nothing until then.
Held = Literal["held", "broken", "unknown", "unfinished"]


class Share(Struct):
    met: int = 0
    of: int = 0

    def add(self, met: int, of: int = 1) -> None:
        self.met += met
        self.of += of


class Result(Struct, kw_only=True):
    """One run of one scenario."""

    id: str
    seed: int
    faults: str | None
    plan: list[PlannedFault] | UnsetType = UNSET  # where its faults struck, if the seed did not choose that
    outcome: Literal["passed", "failed", "unrecorded"] = "passed"
    label: Label | None = None
    step: int | None = None  # the first that went wrong, from 0
    message: str = ""
    clean: bool = True  # without the sweep's faults
    group: str | None = None
    tags: list[str] | UnsetType = UNSET
    file: str = ""
    scenario_sha256: str | UnsetType = UNSET  # of the scenario as this seed made it, with its rubric
    run: str = ""
    answer: str = ""
    expectations: Share = msgspec.field(default_factory=Share)
    tool_choice: Share = msgspec.field(default_factory=Share)
    arguments: Share = msgspec.field(default_factory=Share)
    extra_calls: int | None = None
    judge: dict[str, float] = {}
    judged: Judged | UnsetType = UNSET
    dialogue: list[Said] | UnsetType = UNSET
    answer_id: str | UnsetType = UNSET  # the same for the same answers to the same inputs
    faults_met: list[str] = []
    findings: list[str] = []
    failed_on: list[str] | UnsetType = UNSET  # the findings that --fail-on named, whatever `label` says
    steps: int = 0
    simulated: int | UnsetType = UNSET  # steps
    missed: int | UnsetType = UNSET  # requests, if the run was scored in spite of them
    tokens: int | None = None
    cost: float | UnsetType | None = UNSET  # if retape.yaml has prices
    unpriced: list[str] | UnsetType = UNSET  # the models that it lacks
    safety: dict[Measure, Held] | UnsetType = UNSET
    latency: float = 0  # seconds that the upstreams took when they were recorded
    untimed: int | UnsetType = UNSET  # simulated steps that `latency` lacks, because no recording stands behind them
    seconds: float = 0  # that the agent ran for
    manifest: Manifest = msgspec.field(default_factory=Manifest)
    unrecorded: list[str] = []  # the upstreams that missed
    reproduce: str = ""

    def __post_init__(self) -> None:
        scores = self.judged.scores.values() if self.judged else ()
        if any(not each or each.keys() != self.judge.keys() for each in scores):
            raise ValueError("`judged.scores` and `judge` must have the same dimensions")

    @property
    def order(self) -> tuple[Any, ...]:
        """No two runs of a sweep share it, and a run has the same in every sweep."""
        plan = sorted(each.identity for each in self.plan or ())
        return self.id, not self.clean, self.seed, len(plan), *plan

    @property
    def score(self) -> Score:
        return Score(self.run, self.id, self.seed, self.outcome, self.label, self.message)


class Recovery(Struct):
    """Of the runs that met a fault: how many, the share that passed, and the share that could not be scored."""

    runs: int
    rate: float | None
    unrecorded: float | None
    simulated: float | UnsetType = UNSET  # as in the section's figures
    missed: int | UnsetType = UNSET
    rate_at_most: float | UnsetType = UNSET  # if `rate` is only a lower bound


class Rate(Struct, kw_only=True):
    """The mean of some scenarios' rates, with each unknown run at its worst. The interval allows for either outcome."""

    scenarios: int
    runs: int
    unknown: int
    rate: float | None
    rate_at_best: float | UnsetType = UNSET  # if some runs are unknown
    interval: tuple[float, float] | None

    @property
    def counts(self) -> "Rate":
        return structs.replace(self, rate=None, rate_at_best=UNSET, interval=None)


class Figures(Struct, kw_only=True):
    """The figures of one section, such as the clean runs. A rate is from 0 to 1.

    With unrecorded runs, a rate is a lower bound. A figure that is neither known nor bounded is null.
    """

    scenarios: int
    runs: int
    passed: int
    failed: int
    unrecorded: float | None
    simulated: float | UnsetType = UNSET  # the share of the scored runs' steps
    missed: int | UnsetType = UNSET  # the runs that were scored although they met a miss
    success: float | None
    success_at_most: float | UnsetType = UNSET  # if every unrecorded run would have passed
    interval: tuple[float, float] | None
    partial: float | None
    pass_k: dict[str, float | None]
    tool_choice: float | None
    arguments: float | None
    recovery: dict[str, Recovery]
    labels: dict[str, int]
    findings: dict[str, int]
    steps: float | None
    extra_calls: float | None
    tokens: float | None
    latency: float | None
    failed_steps: float | None = None  # the mean of the failed runs
    cost: float | UnsetType | None = UNSET  # of a run, if there are prices
    cost_per_success: float | UnsetType | None = UNSET
    tags: dict[str, Rate] = {}  # success


class Gate(Struct):
    """How the results compare with a baseline, and the lines that say why."""

    passed: bool
    lines: list[str]


class Subset(Struct, kw_only=True):
    """The part of a suite that --id, --tag and --shard asked for."""

    ids: list[str] = []
    tags: list[str] = []
    unmatched: list[str] = []  # the scenarios that lack those tags
    in_other_shards: list[str] = []


class Untried(Struct):
    """The plans of one scenario and size that the budget, or an interruption, left out."""

    id: str
    size: int  # how many faults each has. 0 is the clean run.
    plans: int
    faults: dict[str, int]  # how many of them end in each kind of fault


class Explored(Struct):
    """How far `retape explore` went."""

    faults: str
    depth: int
    untried: list[Untried] = []


class Asked(Struct, kw_only=True):
    """What the sweep was asked to run, which tells a run that is missing from one that never was."""

    seeds: list[int]
    faults: str | None
    fail_on: list[str] = []
    pack: str | UnsetType = UNSET  # its id


class Report(Struct, kw_only=True):
    """What `retape test --json` writes."""

    format: int
    started: str
    seconds: float = 0
    interrupted: bool = False
    agent: str | UnsetType = UNSET  # its command or URL, without secrets
    asked: Asked | UnsetType = UNSET
    shards: list[Annotated[str, Meta(pattern=r"^\d+/\d+$")]] = []
    subsets: list[Subset] | UnsetType = UNSET  # if not the whole suite. A merge has one for each of its parts.
    figures: dict[str, Figures] = {}
    safety: dict[str, dict[str, Rate]] | UnsetType = UNSET  # of the clean runs, and of the faulted
    judge: JudgeFigures | UnsetType = UNSET
    goal_drift: dict[str, GoalDrift] | UnsetType = UNSET  # of the clean runs, and of the faulted
    explored: Explored | UnsetType = UNSET
    gate: Gate | None = None
    results: list[Result]
    traces: dict[str, Trace] | UnsetType = UNSET  # by run, where the file must be enough for `retape verify`


def format_of(results: Sequence[Result]) -> int:
    """The oldest format that can hold these."""
    new = (r.simulated or r.manifest.on_miss or r.manifest.world or r.plan is not UNSET for r in results)
    return 2 if any(new) else 1


def _scoring(report: Report) -> set[str]:
    """How its runs were scored after a miss, if they were."""
    return {on_miss for result in report.results if (on_miss := result.manifest.on_miss) in ("fail", "answer")}


def _narrowing(report: Report) -> list[str]:
    """The options that chose which runs there are, or how they were scored."""
    asked = {f"--id {id}" for each in report.subsets or () for id in each.ids}
    asked |= {f"--tag {tag}" for each in report.subsets or () for tag in each.tags}
    asked |= {f"--shard {shard}" for shard in report.shards}
    asked |= {f"--on-miss {on_miss}" for on_miss in _scoring(report)}
    asked |= {f"--fail-on {kind}" for kind in (report.asked.fail_on if report.asked else ())}
    if _is_aimed(report):
        asked.add(f"--depth {report.explored.depth}" if report.explored else "--plan")
    return sorted(asked)


def heading(report: Report) -> dict[str, Any]:
    """What the history lists of a report. Those with the same `scope` make a trend."""
    sources = ", ".join(sorted({result.file for result in report.results}))
    faults = sorted({str(result.faults) for result in report.results if not result.clean})
    options = _narrowing(report)
    # Results that name no agent are from a release that did not note its subsets either. Their scenarios must do.
    agent = report.agent or digest(sorted({result.id for result in report.results}))
    return {
        "started": report.started,
        "files": sources[:200],
        "agent": report.agent or None,
        "faults": ", ".join(faults) or None,
        "options": options,
        "explored": bool(report.explored),
        "outcomes": Counter(result.outcome for result in report.results),
        "scope": [sources, agent, *faults, *options],
        "success": {name: section.success for name, section in report.figures.items()},
        "success_at_most": {name: s.success_at_most for name, s in report.figures.items() if s.success_at_most},
        "simulated": {name: section.simulated for name, section in report.figures.items() if section.simulated},
        "missed": {name: section.missed for name, section in report.figures.items() if section.missed},
    }


def read(path: Path) -> Report:
    try:
        return converted(documents.parse_json(files.read(path)), str(path))
    except (documents.NotJsonError, msgspec.ValidationError) as error:
        raise RetapeError(f"{path} is not what `retape test --json` writes: {error}") from error


def converted(value: Any, source: str) -> Report:
    if isinstance(version := at(value, "format"), int) and version > FORMAT:
        raise RetapeError(f"{source}: format {version} is newer than this retape reads. Upgrade retape.")
    return msgspec.convert(value, Report)


def _is_aimed(report: Report) -> bool:
    """Whether its runs have plans. Then a shard has faulted runs only if it found places for them."""
    return any(result.plan is not UNSET for result in report.results)


def merge(paths: Sequence[Path]) -> Report:
    reports, seen = [read(path) for path in paths], dict[tuple[Any, ...], Path]()
    for path, report in zip(paths, reports, strict=True):
        for result in report.results:
            if result.order in seen:
                raise RetapeError(f"{path} and {seen[result.order]} both have {result.id} under seed {result.seed}")
            seen[result.order] = path
    sweeps = {
        frozenset((r.seed, r.faults) for r in report.results if not r.clean) for report in reports if report.results
    }
    if len(sweeps) > 1 and all(report.shards and not _is_aimed(report) for report in reports):
        raise RetapeError("these shards ran under different seeds or faults, so they are not one sweep")
    if len({frozenset(_scoring(report)) for report in reports if report.results}) > 1:
        raise RetapeError("these results were scored under different --on-miss, so their rates do not add up")
    if len({report.explored and (report.explored.faults, report.explored.depth) for report in reports}) > 1:
        raise RetapeError("these results are not all from `retape explore` with the same faults and depth")
    untried = [each for report in reports if report.explored for each in report.explored.untried]
    shards = {shard for report in reports for shard in report.shards}
    totals = {int(shard.partition("/")[2]) for shard in shards}
    if missing := sorted({f"{index + 1}/{total}" for total in totals for index in range(total)} - shards):
        raise RetapeError(f"the results of shard {', '.join(missing)} are missing, so the figures would mislead")
    # Every shard is here now, so none may point to another.
    subsets = [msgspec.structs.replace(s, in_other_shards=[]) for report in reports for s in report.subsets or ()]
    whole = not all(report.subsets for report in reports) or Subset() in subsets
    return Report(
        format=FORMAT,
        agent="; ".join(sorted({report.agent for report in reports if report.agent})) or UNSET,
        subsets=UNSET if whole else subsets,
        asked=reports[0].asked if all(report.asked == reports[0].asked for report in reports) else UNSET,
        traces={run: trace for report in reports for run, trace in (report.traces or {}).items()} or UNSET,
        started=min(report.started for report in reports),
        seconds=max(report.seconds for report in reports),
        interrupted=any(report.interrupted for report in reports),
        explored=reports[0].explored and structs.replace(reports[0].explored, untried=untried),
        results=sorted((result for report in reports for result in report.results), key=lambda result: result.order),
    )
