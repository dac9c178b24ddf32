"""One run's tables for one upstream: the starting records, which all runs share, and what this run has changed."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import unquote

from retape.base.dice import Dice
from retape.base.json_paths import leaves
from retape.worlds.file import EVERY_FIELD, NEW_RECORDS, Table
from retape.worlds.rules.builtins import seconds_of
from retape.worlds.values import UNKNOWN, Mark, Row, UnknownError, number_of, text_of

UNSURE = "$unsure"  # marks a record that may not exist
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_NO_ROWS: dict[str, Any] = {}


def key_of(parts: Iterable[Any]) -> str:
    return "/".join([text_of(part).replace("%", "%25").replace("/", "%2F") for part in parts])


def key_in(table: Table, row: Row) -> str:
    if table.key and not table.within:
        return text_of(row.get(table.key)).replace("%", "%25").replace("/", "%2F")
    return key_of(row.get(name) for name in (*table.within, *filter(None, [table.key])))


def from_file(record: Row) -> Row:
    unknown = record.get("$unknown")
    return {k: v for k, v in record.items() if k != "$unknown"} | dict.fromkeys(unknown, UNKNOWN) if unknown else record


def blurred(row: Row, fields: Collection[str], kept: Collection[str]) -> Row:
    """The row with those fields unknown. With `*`, so is every field but the `kept`, and whether it exists."""
    if EVERY_FIELD not in fields:
        return row | dict.fromkeys(fields, UNKNOWN)
    return {name: value if name in kept or name[:1] == "$" else UNKNOWN for name, value in row.items()} | {UNSURE: True}


class StartTable:
    """A large table is read only as far as it is needed."""

    def __init__(
        self, table: Table, every: Callable[[], dict[str, Row]], one: Callable[[str], Row | None] | None = None
    ) -> None:
        self.table, self._every, self._one = table, every, one

    @classmethod
    def of(cls, table: Table) -> "StartTable":
        return cls(table, lambda: {key_in(table, record): from_file(record) for record in table.records})

    @cached_property
    def rows(self) -> dict[str, Row]:
        return self._every()

    def row(self, key: str) -> Row | None:
        return self._one(key) if self._one and "rows" not in vars(self) else self.rows.get(key)

    def all_have(self, field: str) -> bool:
        return all(field in row for row in self.rows.values())

    @cached_property
    def positions(self) -> dict[str, int]:
        return {key: number for number, key in enumerate(self.table.order)}

    @cached_property
    def times(self) -> frozenset[str | float]:
        """Every moment that the records hold. A date is none."""
        values = {leaf for _, leaf in leaves(list(self.rows.values())) if isinstance(leaf, str | int | float)}
        return frozenset(each for each in values if seconds_of(each) is not None and not _DAY.fullmatch(str(each)))

    @cached_property
    def missing(self) -> frozenset[str]:
        return frozenset(self.table.missing)


class Cursor(NamedTuple):
    offset: int
    key: str  # of the record that the page follows, or comes before
    backwards: bool = False


class State:
    def __init__(self, start: Mapping[str, StartTable], dice: Dice, now: float) -> None:
        self.start, self.dice, self.now = start, dice, now
        self.changed: dict[str, dict[str, Row | None]] = {}  # None: it does not exist
        self.blurred: dict[str, frozenset[str]] = {}  # fields that are unknown in every starting record
        self.open: frozenset[str] = frozenset()  # tables that may have records of which nothing is known
        self.created: dict[tuple[str, str], int] = {}
        self.writes: frozenset[str] = frozenset()  # the kinds of write so far
        self.counters: dict[tuple[str, str], int] = {}
        self.cursors: dict[str, Cursor] = {}
        self.drawn = 0

    def copy(self) -> "State":
        other = State(self.start, self.dice, self.now)
        vars(other).update(vars(self))
        other.changed = {table: dict(rows) for table, rows in self.changed.items()}
        other.blurred, other.created, other.counters = dict(self.blurred), dict(self.created), dict(self.counters)
        return other

    def held(self, table: str, key: str) -> Row | None:
        """What the tables hold under that key, however unsure."""
        if key in (changed := self.changed.get(table, _NO_ROWS)):
            return changed[key]
        row = self.start[table].row(key)
        return self._blurred(table, row) if row and table in self.blurred else row

    def _blurred(self, table: str, row: Row) -> Row:
        return blurred(row, self.blurred[table], [self.start[table].table.key])

    def row(self, table: str, key: str) -> Row | Mark | None:
        """The record, None if it does not exist, or UNKNOWN."""
        if (row := self.held(table, key)) is not None:
            return UNKNOWN if UNSURE in row else row
        start = self.start[table]
        if key in self.changed.get(table, _NO_ROWS) or (key in start.missing and table not in self.open):
            return None
        scope = {
            f"equals {name}": unquote(part) for name, part in zip(start.table.within, key.split("/"), strict=False)
        }
        return None if self.knows_all(table, scope) else UNKNOWN

    def next_number(self, table: str, row: Row, first: int, prefix: str) -> int:
        """For a new record below a parent. Where numbers recur in the table, each parent counts for itself."""
        within = self.start[table].table.within
        keys = [key.rpartition("/") for key in {*self.start[table].rows, *self.changed.get(table, ())}]
        used = [(parent, int(number)) for parent, _, own in keys if (number := own.removeprefix(prefix)).isdecimal()]
        numbers, parent = [number for _, number in used], key_of([row[name] for name in within])
        if len(set(numbers)) < len(numbers) and self.knows_all(table, {f"equals {name}": row[name] for name in within}):
            return max((number for each, number in used if each == parent), default=0) + 1
        return max(first, max(numbers, default=0) + 1)

    def has_key(self, table: str, key: str) -> bool:
        return table in self.start and (key in self.changed.get(table, _NO_ROWS) or bool(self.start[table].row(key)))

    def rows(self, table: str) -> dict[str, Row]:
        """Shared: never change it."""
        rows = self.start[table].rows
        if table in self.blurred:
            rows = {key: self._blurred(table, row) for key, row in rows.items()}
        if changed := self.changed.get(table):
            rows = {key: row for key, row in (rows | changed).items() if row is not None}
        return rows

    def knows_all(self, table: str, conditions: Mapping[str, str]) -> bool:
        """Whether every record that passes these tests is in the table."""
        known = self.start[table].table
        if table in self.open:
            return False
        parents = [test for test in conditions if test.startswith("equals $") and test[7:] not in known.within]
        if unplaced := {test for test in parents if not self.start[table].all_have(test[7:])}:
            return any(unplaced <= where.keys() and implies(conditions, where) for where in known.whole_where)
        if known.whole or any(implies(conditions, where) for where in known.whole_where):
            return True
        several = next((test for test in conditions if test.startswith("one_of ") and " | " not in test), None)
        rest = {test: value for test, value in conditions.items() if test != several}
        return several is not None and all(
            self.knows_all(table, rest | {f"equals {several[7:]}": each}) for each in conditions[several].split(",")
        )

    def had_time(self, value: Any) -> bool:
        """Whether it is a time that a starting record holds, which a write therefore did not make up."""
        return seconds_of(value) is not None and any(value in table.times for table in self.start.values())

    def is_untouched(self, table: str) -> bool:
        return not (self.changed.get(table) or table in self.blurred or table in self.open)

    def position(self, table: str, key: str, *, newest_first: bool) -> float:
        if (number := self.created.get((table, key))) is not None:
            return -1 - number if newest_first else 1e12 + number
        if (position := self.start[table].positions.get(key)) is None:
            raise UnknownError("it does not know the order of these records")
        return position

    def put(self, table: str, key: str, row: Row | None) -> None:
        self.changed.setdefault(table, {})[key] = row

    def unsettle(self, table: str, fields: Collection[str]) -> None:
        """`*` is every field, and whether each record exists. `+` says only that there may be new records."""
        if EVERY_FIELD in fields or NEW_RECORDS in fields:
            self.open |= {table}
            for key in [
                key for key, row in self.changed.get(table, _NO_ROWS).items() if row is None and EVERY_FIELD in fields
            ]:
                self.put(table, key, {UNSURE: True})
        if fields := frozenset(fields) - {NEW_RECORDS}:
            self.blurred[table] = self.blurred.get(table, frozenset()) | fields
            for key, row in self.changed.get(table, _NO_ROWS).items():
                if row:
                    self.put(table, key, blurred(row, fields, [self.start[table].table.key]))


def implies(conditions: Mapping[str, str], others: Mapping[str, str]) -> bool:
    """Whether a record that meets the first must meet the others."""
    return all(_implies(conditions, *each) for each in others.items())


def _implies(conditions: Mapping[str, str], test: str, value: str) -> bool:
    if (asked := conditions.get(test)) is None or asked == value:
        return asked is not None
    kinds = {each.partition(" ")[0] for each in test.split(" | ")}
    if kinds <= {"contains", "contains_cased", "words"}:
        return value in asked and " " not in value
    if (tight := number_of(asked)) is None or (wide := number_of(value)) is None:
        return False
    return tight >= wide if kinds <= {"at_least", "above"} else tight <= wide and kinds <= {"at_most", "below"}
