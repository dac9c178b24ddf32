"""Expectations of the records that the agent leaves behind."""

from collections.abc import Iterator
from typing import Any

from retape.base.documents import Strict
from retape.base.json_values import compact
from retape.config import Count
from retape.suites.expectations.fitting import has, pairing
from retape.suites.expectations.observed import Observed, Unmet


class Tally(Strict, frozen=True):
    """How many records have these fields; without `count`, at least one."""

    where: dict[str, Any] = {}
    count: Count | None = None


def expected_state(
    wanted: dict[str, dict[str, Tally | list[dict[str, Any]]]], seen: Observed
) -> Iterator[Unmet | None]:
    """Each collection, by upstream and path, ends with these records or with this many of a kind."""
    for upstream, collections in wanted.items():
        for path, records in collections.items():
            problem = _problem(records, seen.state.get(upstream, {}).get(path, []))
            writes = (
                number
                for number, step in seen.steps.items()
                if step.upstream == upstream and step.path.startswith(path) and step.method != "GET"
            )
            yield (
                Unmet("wrong_state", max(writes, default=seen.last), f"{upstream} {path} {problem}")
                if problem
                else None
            )


def _problem(wanted: Tally | list[dict[str, Any]], records: list[Any]) -> str | None:
    if isinstance(wanted, Tally):
        count = sum(has(record, wanted.where) for record in records)
        right = count > 0 if wanted.count is None else count == wanted.count
        which = f" with {compact(wanted.where)}" if wanted.where else ""
        return None if right else f"has {count} records{which}{'' if wanted.count is None else f', not {wanted.count}'}"
    if len(records) != len(wanted):
        return f"has {len(records)} records, not {len(wanted)}"
    found = len(pairing([[n for n, record in enumerate(records) if has(record, wish)] for wish in wanted]))
    return None if found == len(wanted) else f"has no record with {compact(wanted[found])}"
