"""The orders that fit a list's recorded pages."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise, product

from msgspec import structs

from retape.base.json_values import digest
from retape.worlds.answering import pages
from retape.worlds.file import Listing, Route
from retape.worlds.learning import words, wrappers
from retape.worlds.learning.lists.recorded import Page
from retape.worlds.questions import last_name
from retape.worlds.rules import ordering
from retape.worlds.rules.builtins import seconds_of
from retape.worlds.rules.ordering import NEWEST, OLDEST, Keyed
from retape.worlds.state import StartTable, State
from retape.worlds.values import UNKNOWN, UnknownError, number_of

_SORT = re.compile(
    r"(sort|order)(ing|ed)?(_?(by|field|key|order|dir|direction))?|dir|direction|desc|descending|reverse"
)
_MOST_PAIRS = 1500
_BEYOND_CHANCE = 8  # pairs of records that a field puts in order
Neighbours = list[tuple[Keyed, Keyed, State]]


def sort_parameters(recorded: list[Page], taken: Iterable[str]) -> tuple[str, ...]:
    sources = {source for page in recorded for source in page.inputs}.difference(taken)
    return tuple(
        sorted(
            (each for each in sources if _SORT.fullmatch(words.words(last_name(each)))),
            key=lambda each: ("sort" not in each, each),
        )
    )


def recorded_order(recorded: list[Page], listing: Listing, table: StartTable) -> tuple[str, ...]:
    """The keys in the order in which the plainest pages list them."""
    roles = (listing.paging.size, listing.paging.page, listing.paging.offset, listing.paging.cursor)
    lists: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    for page in recorded:
        given = {source: value for source, value in page.inputs.items() if source not in roles}
        others = {source: value for source, value in given.items() if str(value).lower() not in pages.EVERYTHING}
        if page.start >= 0 and not page.sample.writes and all(source.startswith("path") for source in others):
            lists[repr(others), digest(given)] |= {page.start + n: key for n, (key, _) in enumerate(page.rows)}
    # A default, or a search for `all`, leaves records out and so moves the others. The longest list decides.
    places: dict[str, dict[int, str]] = defaultdict(dict)
    for (path, _), keys in sorted(lists.items(), key=lambda each: -len(each[1])):
        if all(places[path].get(place, key) == key for place, key in keys.items()):
            places[path] |= keys
    return tuple(dict.fromkeys(key for _, each in sorted(places.items()) for _, key in sorted(each.items())))


def with_orders(route: Route, listing: Listing, recorded: list[Page], table: StartTable) -> Listing:
    by_choice: dict[str, Neighbours] = defaultdict(list)
    known: set[tuple[str, int, int]] = set()
    for page in recorded:
        choice = pages.sort_choice(listing, page.inputs)
        neighbours = by_choice[choice]
        for first, second in pairwise(page.rows):
            if (pair := (choice, id(first[1]), id(second[1]))) not in known and len(neighbours) < _MOST_PAIRS:
                known.add(pair)
                neighbours.append((first, second, page.sample.state))
    rows = [wrappers.unwrapped(row) for page in recorded[:200] for _, row in page.rows[:20]]
    search = _Search(route.table, table, rows)
    usual = search.usual(by_choice.pop("", []))
    firsts = {choice: search.first_terms(neighbours, choice) for choice, neighbours in sorted(by_choice.items())}
    ties: dict[bool, Neighbours] = defaultdict(list)  # by direction, since a service breaks all ties in one way
    for choice, terms in firsts.items():
        if terms:
            ties[terms[0].startswith("-")] += [
                each for each in by_choice[choice] if search.verdict(terms[0], each) == 0
            ]
    sorts = {}
    for choice, terms in (_mirrored(firsts) | firsts).items():
        if terms:
            own = [each for each in by_choice.get(choice, []) if search.verdict(terms[0], each) == 0]
            sorts[choice] = (
                search.with_ties_broken(terms, ties[terms[0].startswith("-")], usual)
                or search.with_ties_broken(terms, own, usual)
                or tuple(terms)
            )
    return structs.replace(listing, order=usual, sorts=dict(sorted(sorts.items())))


def _of_distinct_records(neighbours: Neighbours) -> Neighbours:
    """Two records that are listed again after a write are no further evidence."""
    return list({(each[0][0], each[1][0]): each for each in reversed(neighbours)}.values())


def _flipped(term: str) -> str:
    return term[1:] if term.startswith("-") else f"-{term}"


def _mirrored(firsts: dict[str, list[str]]) -> dict[str, list[str]]:
    """A field that was sorted in one direction can be in the other, if that is spelt as it was for another field."""
    spellings: dict[bool, set[str]] = defaultdict(set)
    fields = {}
    for choice, terms in firsts.items():
        if terms and (field := ordering.terms(terms[0])[0].field) in choice:
            spellings[terms[0].startswith("-")].add(choice.replace(field, "\0"))
            fields[field] = [each.lstrip("-") for each in terms]
    return {
        spelling.replace("\0", field): [f"-{each}" if descending else each for each in terms]
        for (field, terms), (descending, known) in product(fields.items(), spellings.items())
        for spelling in known - spellings.get(not descending, set())
    }


class _Search:
    def __init__(self, name: str, table: StartTable, rows: list[dict[str, object]]) -> None:
        self._name, self._table, self._rows = name, table, rows
        self._terms: list[str] = []
        for field in filter(wrappers.is_field, rows[0] if rows else ()):
            values = [value for row in rows if (value := row.get(field)) not in (None, UNKNOWN)]
            if values and all(isinstance(value, str | int | float) for value in values):
                texts = [value for value in values if isinstance(value, str)]
                numeric = texts and all(number_of(value) is not None for value in texts)
                cased = (
                    texts
                    and not numeric
                    and field != table.table.key
                    and not seconds_of(texts[0])
                    and not words.STATUS.fullmatch(wrappers.bare(field))
                )
                self._terms += [field, *[f"number({field})"] * bool(numeric), *[f"lower({field})"] * bool(cased)]

    def verdict(self, order: str, neighbours: tuple[Keyed, Keyed, State]) -> int | None:
        try:
            return ordering.compare(order, self._name, neighbours[2])(*neighbours[:2])
        except UnknownError:
            return None

    def _support(self, order: str, neighbours: Neighbours) -> int:
        """How many neighbours it puts in their order. -1 if it puts any the other way round."""
        count = 0
        for each in neighbours:
            if (verdict := self.verdict(order, each)) and verdict > 0:
                return -1
            count += bool(verdict)
        return count

    def first_terms(self, neighbours: Neighbours, choice: str = "") -> list[str]:
        asked = {words.noun_of(each) for each in words.words(choice).split("_")}
        named = (
            [term for term in self._terms if words.are_alike(choice, ordering.terms(term)[0].field)] if asked else []
        )
        if named and all(self._support(each, neighbours) == 0 for term in named for each in (term, f"-{term}")):
            return []  # these records tie, so they show only how ties are broken
        for terms in (named, self._terms):
            if fitting := [
                each for term in terms for each in (term, f"-{term}") if self._support(each, neighbours) > 0
            ]:
                return fitting if terms is named else self._likeliest(fitting, neighbours)
        return []

    def _likeliest(self, terms: list[str], neighbours: Neighbours) -> list[str]:
        """Many fields rise with the id, such as a link or a title with a number. Nobody sorts by those."""
        usual = [term for term in terms if self._counts_up(ordering.terms(term)[0].field)]
        return usual or (terms if len(_of_distinct_records(neighbours)) >= 3 else [])

    def _counts_up(self, field: str) -> bool:
        plain = words.words(field)
        return (
            field == self._table.table.key
            or plain in ("id", "number", "position")
            or bool(seconds_of(self._rows[0][field]))
        )

    def usual(self, neighbours: Neighbours) -> tuple[str, ...]:
        terms = self.first_terms(neighbours)
        counting = [term for term in terms if self._counts_up(ordering.terms(term)[0].field)]
        may_be_chance = all(self._support(term, _of_distinct_records(neighbours)) < _BEYOND_CHANCE for term in terms)
        ways = {NEWEST if term.startswith("-") else OLDEST for term in counting} or (
            {OLDEST, NEWEST} if may_be_chance else set()
        )
        is_listed = self._table.rows.keys() <= self._table.positions.keys()
        by_arrival = [
            each
            for each in sorted(ways)
            if (is_listed or not terms) and self._table.positions and self._support(each, neighbours) > 0
        ]
        is_counted = any(type(self._rows[0][ordering.terms(term)[0].field]) is int for term in counting)
        tied = [each for each in neighbours if terms and self.verdict(terms[0], each) == 0]
        orders = [
            each
            for term in terms
            for each in self.with_ties_broken(
                [term], [n for n in neighbours if self.verdict(term, n) == 0] if term != terms[0] else tied, ()
            )
            or [term]
        ]
        return (*orders, *([] if is_counted else by_arrival))

    def with_ties_broken(self, terms: list[str], tied: Neighbours, usual: tuple[str, ...]) -> tuple[str, ...]:
        key = self._table.table.key
        if all(ordering.terms(term)[0].field == key for term in terms):
            return tuple(terms)
        newest = [", ".join(map(_flipped, each.split(", "))) for each in usual if "$" not in each]
        is_listed = self._table.rows.keys() <= self._table.positions.keys()
        by_arrival = [OLDEST, NEWEST] if is_listed and not usual and not isinstance(self._rows[0][key], int) else []
        options = dict.fromkeys([*usual, *newest, key, f"-{key}", *by_arrival])
        fitting = [each for each in options if self._support(each, tied) >= 0]
        return tuple(dict.fromkeys(_shortest(f"{term}, {each}", key) for term in terms for each in fitting))


def _shortest(order: str, key: str) -> str:
    """Without a second term on one field, and without any after the key."""
    kept: dict[str, str] = {}
    for text, term in zip(order.split(", "), ordering.terms(order), strict=True):
        if key not in kept:
            kept.setdefault(term.field, text)
    return ", ".join(kept.values())
