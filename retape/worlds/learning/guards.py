"""What every successful call had in common. A call that is unlike them all is a miss, since it may be refused."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import combinations, product
from typing import Any

from retape.base.json_values import digest
from retape.worlds.answering.answers import holds
from retape.worlds.answering.scenes import OWN
from retape.worlds.file import Input, Route
from retape.worlds.learning import words, wrappers
from retape.worlds.learning.layout.relations import repeats
from retape.worlds.learning.layout.sites import names_a_record
from retape.worlds.learning.proposing.arithmetic import is_amount
from retape.worlds.learning.proposing.candidates import support
from retape.worlds.learning.walk import Sample
from retape.worlds.questions import last_name, split_name, step
from retape.worlds.rules.builtins import seconds_of
from retape.worlds.rules.expressions import NOT_KNOWN, literal, source_of
from retape.worlds.state import StartTable
from retape.worlds.values import ABSENT, UNKNOWN, Generated, Row, is_number, kind_of, number_of, text_of

_FEW = 6  # values of a category
_DISTINCT = 8  # values of a field, none of them twice, that make it look like a key
_SLUG = re.compile(r"(?=.*[a-z])[a-z0-9]+(-[a-z0-9]+)*")
_OWNER = re.compile(r"(user|author|owner|creator|created_by|sender)(_id)?")
_ALSO = {"fraction": ("whole",), "fraction as text": ("whole as text",)}


def categories(values: list[Any]) -> list[Any] | None:
    """The distinct values, if they are few and each comes up again and again."""
    if not all(
        value is None or isinstance(value, bool) or (isinstance(value, str) and len(value) < 40) for value in values
    ):
        return None
    distinct = sorted(set(values), key=repr)
    return distinct if 0 < len(distinct) <= min(_FEW, len(values) / 2) else None


def column(table: StartTable, name: str) -> list[Any]:
    rows = table.rows.values()
    return [
        value
        for row, _ in zip(rows, range(2000), strict=False)
        if (value := wrappers.unwrapped(row).get(name, ABSENT)) not in (ABSENT, UNKNOWN)
    ]


def inputs(route: Route, good: list[Sample], bad: list[Sample], start: Mapping[str, StartTable]) -> dict[str, Input]:
    keys = {*route.at, *route.scope.values(), *(source for each in route.related.values() for source in each.at)}
    keys |= set(repeats(route, [each.seen for each in good]))
    takes = {}
    for source in sorted({source for each in (*good, *bad) for source in each.seen.inputs}):
        values = [each.seen.inputs[source] for each in good if source in each.seen.inputs]
        kinds = {kind_of(value) for value in values}
        if source in keys:
            kinds |= {kind_of(each.seen.inputs[source]) for each in bad if source in each.seen.inputs}
        kinds |= {more for kind in kinds for more in _ALSO.get(kind, ())}
        if not route.writes and source not in keys:
            kinds |= {kind.replace("whole", "zero") for kind in kinds}
        rule = Input(required=bool(good) and len(values) == len(good), kinds=tuple(sorted(kinds)))
        if not values:
            rule = Input(values=())
        elif source.startswith("header") or (
            source not in keys and (route.does == "read" or _names_the_unknown(route, source))
        ):
            rule = Input(required=rule.required, values=tuple({digest(value): value for value in values}.values()))
        elif route.writes and source not in keys:
            held = column(start[route.table], wrappers.field_for(source)) if route.table else []
            rule = _bounded(rule, last_name(source), values, held)
        takes[source] = rule
    return takes


def _names_the_unknown(route: Route, source: str) -> bool:
    """Whether a write passes the id of something that is in no table, and that it stores nowhere. It may not exist."""
    stored = repr([route.sets, *(each.sets for each in route.related.values())])
    return (
        route.writes
        and names_a_record(source)
        and not re.search("idempoten|request|client|trace|correlation", source, re.IGNORECASE)
        and source not in stored
        and not any(source in at for each in route.related.values() for at in each.at)
        and route.shows is None
    )


def _bounded(rule: Input, name: str, values: list[Any], held: list[Any]) -> Input:
    plain = words.words(name)
    numbers = [number for value in values if (number := number_of(value)) is not None]
    if numbers and len(numbers) == len(values):
        every = numbers + [value for value in held if is_number(value)]
        is_scale = len(set(every)) <= min(_FEW, len(every) / 3)  # such as a rating
        low, high = min(every), max(every)
        return Input(
            rule.required,
            rule.kinds,
            between=(low, high) if is_scale else (min(low * 2, low / 10), max(high * 10, high / 2)),
        )
    is_status = words.STATUS.fullmatch(plain) and all(isinstance(value, str) for value in values)
    if is_status or (
        not words.FREE_TEXT.fullmatch(plain)
        and all(isinstance(value, str) for value in values)
        and categories(values + held)
    ):
        return Input(
            rule.required,
            values=tuple(sorted({*values, *(each for each in held if isinstance(each, str) and not is_status)})),
        )
    lengths = [len(value) for value in (*values, *held) if isinstance(value, str)]
    return Input(rule.required, rule.kinds, longest=max(2 * max(lengths), 50) if lengths else None)


def conditions(route: Route, good: list[Sample], start: Mapping[str, StartTable]) -> tuple[str, ...]:
    if not good:
        return ()
    roles = {name: each for name, each in route.related.items() if each.at}
    found = [
        f"not missing({name})"
        for name, each in roles.items()
        if not each.at[-1].startswith(("old", "keys(")) and not any(sample.scene[name] is None for sample in good)
    ]
    if route.does == "create" and route.at:
        found.append(f"missing({OWN})")
    if not route.writes:
        return tuple(found)
    method = split_name(good[0].seen.route)[0]
    if route.does in ("update", "delete"):
        found += _categories(
            OWN,
            start[route.table],
            good,
            every=method not in ("PATCH", "PUT")
            and not good[0].seen.route.rpartition("/")[2].startswith(("update", "edit", "set")),
        )
        found += _one_owner(start[route.table], good)
    for name, each in roles.items():
        if each.at[-1].startswith(("path", "body", "query")) and not any(
            isinstance(sample.scene[name], list) for sample in good
        ):
            optional = f"{name} == absent or " if any(sample.scene[name] is ABSENT for sample in good) else ""
            found += [optional + condition for condition in _categories(name, start[each.table], good, every=False)]
    changed = {name: (each.table, each.sets) for name, each in roles.items()}
    for name, (table, sets) in (changed | ({OWN: (route.table, route.sets)} if route.does == "update" else {})).items():
        found += _amounts(name, sets or {}, start[table], good)
    for one, other in combinations(roles.values(), 2):
        if one.table == other.table and one.sets and other.sets:
            found.append(f"{one.at[-1]} != {other.at[-1]}")
    if route.does in ("update", "delete") and route.at:
        found += (f"str({each}) == str({route.at[-1]})" for each in repeats(route, [each.seen for each in good]))
    if route.does == "update":
        found += _same_lengths(good)
        found += _first_times(route, good)
    found += _entries([OWN] * (OWN in good[0].scene) + list(roles), good)
    if route.does in ("create", "update"):
        found += _unique(route, good, start[route.table])
    return tuple(dict.fromkeys(found))


def _categories(role: str, table: StartTable, good: list[Sample], *, every: bool) -> Iterator[str]:
    """With `every`, any category counts, and so does whether a field is there. Otherwise only statuses and flags do."""
    before = [wrappers.unwrapped(row) for each in good if isinstance(row := each.scene[role], dict)]
    rows = [*map(wrappers.unwrapped, list(table.rows.values())[:2000]), *before]
    for name in sorted({name for row in rows for name in row if name[:1] != "$" and name != table.table.key}):
        values = [
            value
            for row in rows
            if (value := row.get(name, ABSENT)) is not UNKNOWN and not isinstance(value, Generated)
        ]
        met = [value for row in before if (value := row.get(name, ABSENT)) is not UNKNOWN]
        plain, held = words.words(wrappers.bare(name)), wrappers.expression(role, name)
        is_status = (
            words.STATUS.fullmatch(plain)
            and not plain.endswith("_at")
            and all(isinstance(value, str) for value in values)
        )
        is_category = (
            every
            and categories(values)
            and not words.ID.fullmatch(words.words(name.rpartition(".")[2]))
            and not words.FREE_TEXT.fullmatch(plain)
            and name not in table.table.refers
            and not any(map(seconds_of, values))
        )
        if (
            is_status
            or all(isinstance(value, bool) for value in values)
            or (is_category and len(set(map(repr, values))) > 1)
        ):
            yield f"{held} in {source_of(literal(sorted(set(met), key=repr)))}"
        elif every:
            kinds, had = (
                {kind if kind in ("absent", "null") else "some" for kind in map(kind_of, each)}
                for each in (values, met)
            )
            if "some" not in had and "some" in kinds:
                yield f"kind({held}) in {sorted(had)}"
            elif kinds - had:
                yield f"kind({held}) not in {sorted(kinds - had)}"


def _one_owner(table: StartTable, good: list[Sample]) -> Iterator[str]:
    """If every record that was changed belongs to one user, that may be the caller, who can change no others."""
    before = [wrappers.unwrapped(row) for each in good if isinstance(row := each.scene[OWN], dict)]
    for name in sorted({name for row in before for name in row if _OWNER.fullmatch(words.words(wrappers.bare(name)))}):
        met = [value for row in before if (value := row.get(name, ABSENT)) is not UNKNOWN]
        is_one = met and isinstance(met[0], str | int | dict) and all(each == met[0] for each in met)
        if is_one and name != table.table.key and any(each != met[0] for each in column(table, name)):
            held, owner = wrappers.expression(OWN, name), met[0]
            if isinstance(owner, dict):
                held, owner = step(held, "id"), owner.get("id", ABSENT)
            yield f"{held} == {source_of(literal(owner))}"


def _amounts(role: str, sets: Mapping[str, Any], table: StartTable, good: list[Sample]) -> Iterator[str]:
    """An amount that the request passes may add to a field rather than replace it, and only up to another field."""
    before = [row for each in good if isinstance(row := each.scene[role], dict)]
    given = {source for each in good for source, value in each.seen.inputs.items() if number_of(value) is not None}
    for (name, rule), source in product(sets.items(), sorted(given)):
        own = step(role, name)
        formula = source_of(rule).removesuffix(from_zero := f" if {own} == 0 else unknown")
        is_from_zero = source_of(rule).endswith(from_zero)
        had = [row[name] for row in before if is_number(row.get(name))]
        is_used = rule == NOT_KNOWN or re.search(
            rf"({re.escape(source)}|new\.{re.escape(last_name(source))})\b", formula
        )
        if not had or not is_used or names_a_record(source) or words.sets_field(last_name(source), name):
            continue
        may_add = f"{own} + " in formula or rule == NOT_KNOWN or is_from_zero or not any(had)
        if own not in formula and rule != NOT_KNOWN and not any(had):
            yield f"{own} == 0"
        for limit in sorted(before[0].keys() - sets.keys()) if may_add else ():
            fits = f"{own} + number(given({source}, 0)) <= {step(role, limit)}"
            rows = (row for row in table.rows.values() if is_number(row.get(name)) and is_number(row.get(limit)))
            if (
                is_amount(limit, before[0][limit])
                and all(row[name] <= row[limit] for row in rows)
                and _always(fits, good)
            ):
                yield fits
                has_room = f"{own} < {step(role, limit)}"  # with no amount, a call may take all that is left
                without = [each for each in good if source not in each.seen.inputs]
                if without and _always(has_room, good):
                    yield has_room
                if without and _always(f"{own} == 0", without):
                    yield f"{source} != absent or {own} == 0"


def _always(condition: str, good: list[Sample]) -> bool:
    return support(condition, [(each.scene, True) for each in good]) > 0


def _entries(roles: list[str], good: list[Sample]) -> Iterator[str]:
    """An input that always named an entry of a record, such as one of a user's cards, may have to."""
    sources = {source for each in good for source in each.seen.inputs if all(source in e.seen.inputs for e in good[:9])}
    for source in sorted(each for each in sources if re.search(r"_ids?$", words.words(last_name(each)))):
        key = re.sub(r"s$", "", last_name(source))
        for role in roles:
            row: Row = next((each.scene[role] for each in good if isinstance(each.scene[role], dict)), {})
            for name in (name for name, held in row.items() if isinstance(held, dict | list) and held):
                if _always(condition := f"among({source}, {step(role, name)}, {key!r})", good):
                    yield condition


def _first_times(route: Route, good: list[Sample]) -> Iterator[str]:
    """An action that only ever added a field, such as `pinned_to`, may be refused for a record that has it."""
    passed = {last_name(source) for each in good for source in each.seen.inputs}
    for name in sorted((route.sets or {}).keys() - passed):
        if name[:1] != "$" and _always(condition := f"kind({step(OWN, name)}) in ['absent']", good):
            yield condition


def _same_lengths(good: list[Sample]) -> Iterator[str]:
    """A list of objects that was only ever replaced by one as long may have to be."""
    for source, value in good[0].seen.inputs.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            condition = f"len({source}) == len({step(OWN, last_name(source))})"
            if all(holds(condition, each.scene) for each in good if _is_known(each, last_name(source))):
                yield from [condition] * any(_is_known(each, last_name(source)) for each in good)


def _is_known(sample: Sample, field: str) -> bool:
    return isinstance(row := sample.scene[OWN], dict) and isinstance(row.get(field), list)


def _unique(route: Route, good: list[Sample], table: StartTable) -> Iterator[str]:
    """A value that no two records share may have to stay so. Names that are all like `team-web` may have to be."""
    for source in sorted({source for each in good for source in each.seen.inputs if source.startswith("body")}):
        name = wrappers.field_for(source)
        held = Counter(text_of(value).lower() for value in column(table, name) if isinstance(value, str))
        plain = words.words(wrappers.bare(name))
        is_name = words.ID.fullmatch(plain) or words.NAME.fullmatch(plain) or plain == "title"
        is_code = sum(kind_of(each) == "text" and not seconds_of(each.upper()) for each in held) >= _DISTINCT
        if (
            not (is_name or (is_code and not words.FREE_TEXT.fullmatch(plain)))
            or name in table.table.refers
            or source in route.at
            or not (held or name.partition(".")[0] in (route.sets or {name}))  # no record has such a field
        ):
            continue
        condition = f"seen({route.table!r}, {name!r}, {source})"
        if max(held.values(), default=1) == 1 and not any(holds(condition, each.scene) for each in good):
            yield f"not {condition}"
        texts = [*column(table, name), *(each.seen.inputs[source] for each in good if source in each.seen.inputs)]
        if is_name and len(held) > 2 and all(isinstance(each, str) and _SLUG.fullmatch(each) for each in texts):
            yield f"{source} == slug({source})"
