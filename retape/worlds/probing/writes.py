"""Trials that write: variations of the recorded writes, with reads around them that show their effects.

A trial creates the record that it changes, wherever a recorded route can, and deletes it at the end. A record that
the trial did not create is never deleted.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any, NamedTuple

from retape.base.dice import Dice
from retape.worlds.answering import effects
from retape.worlds.answering.scenes import scene_of
from retape.worlds.episodes import Seen
from retape.worlds.file import Route
from retape.worlds.learning import guards, words
from retape.worlds.probing import values
from retape.worlds.probing.knowledge import Knowledge, field_for, is_named
from retape.worlds.probing.lists import ListTrials
from retape.worlds.probing.requests import parts_of, place_of
from retape.worlds.probing.trials import Ask, Inputs, NoAnswerError, Trial
from retape.worlds.questions import Question, last_name, split_name
from retape.worlds.state import State
from retape.worlds.values import ABSENT, Row, UnknownError, kind_of, number_of, text_of

_WATCHED, _MODELS = 3, 12  # trials on each route that read all that it may touch; records to imitate
Call = tuple[str, dict[str, Any]]


class Plan(NamedTuple):
    inputs: dict[str, Any]
    model: int = 0  # which of the table's model records the trial's own imitates
    before: tuple[Call, ...] = ()  # writes that bring the record into another state
    exact: tuple[str, ...] = ()  # inputs that are sent as they are, even if that is a duplicate or names no record
    watched: bool = False


def can_try(name: str, known: Knowledge) -> bool:
    """A write that names no record, such as one that clears a table or sends a message, is never repeated."""
    route = known.service.routes[name]
    if not known.accepted(name):
        return False
    if route.does == "delete":
        return is_named(route) and bool(_creator(route.table, known))
    names_others = any(each.at and place_of(each.at[-1]) for each in route.related.values())
    is_removal = split_name(name)[0] == "DELETE" or not words.DELETING.isdisjoint(words.verb_and_noun(name)[0])
    if is_removal:
        return is_named(route) and bool(_creator(route.table, known))
    return route.does == "create" or is_named(route) or names_others


def _creator(table: str, known: Knowledge) -> str:
    routes = known.service.routes.items()
    return next((name for name, r in routes if r.does == "create" and r.table == table and known.accepted(name)), "")


class WriteTrials:
    def __init__(self, name: str, known: Knowledge, numbers: Iterator[int]) -> None:
        """Each value that must be unique takes one of the `numbers`."""
        self._name, self._known, self._route, self._numbers = name, known, known.service.routes[name], numbers
        self._shapes = _shapes(name, known)

    def trials(self) -> Iterator[Trial]:
        for rank, topic, plan in self._plans():
            yield Trial(rank, self._name, topic, plan, partial(self._run, plan))

    def _run(self, plan: Plan, ask: Ask) -> None:
        _Run(self._known, ask, self._numbers).perform(self._name, plan)

    def _plans(self) -> Iterator[tuple[int, str, Plan]]:
        name, route, known, shapes = self._name, self._route, self._known, self._shapes
        for number in range(max(_WATCHED, len(shapes))):
            inputs = shapes[number % len(shapes)]
            yield 0, "effects", Plan(inputs, number, watched=number < _WATCHED)
        usual = shapes[0]
        roles = [(route.table, route.at)] * (is_named(route) and route.does != "create")
        for table, sources in [*roles, *((each.table, each.at) for each in route.related.values())]:
            for key in known.unused_keys(table) if sources and place_of(sources[-1]) else ():
                missing = known.naming(name, sources, key)
                yield 1, f"missing {table}", Plan(usual | missing, exact=tuple(missing))
        if route.does in ("update", "delete") and is_named(route):
            yield 1, "again", Plan(usual, before=((name, usual),))
            for number, call in enumerate(self._changes_of_state()):
                for inputs in shapes[:3]:
                    yield 1, "states", Plan(inputs, number, before=(call,))
            for number in range(len(_models(route.table, known))):
                yield 2, "records", Plan(shapes[number % len(shapes)], number)
        yield from self._variations()

    def _changes_of_state(self) -> Iterator[Call]:
        for name, route in self._known.service.routes.items():
            if route.does == "update" and route.table == self._route.table and is_named(route):
                for inputs in _shapes(name, self._known) if can_try(name, self._known) else ():
                    given = [last_name(each) for each in inputs if each not in route.at]
                    if split_name(name)[0] not in ("PUT", "PATCH") or any(map(words.STATUS.fullmatch, given)):
                        yield name, inputs

    def _variations(self) -> Iterator[tuple[int, str, Plan]]:
        name, route, known = self._name, self._route, self._known
        full = {source: value for each in reversed(self._shapes) for source, value in each.items()}
        fixed = {
            source: value for source, value in full.items() if source in route.at or source[:4] in ("path", "head")
        }
        siblings = [other for other, each in known.service.routes.items() if each.writes and each.table == route.table]
        if split_name(name)[0] == "PATCH":  # it is likely to take what creating the record takes
            for other in (each for each in siblings if known.service.routes[each].does == "create"):
                for inputs in _shapes(other, known):
                    full = {source: value for source, value in inputs.items() if source.startswith("body")} | full
        models = count()
        for source in (each for each in full if each not in fixed):
            base = next((each for each in self._shapes if source in each), fixed | {source: full[source]})
            passed = values.distinct(value for other in (name, *siblings) for value in known.passed(other, source))
            held = known.column(route.table, last_name(source))
            rest = {each: value for each, value in base.items() if each != source}
            if rest.keys() - fixed.keys() or route.does == "create":
                yield 1, "left out", Plan(rest, next(models))
            if route.does == "update":
                yield 1, "alone", Plan(fixed | {source: full[source]}, next(models))
            typed = (values.like(each, full[source]) for each in values.spread(held, 6))
            for value in values.distinct(values.in_turn(values.spread(passed, 6), typed)):
                yield 2, source, Plan(base | {source: value}, next(models))
            if held and _is_unique(route, source):
                for value in values.spread(held, 2):
                    yield 1, "duplicate", Plan(base | {source: values.like(value, full[source])}, exact=(source,))
            refused = [
                each.seen.inputs[source]
                for other in siblings
                for each in known.examples[other]
                if each.seen.failed and source in each.seen.inputs
            ]
            is_category = bool(guards.categories([*passed, *held])) and not words.FREE_TEXT.fullmatch(last_name(source))
            odd = [each for each in refused if each not in passed and _is_odd(each, passed, is_category=is_category)]
            for value in values.distinct([*odd[:3], *_mistakes(full[source], is_category=is_category)]):
                yield 2, f"mistakes in {source}", Plan(base | {source: value}, exact=(source,))


def _shapes(name: str, known: Knowledge) -> list[dict[str, Any]]:
    """The inputs of one recorded call for each set of names and statuses."""

    def shape(seen: Seen) -> frozenset[str]:
        return frozenset(
            f"{source} {value}" if words.STATUS.fullmatch(last_name(source)) else source
            for source, value in seen.inputs.items()
        )

    return list({shape(each): each.inputs for each in reversed(known.accepted(name))}.values())[::-1][:_MODELS]


def _models(table: str, known: Knowledge) -> list[Row]:
    """A few records that have every value of every category between them."""
    fields = [each for each in known.fields(table) if "." not in each and guards.categories(known.column(table, each))]
    met, found = set[tuple[str, str]](), list[Row]()
    for row in known.rows(table):
        if not (own := {(field, text_of(row.get(field))) for field in fields}) <= met or len(found) < _WATCHED:
            met |= own
            found.append(row)
    return found[:_MODELS]


def _is_unique(route: Route, source: str) -> bool:
    conditions = [*route.only_if, *(case.when for case in route.errors)]
    is_key = route.does == "create" and route.at[-1:] == (source,)
    return is_key or any(f", {source})" in each and ("seen(" in each or "taken(" in each) for each in conditions)


def _is_odd(value: Any, passed: list[Any], *, is_category: bool) -> bool:
    """Whether this value, and not another of the same call, is likely to be why it was refused."""
    numbers = [number for each in passed if (number := number_of(each)) is not None]
    if numbers and (number := number_of(value)) is not None:
        return not min(numbers) <= number <= max(numbers)
    return is_category or isinstance(value, list) or kind_of(value) not in set(map(kind_of, passed))


def _mistakes(usual: Any, *, is_category: bool) -> list[Any]:
    if number_of(usual) is not None:
        return [values.like(-1, usual), values.NONSENSE[0], values.like(0, usual)]
    return ["", *values.NONSENSE * is_category] if isinstance(usual, str) else []


class _Run:
    """One trial as it is performed."""

    def __init__(self, known: Knowledge, ask: Ask, numbers: Iterator[int]) -> None:
        self._known, self._ask, self._numbers, self._routes = known, ask, numbers, known.service.routes
        self._state = State(known.start, Dice(), 0)  # with the trial's own records
        self._own: list[tuple[str, str]] = []

    def perform(self, name: str, plan: Plan) -> None:
        route = self._routes[name]
        try:
            is_missing = route.does != "create" and any(source in plan.exact for source in route.at)
            key = "" if is_missing or route.does == "create" or not is_named(route) else self._subject(name, plan.model)
            for other, inputs in plan.before:
                self._write(other, self._aimed(other, inputs, key), watched=False)
            inputs = self._aimed(name, plan.inputs, key, plan.exact)
            if is_missing:
                self._confirm_missing(route, self._keys(name, inputs)[0][1])
            self._write(name, inputs, watched=plan.watched)
        finally:
            self._clean_up()

    def _subject(self, name: str, model: int) -> str:
        """The key of the record to write to."""
        table = self._routes[name].table
        if _creator(table, self._known):
            return self._create(table, model)
        if not (keys := list(self._known.start[table].rows)):
            raise NoAnswerError
        return keys[next(self._numbers) % len(keys)]

    def _create(self, table: str, model: int) -> str:
        name = _creator(table, self._known)
        inputs = {source: value for each in _shapes(name, self._known) for source, value in each.items()}
        models = _models(table, self._known)
        for source, usual in inputs.items() if models else ():
            if (value := field_for(source, models[model % len(models)])) not in (ABSENT, "") and source[:4] == "body":
                inputs[source] = values.like(value, usual)
        for attempt in (inputs, _shapes(name, self._known)[0]):
            aimed, made = self._aimed(name, attempt, ""), len(self._own)
            self._write(name, aimed, watched=False)
            if self._own[made:]:
                return self._own[-1][1]
        raise NoAnswerError

    def _aimed(self, name: str, inputs: Inputs, key: str, exact: tuple[str, ...] = ()) -> dict[str, Any]:
        """The inputs, naming the trial's own records, and with new values where two records cannot share one."""
        route, known = self._routes[name], self._known
        aimed = {
            source: values.another(value, next(self._numbers))
            if source not in exact and _is_unique(route, source)
            else value
            for source, value in inputs.items()
        }
        for related in route.related.values():
            source = related.at[-1] if related.at else ""
            if source not in aimed or source in exact or (key and source in route.at):
                continue
            is_subject = source.startswith("path") or route.does == "write"
            if is_subject and related.table != route.table and _creator(related.table, known):
                aimed |= known.naming(name, related.at, self._create(related.table, 0))
            elif len(related.at) == 1 and not isinstance(aimed[source], list):
                keys = known.start[related.table].rows
                if keys and text_of(aimed[source]) not in keys:  # the recorded run had created it
                    aimed |= known.naming(name, related.at, next(iter(keys)))
        return aimed | known.naming(name, route.at, key) if key else aimed

    def _confirm_missing(self, route: Route, key: str) -> None:
        """Somebody else may have made a record under that key since the table was read."""
        if not (reader := self._known.reader(route.table, key)) or not self._ask(*reader).failed:
            raise NoAnswerError

    def _scene(self, name: str, inputs: Inputs) -> dict[str, Any]:
        return scene_of(self._routes[name], Question(*split_name(name), parts_of(inputs), False), self._state)

    def _keys(self, name: str, inputs: Inputs) -> list[tuple[str, str]]:
        """The table and key of the call's own record, and then of those that it refers to."""
        route = self._routes[name]
        return [
            (route.related[role].table if role in route.related else route.table, key)
            for role, keys in self._scene(name, inputs)["$keys"].items()
            for key in (keys or ())[:2]
        ]

    def _write(self, name: str, inputs: Inputs, *, watched: bool) -> None:
        route, touched = self._routes[name], self._keys(name, inputs)
        is_unclear = any(each.sets is None or "unknown" in str(each.sets) for each in route.related.values())
        around = (
            self._readers(touched, [route.table, *route.unsettles] if watched else []) if watched or is_unclear else []
        )
        for call in around:
            self._read(call)
        seen = self._ask(name, inputs)
        if seen.failed:
            return
        shown = self._note(name, seen)
        if shown and (route.does == "create" or (seen.reply.status == 201 and split_name(name)[0] == "PUT")):
            self._own.append(made := (route.table, shown[0]))
            around += [*self._readers([made], []), *self._below(*made)] if watched or route.shows is None else []
        elif route.does == "delete":
            self._own = [each for each in self._own if each not in touched[:1]]
        elif route.shows is None and not around:
            around = self._readers(touched[:1], [])
        for call in values.distinct(around):
            self._read(call)

    def _note(self, name: str, seen: Seen) -> list[str]:
        route, keys = self._routes[name], []
        with suppress(UnknownError):
            for key, row in (
                effects.records_in(route, seen.reply, self._scene(name, seen.inputs)) if route.table else ()
            ):
                self._state.put(route.table, key, row)
                keys.append(key)
        return keys

    def _read(self, call: Call) -> None:
        with suppress(NoAnswerError):
            self._ask(*call)

    def _readers(self, records: list[tuple[str, str]], tables: list[str]) -> list[Call]:
        """Calls that show these records, and the first page of these tables."""
        found = [self._known.reader(*each) or self._list(*each) for each in records]
        within = dict(reversed(records))
        for table in filter(None, tables):
            key = within.get(table) or next(iter(self._known.start[table].rows), "")
            found.append(self._list(table, key, records) or self._known.reader(table, key))
        return values.distinct(filter(None, found))

    def _list(self, table: str, key: str, parents: list[tuple[str, str]] | None = None) -> Call | None:
        known = self._known
        for name, route in self._routes.items():
            if route.listing and route.table == table and known.accepted(name):
                scope = [route.scope.get(each, "unknown") for each in known.start[table].table.within]
                inputs = ListTrials(name, known).widest() | (known.naming(name, scope, key) if key else {})
                for related in route.related.values():
                    if parent := dict(parents or ()).get(related.table):
                        inputs |= known.naming(name, related.at, parent)
                return name, inputs
        return None

    def _below(self, table: str, key: str) -> Iterator[Call]:
        for name, route in self._routes.items():
            for related in route.related.values() if route.listing and self._known.accepted(name) else ():
                if related.table == table and related.at and all(map(place_of, related.at)):
                    yield name, ListTrials(name, self._known).widest() | self._known.naming(name, related.at, key)

    def _clean_up(self) -> None:
        for table, key in reversed(self._own):
            for name, route in self._routes.items():
                if route.does == "delete" and route.table == table and can_try(name, self._known):
                    with suppress(NoAnswerError):
                        self._ask(name, self._known.required(name)[0] | self._known.naming(name, route.at, key))
                    break
