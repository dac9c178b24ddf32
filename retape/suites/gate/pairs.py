"""Which runs of the baseline each run is compared with."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Literal, NamedTuple, get_args

from retape.base.wording import plural
from retape.suites import figures
from retape.suites.results import Result

Kind = Literal["clean", "faulted", "explored"]
_MOST_NAMED = 5


class Line(NamedTuple):
    text: str
    fails: bool = False


@dataclass
class Earlier:
    """What the baseline leads one to expect of a run."""

    runs: list[Result]

    @cached_property
    def success(self) -> float:
        return fmean(run.outcome != "failed" for run in self.runs)

    @cached_property
    def outcomes(self) -> set[tuple[str, str | None]]:
        return {(run.outcome, run.label) for run in self.runs}

    @cached_property
    def costs(self) -> dict[figures.Cost, float]:
        return {name: fmean(figures.cost(run, name) or 0 for run in self.runs) for name in get_args(figures.Cost)}

    @cached_property
    def scored(self) -> list[Result]:
        """Under `--on-miss fail`, a miss is called a failure. But it says nothing of what the agent would have done."""
        return [run for run in self.runs if run.outcome != "unrecorded" and run.label != "miss"]

    @cached_property
    def findings(self) -> Counter[str]:
        """The most that one run had of each kind."""
        most = Counter[str]()
        for run in self.runs:
            if run.outcome != "unrecorded":
                most |= Counter(run.findings)
        return most


class Pair(NamedTuple):
    now: Result
    same: Result | None  # the baseline's run of the same scenario, seed and plan
    earlier: Earlier | None  # that run; or, for a seed that the baseline did not run, the seeds that it did


def kind(result: Result) -> Kind:
    return "clean" if result.clean else "explored" if result.plan else "faulted"


def by_kind(results: Iterable[Result]) -> dict[tuple[str, Kind], list[Result]]:
    found: defaultdict[tuple[str, Kind], list[Result]] = defaultdict(list)
    for result in results:
        found[result.id, kind(result)].append(result)
    return found


def paired(before: list[Result], now: list[Result]) -> list[Pair]:
    """A scenario's group plays no part, so one that has moved keeps its past. No plan stands in for another."""
    by_order = {result.order: result for result in before}
    other_seeds = {key: Earlier(runs) for key, runs in by_kind(before).items() if key[1] != "explored"}
    return [
        Pair(result, same, Earlier([same]) if same else other_seeds.get((result.id, kind(result))))
        for result in now
        for same in [by_order.get(result.order)]
    ]


def named(what: str, runs: Sequence[Result], *, fails: bool = True) -> Iterator[Line]:
    """A line that says `what` of these runs, if there are any, and names the first few."""
    names = [
        f"{run.id} [{' + '.join(map(str, run.plan)) if run.plan else f'seed {run.seed}, {kind(run)}'}]"
        for run in runs[:_MOST_NAMED]
    ]
    if runs:
        yield Line(f"{plural(len(runs), 'run')} {what}: {', '.join(names)}{', …' * (len(runs) > len(names))}", fails)
