"""How a write is tried: on a record of the trial's own, with reads around it that show its effects.

A trial creates the record that it changes, wherever a recorded route can, and deletes it at the end. A record that
the trial did not create is never deleted.
"""

from collections.abc import Iterator
from contextlib import suppress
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
from retape.worlds.probing.trials import Ask, Inputs, NoAnswerError
from retape.worlds.questions import Question, last_name, split_name
from retape.worlds.state import State
from retape.worlds.values import ABSENT, Row, UnknownError, text_of

_FEWEST_MODELS, _MODELS = 3, 12  # records, or recorded calls, to imitate
Call = tuple[str, dict[str, Any]]


class Plan(NamedTuple):
    inputs: dict[str, Any]
    model: int = 0  # which of the table's model records the trial's own imitates
    before: tuple[Call, ...] = ()  # writes that bring the record into another state
    exact: tuple[str, ...] = ()  # inputs that are sent as they are, even if that is a duplicate or names no record
    watched: bool = False
    is_missing: bool = False  # the `exact` inputs are meant to name no record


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


def shapes_of(name: str, known: Knowledge) -> list[dict[str, Any]]:
    """The inputs of one recorded call for each set of names and statuses."""

    def shape(seen: Seen) -> frozenset[str]:
        return frozenset(
            f"{source} {value}" if words.STATUS.fullmatch(last_name(source)) else source
            for source, value in seen.inputs.items()
        )

    return list({shape(each): each.inputs for each in reversed(known.accepted(name))}.values())[::-1][:_MODELS]


def models_of(table: str, known: Knowledge) -> list[Row]:
    """A few records that have every value of every category between them."""
    fields = [each for each in known.fields(table) if "." not in each and guards.categories(known.column(table, each))]
    met, found = set[tuple[str, str]](), list[Row]()
    for row in known.rows(table):
        if not (own := {(field, text_of(row.get(field))) for field in fields}) <= met or len(found) < _FEWEST_MODELS:
            met |= own
            found.append(row)
    return found[:_MODELS]


def is_unique(route: Route, source: str) -> bool:
    conditions = [*route.only_if, *(case.when for case in route.errors)]
    is_key = route.does == "create" and route.at[-1:] == (source,)
    return is_key or any(f", {source})" in each and ("seen(" in each or "taken(" in each) for each in conditions)


class Performance:
    """One trial as it is performed."""

    def __init__(self, known: Knowledge, ask: Ask, numbers: Iterator[int]) -> None:
        self._known, self._ask, self._numbers, self._routes = known, ask, numbers, known.service.routes
        self._state = State(known.start, Dice(), 0)  # with the trial's own records
        self._own: list[tuple[str, str]] = []

    def perform(self, name: str, plan: Plan) -> None:
        route = self._routes[name]
        try:
            names_none = route.does != "create" and any(source in plan.exact for source in route.at)
            key = "" if names_none or route.does == "create" or not is_named(route) else self._subject(name, plan.model)
            for other, inputs in plan.before:
                self._write(other, self._aimed(other, inputs, key))
            inputs = self._aimed(name, plan.inputs, key, plan.exact)
            for table, absent in self._keys(name, inputs, only=plan.exact) if plan.is_missing else ():
                self._confirm_missing(table, absent)
            self._write(name, inputs, is_tested=not plan.exact, watched=plan.watched)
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
        inputs = {source: value for each in shapes_of(name, self._known) for source, value in each.items()}
        models = models_of(table, self._known)
        for source, usual in inputs.items() if models else ():
            if (value := field_for(source, models[model % len(models)])) not in (ABSENT, "") and source[:4] == "body":
                inputs[source] = values.like(value, usual)
        for attempt in (inputs, shapes_of(name, self._known)[0]):
            aimed, made = self._aimed(name, attempt, ""), len(self._own)
            self._write(name, aimed)
            if self._own[made:]:
                return self._own[-1][1]
        raise NoAnswerError

    def _aimed(self, name: str, inputs: Inputs, key: str, exact: tuple[str, ...] = ()) -> dict[str, Any]:
        """The inputs, naming the trial's own records, and with new values where two records cannot share one."""
        route, known = self._routes[name], self._known
        aimed = {
            source: values.another(value, next(self._numbers))
            if source not in exact and is_unique(route, source)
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

    def _confirm_missing(self, table: str, key: str) -> None:
        """A key that was made up may be that of a record which no answer has shown."""
        reader = self._known.reader(table, key)
        if not (self._ask(*reader).failed if reader else self._state.row(table, key) is None):
            raise NoAnswerError

    def _scene(self, name: str, inputs: Inputs) -> dict[str, Any]:
        return scene_of(self._routes[name], Question(*split_name(name), parts_of(inputs), False), self._state)

    def _keys(self, name: str, inputs: Inputs, only: tuple[str, ...] = ()) -> list[tuple[str, str]]:
        """The table and key of the call's own record, and then of those that it refers to, or that `only` names."""
        route, found = self._routes[name], []
        for role, keys in self._scene(name, inputs)["$keys"].items():
            rule = route.related.get(role, route)
            if not only or (rule.at and rule.at[-1] in only):
                found += [(rule.table, key) for key in (keys or ())[:2]]
        return found

    def _unclear(self, name: str, inputs: Inputs) -> list[tuple[str, str]]:
        """The other records on which nothing says what this write does."""
        scene, found = self._scene(name, inputs), []
        for role, related in self._routes[name].related.items():
            if (sets := effects.sets_on(related, scene)) is None or "unknown" in str(sets):
                found += [(related.table, key) for key in (scene["$keys"][role] or ())[:2]]
        return found

    def _write(self, name: str, inputs: Inputs, *, is_tested: bool = False, watched: bool = False) -> None:
        route, touched = self._routes[name], self._keys(name, inputs)
        if watched:
            around = self._readers(touched, [route.table, *route.unsettles])
        else:
            around = self._readers(self._unclear(name, inputs), []) if is_tested else []
        if route.does == "create" and is_named(route) and touched:
            self._confirm_missing(*touched[0])
        for call in around:
            self._read(call)
        seen = self._ask(name, inputs)
        if seen.failed:
            return
        shown = self._note(name, seen)
        is_new = shown and shown[0] not in self._known.start[route.table].rows  # creating may find an existing one
        if is_new and (route.does == "create" or (seen.reply.status == 201 and split_name(name)[0] == "PUT")):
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
