"""What a write does to the tables: by the rules, as a recording shows, or in ways that nobody knows."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import unquote, urlsplit

from retape.base.json_paths import leaves
from retape.base.json_values import at
from retape.worlds.answering.copies import embedded, field_in, is_naming, update_references
from retape.worlds.answering.scenes import OWN, scope_of
from retape.worlds.file import EVERY_FIELD, NEW_RECORDS, Related, Route
from retape.worlds.forms import Reply
from retape.worlds.questions import Question, inputs_of, outline_of
from retape.worlds.rules.builtins import Scene, seconds_of
from retape.worlds.rules.expressions import fill
from retape.worlds.state import UNSURE, State, blurred, key_in
from retape.worlds.values import ABSENT, UNKNOWN, Generated, Row, UnknownError, is_number, same, text_of

EVERYTHING = "a write that the world does not know"
_MARK = re.compile("status|state|stage|phase|visib|archiv|delet|trash|hidden|active|folder", re.IGNORECASE)


def kind_of_write(name: str, question: Question) -> str:
    """A PATCH of one field may change what a PATCH of another does not."""
    return " ".join([name, *sorted(source for source in inputs_of(question.parts) if source.startswith("body"))])


@lru_cache(maxsize=4096)
def _names_new(rule: str) -> bool:
    return bool(re.search(r"\bnew[._\[]", rule))


def written(before: Row, sets: Mapping[str, Any] | None, table: str, scene: Scene, given: Row | None = None) -> Row:
    """The record after a write. A field whose rule does not work out is unknown.

    `given` is the record as the real service made it. Its ids and times take the place of generated ones.
    """
    if sets is None:
        kept = scene["$state"].start[table].table.key
        return {name: value if name == kept or name[:1] == "$" else UNKNOWN for name, value in before.items()}
    row = before | dict.fromkeys(sets, UNKNOWN)
    inner = {"new": row} | scene
    for name in sorted(sets, key=lambda name: _names_new(str(sets[name]))):
        inner["$field"] = table, name
        try:
            value = fill(rule := sets[name], inner)
        except UnknownError:
            continue
        if isinstance(rule, dict) and isinstance(held := before.get(name), dict) and held.keys() - rule.keys():
            continue  # it has parts that no recorded one had
        real = given.get(name) if given and isinstance(value, Generated) else None
        fits = real is not None and isinstance(real, str) == isinstance(value, str)
        row[name] = real if fits and real != before.get(name) else value
    return {name: value for name, value in row.items() if value is not ABSENT}


def perform(route: Route, scene: Scene, state: State, given: Row | None = None) -> None:
    """Apply the rules, and put the call's own record in the scene as `new`."""
    state.now += 1 + state.dice.fraction(f"{state.now}")
    scene["$state"], table = state, route.table
    if route.does == "create":
        _create(route, scene, state, given)
    elif route.does in ("update", "delete"):
        _change_own(route, scene, state, given)
    elif route.table:
        state.unsettle(route.table, [EVERY_FIELD, NEW_RECORDS])
    for name, related in route.related.items():
        if (sets := sets_on(related, scene)) != {}:
            _change_related(name, related.table, sets, scene, state)
    if route.does == "update" and "new" in scene:  # it may hold a copy of one of those
        scene["new"] = state.held(table, scene["$keys"][OWN][0])
    for name, fields in route.unsettles.items():
        own = (
            state.held(name, key) if name == table and (key := next(iter(scene["$keys"].get(OWN) or ()), "")) else None
        )
        state.unsettle(name, fields)
        if own and EVERY_FIELD not in fields:  # its own record has rules of its own
            state.put(name, key, own)


def sets_on(related: Related, scene: Scene) -> Mapping[str, Any] | None:
    """A request that passes another field may have another effect."""
    is_seen = related.seen_with is None or inputs_of({"body": scene["body"]}).keys() <= set(related.seen_with)
    return related.sets if is_seen else None


def _create(route: Route, scene: Scene, state: State, given: Row | None) -> None:
    table = state.start[route.table].table
    hidden = {name: value for name, value in scope_of(route, scene).items() if name[:1] == "$"}
    row = written(
        hidden, dict.fromkeys(route.omits, "= unknown") if route.sets is None else route.sets, route.table, scene, given
    )
    scene["new"] = row = row | (given or {}) if given and row.get(table.key, UNKNOWN) is UNKNOWN else row
    if row.get(table.key, UNKNOWN) is UNKNOWN:
        state.unsettle(route.table, [NEW_RECORDS])
    else:
        state.put(route.table, key := key_in(table, row), row)
        state.created[route.table, key] = len(state.created)


def _change_own(route: Route, scene: Scene, state: State, given: Row | None) -> None:
    table, keys = route.table, scene["$keys"][OWN]
    if keys is None:
        state.unsettle(table, [EVERY_FIELD])
    for key in keys or ():
        before = state.held(table, key)
        if route.does == "delete":
            state.put(table, key, None)
        elif before is None:
            state.put(table, key, {UNSURE: True})
        else:
            state.put(table, key, scene.setdefault("new", written(before, route.sets, table, scene, given)))
        update_references(table, key, state, deleted=route.does == "delete")


def _change_related(name: str, table: str, sets: Mapping[str, Any] | None, scene: Scene, state: State) -> None:
    if (keys := scene["$keys"][name]) is None:
        state.unsettle(table, [EVERY_FIELD] if sets is None else list(sets))
    for key in keys or ():
        if before := state.held(table, key):
            # Another role may stand for the same record, as when a move leaves its owner as it was.
            current = scene | {name: before} if isinstance(scene[name], dict) else scene
            state.put(table, key, after := written(before, sets, table, current))
            scene[f"new_{name}"] = after
            update_references(table, key, state, deleted=False, names_hold=not any(map(is_naming, sets or ())))


def goes_negative(before: State, after: State) -> str:
    """The field that the write took below zero, if any. Services tend to refuse that."""
    for table, rows in after.changed.items():
        for key, row in rows.items():
            if row and (old := before.held(table, key)) and old is not row:
                for name, value in row.items():
                    if is_number(value) and value < 0 and is_number(old.get(name)) and old[name] >= 0:
                        return name
    return ""


def records_in(route: Route, reply: Reply, scene: Scene) -> Iterator[tuple[str, Row]]:
    """Each record that a successful answer shows, with its key and its hidden fields."""
    table = scene["$state"].start[route.table].table
    hidden = {name: value for name, value in scope_of(route, scene).items() if name[:1] == "$"}
    if route.shows is not None:
        found = at(reply.body, *route.shows)
        records = found if isinstance(found, list) else [found]
    else:
        value = at({"body": reply.body, "headers": reply.headers}, *route.key_at) if route.key_at else None
        if route.key_at == ("headers", "location") and value:
            value = unquote(urlsplit(value).path.rstrip("/").rpartition("/")[2])
        records = [] if value is None else [{table.key: value}]
    for record in records:
        if isinstance(record, dict) and (not table.key or table.key in record):
            row = record | hidden if hidden else record
            yield key_in(table, row), row


def observe(route: Route, reply: Reply, scene: Scene, state: State) -> None:
    """Put what a real answer shows into the tables."""
    if route.shows is None:
        return
    changing = state.start[route.table].table.changing
    for key, record in records_in(route, reply, scene):
        for table, inner, copy in embedded(record, route.table, state):
            if state.held(table, inner) != copy:
                state.put(table, inner, copy)
        held = state.held(route.table, key)
        if held is not record and held != record and (row := merged(held, record, route, changing)) != held:
            state.put(route.table, key, row)


def merged(held: Row | None, record: Row, route: Route, changing: Mapping[str, Any]) -> Row:
    unseen = (*route.omits, *route.may_omit)
    if held is None or UNSURE in held:
        kept = dict.fromkeys(route.omits, UNKNOWN) | {
            k: v for k, v in (held or {}).items() if k[:1] == "$" and k != UNSURE
        }
    else:
        kept = {name: value for name, value in held.items() if name in unseen or name[:1] == "$"}
    row = record | {name: value for name, value in kept.items() if name not in record} if kept else record
    return {name: value for name, value in row.items() if name not in changing} if changing else row


def follow(name: str, route: Route, question: Question, reply: Reply, scene: Scene, state: State) -> None:
    """The real service has answered this call, and not with an error."""
    if route.writes:
        given = next((row for _, row in records_in(route, reply, scene)), None) if route.table else None
        perform(route, scene, state, given)
        state.writes |= {kind_of_write(name, question)}
    observe(route, reply, scene, state)


def lose_track(call: str, route: Route, scene: Scene, state: State) -> None:
    """The write may or may not have happened. `call` is the name of its route."""
    method, template, _ = outline_of(call)
    is_action = method == "POST" and bool(re.search(r"\}[/:]\w[^{]*$", template)) and route.does == "update"
    if (is_action or route.does == "delete") and route.at and scene.get(OWN, UNKNOWN) is None:
        return  # there is no record for it to act on
    state.writes |= {EVERYTHING}
    if route.does == "create":
        state.unsettle(route.table, [NEW_RECORDS])
    elif route.does == "write" and route.table:
        state.unsettle(route.table, [EVERY_FIELD, NEW_RECORDS])
    passed = inputs_of({"body": scene["body"], "query": scene["query"]}).keys()
    accepted = {name for name, rule in route.takes.items() if rule.values != ()}
    # An action that was only recorded where it had nothing to do has not shown what it does.
    was_idle = route.does == "update" and route.sets is not None and all("now(" in str(e) for e in route.sets.values())
    own = {OWN: (route.table, route.sets)} if OWN in scene["$keys"] else {}
    for name, (table, sets) in (
        own | {n: (each.table, sets_on(each, scene)) for n, each in route.related.items()}
    ).items():
        # A request of a new kind may change fields that the recorded ones never did.
        is_usual = sets is not None and (name != OWN or passed <= accepted) and not was_idle
        fields = _at_stake(name, table, sets or {}, scene) if is_usual else None
        fields = [EVERY_FIELD] if name == OWN and route.does != "update" else fields
        if (keys := scene["$keys"][name]) is None and fields != []:
            state.unsettle(table, fields or [EVERY_FIELD])
        for key in (keys or ()) if fields != [] else ():
            if name == OWN and route.does != "delete" and state.held(table, key) is None:  # a PUT may create it
                state.unsettle(table, [NEW_RECORDS])
                state.put(table, key, {UNSURE: True})
            before = state.held(table, key)
            _blur(table, key, fields, scene, state, names_hold=name != OWN and fields is None)
            if name == OWN and route.does == "delete" and before and passed <= accepted:
                state.put(table, key, _perhaps_deleted(before, state.start[table].table.key))
    for table, unsettled in route.unsettles.items():
        state.unsettle(table, unsettled)


def _perhaps_deleted(row: Row, key: str) -> Row:
    """It is gone, or as it was, or only marked as deleted. Its other fields may still keep it out of a list."""
    marks = [
        name
        for name, value in row.items()
        if name[:1] != "$"
        and name != key
        and (type(value) not in (str, int, float) or seconds_of(value) or _MARK.search(name))
    ]
    return row | dict.fromkeys(marks, UNKNOWN) | {UNSURE: True}


def _at_stake(role: str, table: str, sets: Mapping[str, Any], scene: Scene) -> list[str]:
    """The fields that may differ afterwards. One that its rule leaves as it is stays so, be the call refused or not."""
    if not isinstance(before := scene[role], dict):
        return list(sets)
    rehearsal = scene | {"$state": scene["$state"].copy()} | ({} if role == OWN else {"new": UNKNOWN})
    after = written(before, sets, table, rehearsal)
    return [
        name
        for name in sets
        if isinstance(value := after.get(name, ABSENT), Generated) or not same(value, before.get(name, ABSENT))
    ]


def _blur(
    table: str, key: str, fields: list[str] | None, scene: Scene, state: State, *, names_hold: bool = False
) -> None:
    if (row := state.held(table, key)) is not None:
        kept = [state.start[table].table.key]
        state.put(table, key, written(row, None, table, scene) if fields is None else blurred(row, fields, kept))
        update_references(table, key, state, deleted=fields == [EVERY_FIELD], names_hold=names_hold)


def lose_track_of_unknown(question: Question, state: State) -> None:
    """A write on a route that was never recorded. It may have touched what it names, or else anything."""
    state.writes |= {EVERYTHING}
    words = {unquote(each) for each in question.path.split("/")} | {text_of(leaf) for _, leaf in leaves(question.parts)}
    tables = [
        name
        for name in state.start
        if question.path.startswith(name.partition("{")[0].rstrip("/") + "/") or question.path == name
    ]
    named = [(table, word) for table in tables or state.start for word in words if word and state.held(table, word)]
    for table in state.start:
        if not named or not state.start[table].table.key or state.start[table].table.within:
            state.unsettle(
                table,
                [EVERY_FIELD] if not tables or table in tables or not state.start[table].table.key else [NEW_RECORDS],
            )
        elif table not in {each for each, _ in named}:
            state.unsettle(table, [NEW_RECORDS])
    referred = [
        (target, text_of(field_in(row, field)))
        for table, key in named
        if (row := state.held(table, key))
        for field, target in state.start[table].table.refers.items()
        if target in state.start
    ]
    others = [(table, word) for table in state.start for word in words - set(question.path.split("/")) if word]
    for table, key in dict.fromkeys([*named, *referred, *others]):
        _blur(table, key, [EVERY_FIELD], {"$state": state}, state)
