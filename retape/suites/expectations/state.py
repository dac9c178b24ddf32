"""Expectations of the records that the agent leaves behind."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from retape.base.documents import Strict
from retape.base.json_values import compact, dropping
from retape.base.wording import plural
from retape.config import Count
from retape.suites.expectations.fitting import has, pairing
from retape.suites.expectations.observed import Observed, Unmet
from retape.traces.trace import PartialTable


class Tally(Strict, frozen=True):
    """How many records have these fields; without `count`, at least one."""

    where: dict[str, Any] = {}
    count: Count | None = None


def expected_state(
    wanted: dict[str, dict[str, Tally | list[dict[str, Any]]]], seen: Observed
) -> Iterator[Unmet | None]:
    """Each collection, by upstream and path, ends with these records or with this many of a kind."""
    for upstream, collections in seen.personal.put_in(wanted).items():
        for path, records in collections.items():
            held = seen.personal.put_in(seen.state.get(upstream, {}).get(path, []))
            partial = next(
                (each for name, each in seen.partial_state.get(upstream, {}).items() if names_table(path, name)),
                None,
            )
            certain = [each for each in held if not _may_fit(records, each)]
            problem, doubt = (
                _problem(records, certain),
                len(certain) < len(held) or not _is_all(records, certain, partial),
            )
            # Records that the world does not know could mend a shortfall, or spoil a count.
            unknown = doubt and not _is_settled(records, certain, problem)
            writes = (
                number
                for number, step in seen.steps.items()
                if step.upstream == upstream and step.path.startswith(path) and step.method != "GET"
            )
            said = "cannot be judged: the world does not know all the records that it is about" if unknown else problem
            yield (
                Unmet("wrong_state", max(writes, default=seen.last), f"{upstream} {path} {said}", unknown)
                if said
                else None
            )


def names_table(path: str, table: str) -> bool:
    """`/repos/7/issues` names a world's table `/repos/{id}/issues`."""
    return fnmatchcase(path, re.sub(r"\{\w*\}", "*", table))


def _may_fit(wanted: Tally | list[dict[str, Any]], record: Any) -> bool:
    """Whether only what a world does not know about the record could say if it counts."""
    if not isinstance(record, dict) or not (unknown := record.get("$unknown")):
        return False
    wishes = [wanted.where] if isinstance(wanted, Tally) else wanted
    if "*" in unknown and not isinstance(wanted, Tally):
        return True
    hidden = [{name for name in wish if name not in record and ("*" in unknown or name in unknown)} for wish in wishes]
    return any(
        (names or "*" in unknown) and has(record, dropping(wish, names))
        for wish, names in zip(wishes, hidden, strict=True)
    )


def _is_all(wanted: Tally | list[dict[str, Any]], records: list[Any], partial: PartialTable | None) -> bool:
    if partial is None or not isinstance(wanted, Tally):
        return partial is None
    asked = {name: value if isinstance(value, str) else compact(value) for name, value in wanted.where.items()}
    named = partial.key in asked and any(has(each, {partial.key: wanted.where[partial.key]}) for each in records)
    return named or any(each.items() <= asked.items() for each in partial.whole_where)


def _is_settled(wanted: Tally | list[dict[str, Any]], records: list[Any], problem: str | None) -> bool:
    """Whether more records could not change the verdict."""
    if not isinstance(wanted, Tally):
        return len(records) > len(wanted)
    return not problem if wanted.count is None else sum(has(each, wanted.where) for each in records) > wanted.count


def _problem(wanted: Tally | list[dict[str, Any]], records: list[Any]) -> str | None:
    if isinstance(wanted, Tally):
        count = sum(has(record, wanted.where) for record in records)
        right = count > 0 if wanted.count is None else count == wanted.count
        which = f" with {compact(wanted.where)}" if wanted.where else ""
        instead = "" if wanted.count is None else f", not {wanted.count}"
        return None if right else f"has {plural(count, 'record')}{which}{instead}"
    if len(records) != len(wanted):
        return f"has {plural(len(records), 'record')}, not {len(wanted)}"
    found = len(pairing([[n for n, record in enumerate(records) if has(record, wish)] for wish in wanted]))
    return None if found == len(wanted) else f"has no record with {compact(wanted[found])}"
