"""The values that a route's expressions can name: the request, its record, and the records that it refers to."""

from contextlib import suppress
from typing import Any

from retape.worlds.answering.copies import current
from retape.worlds.file import Related, Route
from retape.worlds.questions import Question
from retape.worlds.rules import filters
from retape.worlds.rules.builtins import Scene
from retape.worlds.rules.expressions import evaluate, fill
from retape.worlds.state import State, key_of
from retape.worlds.values import ABSENT, UNKNOWN, Row, UnknownError, text_of

OWN = "old"  # the name of the call's own record, as it was before the call


def scene_of(route: Route, question: Question, state: State) -> Scene:
    """A record is None if it does not exist, and UNKNOWN if that is not known. `$keys` has the keys by name."""
    keys: dict[str, list[str] | None] = {}  # None: unknown
    scene: Scene = {**question.parts, "$state": state, "$keys": keys}
    if route.table and route.does not in ("list", "write") and (route.at or route.does != "create"):
        if route.at or not state.start[route.table].table.key:
            _bind(scene, OWN, Related(route.table, route.at), state)
        else:
            _search(scene, route, state)
        if (
            isinstance(row := scene[OWN], dict)
            and route.scope
            and route.does != "create"
            and not _in_scope(row, route, scene)
        ):
            scene[OWN] = UNKNOWN
    for name, related in route.related.items():
        _bind(scene, name, related, state)
    return scene


def _bind(scene: Scene, name: str, related: Related, state: State) -> None:
    try:
        parts = [evaluate(each, scene) for each in related.at]
    except UnknownError:
        scene[name], scene["$keys"][name] = UNKNOWN, None
        return
    if ABSENT in parts or None in parts:
        scene[name], scene["$keys"][name] = ABSENT, []
    elif parts and isinstance(parts[-1], list):
        keys = scene["$keys"][name] = [key_of([*parts[:-1], each]) for each in parts[-1]]
        rows = [state.row(related.table, key) for key in keys]
        scene[name] = UNKNOWN if UNKNOWN in rows and None not in rows else rows
    else:
        scene["$keys"][name] = [key := key_of(parts)]
        scene[name] = state.row(related.table, key)


def scope_of(route: Route, scene: Scene) -> dict[str, str]:
    return {field: text_of(evaluate(source, scene)) for field, source in route.scope.items()} if route.scope else {}


def _in_scope(row: Row, route: Route, scene: Scene) -> bool:
    with suppress(UnknownError):
        return all(text_of(filters.value_at(row, field)) == value for field, value in scope_of(route, scene).items())
    return False


def _search(scene: Scene, route: Route, state: State) -> None:
    """The record is named by other fields than its key, such as an email address."""
    scene[OWN], scene["$keys"][OWN] = UNKNOWN, None
    with suppress(UnknownError):
        wanted = {field: value.lower() for field, value in scope_of(route, scene).items()}
        rows = state.rows(route.table).items()
        found = [
            key for key, row in rows if all(text_of(filters.value_at(row, f)).lower() == v for f, v in wanted.items())
        ]
        if len(found) == 1 or (not found and state.knows_all(route.table, {})):
            scene[OWN], scene["$keys"][OWN] = state.row(route.table, found[0]) if found else None, found


def shown(row: Row, route: Route, scene: Scene) -> dict[str, Any]:
    """The record as this route shows it."""
    row = current(row, route.table, scene["$state"])
    for name in route.may_omit:
        if name in row:
            raise UnknownError(f"no recording says whether this answer holds `{name}`")
    record = {name: value for name, value in row.items() if name[:1] != "$"}
    for name in route.omits:
        record.pop(name, None)
    for name, template in scene["$state"].start[route.table].table.changing.items():
        if name not in route.omits:
            record[name] = fill(template, scene)
    if "$unsure" in row:
        raise UnknownError("it does not know whether one of the records still exists")
    if UNKNOWN in record.values():
        name = next(name for name, value in record.items() if value is UNKNOWN)
        raise UnknownError(f"it does not know the record's `{name}`")
    return record
