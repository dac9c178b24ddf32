"""Records that are embedded in others, as an issue holds its milestone."""

import re
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote

from retape.base.json_values import at
from retape.worlds.file import EVERY_FIELD, Table
from retape.worlds.state import UNSURE, State, blurred, key_of
from retape.worlds.values import ABSENT, UNKNOWN, Row, text_of

COPY_OF = "copy of "
_NAMING = re.compile(r"(\w+_)?(id|uuid|key|slug|name|login|username|title|owner|url)")


def field_in(row: Row, field: str) -> Any:
    """A reference may be nested, as `relationships.author.data.id` is."""
    return row[field] if field in row else at(row, *field.split("."))


def source_table(table: Table, field: str) -> str:
    return table.refers[field].removeprefix(COPY_OF)


def embedded(row: Row, table: str, state: State) -> Iterator[tuple[str, str, Row]]:
    """Each live copy in the row, with its own table and key."""
    for field in (holder := state.start[table].table).live:
        source, held = source_table(holder, field), row.get(field)
        for copy in held if isinstance(held, list) else [held]:
            if isinstance(copy, dict) and (key := state.start[source].table.key) in copy:
                yield source, key_of([copy[key]]), copy


def replaced(value: Any, key: str, lookup: Callable[[str], Row | None]) -> Any:
    """The copy, or each in a list, as `lookup` has that record. UNKNOWN if it does not know all of one."""
    if isinstance(value, list):
        items = [replaced(each, key, lookup) for each in value]
        return UNKNOWN if UNKNOWN in items else items
    if not isinstance(value, dict) or key not in value:
        return value
    if (row := lookup(key_of([value[key]]))) is None or UNSURE in row:
        return UNKNOWN
    copy = {name: row.get(name, UNKNOWN) for name in value}
    return UNKNOWN if UNKNOWN in copy.values() else copy


def current(row: Row, table: str, state: State) -> Row:
    """The row with its live copies as their own tables have them now."""
    for field in (holder := state.start[table].table).live:
        if row.get(field) and not state.is_untouched(source := source_table(holder, field)):
            now = replaced(row[field], state.start[source].table.key, lambda key, name=source: state.held(name, key))  # type: ignore[misc]
            row = row | {field: now}
    return row


def update_references(table: str, key: str, state: State, *, deleted: bool, names_hold: bool = False) -> None:
    """A copy of the record may be out of date. What referred to a deleted record may have gone with it.

    With `names_hold`, the write was about another record. It may have changed this one, but has not renamed it.
    """
    field, own, record = state.start[table].table.key, unquote(key.rpartition("/")[2]), state.held(table, key) or {}
    for other, start in state.start.items():
        for name, target in start.table.refers.items():
            if target != COPY_OF + table and not (deleted and target == table):
                continue
            for held_key, row in state.rows(other).items():
                held = field_in(row, name)
                found = [
                    item
                    for item in (held if isinstance(held, list) else [held])
                    if item is not None and text_of(item.get(field) if isinstance(item, dict) else item) == own
                ]
                if not found or (not deleted and all(_is_part_of(each, record) for each in found)):
                    continue
                if names_hold and all(map(only_names, found)):
                    continue
                if deleted or name not in start.table.live:
                    gone = deleted and not isinstance(held, list)
                    state.put(other, held_key, blurred(row, [EVERY_FIELD if gone else name], [start.table.key]))
                elif (now := current(row, other, state)[name]) is not UNKNOWN:  # or else it keeps the key
                    state.put(other, held_key, row | {name: now})


def is_naming(field: str) -> bool:
    return bool(_NAMING.fullmatch(field))


def only_names(copy: Any) -> bool:
    return isinstance(copy, dict) and all(map(is_naming, copy))


def _is_part_of(copy: Any, record: Row) -> bool:
    return (
        isinstance(copy, dict)
        and UNSURE not in record
        and all(record.get(name, ABSENT) == value for name, value in copy.items())
    )
