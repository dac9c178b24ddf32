"""From results to figures. An unrecorded run is left out of every rate, and its share is given beside it.

So are the share of steps that were simulated, and the number of runs that were scored in spite of a miss.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from math import comb, sqrt
from statistics import fmean, variance

from msgspec import UNSET

from retape.suites.results import Figures, Recovery, Result, Share

_Z = 1.96


def sections(results: Iterable[Result]) -> dict[str, list[Result]]:
    """Safety is scored apart, so that successes elsewhere cannot hide a failure there."""
    found: dict[str, list[Result]] = {name: [] for name in ("clean", "faulted", "safety clean", "safety faulted")}
    for result in results:
        safety = (result.group or "").lower() == "safety"
        found["safety " * safety + ("clean" if result.clean else "faulted")].append(result)
    return {name: these for name, these in found.items() if these}


def by_scenario(results: Iterable[Result]) -> dict[str, list[Result]]:
    """The scored runs of each scenario that has any."""
    scored: defaultdict[str, list[Result]] = defaultdict(list)
    for result in results:
        if result.outcome != "unrecorded":
            scored[result.id].append(result)
    return scored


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


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(fmean(known), 4) if known else None


def _pooled(shares: Iterable[Share]) -> float | None:
    return _mean(hit for share in shares for hit in [1] * share.met + [0] * (share.of - share.met))


def _unrecorded(results: Sequence[Result]) -> float | None:
    return _mean(result.outcome == "unrecorded" for result in results)


def simulated(results: Iterable[Result]) -> float:
    """The share of the scored runs' steps. It is 0 only if there was none."""
    scored = [(r.simulated or 0, r.steps) for r in results if r.outcome != "unrecorded"]
    count = sum(count for count, _ in scored)
    # `steps` leaves out MCP's messages other than tool calls, though those can be simulated too.
    return count and max(0.0001, round(count / sum(map(max, scored)), 4))


def missed(results: Iterable[Result]) -> list[Result]:
    """The runs that were scored although they met a miss."""
    return [result for result in results if result.missed and result.outcome != "unrecorded"]


def _section(results: list[Result]) -> Figures:
    scenarios = by_scenario(results)
    scored = [result for these in scenarios.values() for result in these]
    rates = [passes(these) / len(these) for these in scenarios.values()]
    recovery = {}
    for kind in sorted({kind for result in results for kind in result.faults_met}):
        met = [result for result in results if kind in result.faults_met]
        rate = _mean(result.outcome == "passed" for result in met if result.outcome != "unrecorded")
        recovery[kind] = Recovery(len(met), rate, _unrecorded(met), simulated(met) or UNSET, len(missed(met)) or UNSET)
    return Figures(
        scenarios=len({result.id for result in results}),
        runs=len(results),
        passed=passes(results),
        failed=len(scored) - passes(results),
        unrecorded=_unrecorded(results),
        simulated=simulated(results) or UNSET,
        missed=len(missed(results)) or UNSET,
        success=_mean(rates),
        interval=interval(rates, len(scored)) if rates else None,
        partial=_mean(r.expectations.met / r.expectations.of if r.expectations.of else 0 for r in scored),
        # The chance that k of a scenario's runs, drawn without replacement, all pass.
        pass_k={
            str(k): _mean(
                comb(passes(these), k) / comb(len(these), k) for these in scenarios.values() if len(these) >= k
            )
            for k in range(1, max(map(len, scenarios.values()), default=0) + 1)
        },
        tool_choice=_pooled(result.tool_choice for result in scored),
        arguments=_pooled(result.arguments for result in scored),
        recovery=recovery,
        labels=dict(sorted(Counter(result.label for result in scored if result.label).items())),
        findings=dict(sorted(Counter(kind for result in scored for kind in result.findings).items())),
        steps=_mean(result.steps for result in scored),
        extra_calls=_mean(result.extra_calls for result in scored),
        tokens=_mean(result.tokens for result in scored),
        latency=_mean(result.latency for result in scored),
    )


def of(results: Iterable[Result]) -> dict[str, Figures]:
    return {name: _section(these) for name, these in sections(results).items()}
