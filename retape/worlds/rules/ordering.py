"""Orders of a list, such as `-price, id`.

`lower(name)` ignores case. `$oldest` is the order in which the records were recorded, with new ones after it, and
`$newest` is the same with new ones first.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from retape.worlds.rules.filters import value_at
from retape.worlds.state import State
from retape.worlds.values import Row, UnknownError, number_of

Keyed = tuple[str, Row]
OLDEST, NEWEST = "$oldest", "$newest"
_SORTABLE = frozenset({str, int, float})


class Term(NamedTuple):
    field: str
    descending: bool
    how: str  # "", `lower` or `number`


@lru_cache(maxsize=4096)
def terms(order: str) -> tuple[Term, ...]:
    found = []
    for term in order.split(", "):
        how, bracket, field = term.lstrip("-").rpartition("(")
        if not field or how not in ("", "lower", "number"):
            raise ValueError(f"`{order}` is no order. Write one like `-price, id`")
        found.append(Term(field[:-1] if bracket else field, term.startswith("-"), how))
    return tuple(found)


def sort_key(term: Term, table: str, state: State) -> Callable[[Keyed], Any]:
    if term.field in (OLDEST, NEWEST):
        return lambda keyed: state.position(table, keyed[0], newest_first=term.field == NEWEST)

    def key(keyed: Keyed) -> Any:
        value = value_at(keyed[1], term.field)
        value = number_of(value) if term.how == "number" else value
        if not isinstance(value, str | int | float):
            raise UnknownError(f"no recording sorted a record without a `{term.field}`")
        return value.lower() if term.how and isinstance(value, str) else value

    return key


def compare(order: str, table: str, state: State) -> Callable[[Keyed, Keyed], int]:
    """Negative if the first comes first, and 0 for a tie."""
    keys = [(sort_key(term, table, state), -1 if term.descending else 1) for term in terms(order)]

    def compared(first: Keyed, second: Keyed) -> int:
        for key, sign in keys:
            if (one := key(first)) != (other := key(second)):
                if isinstance(one, str) != isinstance(other, str):
                    raise UnknownError("no recording sorted numbers among texts")
                return sign * (-1 if one < other else 1)
        return 0

    return compared


def _keys(rows: list[Keyed], term: Term, table: str, state: State) -> list[Any]:
    if term.field in (OLDEST, NEWEST):
        position, newest_first = state.position, term.field == NEWEST
        return [position(table, key, newest_first=newest_first) for key, _ in rows]
    keys = [row.get(term.field) for _, row in rows]
    is_plain = not term.how and _SORTABLE.issuperset(map(type, keys))
    return keys if is_plain else list(map(sort_key(term, table, state), rows))


def has_tie(rows: list[Keyed], order: str, table: str, state: State) -> bool:
    """Whether the order leaves two of these records, which `ordered` has sorted, undecided."""
    if len(rows) < 2:
        return False
    return len(set(zip(*(_keys(rows, term, table, state) for term in terms(order)), strict=True))) < len(rows)


def ordered(rows: list[Keyed], order: str, table: str, state: State) -> list[Keyed]:
    try:
        for term in reversed(terms(order)):
            keys = _keys(rows, term, table, state)
            rows = [rows[n] for n in sorted(range(len(rows)), key=keys.__getitem__, reverse=term.descending)]
    except TypeError as error:
        raise UnknownError("no recording sorted numbers among texts") from error
    return rows
