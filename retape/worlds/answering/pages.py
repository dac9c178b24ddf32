"""One page of a list: filtered, sorted and cut."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from math import ceil
from typing import Any, NamedTuple

from retape.base.json_paths import leaves
from retape.base.json_values import at, with_value
from retape.protocols.wire import bodies
from retape.worlds.answering.copies import current
from retape.worlds.answering.effects import records_in
from retape.worlds.answering.scenes import scope_of
from retape.worlds.file import Beginning, Filter, Listing, Paging, Route
from retape.worlds.forms import Reply
from retape.worlds.rules import filters, ordering
from retape.worlds.rules.builtins import Scene
from retape.worlds.rules.ordering import Keyed
from retape.worlds.state import UNSURE, Cursor, State, implies
from retape.worlds.values import ABSENT, UNKNOWN, UnknownError, number_of, text_of

Inputs = Mapping[str, Any]
EVERYTHING = ("all", "any", "*", "")  # as the value of a filter


class Condition(NamedTuple):
    tests: tuple[str, ...]
    value: Any
    name: str


def conditions(route: Route, listing: Listing, inputs: Inputs, scene: Scene) -> Iterator[Condition]:
    for field, value in scope_of(route, scene).items():
        yield Condition((f"equals {field}",), value, field)
    if listing.always:
        yield Condition(listing.always, "", "a list with no filter")
    for name, rule in listing.filters.items():
        if (value := inputs.get(name, ABSENT)) is ABSENT:
            yield from [Condition(rule.absent, "", f"leaving out `{name}`")] * bool(rule.absent)
        elif (text := text_of(value)) in rule.switches:
            yield Condition(rule.switches[text], "" if text.lower() in EVERYTHING else text, f"`{name}`")
        elif rule.tests and text and _is_covered(value, rule):
            yield Condition(rule.tests, value, f"`{name}`")
        else:
            raise UnknownError(f"no recording says what `{name}` does with this value")


def _is_covered(value: Any, rule: Filter) -> bool:
    """Whether the tests hold for this value. Where they compare whole values, `all` may switch them off."""
    if rule.values is not None:
        return _all_among(value, rule.values)
    return text_of(value).lower() not in EVERYTHING or not any(
        filters.parsed(test).kind in filters.MATCHES for test in rule.tests
    )


def _all_among(value: Any, known: tuple[str, ...]) -> bool:
    return text_of(value) in known or all(
        text_of(e) in known for e in (value if isinstance(value, list) else text_of(value).split(","))
    )


def described(found: list[Condition]) -> dict[str, str]:
    """As a table's `whole_where` has them. A default that may be no test at all is none."""
    return {
        f"any {each.name}" if each.tests == (filters.ANY,) else " | ".join(each.tests): text_of(each.value)
        for each in found
        if filters.ANY not in each.tests or each.value != ""
    }


def matching(rows: Mapping[str, Any], found: list[Condition]) -> list[Keyed]:
    """A record that one test turns away does not count, whatever is unknown about it."""
    checks = [filters.agreed(*each) for each in found if each.tests != (filters.ANY,)]
    chosen = []
    for keyed in rows.items():
        doubt = None
        for check in checks:
            try:
                if not check(keyed[1]):
                    break
            except UnknownError as error:
                doubt = error
        else:
            if doubt or UNSURE in keyed[1]:
                raise doubt or UnknownError("it does not know whether one of the records still exists")
            chosen.append(keyed)
    return chosen


def sort_choice(listing: Listing, inputs: Inputs) -> str:
    """The key into `sorts`. Empty for the usual order."""
    values = [text_of(inputs.get(name, ABSENT)) for name in listing.sort_by]
    return " ".join(value or "_" for value in values) if any(values) else ""


def whole_number(inputs: Inputs, name: str, least: int) -> int | None:
    if (value := inputs.get(name, ABSENT)) is ABSENT or value is None:
        return None
    if not isinstance(number := number_of(value), int) or number < least:
        raise UnknownError(f"no recording says what `{name}` does with this value")
    return number


def size_of(paging: Paging, inputs: Inputs) -> int | None:
    asked = whole_number(inputs, paging.size, 1)
    return paging.usual_size if asked is None else min(asked, paging.most or asked)


def cursor_of(paging: Paging, inputs: Inputs, state: State) -> Cursor | None:
    if (token := inputs.get(paging.cursor)) in (None, ""):
        return None
    if cursor := state.cursors.get(text_of(token)):
        return cursor
    if paging.cursor_is_key:
        return Cursor(-1, text_of(token))
    raise UnknownError("this run was not given that cursor")


def start_of(paging: Paging, inputs: Inputs, state: State) -> int:
    """How many records come before the page. -1 if only a key says where it starts."""
    size = size_of(paging, inputs)
    if cursor := cursor_of(paging, inputs, state):
        return max(0, cursor.offset - (size or cursor.offset)) if cursor.backwards else cursor.offset
    number, offset = whole_number(inputs, paging.page, paging.first_page), whole_number(inputs, paging.offset, 0)
    if number is not None and number > paging.first_page and (offset or size is None):
        raise UnknownError("it does not know how long a page is")
    return offset or ((number - paging.first_page) * (size or 0) if number else 0)


def page_of(route: Route, listing: Listing, inputs: Inputs, scene: Scene) -> tuple[list[Keyed], dict[str, Any]]:
    """The records, and what `page` stands for in expressions."""
    state: State = scene["$state"]
    found, paging = list(conditions(route, listing, inputs, scene)), listing.paging
    is_new = any(
        (rule.table, key) in state.created for name, rule in route.related.items() for key in scene["$keys"][name] or ()
    )
    choice, cursor = sort_choice(listing, inputs), cursor_of(paging, inputs, state)
    if (orders := listing.sorts.get(choice) if choice else listing.order) is None:
        raise UnknownError("no recording sorts this list in that way")
    if route.table in state.open:
        raise UnknownError(f"a write may have changed which records are in {route.table}")
    is_whole = state.knows_all(route.table, described(found)) or (is_new and listing.starts_empty)
    beginnings = [
        each
        for each in state.start[route.table].table.whole_until
        if not is_whole and implies(described(found), each.where)
    ]
    not_whole = UnknownError(f"no recording shows every record in {route.table}")
    if not (is_whole or beginnings):
        raise not_whole
    rows, size, start = (
        matching(_rows(route.table, found, state), found),
        size_of(paging, inputs),
        start_of(paging, inputs, state),
    )
    if not orders and len(rows) > 1:
        raise UnknownError("it does not know the order of this list")
    pages = _cuts(orders, lambda order: _cut(rows, order, route.table, state, start, size, cursor)) or [
        (max(start, 0), rows[max(start, 0) :])
    ]
    start, chosen = pages[0]
    if any([key for key, _ in other] != [key for key, _ in chosen] for _, other in pages[1:]):
        raise UnknownError(f"the recordings leave its order open: {' or '.join(orders[:4])}")
    longest = paging.longest_unasked if size is None else paging.longest
    is_numbered_beyond = bool(start and size and longest and size > longest and paging.page in inputs)
    if longest is not None and len(rows if is_numbered_beyond else chosen) > longest:
        raise UnknownError("no recording says whether so long a page is cut")
    more = start + len(chosen) < len(rows)
    if not is_whole and not (
        more
        and all(any(_reaches(each, order, chosen[-1], route.table, state) for each in beginnings) for order in orders)
    ):
        raise not_whole
    return chosen, variables(paging, start, chosen, size, len(rows) if is_whole else UNKNOWN, more)


def _rows(table: str, found: list[Condition], state: State) -> Mapping[str, Any]:
    rows, live = state.rows(table), state.start[table].table.live
    if any(f" {field}." in test for field in live for each in found for test in each.tests):
        return {key: current(row, table, state) for key, row in rows.items()}
    return rows


def _reaches(beginning: Beginning, order: str, last: Keyed, table: str, state: State) -> bool:
    """Whether every record up to the `last` is known, so that the page is right although the rest is not known."""
    term = ordering.terms(order)[0]
    if ordering.terms(beginning.order)[0] != term:
        return False
    value = ordering.sort_key(term, table, state)(last)
    if value == beginning.until or isinstance(value, str) != isinstance(beginning.until, str):
        return beginning.inclusive and value == beginning.until
    return bool(value > beginning.until) == term.descending


def _cuts(orders: tuple[str, ...], cut: Callable[[str], tuple[int, list[Keyed]]]) -> list[tuple[int, list[Keyed]]]:
    """The page in each order. Most differ only in how they break ties, and on most pages there are none."""
    for beginnings in _beginnings(orders):
        with suppress(UnknownError):
            return [cut(each) for each in beginnings]
    return [cut(order) for order in orders]


@lru_cache(maxsize=4096)
def _beginnings(orders: tuple[str, ...]) -> list[list[str]]:
    """The orders' first terms, and then their first two, wherever that leaves at most half as many."""
    found = (sorted({", ".join(order.split(", ")[:depth]) for order in orders}) for depth in (1, 2))
    return [each for each in found if len(each) * 2 <= len(orders)]


def _cut(
    rows: list[Keyed], order: str, table: str, state: State, start: int, size: int | None, cursor: Cursor | None
) -> tuple[int, list[Keyed]]:
    rows = ordering.ordered(rows, order, table, state) if len(rows) > 1 else rows
    if cursor:
        place = next((n for n, (key, _) in enumerate(rows) if key == cursor.key), None)
        if place is None or cursor.offset not in (-1, place + (not cursor.backwards)):
            raise UnknownError("the list has changed since that cursor was given out")
        if cursor.backwards and size and place < size:
            raise UnknownError("no recording says where a short page before this one starts")
        start = start if cursor.backwards else place + 1
    end = len(rows) if size is None else start + size
    if ordering.terms(order)[-1].field == state.start[table].table.key and not (
        state.start[table].table.within or "(" in order
    ):
        return start, rows[start:end]  # no two keys tie
    margin = 2 if cursor else 1  # the cursor's own record may tie with the one on its other side
    around = rows[max(0, start - margin) : end + margin]
    if (cursor or start < len(rows)) and ordering.has_tie(around, order, table, state):
        raise UnknownError("it does not know the order of records that tie")
    return start, rows[start:end]


def variables(paging: Paging, start: int, rows: list[Keyed], size: int | None, total: Any, more: Any) -> dict[str, Any]:
    """`total` and `more` may be UNKNOWN."""
    end, number = start + len(rows), paging.first_page + (start // size if size else 0)
    pages = UNKNOWN if total is UNKNOWN else ceil(total / size) if size else int(total > 0)
    before = max(0, start - (size or 0))
    return {
        "total": total,
        "count": len(rows),
        "start": start,
        "end": end,
        "size": size or UNKNOWN,
        "number": number,
        "more": more,
        "first": start == 0,
        "later": start > 0,
        "beyond": start > 0 and not rows,
        "pages": pages,
        "pages_or_one": pages if pages is UNKNOWN else max(1, pages),
        "next": number + 1,
        "previous": number - 1,
        "previous_unless_first": number - 1 if number - 1 > paging.first_page else ABSENT,
        "next_start": start + size if size else UNKNOWN,
        "previous_start": before,
        "previous_start_unless_first": before or ABSENT,
        "last": {name: value for name, value in rows[-1][1].items() if name[:1] != "$"} if rows else ABSENT,
        "$next": Cursor(end, rows[-1][0] if rows else ""),
        "$previous": Cursor(start, rows[0][0] if rows else "", backwards=True),
    }


def kinds_of(page: Mapping[str, Any], paging: Paging) -> list[str]:
    """The envelope may be another for each kind of page."""
    if page["beyond"]:
        return ["beyond the end"]
    exactly_full = page["more"] is False and page["count"] == page["size"] and paging.cursor
    return [
        *["later"] * page["later"],
        *["with more"] * (page["more"] is True),
        *["last"] * (page["more"] is False),
        *["exactly full"] * bool(exactly_full),
    ]


def tokens_in(route: Route, reply: Reply) -> Iterator[tuple[str, bool]]:
    """Each text around a list that may be a cursor, and whether it leads backwards."""
    envelope = (
        with_value(reply.body, route.shows, None)
        if route.shows and isinstance(at(reply.body, *route.shows), list)
        else None
    )
    for place, leaf in leaves({"body": envelope, "headers": reply.headers}):
        backwards = bool(re.search("prev|before|first", str(place), re.IGNORECASE))
        if isinstance(leaf, str) and "?" in leaf:
            yield from ((value, backwards) for value in bodies.last_values(leaf.partition("?")[2]).values())
        elif (
            leaf
            and not isinstance(leaf, bool)
            and re.search("next|prev|cursor|token|after|last|continu|marker", str(place), re.IGNORECASE)
        ):
            yield text_of(leaf), backwards


def note_cursors(route: Route, inputs: Inputs, reply: Reply, scene: Scene) -> None:
    """Let the cursors of a real answer lead on, as those of a simulated one do."""
    state: State = scene["$state"]
    if (
        not route.listing
        or not route.listing.paging.cursor
        or not (keys := [key for key, _ in records_in(route, reply, scene)])
    ):
        return
    with suppress(UnknownError):
        start = start_of(route.listing.paging, inputs, state)
        for token, backwards in tokens_in(route, reply):
            if token != text_of(inputs.get(route.listing.paging.cursor, ABSENT)):
                state.cursors[token] = (
                    Cursor(start, keys[0], True)
                    if backwards
                    else Cursor(start + len(keys) if start >= 0 else -1, keys[-1])
                )
