"""The tests that fit each of a list's parameters.

A record on a page passed every test. A known record that should have been on the page, and is not, failed one. If
all the other tests certainly let it through, that says which.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from msgspec import structs

from retape.worlds.answering import pages
from retape.worlds.answering.scenes import scope_of
from retape.worlds.file import Filter, Listing, Route
from retape.worlds.learning import guards, words, wrappers
from retape.worlds.learning.lists.recorded import Page
from retape.worlds.learning.lists.verdicts import Verdicts, fits, fitting_searches, passes
from retape.worlds.learning.proposing.changes import evidence_of
from retape.worlds.questions import last_name
from retape.worlds.rules import filters, ordering
from retape.worlds.rules.builtins import seconds_of
from retape.worlds.rules.filters import ANY, BOUNDS, SEARCHES, Test
from retape.worlds.state import UNSURE, StartTable
from retape.worlds.values import ABSENT, Row, UnknownError, is_number, number_of, text_of

_MOST_ROWS, _MOST_SWITCHES = 300, 6
_NO_TEST = Test(ANY)
_SELECTING = ("equals", "equals_uncased", "one_of", "all_of", "among")


class Slot(NamedTuple):
    """What has tests of its own: a parameter with any value (None), with one value, or left out (ABSENT)."""

    source: str
    value: Any = None


class FilterSearch:
    def __init__(
        self, route: Route, listing: Listing, recorded: list[Page], table: StartTable, start: dict[str, StartTable]
    ) -> None:
        self._route, self._listing, self._recorded, self._table, self._start = route, listing, recorded, table, start
        paging = listing.paging
        taken = {paging.size, paging.page, paging.offset, paging.cursor, *listing.sort_by, *route.scope.values()}
        self._sources = sorted(
            {source for page in recorded for source in page.inputs if not source.startswith("header")} - taken
        )
        rows = [*islice(table.rows.values(), _MOST_ROWS), *(row for page in recorded[:50] for _, row in page.rows[:5])]
        self._left_out = {id(page): self._left_out_of(page) for page in recorded}
        usual = {name for row in rows for name in row}  # a write may add a field that hides a record, such as `deleted`
        rows += [row for each in self._left_out.values() for row in each if not row.keys() <= usual][:_MOST_ROWS]
        self._columns = _columns(rows)
        self._texts = {
            field: [
                each
                for value in values
                for each in (value if isinstance(value, list) else [value])
                if isinstance(each, str) and each
            ]
            for field, values in self._columns.items()
        }
        self._switched: set[str] = set()  # parameters whose every value has a meaning of its own
        self._literal: set[Slot] = set()  # words such as `all`, where they turn out to be values like any other
        self._tests: dict[Slot, list[Test]] = {}

    def listing(self) -> Listing:
        for _ in range(4):
            before = dict(self._tests), set(self._switched)
            self._narrow()
            if before == (self._tests, self._switched):
                break
        found = {source: self._filter(source) for source in self._sources}
        always = self._written(Slot("", ABSENT))
        return structs.replace(
            self._listing, filters=found, always=() if always == (ANY,) else always or ("among $nothing []",)
        )

    @property
    def explains_plain_lists(self) -> bool:
        return all(tests for slot, tests in self._tests.items() if slot.value is ABSENT)

    def _written(self, slot: Slot) -> tuple[str, ...]:
        return tuple(map(str, self._tests.get(slot, ())))

    def _filter(self, source: str) -> Filter:
        switches = {
            slot.value: self._written(slot)
            for slot in self._tests
            if slot.source == source and isinstance(slot.value, str) and self._tests[slot]
        }
        absent, using = self._written(Slot(source, ABSENT)), [page for page in self._recorded if source in page.inputs]
        tests = self._tests.get(Slot(source), []) if source not in self._switched else []
        return Filter(
            tuple(map(str, tests)),
            dict(sorted(switches.items())),
            () if absent == (ANY,) else absent,
            self._values(source, tests, using),
            evidence_of([page.sample.seen for page in using]),
        )

    def _values(self, source: str, tests: list[Test], using: list[Page]) -> tuple[str, ...] | None:
        """A service may refuse or ignore a category that it does not have."""
        seen = {
            part
            for page in using
            for value in [page.inputs[source]]
            for part in (
                map(text_of, value) if isinstance(value, list) else [text_of(value), *text_of(value).split(",")]
            )
        }
        if tests == [_NO_TEST]:
            return tuple(sorted(seen)) if len(seen) < 4 else None
        fields = {test.fields[0] for test in tests if test.kind in filters.MATCHES}
        if not fields or any(test.kind in SEARCHES for test in tests):
            return None
        held = [
            each
            for field in fields
            for value in self._columns[field]
            for each in (value if isinstance(value, list) else [value])
        ]
        targets = [
            self._start[target]
            for field in fields
            if (target := self._table.table.refers.get(field, "")) in self._start
        ]
        known = {*map(text_of, held), *(key for each in targets for key in each.rows)}
        if any(isinstance(each, bool) for each in held):
            # `starred=false` asks for the others, but `only_starred=false` and `hide_starred=false` ask for all.
            asked = words.words(last_name(source)).removeprefix("filter_").removeprefix("is_")
            is_plain = all(words.words(wrappers.bare(field)).removeprefix("is_") == asked for field in fields)
            return tuple(sorted(seen | ({"true", "false"} if is_plain and {"true", "false"} & seen else set())))
        is_category = targets or (len(known) <= min(30, len(held) / 2) and not all(map(is_number, held)))
        return (
            tuple(sorted((known | seen) - {"null"}))
            if is_category and len(seen - known) < 2 and len(known) < 2000
            else None
        )

    def _slots(self, page: Page) -> Iterator[tuple[Slot, Any]]:
        yield Slot("", ABSENT), ""
        for source in self._sources:
            if (value := page.inputs.get(source, ABSENT)) is ABSENT:
                yield Slot(source, ABSENT), ""
            elif source in self._switched or (
                text_of(value).lower() in pages.EVERYTHING and Slot(source, text_of(value)) not in self._literal
            ):
                yield Slot(source, text_of(value)), ""
            else:
                yield Slot(source), value

    def _literal_words(self) -> set[Slot]:
        """A search for `all` is a search, and `ALL` may be a status that no record has.

        Such a word is no switch if the parameter's usual tests fit its pages, and nothing else hides a missing record.
        """
        using: dict[Slot, list[Page]] = defaultdict(list)
        for page in self._recorded:
            for source in self._sources:
                if source in page.inputs and (text := text_of(page.inputs[source])).lower() in pages.EVERYTHING[:3]:
                    using[Slot(source, text)].append(page)
        found = set()
        for word, recorded in using.items():
            hidden = [row for page in recorded for row in self._hidden_only_by(word.source, page)]
            shown = [row for page in recorded for _, row in page.rows]
            verdicts = Verdicts([(word.value, shown)], [(word.value, hidden)])
            if hidden and any(fits(test, verdicts) for test in self._tests.get(Slot(word.source), ())):
                found.add(word)
        return found

    def _hidden_only_by(self, source: str, page: Page) -> list[Row]:
        others = [(slot, value) for slot, value in self._slots(page) if slot.source != source]
        if not all(self._tests.get(slot) or slot.value is ABSENT for slot, _ in others):
            return []
        checks = [filters.check(test, value) for slot, value in others for test in self._tests.get(slot, ())]
        return [row for row in self._left_out[id(page)] if all(passes(check, row) for check in checks)]

    def _left_out_of(self, page: Page) -> list[Row]:
        """The known records that would have been on this page, had they passed every test."""
        state, shown, table = page.sample.state, {key for key, _ in page.rows}, self._route.table
        scope = scope_of(self._route, page.sample.scene).items()
        choice = pages.sort_choice(self._listing, page.inputs)
        orders = [
            ordering.compare(each, table, state)
            for each in (self._listing.sorts.get(choice, ()) if choice else self._listing.order)
        ]
        if not page.is_all and not (orders and page.rows):
            return []
        found = []
        for keyed in islice(state.rows(table).items(), 3 * _MOST_ROWS):
            key, row = keyed
            with suppress(UnknownError):
                if (
                    key in shown
                    or UNSURE in row
                    or any(text_of(filters.value_at(row, field)) != value for field, value in scope)
                ):
                    continue
                after_start = page.start == 0 or all(compare(page.rows[0], keyed) < 0 for compare in orders)
                if after_start and (page.more is False or all(compare(keyed, page.rows[-1]) < 0 for compare in orders)):
                    found.append(row)
        return found[:_MOST_ROWS]

    def _narrow(self) -> None:
        self._literal = self._literal_words()
        verdicts: dict[tuple[Slot, bool], Verdicts] = defaultdict(lambda: Verdicts([], []))
        for page in self._recorded:
            slots, blamed = list(self._slots(page)), defaultdict(list)
            if self._tests and all(self._tests.get(slot) or slot.value is ABSENT for slot, _ in slots):
                checks = [
                    (slot, [filters.check(test, value) for test in self._tests.get(slot, ()) if test != _NO_TEST])
                    for slot, value in slots
                ]
                for row in self._left_out[id(page)]:
                    unsure = [slot for slot, each in checks if not all(passes(check, row) for check in each)]
                    # If every test lets it through, they are all too wide, and those of the request come first.
                    given = [
                        slot
                        for slot, _ in slots
                        if slot.value is not ABSENT and text_of(slot.value).lower() not in pages.EVERYTHING[:3]
                    ]
                    for slot in unsure if len(unsure) == 1 else [] if unsure else given or [slots[0][0]]:
                        blamed[slot].append(row)
            for slot, value in slots:
                for only_clean in (False, True) if not page.sample.writes else (False,):
                    verdicts[slot, only_clean].passed.append((value, [row for _, row in page.rows]))
                    verdicts[slot, only_clean].failed.append((value, blamed[slot]))
        judged = sorted(
            {slot for slot, _ in verdicts},
            key=lambda slot: (slot.value is not None, not slot.source, slot.source, text_of(slot.value)),
        )
        self._tests = {}
        for slot in judged:
            search = self._by_value if slot.value is None else self._fixed
            values, early = ({text_of(value) for value, _ in verdicts[slot, each].passed} for each in (False, True))
            # A write that the world does not know may have spoilt a later page. But it does not explain a flag's
            # other value, if that was passed only after writes.
            may_be_spoilt = early and (early == values or len(values) > 2)
            self._tests[slot] = search(slot, verdicts[slot, False]) or (
                search(slot, verdicts[slot, True]) if may_be_spoilt else []
            )
            is_flag = self._tests[slot] == [_NO_TEST] and len(values) <= 2
            if slot.value is None and (not self._tests[slot] or is_flag) and len(values) <= _MOST_SWITCHES:
                self._switched.add(slot.source)

    def _by_value(self, slot: Slot, verdicts: Verdicts) -> list[Test]:
        name, values = last_name(slot.source), [value for value, _ in verdicts.passed]
        if compared := {field for value in values for field, _, _ in filters.clauses_in(text_of(value))}:
            formula = Test(filters.FORMULA, tuple(sorted(compared)))
            return [formula] * (compared <= self._columns.keys() and fits(formula, verdicts))
        kinds = ["equals", "equals_uncased", "one_of", "all_of", "differs"]
        if all(number_of(value) is not None or seconds_of(value) for value in values):
            kinds += BOUNDS
        named = [field for field in self._columns if words.are_alike(name, field)]
        for fields in (named, list(self._columns)):
            if fields is not named and not any(rows for _, rows in verdicts.passed):
                break
            found = [test for field in fields for kind in kinds if fits(test := Test(kind, (field,)), verdicts)]
            found = [test for test in found if test.kind != "differs" or re.search(r"not|ne\b|exclude|except", name)]
            if fields is not named:  # a bound that no record comes near is no evidence
                found = [test for test in found if test.kind not in BOUNDS or any(rows for _, rows in verdicts.failed)]
            exact = [test for test in found if test.kind == "equals"]
            texts = self._text_fields(fields, named=fields is named)
            is_field = words.thing(name) in {words.thing(test.fields[0]) for test in exact}
            may_bound = any(test.kind in BOUNDS for test in found)
            if (
                exact
                and (is_field or (not may_bound and (not texts or fields is not named)))
                and not any(
                    test.fields[0] in self._text_fields(fields, named=False) and "." not in test.fields[0]
                    for test in exact
                )
            ):
                return exact
            searches = fitting_searches(texts, verdicts) if all(isinstance(value, str) for value in values) else []
            found = [test for test in found if test.kind not in ("one_of", "all_of") or not exact]
            if found or searches:
                return [*found, *searches]
        return [_NO_TEST] * fits(_NO_TEST, verdicts)

    def _text_fields(self, fields: Iterable[str], *, named: bool) -> list[str]:
        def is_text(field: str) -> bool:
            values = self._texts[field]
            if not values or seconds_of(values[0]) or "://" in values[0] or number_of(values[0]) is not None:
                return False
            plain = words.words(field.rpartition(".")[2])
            return (
                named
                or bool(words.FREE_TEXT.fullmatch(plain))
                or not (guards.categories(values) or field == self._table.table.key)
            )

        return list(filter(is_text, fields))[:12]

    def _selected_by(self, source: str, statuses: list[str]) -> set[str]:
        """The fields by whose value a parameter selects, however it compares. Leaving it out may mean a default."""
        tested = {
            field
            for slot, tests in self._tests.items()
            if slot.source == source
            for test in tests
            for field in test.fields
            if test.kind in _SELECTING
        }
        return tested | {field for field in statuses if words.thing(field) == words.thing(last_name(source))}

    def _fixed(self, slot: Slot, verdicts: Verdicts) -> list[Test]:
        """Tests that take no value. Without a record that was left out, any status that was never shown is in doubt."""
        shown, hidden = ([row for _, rows in each for row in rows] for each in verdicts)
        statuses = [
            field
            for field, values in self._columns.items()
            if "." not in field
            and words.STATUS.fullmatch(words.words(field))
            and not field.endswith("_at")
            and len(set(map(text_of, values))) <= 8
        ]
        claimed = {source: self._selected_by(source, statuses) for source in self._sources}
        if not slot.source:
            fields = [field for field in statuses if not any(field in each for each in claimed.values())]
        elif slot.source in self._switched:
            fields = [field for field in self._columns if words.are_alike(last_name(slot.source), field)] or statuses
        else:
            fields = [
                field
                for field in sorted(claimed[slot.source])
                if field in statuses or all(isinstance(value, bool) for value in self._columns[field])
            ]
        if not hidden and text_of(slot.value).lower() in pages.EVERYTHING[:3]:
            return [_NO_TEST]
        wider = list(self._columns) if slot.value is not ABSENT or not slot.source else []
        for among in (fields, wider if hidden else []):
            found = [_NO_TEST] * (not hidden)
            for field in among:
                inside, outside = (_distinct(rows, field) for rows in (shown, hidden))
                if (
                    inside is not None
                    and outside is not None
                    and not inside.keys() & outside.keys()
                    and (among is fields or len(inside) + len(outside) <= len(shown) / 2)
                ):
                    found += [
                        Test("among", (field,), tuple(inside.values())),
                        *[Test("outside", (field,), tuple(outside.values()))] * bool(hidden),
                    ]
                elif hidden:
                    found += [test for kind in ("set", "unset") if fits(test := Test(kind, (field,)), verdicts)]
            if found:
                return found
        return []


def _distinct(rows: list[Row], field: str) -> dict[str, Any] | None:
    found = {}
    for row in rows:
        with suppress(UnknownError):
            value = None if (value := filters.value_at(row, field)) is ABSENT else value
            found[text_of(value)] = value
            if len(found) > 8 or isinstance(value, list | dict):
                return None
    return dict(sorted(found.items()))


def _columns(rows: list[Row]) -> dict[str, list[Any]]:
    """The values of each field that a test could be about."""
    columns: dict[str, list[Any]] = defaultdict(list)
    for row in rows:
        for name, value in wrappers.unwrapped(row).items():
            items = value if isinstance(value, list) else [value]
            if not wrappers.is_field(name):
                continue
            if not any(isinstance(item, dict) for item in items):
                columns[name] += [value] * (value is None or isinstance(value, str | int | float | list))
            for inner, held in (pair for item in items if isinstance(item, dict) for pair in item.items()):
                if isinstance(held, str | int | float) and re.fullmatch(r"\w+", inner):
                    columns[f"{name}.{inner}"].append(held)
    return dict(columns)
