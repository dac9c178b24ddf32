"""Trials of a list: all its pages, then its filters, its orders and the edges of its paging."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice, product
from typing import Any

from retape.base.json_paths import leaves
from retape.base.json_values import at, digest, with_value
from retape.protocols.wire import bodies
from retape.worlds.answering import pages
from retape.worlds.episodes import Seen
from retape.worlds.file import Filter
from retape.worlds.learning import guards, words
from retape.worlds.learning.lists.paging import marks_of
from retape.worlds.probing import values
from retape.worlds.probing.knowledge import Knowledge
from retape.worlds.probing.requests import place_of
from retape.worlds.probing.trials import Ask, Inputs, Trial, one_call
from retape.worlds.questions import last_name, step
from retape.worlds.rules import filters
from retape.worlds.rules.builtins import seconds_of
from retape.worlds.values import UNKNOWN, number_of, text_of

WHOLE = 0  # the rank of paging through a list
_LARGE, _HUGE, _FEW = 100, 1000, 8


class ListTrials:
    def __init__(self, name: str, known: Knowledge) -> None:
        self._name, self._known, self._route = name, known, known.service.routes[name]
        assert self._route.listing is not None
        self._listing, self._paging = self._route.listing, self._route.listing.paging
        paging = self._paging
        self._positions = {paging.page, paging.offset, paging.cursor}
        self._parents = [each for each in self._route.related.values() if each.at and all(map(place_of, each.at))]
        self._bases = values.distinct(
            {source: value for source, value in each.items() if source not in self._positions}
            for each in known.required(name) or [{}]
        )

    def widest(self) -> dict[str, Any]:
        """The inputs that put the most records on one page."""
        inputs = dict(self._bases[0])
        for source, rule in self._listing.filters.items():
            for value in self._known.passed(self._name, source):
                if text_of(value).lower() in pages.EVERYTHING[:3] and text_of(value) in rule.switches:
                    inputs[source] = value
        return inputs | self._sized(self._paging.most or max(self._sizes(), default=_LARGE))

    def _sizes(self) -> list[int]:
        passed = self._known.passed(self._name, self._paging.size) if self._paging.size else []
        return [size for each in passed if isinstance(size := number_of(each), int)]

    def _sized(self, size: int) -> dict[str, Any]:
        return self._given(self._paging.size, size) if self._paging.size else {}

    def _given(self, source: str, value: Any) -> dict[str, Any]:
        return {source: self._known.typed(self._name, source, value)}

    def _paged(self, rank: int, topic: str, inputs: Inputs, most: int | None = None) -> Trial:
        return Trial(rank, self._name, topic, inputs, partial(self._walk, inputs, most))

    def trials(self) -> Iterator[Trial]:
        wide = self.widest()
        yield from self._whole(wide)
        if self._parents:  # filters and orders show best below the parent that has the most
            wide |= self._fullest_parent()
        taken = {self._paging.size, *self._positions, *self._listing.sort_by, *self._route.scope.values()}
        declared = self._known.service.unrecorded.get(self._name, {})
        for source in dict.fromkeys([*self._route.takes, *declared]):
            if source not in taken and place_of(source)[0] in ("query", "body") and source != "body":
                for value in values.distinct(self._filter_values(source)):
                    yield self._paged(2, source, wide | self._given(source, value), 2)
        for choice in self._sorts():
            yield self._paged(2, "sorting", wide | choice, 3)
        yield from self._edges(wide)

    def _whole(self, wide: dict[str, Any]) -> Iterator[Trial]:
        largest = wide | self._sized(self._paging.most or max([_LARGE, *self._sizes()]))
        if not self._parents:
            needed = (*self._route.scope.values(), self._paging.size)
            bare = {source: each for source, each in largest.items() if source in needed or source[:5] != "query"}
            if self._bases[0].keys() - bare.keys():  # every recording may have passed a filter by chance
                yield self._paged(WHOLE, "unfiltered", bare)
            for base in self._bases:
                for inputs in values.distinct([base | largest | _without(base, self._paging.size), base | wide]):
                    yield self._paged(WHOLE if base is self._bases[0] else 1, "whole", inputs)
        for parent in self._parents:
            for key in self._known.keys(parent.table):
                yield self._paged(1, "whole", wide | self._known.naming(self._name, parent.at, key))
            for key in self._known.unused_keys(parent.table):
                yield one_call(1, self._name, "missing", wide | self._known.naming(self._name, parent.at, key))
        for source, rule in self._listing.filters.items():  # a default, or an input that is never left out, hides some
            if rule.absent or source in self._bases[0]:
                for value in self._categories(source, rule):
                    yield self._paged(1, "whole", wide | self._given(source, value))

    def _fullest_parent(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for field, source in self._route.scope.items():
            if place_of(source) and (held := self._known.column(self._route.table, field)):
                found |= self._given(source, max(held, key=held.count))
        return found

    def _walk(self, inputs: Inputs, most: int | None, ask: Ask) -> None:
        shown, count = set[str](), 0
        while most is None or len(shown) < most:
            seen = ask(self._name, inputs)
            items = at(seen.reply.body, *(self._route.shows or ()))
            if seen.failed or not isinstance(items, list) or not items or digest(items) in shown:
                return
            shown.add(digest(items))
            count += len(items)
            if not (following := self._next(seen, items, count)):
                return
            inputs = {**inputs, **following}

    def _next(self, seen: Seen, items: list[Any], count: int) -> dict[str, Any]:
        """The inputs that lead to the next page. Of a link only the query is used, so it cannot lead elsewhere."""
        paging, marks = self._paging, marks_of(self._route, [*self._known.accepted(self._name)[:50], seen])
        more, total = marks.more_in(seen), marks.total_in(seen)
        if more is False or (more is UNKNOWN and total is not UNKNOWN and count >= total):
            return {}
        envelope = {"body": with_value(seen.reply.body, self._route.shows or (), None), "headers": seen.reply.headers}
        onward = [(place, leaf) for place, leaf in leaves(envelope) if "next" in str(place).lower() and leaf]
        for _, leaf in onward:
            if isinstance(leaf, str) and "?" in leaf:
                return self._linked(seen, bodies.last_values(leaf.partition("?")[2].partition("#")[0]))
        if paging.cursor:
            tokens = [token for token, backwards in pages.tokens_in(self._route, seen.reply) if not backwards]
            key = at(items[-1], self._known.start[self._route.table].table.key)
            token = key if paging.cursor_is_key else next(iter(tokens), None)
            return {} if token is None else self._given(paging.cursor, token)
        if paging.page:
            return self._given(paging.page, int(number_of(seen.inputs.get(paging.page)) or paging.first_page) + 1)
        if paging.offset:
            return self._given(paging.offset, count)
        part = "query" if seen.question.method == "GET" else "body"
        for place, leaf in onward:  # no agent turned the page, but `next_cursor` says how to
            if place[0] == "body" and (name := re.sub(r"^next_?(.)", lambda m: m[1].lower(), str(place[-1]))) != "next":
                return self._given(step(part, name), leaf)
        return {}

    def _linked(self, seen: Seen, query: Mapping[str, str]) -> dict[str, Any]:
        """A link has all its parameters in the query. Those that agents pass in the body stay there."""
        in_body = {last_name(each): each for each in (*self._route.takes, *seen.inputs) if each.startswith("body")}
        found: dict[str, Any] = {}
        for name, value in query.items():
            if (source := step("query", name)) in self._route.takes or name not in in_body:
                found[source] = value
            elif in_body[name] in self._positions or in_body[name] not in seen.inputs:
                found |= self._given(in_body[name], value)
        return found

    def _fields(self, source: str, rule: Filter) -> list[str]:
        tests = [*rule.tests, *rule.absent, *(test for each in rule.switches.values() for test in each)]
        tested = [field for test in tests for field in filters.parsed(test).fields]
        named = [each for each in self._known.fields(self._route.table) if words.are_alike(last_name(source), each)]
        passed = {text_of(each).lower() for each in self._known.passed(self._name, source)}
        fields = list(dict.fromkeys(tested if rule.tests else [*named, *tested]))
        holding = [
            field
            for field in fields
            if not passed.isdisjoint(text_of(each).lower() for each in self._known.column(self._route.table, field))
        ]
        return holding or fields[:3]

    def _categories(self, source: str, rule: Filter) -> list[Any]:
        held = [each for field in self._fields(source, rule) for each in self._known.column(self._route.table, field)]
        found = values.distinct([*self._known.passed(self._name, source), *(guards.categories(held) or ())])
        return found if len(found) <= _FEW else []

    def _is_category(self, field: str) -> bool:
        return "." in field and bool(guards.categories(self._known.column(self._route.table, field)))

    def _filter_values(self, source: str) -> Iterator[Any]:
        known, table, rule = self._known, self._route.table, self._listing.filters.get(source, Filter())
        passed, fields = known.passed(self._name, source), self._fields(source, rule)
        kinds = {filters.parsed(test).kind for test in rule.tests}
        held = [values.spread(known.column(table, field), _FEW) for field in fields]
        is_search = (kinds & set(filters.SEARCHES) and not any(map(self._is_category, fields))) or (
            not kinds and re.fullmatch(r"q|query|search|text|terms?|keywords?", words.words(last_name(source)))
        )
        if is_search:
            columns = {field: known.column(table, field) for field in dict.fromkeys([*fields, *known.fields(table)])}
            texts = {field: each for field, each in columns.items() if _is_prose(each)}
            yield from values.in_turn(values.searches(dict(islice(texts.items(), _FEW))), passed[:_FEW])
            yield values.NONSENSE[0]
            return
        if not (passed or fields):  # only OpenAPI names it
            yield 2
        targets = [known.start[table].table.refers.get(field, "") for field in fields]
        referred = [list(islice(known.start[each].rows, 30)) for each in targets if each in known.start]
        yield from values.in_turn(*held, passed[: 2 * _FEW], *referred)
        first = next(iter([*passed, *(value for each in held for value in each)]), None)
        if any("," in text_of(each) for each in passed):
            yield from (",".join(map(text_of, each[:size])) for each in held for size in (2, 3))
        if isinstance(first, bool) or first in ("true", "false"):
            yield from (True, False)
        elif number_of(first) is not None:
            yield from (0, *(values.another(first, number) for number in (1, 2)))
        elif isinstance(first, str) and not seconds_of(first):
            yield from (*["all"] * bool(rule.absent), first.swapcase(), *values.NONSENSE)

    def _sorts(self) -> Iterator[dict[str, Any]]:
        """The recorded choices, and then each field in the spellings that other fields were given in."""
        sources, table = self._listing.sort_by, self._route.table
        fields = [each for each in self._known.fields(table) if "." not in each]
        fields = [each for each in fields if "://" not in text_of(self._known.column(table, each)[0])]
        options: list[list[Any]] = []
        for source in sources:
            passed = self._known.passed(self._name, source)
            spellings = [
                (each, field)
                for each in passed
                for field in fields
                if isinstance(each, str) and re.search(rf"(?<![A-Za-z_]){re.escape(field)}(?![A-Za-z_])", each)
            ]
            made = [each.replace(old, new) for new in fields for each, old in spellings]
            flipped = [_flipped(each, alone=len(sources) == 1 and bool(spellings)) for each in (*passed, *made)]
            options.append([*values.distinct([*passed, *values.in_turn(made, flipped)]), None])
        for choice in islice(product(*options), 100):
            if given := {source: value for source, value in zip(sources, choice, strict=True) if value is not None}:
                yield given

    def _edges(self, wide: dict[str, Any]) -> Iterator[Trial]:
        paging, count = self._paging, len(self._known.start[self._route.table].rows)
        yield self._paged(1, "paging", _without(wide, paging.size), 3)
        yield self._paged(1, "paging", self._bases[0], 2)
        if paging.size:
            for size in dict.fromkeys([count // 2 + 1, count or 1, _HUGE, 1]):
                yield self._paged(2, "paging", wide | self._sized(size), 3)
        for source in filter(None, (paging.page, paging.offset)):
            for far in (count + 2, count + 50):
                yield one_call(2, self._name, "the end", wide | self._given(source, far))
            yield one_call(2, self._name, "the end", _without(wide, paging.size) | self._given(source, 2))


def _without(inputs: Inputs, source: str) -> dict[str, Any]:
    return {name: value for name, value in inputs.items() if name != source}


def _is_prose(held: list[Any]) -> bool:
    if not held or not all(isinstance(each, str) for each in held):
        return False
    return not ("://" in held[0] or seconds_of(held[0]) or number_of(held[0]) is not None)


def _flipped(choice: Any, *, alone: bool) -> Any:
    """The other direction. Only a parameter that stands `alone` has a sign."""
    if not isinstance(choice, str):
        return not choice if isinstance(choice, bool) else choice
    other = {"asc": "desc", "desc": "asc", "ASC": "DESC", "DESC": "ASC"}
    worded = re.sub(r"(?<![A-Za-z])(asc|desc|ASC|DESC)(?=$|ending|ENDING)", lambda found: other[found[0]], choice)
    return worded if worded != choice or not alone else choice[1:] if choice[:1] == "-" else f"-{choice}"
