"""How far success and costs have moved in each section, against how far they may."""

from collections import defaultdict
from collections.abc import Iterator
from math import fsum, inf, sqrt
from statistics import fmean, stdev
from typing import NamedTuple

from retape.base.wording import plural
from retape.suites import figures, reports
from retape.suites.gate.pairs import Earlier, Line, Pair, named
from retape.suites.results import Result

_Scenarios = dict[str, list[tuple[Earlier, Result]]]


class Bounds(NamedTuple):
    drop: float  # points
    tokens: float | None  # percent
    latency: float | None

    @property
    def costs(self) -> dict[figures.Cost, float | None]:
        return {"tokens": self.tokens, "latency": self.latency}


def lines(pairs: list[Pair], bounds: Bounds) -> Iterator[Line]:
    scored = [pair.now for pair in pairs if pair.now.outcome != "unrecorded"]
    for cost, bound in bounds.costs.items():
        if bound is not None:
            yield from named(f"had unknown {cost}", [run for run in scored if figures.cost(run, cost) is None])
    expected = {pair.now.order: pair.earlier for pair in pairs}
    for name, results in figures.sections(pair.now for pair in pairs).items():
        scenarios: _Scenarios = defaultdict(list)
        for result in results:
            if earlier := expected[result.order]:
                scenarios[result.id].append((earlier, result))
        for text, fails in _section(scenarios, bounds):
            yield Line(f"{name}: {text}", fails)


def _section(scenarios: _Scenarios, bounds: Bounds) -> Iterator[Line]:
    if not scenarios:
        yield Line("nothing in the baseline to compare with")
        return
    now = [result for runs in scenarios.values() for _, result in runs]
    distinct = {id(earlier): earlier for runs in scenarios.values() for earlier, _ in runs}
    before = list({run.order: run for earlier in distinct.values() for run in earlier.runs}.values())
    yield from _success(scenarios, bounds.drop)
    yield from _lost_plans(scenarios, bounds.drop)
    if any(counts := [sum(run.outcome == "unrecorded" for run in side) for side in (before, now)]):
        yield Line("unrecorded runs, taken as passed then and as failed now: {} → {}".format(*counts))
    if any(shares := [figures.simulated(side) for side in (before, now)]):
        yield Line(f"simulated steps: {' → '.join(map(reports.share, shares))}")
    if any(counts := [len(figures.missed(side)) for side in (before, now)]):
        yield Line("runs scored with a miss: {} → {}".format(*counts))
    for cost, bound in bounds.costs.items():
        unknown_then, unknown_now = (sum(figures.cost(run, cost) is None for run in side) for side in (before, now))
        if not unknown_now and (bound is not None or not unknown_then):
            yield from _cost(scenarios, cost, bound, unknown_then)


def _success(scenarios: _Scenarios, drop: float) -> Iterator[Line]:
    rates = {
        id: (100 * fmean(then.success for then, _ in runs), 100 * fmean(now.outcome == "passed" for _, now in runs))
        for id, runs in scenarios.items()
    }
    changes = {id: round(new - old, 10) for id, (old, new) in rates.items()}
    change, count = fmean(changes.values()), len(changes)
    margin = figures.student(count - 1) * stdev(changes.values()) / sqrt(count) if count > 1 else 100
    held = -change <= drop + 1e-9
    noise = f"{'within' if abs(change) <= margin else 'beyond'} noise (±{margin:.1f})"
    verdict = "" if held else f"; the most it may drop is {drop:g}"
    yield Line(f"success changed by {change:+.1f} points over {plural(count, 'scenario')}, {noise}{verdict}", not held)
    for id in sorted((id for id in changes if changes[id]), key=changes.__getitem__):
        yield Line(f"  {id}: {rates[id][0]:.0f}% → {rates[id][1]:.0f}%")


def _lost_plans(scenarios: _Scenarios, drop: float) -> Iterator[Line]:
    """No luck decides a run with a plan, so one that was fixed does not make up for one that broke."""
    lost = 100 * fmean(
        fmean(then.success if now.plan and now.outcome != "passed" else 0 for then, now in runs)
        for runs in scenarios.values()
    )
    if lost > drop + 1e-9:
        yield Line(f"plans that no longer pass cost {lost:.3g} points; the most they may cost is {drop:g}", fails=True)


def _cost(scenarios: _Scenarios, cost: figures.Cost, bound: float | None, unknown_then: int) -> Iterator[Line]:
    old = fsum(fmean(then.costs[cost] for then, _ in runs) for runs in scenarios.values())
    new = fsum(fmean(figures.cost(now, cost) or 0 for _, now in runs) for runs in scenarios.values())
    if abs(new - old) > 1e-9:
        rise = 100 * (new - old) / old if old else inf
        held = bound is None or rise <= bound + 1e-9
        text = f"{cost} changed by {rise:+.1f}%" if old else f"{cost} rose from 0"
        if unknown_then:
            text += f", counting 0 for {plural(unknown_then, 'run')} of the baseline with unknown {cost}"
        yield Line(text if held else f"{text}; the most it may rise is {bound:g}%", not held)
