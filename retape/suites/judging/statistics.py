"""Agreement, and rates with unknown runs. Runs of one scenario are not independent, so scenarios are the sample."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations
from math import fsum
from random import Random
from statistics import fmean
from typing import TypeVar

from retape.base.groups import grouped
from retape.suites import figures
from retape.suites.judging.records import Bounded, Estimate

T = TypeVar("T")
_RESAMPLES, _LEAST_SCENARIOS = 1000, 5


def alpha(units: Counter[tuple[float, ...]]) -> float | None:
    """Krippendorff's alpha for interval data. A unit has the judges' scores of one answer.

    It is 1 for perfect agreement and 0 for chance. It is undefined if all scores are the same.
    """
    units = Counter({unit: count for unit, count in units.items() if len(unit) > 1})
    if len({score for unit in units for score in unit}) < 2:
        return None
    size = sum(len(unit) * count for unit, count in units.items())
    mean = fsum(sum(unit) * count for unit, count in units.items()) / size
    overall = fsum((score - mean) ** 2 * count for unit, count in units.items() for score in unit)
    within = fsum(
        count * (a - b) ** 2 / (len(unit) - 1) for unit, count in units.items() for a, b in combinations(unit, 2)
    )
    return 1 - (size - 1) * within / (size * overall)


def concordance(answers: Counter[tuple[float, float]]) -> float | None:
    """Each answer has people's rating and a judge's score.

    Of the pairs that people rated differently, this is the share that the judge orders the same way. Equal scores
    count half, so chance is 0.5.
    """
    pairs = agreed = 0.0
    for ((worse, its_score), count), ((better, score), other) in combinations(sorted(answers.items()), 2):
        if worse < better:
            pairs += count * other
            agreed += count * other * (0.5 if score == its_score else score > its_score)
    return agreed / pairs if pairs else None


def estimate(statistic: Callable[[Counter[T]], float | None], items: Iterable[tuple[str, T]]) -> Estimate:
    """Each item comes with its scenario. The interval is a percentile bootstrap over scenarios, with a fixed seed."""
    ordered = sorted(items)
    scenarios = [[item for _, item in these] for these in grouped(ordered, lambda each: each[0]).values()]
    if (value := statistic(Counter(item for _, item in ordered))) is None:
        return Estimate(None, None, len(ordered))
    dice, interval = Random(0), None
    if len(scenarios) >= _LEAST_SCENARIOS:
        draws = (dice.choices(scenarios, k=len(scenarios)) for _ in range(_RESAMPLES))
        found = (statistic(Counter(item for these in draw for item in these)) for draw in draws)
        values = sorted(each for each in found if each is not None)
        low, high = values[len(values) // 40], values[-1 - len(values) // 40]
        # A sample without one disagreement resamples to a single point, which would pass for certainty.
        interval = (round(low, 4), round(high, 4)) if low < high else None
    return Estimate(round(value, 4), interval, len(ordered))


def rate(runs: Sequence[tuple[str, float | None]]) -> Bounded:
    """The mean over scenarios. Each run comes with its scenario, and counts from 0 to 1, or is unknown."""
    scenarios = grouped(runs, lambda each: each[0]).values()
    least, most = (
        [fmean(unknown if value is None else value for _, value in these) for these in scenarios] for unknown in (0, 1)
    )
    interval = figures.interval(least, len(runs))[0], figures.interval(most, len(runs))[1]
    return Bounded(round(fmean(least), 6), round(fmean(most), 6), interval)
