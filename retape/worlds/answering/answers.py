"""The answer to one call, from a route's rules or from its recorded answers. Either raises UnknownError."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from retape.worlds import forms
from retape.worlds.answering import effects, pages
from retape.worlds.answering.scenes import OWN, scene_of, shown
from retape.worlds.file import EVERY_WRITE, Answer, Case, Input, Route
from retape.worlds.forms import Reply
from retape.worlds.questions import Question
from retape.worlds.rules.builtins import Scene
from retape.worlds.rules.expressions import MisfitError, evaluate, fill
from retape.worlds.state import State
from retape.worlds.values import ABSENT, UNKNOWN, Row, UnknownError, kind_of, number_of, same

_ON_STATE = re.compile(
    r"(?P<field>(?P<role>\w+)[.\[]\S*(?:(?i:status|state|stage|phase)(?:'])?|(?= in \[(?:True|False)\]))) in \["
)


class Said(NamedTuple):
    reply: Reply  # it may hold generated values
    state: State  # after the call. The one before is unchanged.
    rule: str  # which part of the route answered


class _Existing(dict[str, Any]):
    """A parent of which nothing is known but that it has records, and so exists."""

    def get(self, *_: Any) -> Any:
        return UNKNOWN


def answer(
    name: str, route: Route, question: Question, inputs: dict[str, Any], state: State, given: Row | None = None
) -> Said:
    """`inputs` are those of the question. `given` is as for `effects.written`."""
    try:
        return by_rules(name, route, question, inputs, state, given)
    except UnknownError:
        if said := _from_memory(name, route, question, inputs, state):
            return said
        raise


def _from_memory(name: str, route: Route, question: Question, inputs: dict[str, Any], state: State) -> Said | None:
    holds = (
        EVERY_WRITE in route.survives
        or state.writes <= set(route.survives)
        or (name.startswith("mcp:") and not name.startswith("mcp:resources/read"))
    )
    if route.shows is not None and not route.writes and not _is_as_recorded(route, question, state):
        return None
    if not (holds or (route.table and not route.writes and not route.related and state.is_untouched(route.table))):
        return None
    for number, memo in enumerate(route.recorded):
        if memo.inputs == inputs:
            reply = Reply(memo.answer.status, memo.answer.headers, memo.answer.body, memo.answer.form)
            after = state.copy()
            if not forms.is_error(reply):
                scene = scene_of(route, question, after)
                pages.note_cursors(route, inputs, reply, scene)
                if route.writes:
                    effects.follow(name, route, question, reply, scene, after)
            return Said(reply, after, f"recorded[{number}]")
    return None


def _is_as_recorded(route: Route, question: Question, state: State) -> bool:
    """Whether the records that a read shows are. A write that left one recorded page alone may change another."""
    if state.is_untouched(route.table):
        return True
    keys = None if route.listing else scene_of(route, question, state)["$keys"].get(OWN)
    return bool(keys) and all(state.held(route.table, key) == state.start[route.table].row(key) for key in keys or ())


def by_rules(
    name: str, route: Route, question: Question, inputs: dict[str, Any], state: State, given: Row | None = None
) -> Said:
    if unseen := inputs.keys() - route.takes.keys():
        raise UnknownError(f"no recording passes `{min(unseen)}`")
    scene, unknown = scene_of(route, question, state), None
    rows: list[Any] = []
    if route.listing:
        try:
            rows, scene["page"] = pages.page_of(route, route.listing, inputs, scene)
            scene |= {each: _Existing() for each in route.related if rows and scene[each] is UNKNOWN}
        except UnknownError as error:
            unknown = error
    if (case := _case(route, inputs, scene, unknown)) is not None:
        if (said := route.errors[case].answer) is None:
            raise UnknownError(f"no rule explains the answer when {route.errors[case].when}")
        return Said(_filled(said, scene), state, f"errors[{case}]")
    if unknown:
        raise unknown
    if route.answer is None:
        raise UnknownError(route.doubt or "it has no rule for this route")
    if objection := objection_to(route, inputs, scene):
        raise UnknownError(objection)
    after = state
    if route.listing:
        scene["records"] = [shown(row, route, scene) for _, row in rows]
    elif route.writes:
        effects.perform(route, scene, after := state.copy(), given)
        after.writes |= {effects.kind_of_write(name, question)}
        if not route.goes_negative and (field := effects.goes_negative(state, after)):
            raise UnknownError(f"no recording takes `{field}` below zero")
    if route.shows is not None and not route.listing:
        if not isinstance(row := scene.get("new" if route.writes else OWN), dict):
            raise UnknownError("it does not know this record")
        scene["record"] = shown(row, route, scene)
    return Said(_filled(route.answer, scene), after, "answer")


def _filled(template: Answer, scene: Scene) -> Reply:
    return Reply(template.status, fill(template.headers, scene), fill(template.body, scene), template.form)


def holds(condition: str, scene: Scene) -> bool:
    """Values of the wrong kind meet no condition."""
    try:
        return bool(evaluate(condition, scene))
    except MisfitError:
        return False


def _case(route: Route, inputs: Mapping[str, Any], scene: Scene, unknown: UnknownError | None) -> int | None:
    """Which of the errors the call gets. Where two apply, nothing says which comes first."""
    met, doubt = [], None
    for number, case in enumerate(route.errors):
        try:
            met += [number] * holds(case.when, scene)
        except UnknownError as error:
            doubt = error
    if not met:
        if doubt:
            raise unknown or doubt
        return None
    if unexplained := [number for number in met if route.errors[number].answer is None]:
        return unexplained[0]
    chosen: Case = route.errors[met[0]]
    is_missing = chosen.when.startswith("missing(")
    if met[1:] or (doubt and not is_missing):
        raise UnknownError("no recording says which of two errors comes first")
    if not re.search(r"(?<!not )missing\(", chosen.when) and (
        (OWN in scene and route.does != "create" and route.at and not isinstance(scene[OWN], dict))
        or not all(holds(each, scene) for each in route.only_if if each.startswith("not missing("))
    ):
        raise UnknownError("a record that it names may not exist, and no recording says which error comes first")
    if unmet := next((each for each in unmet_states(route, chosen.when, scene) if each not in chosen.despite), ""):
        raise UnknownError(f"every recording had `{unmet}`, and none says which error comes first without that")
    if objection := other_flaw(route, chosen.when, inputs):
        raise UnknownError(objection)
    compared = [name for name in route.takes if f"number({name})" in chosen.when and f"kind({name})" not in chosen.when]
    if objection := _objection_to_inputs({name: Input(kinds=route.takes[name].kinds) for name in compared}, inputs):
        raise UnknownError(objection)
    return met[0]


def other_flaw(route: Route, when: str, inputs: Mapping[str, Any]) -> str:
    """A flaw in the request that `when` is not about. The service may report that one first, or both."""
    return _objection_to_inputs({name: rule for name, rule in route.takes.items() if name not in when}, inputs)


def unmet_states(route: Route, when: str, scene: Scene) -> Iterator[str]:
    """The conditions on a status or a flag that are not known to hold, apart from those that `when` is about."""
    for condition in route.only_if:
        found = _ON_STATE.search(condition)
        if (
            found
            and scene.get(found["role"]) is not None
            and not re.search(rf"{re.escape(found['field'])}(?!\w)", when)
        ):
            with suppress(UnknownError):
                if holds(condition, scene):
                    continue
            yield condition


def objection_to(route: Route, inputs: Mapping[str, Any], scene: Scene) -> str:
    """How the call is unlike any that succeeded. Empty if it is not."""
    if objection := _objection_to_inputs(route.takes, inputs):
        return objection
    if OWN in scene and route.does != "create" and not isinstance(scene[OWN], dict):
        return (
            "no recording asks for a record that does not exist"
            if scene[OWN] is None
            else "it does not know this record"
        )
    for condition in route.only_if:
        if not holds(condition, scene):
            return f"every recording had `{condition}`"
    if route.listing and "page" in scene:
        for kind in set(pages.kinds_of(scene["page"], route.listing.paging)) - set(route.listing.seen):
            return f"no recording shows such a page: {kind}"
    return ""


def _objection_to_inputs(takes: Mapping[str, Input], inputs: Mapping[str, Any]) -> str:
    for name, rule in takes.items():
        if (value := inputs.get(name, ABSENT)) is ABSENT:
            if rule.required:
                return f"no recording leaves out `{name}`"
        elif not _fits(rule, value):
            return f"no recording passes such a `{name}`"
    return ""


def _fits(rule: Input, value: Any) -> bool:
    if rule.kinds and kind_of(value) not in rule.kinds:
        return False
    if rule.values is not None and not any(same(value, each) for each in rule.values):
        return False
    if rule.between and (number := number_of(value)) is not None and not rule.between[0] <= number <= rule.between[1]:
        return False
    return rule.longest is None or not isinstance(value, str) or len(value) <= rule.longest
