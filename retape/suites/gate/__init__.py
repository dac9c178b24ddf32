"""Compares a sweep with an earlier one.

What is unknown is taken at its worst on both sides. A run that is unknown now fails the gate. A run that was unknown
in the baseline is taken to have passed and cost nothing, and excuses no failure.
"""

from collections.abc import Sequence

from retape.suites.gate import absences, differences, failures, rates
from retape.suites.gate.pairs import Line, paired
from retape.suites.gate.rates import Bounds
from retape.suites.results import Gate, Report, Result, Subset

__all__ = ["Bounds", "compare", "of"]


def of(baseline: Report, report: Report, bounds: Bounds) -> Gate:
    if report.interrupted:
        return Gate(False, ["this sweep was interrupted, so it cannot be compared"])
    if baseline.interrupted:
        return Gate(False, ["the baseline's sweep was interrupted, so it lacks runs. Write the baseline again."])
    return compare(baseline.results, report.results, bounds, report.subsets or ())


def compare(before: list[Result], now: list[Result], bounds: Bounds, subsets: Sequence[Subset] = ()) -> Gate:
    pairs = paired(before, now)
    lines = [*absences.lines(before, now, subsets), *failures.lines(pairs), *rates.lines(pairs, bounds)]
    if not subsets and not any(pair.earlier for pair in pairs):
        lines.append(Line("no run has anything in the baseline to be compared with", fails=True))
    reasons = [f"FAILED: {line.text}" for line in lines if line.fails]
    remarks = [line.text for line in lines if not line.fails]
    return Gate(not reasons, [*reasons, *remarks, *differences.lines(before, now)])
