"""Which writes to try: variations of the recorded ones."""

from collections.abc import Iterator
from functools import partial
from itertools import count
from typing import Any

from retape.worlds.learning import guards, words
from retape.worlds.probing import values
from retape.worlds.probing.knowledge import Knowledge, is_named
from retape.worlds.probing.performing import Call, Performance, Plan, can_try, is_unique, models_of, shapes_of
from retape.worlds.probing.requests import place_of
from retape.worlds.probing.trials import Ask, Trial
from retape.worlds.questions import last_name, split_name
from retape.worlds.values import kind_of, number_of

_WATCHED = 3  # trials on each route that read all that it may touch


class WriteTrials:
    def __init__(self, name: str, known: Knowledge, numbers: Iterator[int]) -> None:
        """Each value that must be unique takes one of the `numbers`."""
        self._name, self._known, self._route, self._numbers = name, known, known.service.routes[name], numbers
        self._shapes = shapes_of(name, known)

    def trials(self) -> Iterator[Trial]:
        for rank, topic, plan in self._plans():
            yield Trial(rank, self._name, topic, plan, partial(self._run, plan))

    def _run(self, plan: Plan, ask: Ask) -> None:
        Performance(self._known, ask, self._numbers).perform(self._name, plan)

    def _plans(self) -> Iterator[tuple[int, str, Plan]]:
        name, route, known, shapes = self._name, self._route, self._known, self._shapes
        for number in range(max(_WATCHED, len(shapes))):
            inputs = shapes[number % len(shapes)]
            yield 2 * bool(number), "effects", Plan(inputs, number, watched=number < _WATCHED)
        usual = shapes[0]
        roles = [(route.table, route.at)] * (is_named(route) and route.does != "create")
        for table, sources in [*roles, *((each.table, each.at) for each in route.related.values())]:
            for key in known.unused_keys(table) if sources and place_of(sources[-1]) else ():
                missing = known.naming(name, sources, key)
                yield 1, f"missing {table}", Plan(usual | missing, exact=tuple(missing), is_missing=True)
        if route.does in ("update", "delete") and is_named(route):
            yield 1, "again", Plan(usual, before=((name, usual),))
            for number, call in enumerate(self._changes_of_state()):
                for inputs in shapes[:3]:
                    yield 1, "states", Plan(inputs, number, before=(call,))
            for number in range(len(models_of(route.table, known))):
                yield 2, "records", Plan(shapes[number % len(shapes)], number)
        yield from self._variations()

    def _needs_any(self, sources: set[str]) -> bool:
        """Whether one of these inputs was in every call that succeeded."""
        return any(rule.required for source, rule in self._route.takes.items() if source in sources)

    def _changes_of_state(self) -> Iterator[Call]:
        for name, route in self._known.service.routes.items():
            if route.does == "update" and route.table == self._route.table and is_named(route):
                for inputs in shapes_of(name, self._known) if can_try(name, self._known) else ():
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
                for inputs in shapes_of(other, known):
                    full = {source: value for source, value in inputs.items() if source.startswith("body")} | full
        models = count()
        for source in (each for each in full if each not in fixed):
            base = next((each for each in self._shapes if source in each), fixed | {source: full[source]})
            passed = values.distinct(value for other in (name, *siblings) for value in known.passed(other, source))
            held = known.column(route.table, last_name(source))
            rest = {each: value for each, value in base.items() if each != source}
            if rest.keys() - fixed.keys() or route.does == "create":
                yield 1, "left out", Plan(rest, next(models))
            if route.does == "update" and (split_name(name)[0] == "PATCH" or not self._needs_any(rest.keys() - fixed)):
                yield 1, "alone", Plan(fixed | {source: full[source]}, next(models))
            typed = (values.like(each, full[source]) for each in values.spread(held, 6))
            for value in values.distinct(values.in_turn(values.spread(passed, 6), typed)):
                yield 2, source, Plan(base | {source: value}, next(models))
            if held and is_unique(route, source):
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


def _is_odd(value: Any, passed: list[Any], *, is_category: bool) -> bool:
    """Whether this value, and not another of the same call, is likely to be why it was refused."""
    numbers = [number for each in passed if (number := number_of(each)) is not None]
    if numbers and (number := number_of(value)) is not None:
        return not min(numbers) <= number <= max(numbers)
    return is_category or isinstance(value, list) or kind_of(value) not in set(map(kind_of, passed))


def _mistakes(usual: Any, *, is_category: bool) -> list[Any]:
    if isinstance(usual, list) and usual and not isinstance(usual[0], dict | list):
        return [[values.NONSENSE[0]], []]
    if number_of(usual) is not None:
        return [values.like(-1, usual), values.NONSENSE[0], values.like(0, usual)]
    return ["", *values.NONSENSE * is_category] if isinstance(usual, str) else []
