"""Whether a test lets through the records that were listed, and none that were left out."""

from itertools import combinations
from typing import Any, NamedTuple

from retape.worlds.rules import filters
from retape.worlds.rules.filters import SEARCHES, Test
from retape.worlds.values import Row, UnknownError


class Verdicts(NamedTuple):
    """Records, each list with the parameter's value for which they passed or failed."""

    passed: list[tuple[Any, list[Row]]]
    failed: list[tuple[Any, list[Row]]]


def passes(check: filters.Check, row: Row) -> bool | None:
    try:
        return check(row)
    except UnknownError:
        return None


def _excludes(test: Test, verdicts: Verdicts) -> bool:
    return not any(
        passes(check, row)
        for value, rows in verdicts.failed
        if rows
        for check in [filters.check(test, value)]
        for row in rows
    )


def _includes(test: Test, verdicts: Verdicts) -> bool:
    results = (
        passes(check, row)
        for value, rows in verdicts.passed
        if rows
        for check in [filters.check(test, value)]
        for row in rows
    )
    decided = False
    for result in results:
        if result is False:
            return False
        decided |= bool(result)
    return decided or not any(rows for _, rows in verdicts.passed)


def fits(test: Test, verdicts: Verdicts) -> bool:
    return _includes(test, verdicts) and _excludes(test, verdicts)


def fitting_searches(fields: list[str], verdicts: Verdicts) -> list[Test]:
    """For each kind, the most fields that it may search and the fewest. If those agree, so does all between."""
    found = []
    for kind in SEARCHES:
        allowed = tuple(field for field in fields if _excludes(Test(kind, (field,)), verdicts))
        if not allowed or not _includes(Test(kind, allowed), verdicts):
            continue
        fewest: list[tuple[str, ...]] = []
        for subset in (each for size in (1, 2, 3) for each in combinations(allowed, size)):
            if not any(set(each) <= set(subset) for each in fewest) and _includes(Test(kind, subset), verdicts):
                fewest.append(subset)
        found += [Test(kind, each) for each in dict.fromkeys([*fewest, allowed])]
    return found
