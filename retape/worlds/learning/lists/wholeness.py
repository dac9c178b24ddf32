"""What several partial lists prove together about how much of a table is known."""

from collections import defaultdict
from contextlib import suppress

from msgspec import structs

from retape.worlds.file import Beginning, Table
from retape.worlds.learning import guards
from retape.worlds.rules import filters, ordering
from retape.worlds.state import StartTable, implies
from retape.worlds.values import UnknownError, number_of, text_of

Where = dict[str, str]
_FEW, _ENOUGH = 6, 15  # values of a field, and records that were seen to have no other


def with_wholeness(table: StartTable, parts: list[Where], beginnings: list[Beginning]) -> Table:
    parts = [*parts, *_by_values(table, parts), *_by_ends(parts, beginnings)]
    fewest: list[Where] = []
    for part in sorted(parts, key=lambda part: (len(part), sorted(part.items()))):
        # A whole table does not say below which parent a record is listed.
        parents = {test for test in part if test.startswith("equals $") and not table.all_have(test[7:])}
        fewest += [part] * (not any(implies(part, other) and parents <= other.keys() for other in fewest))
    furthest: dict[tuple[str, str], Beginning] = {}
    for each in beginnings:
        if not any(implies(each.where, part) for part in fewest):
            other = furthest.setdefault(name := (each.order, repr(sorted(each.where.items()))), each)
            if type(each.until) is type(other.until) and (each.until < other.until) == each.order.startswith("-"):  # type: ignore[operator]
                furthest[name] = each
    until = tuple(each for _, each in sorted(furthest.items()))
    return structs.replace(table.table, whole={} in fewest, whole_where=tuple(filter(None, fewest)), whole_until=until)


def _by_values(table: StartTable, parts: list[Where]) -> list[Where]:
    """If each of a field's few values is known whole, so is the table."""
    covered: dict[str, set[str]] = defaultdict(set)
    values = {}
    for ((tests, given),) in (
        part.items() for part in parts if len(part) == 1 and not next(iter(part)).startswith("any ")
    ):
        each = [filters.parsed(test) for test in tests.split(" | ")]
        if (
            len(fields := {field for test in each for field in test.fields}) == 1
            and each[0].kind not in filters.SEARCHES
        ):
            held = guards.column(table, field := fields.pop())
            values[field] = {text_of(value): value for value in held}
            for text, value in values[field].items() if len(values[field]) <= _FEW and len(held) >= _ENOUGH else ():
                with suppress(UnknownError):
                    if not isinstance(value, list) and all(filters.check(test, given)({field: value}) for test in each):
                        covered[field].add(text)
    # A parent whose list was never asked for has records that no other list shows.
    own = [field for field in covered if field[:1] != "$" and field not in table.table.refers]
    whole = any(covered[field] == values[field].keys() for field in own)
    return [{}] if whole else [{f"equals {field}": text} for field, texts in covered.items() for text in texts]


def _by_ends(parts: list[Where], beginnings: list[Beginning]) -> list[Where]:
    """What is known from the bottom up may meet what is known from the top down."""
    ends: dict[tuple[str, str], list[tuple[object, bool]]] = defaultdict(list)  # by field: how far, and from the top?
    for each in beginnings:
        if not each.where:
            term = ordering.terms(each.order)[0]
            ends[term.field, term.how].append((each.until, term.descending))
    for ((tests, given),) in (
        part.items() for part in parts if len(part) == 1 and not next(iter(part)).startswith("any ")
    ):
        found = [filters.parsed(test) for test in tests.split(" | ")]
        if len({test.fields for test in found}) == 1 and (number := number_of(given)) is not None:
            for kinds, from_top in (({"at_least", "above"}, True), ({"at_most", "below"}, False)):
                ends[found[0].fields[0], ""] += [(number, from_top)] * ({test.kind for test in found} <= kinds)
    with suppress(TypeError):
        if any(low > high for each in ends.values() for low, top in each if not top for high, down in each if down):  # type: ignore[operator]
            return [{}]
    return []
