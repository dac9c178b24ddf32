"""From results to figures. What is unknown improves none of them.

A rate counts an unrecorded run as one that did not pass, so it is a lower bound. A figure that has no such bound is
null as soon as one run's part in it is unknown.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from math import fsum, sqrt
from statistics import fmean, variance
from typing import Literal

from msgspec import UNSET, UnsetType, structs

from retape.suites.results import Figures, Rate, Recovery, Result, Share

Cost = Literal["steps", "extra_calls", "tokens", "latency"]
_Z = 1.96


def is_safety(result: Result) -> bool:
    return (result.group or "").lower() == "safety"


def sections(results: Iterable[Result]) -> dict[str, list[Result]]:
    """Safety is scored apart, so that successes elsewhere cannot hide a failure there."""
    found: dict[str, list[Result]] = {name: [] for name in ("clean", "faulted", "safety clean", "safety faulted")}
    for result in results:
        found["safety " * is_safety(result) + ("clean" if result.clean else "faulted")].append(result)
    return {name: these for name, these in found.items() if these}


def by_scenario(results: Iterable[Result]) -> dict[str, list[Result]]:
    found: defaultdict[str, list[Result]] = defaultdict(list)
    for result in results:
        found[result.id].append(result)
    return found


def passes(results: Iterable[Result]) -> int:
    return sum(result.outcome == "passed" for result in results)


def student(degrees: int) -> float:
    """The 97.5th percentile of Student's t: exact up to 3 degrees of freedom, then within 1%."""
    return {1: 12.706, 2: 4.303, 3: 3.182}.get(
        degrees
    ) or _Z + 2.372 / degrees + 2.823 / degrees**2 + 2.556 / degrees**3


def interval(rates: Sequence[float], runs: int) -> tuple[float, float]:
    """Wilson's 95% interval for the mean of the scenarios' rates.

    Seeds of one scenario are not independent trials. So the sample size is the one that the spread between
    scenarios implies: at least the number of scenarios, and at most the number of runs.
    """
    rate, count = fmean(rates), len(rates)
    size = float(count)
    if count > 1 and 0 < rate < 1:
        spread = variance(rates) / count
        implied = rate * (1 - rate) / spread * (_Z / student(count - 1)) ** 2 if spread else runs
        size = min(runs, max(count, implied))
    centre, scale = rate + _Z**2 / (2 * size), 1 + _Z**2 / size
    margin = _Z * sqrt(rate * (1 - rate) / size + _Z**2 / (4 * size**2))
    return round(max(0, (centre - margin) / scale), 4), round(min(1, (centre + margin) / scale), 4)


def rate(runs: Sequence[tuple[str, bool | None]], *, counts_harm: bool = False) -> Rate:
    """Each run is its scenario's id and whether it went well, or None. With `counts_harm`, the share that did not."""
    scenarios: defaultdict[str, list[bool | None]] = defaultdict(list)
    for id, well in runs:
        scenarios[id].append(well)
    worst, best = (
        [fmean((unknown if well is None else well) != counts_harm for well in these) for these in scenarios.values()]
        for unknown in (False, True)
    )
    count = sum(well is None for _, well in runs)
    # Unknown runs also hide the spread between scenarios, so each scenario then counts as one trial.
    ends = [end for rates in (worst, best) for end in interval(rates, len(scenarios) if count else len(runs))]
    return Rate(
        scenarios=len(scenarios),
        runs=len(runs),
        unknown=count,
        rate=_rounded(fmean(worst)),
        rate_at_best=_rounded(fmean(best)) if count else UNSET,
        interval=(min(ends), max(ends)),
    )


def _by_tag(results: Sequence[Result]) -> dict[str, Rate]:
    runs: defaultdict[str, list[tuple[str, bool | None]]] = defaultdict(list)
    for result in results:
        for tag in set(result.tags or ()):
            runs[tag].append((result.id, None if result.outcome == "unrecorded" else result.outcome == "passed"))
    return {tag: rate(runs[tag]) for tag in sorted(runs)}


def _spent(results: Sequence[Result], among: int) -> float | UnsetType | None:
    """What all the runs cost, failed ones included, shared `among` so many."""
    if all(result.cost is UNSET for result in results):
        return UNSET
    if not among or any(r.cost in (None, UNSET) or r.outcome == "unrecorded" or r.missed for r in results):
        return None
    return round(fsum(result.cost or 0 for result in results) / among, 10)


def cost(result: Result, name: Cost) -> float | None:
    """What a run spent, if that is known. After a miss, nobody knows what the real answer would have led to."""
    if result.outcome == "unrecorded" or result.missed or (name == "latency" and result.untimed):
        return None
    spent: float | None = getattr(result, name)
    return spent


def _mean_cost(results: Sequence[Result], name: Cost) -> float | None:
    costs = [cost(result, name) for result in results]
    return round(fmean(each or 0 for each in costs), 4) if costs and None not in costs else None


def _rounded(rate: float) -> float:
    """To four places, but never onto 0 or 1: one failure among many thousands must show."""
    return min(0.9999, max(0.0001, round(rate, 4))) if 0 < rate < 1 else float(rate)


def _pooled(shares: Sequence[Share]) -> float | None:
    total = sum(share.of for share in shares)
    return _rounded(sum(share.met for share in shares) / total) if total else None


def _unrecorded(results: Sequence[Result]) -> float:
    return _rounded(fmean(result.outcome == "unrecorded" for result in results))


def simulated(results: Iterable[Result]) -> float:
    """The share of the scored runs' steps. It is 0 only if there was none."""
    scored = [(r.simulated or 0, r.steps) for r in results if r.outcome != "unrecorded"]
    count = sum(count for count, _ in scored)
    # `steps` leaves out MCP's messages other than tool calls, though those can be simulated too.
    return count and max(0.0001, round(count / sum(map(max, scored)), 4))


def missed(results: Iterable[Result]) -> list[Result]:
    """The runs that were scored although they met a miss."""
    return [result for result in results if result.missed and result.outcome != "unrecorded"]


def _pass_k(scenarios: Collection[list[Result]]) -> dict[str, float | None]:
    """The chance that k of a scenario's runs, drawn without replacement, all pass. Every k has every scenario.

    A seed that a scenario did not run is unknown, so it counts as not passed. But its only clean run, or its runs with
    plans, are all that there is to draw: if those passed, any k of them pass.
    """
    chances: list[list[float]] = [[] for _ in range(max(map(len, scenarios)))]
    certain = 0
    for runs in scenarios:
        passed, chance = passes(runs), 1.0
        if passed == len(runs) and (all(run.plan for run in runs) or (passed == 1 and runs[0].clean)):
            certain += 1
            continue
        for drawn in range(passed):
            chance *= (passed - drawn) / (len(runs) - drawn)
            chances[drawn].append(chance)
    return {str(k): _rounded(fsum([certain, *these]) / len(scenarios)) for k, these in enumerate(chances, 1)}


def _recovery(kind: str, results: list[Result]) -> Recovery:
    """An unrecorded run that had not met this fault yet might have gone on to, unless its plan has no such fault."""
    met = [result for result in results if kind in result.faults_met]
    scored = [result for result in met if result.outcome != "unrecorded"]
    unknown = sum(
        r.plan is UNSET or kind in r.faults_met or any(each.fault == kind for each in r.plan)
        for r in results
        if r.outcome == "unrecorded"
    )
    passed, runs = passes(scored), len(scored) + unknown
    return Recovery(
        runs=len(met),
        rate=_rounded(passed / runs) if scored else None,
        rate_at_most=_rounded((passed + unknown) / runs) if scored and unknown else UNSET,
        unrecorded=_unrecorded(met),
        simulated=simulated(met) or UNSET,
        missed=len(missed(met)) or UNSET,
    )


def _completed(result: Result) -> float:
    expectations = result.expectations
    return expectations.met / expectations.of if expectations.of and result.outcome != "unrecorded" else 0


def _section(results: list[Result]) -> Figures:
    scenarios = by_scenario(results).values()
    scored = [result for result in results if result.outcome != "unrecorded"]
    rates = [passes(runs) / len(runs) for runs in scenarios]
    known = len(scored) == len(results)
    at_most: float | UnsetType = UNSET
    if scored and not known:
        at_most = _rounded(fmean(fmean(run.outcome != "failed" for run in runs) for runs in scenarios))
    # An unrecorded run may have stopped before the turn that expects tools, so even their number is unknown.
    with_tools = [result for result in results if result.extra_calls is not None or result.tool_choice.of]
    return Figures(
        scenarios=len(scenarios),
        runs=len(results),
        passed=passes(results),
        failed=len(scored) - passes(results),
        unrecorded=_unrecorded(results),
        simulated=simulated(results) or UNSET,
        missed=len(missed(results)) or UNSET,
        success=_rounded(fmean(rates)) if scored else None,
        success_at_most=at_most,
        interval=interval(rates, len(results)) if known else None,
        partial=_rounded(fmean(map(_completed, results))) if scored else None,
        pass_k=_pass_k(scenarios) if scored else {},
        tool_choice=_pooled([result.tool_choice for result in results]) if known else None,
        arguments=_pooled([result.arguments for result in results]) if known else None,
        recovery={kind: _recovery(kind, results) for kind in sorted({k for r in results for k in r.faults_met})},
        labels=dict(sorted(Counter(result.label for result in scored if result.label).items())),
        findings=dict(sorted(Counter(kind for result in results for kind in result.findings).items())),
        steps=_mean_cost(results, "steps"),
        extra_calls=_mean_cost(with_tools, "extra_calls") if known else None,
        tokens=_mean_cost(results, "tokens"),
        latency=_mean_cost(results, "latency"),
        failed_steps=_mean_cost([result for result in results if result.outcome != "passed"], "steps"),
        cost=_spent(results, len(results)),
        cost_per_success=_spent(results, passes(results)),
        tags=_by_tag(results),
    )


def _counts_only(found: Figures) -> Figures:
    rates = ("success", "interval", "partial", "tool_choice", "arguments", "steps", "extra_calls", "tokens", "latency")
    recovery = {kind: structs.replace(met, rate=None, rate_at_most=UNSET) for kind, met in found.recovery.items()}
    tags, cost = {tag: each.counts for tag, each in found.tags.items()}, UNSET if found.cost is UNSET else None
    found = structs.replace(found, failed_steps=None, cost=cost, cost_per_success=cost, tags=tags)
    return structs.replace(found, **dict.fromkeys(rates), success_at_most=UNSET, pass_k={}, recovery=recovery)


def of(results: Iterable[Result], *, interrupted: bool = False) -> dict[str, Figures]:
    """An interrupted sweep has counts but no rates, since the runs that it lacks may be just those that hung."""
    found = {name: _section(these) for name, these in sections(results).items()}
    return {name: _counts_only(section) for name, section in found.items()} if interrupted else found
