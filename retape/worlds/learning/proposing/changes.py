"""What a write sets: on its own record, and on each record that it refers to."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from msgspec import structs

from retape.base.json_paths import leaves
from retape.base.json_values import at
from retape.base.wording import plural
from retape.worlds.answering.scenes import OWN
from retape.worlds.file import Route
from retape.worlds.learning import words
from retape.worlds.learning.proposing import arithmetic, candidates, made_up, templates
from retape.worlds.learning.proposing.candidates import Pair
from retape.worlds.learning.proposing.templates import Hints
from retape.worlds.learning.walk import Change, Evidence, Sample
from retape.worlds.questions import last_name, split_name, step
from retape.worlds.rules.builtins import Scene
from retape.worlds.rules.expressions import MARK, NOT_KNOWN, evaluate, literal, source_of
from retape.worlds.state import UNSURE, StartTable
from retape.worlds.values import ABSENT, UNKNOWN, Mark, UnknownError, is_number, same

_MOST_CHANGES = 120
_STATUSES = ("status", "state", "stage")


def evidence_of(calls: list[Any], unit: str = "call") -> str:
    """How many recordings a rule rests on, and the first of them."""
    places = list(dict.fromkeys(map(str, calls)))
    return f"{plural(len(places), unit)}: {', '.join(places[:2])}{', …' * (len(places) > 2)}" if places else ""


def with_changes(name: str, route: Route, evidence: Evidence, start: Mapping[str, StartTable]) -> Route:
    sets = None
    if route.does in ("create", "update"):
        sets = _sets(evidence.changes[name, OWN], OWN if route.does == "update" else "", start[route.table], route)
        sets = sets and sets | dict.fromkeys(_unknown_parents(route, start[route.table]), NOT_KNOWN)
    related = {}
    for role, each in route.related.items():
        changes = [change for change in evidence.changes[name, role] if _was_known(change, role, start[each.table])]
        learned = _sets(changes, role, start[each.table], route)
        if learned is not None:
            ends_status = route.does == "delete" or any(type((sets or {}).get(k)) is str for k in _STATUSES)
            learned = _in_known_statuses(learned, role, changes, evidence.samples[name], ends_status=ends_status)
            learned = _for_known_amounts(learned, role, changes, "new" if route.does == "create" else OWN)
            learned = _from_zero(learned, role, changes)
            learned = dict.fromkeys(_named_entries(role, evidence.samples[name]), NOT_KNOWN) | learned
        passed = {source for change in changes for source in _tried(change)}
        every = {
            source
            for sample in evidence.samples[name]
            for source in sample.seen.inputs
            if source.startswith("body") and not sample.seen.failed
        }
        if any(map(_is_prose, passed)):  # a service treats one of these as it does another
            passed |= set(filter(_is_prose, every))
        seen_with = (
            tuple(sorted(passed)) if learned is not None and route.does == "update" and passed != every else None
        )
        related[role] = structs.replace(
            each,
            sets=learned,
            seen_with=seen_with,
            evidence=evidence_of([c.seen for c in changes]) if learned is not None else "",
        )
    afterwards = (value for role in related for each in evidence.changes[name, role] for value in each.after.values())
    negative = any(is_number(value) and value < 0 for value in afterwards)
    return structs.replace(route, sets=sets, related=related, goes_negative=negative)


def _unknown_parents(route: Route, table: StartTable) -> list[str]:
    """Only a list below a parent says which records it has. A write elsewhere may put a record in any of them."""
    hidden = {name for row in table.rows.values() for name in row if name[:1] == "$"} - {UNSURE, *table.table.within}
    named = {each.table for each in route.related.values() if each.at and each.at[-1].startswith("body")}
    return sorted(
        name for name in hidden - route.scope.keys() if route.does == "create" or table.table.refers.get(name) in named
    )


def _in_known_statuses(
    sets: dict[str, Any], role: str, changes: list[Change], samples: list[Sample], *, ends_status: bool
) -> dict[str, Any]:
    """Deleting a closed issue may leave a count alone. An effect holds only for the statuses that it was seen with.

    So does the lack of one, if the write deletes its record or `ends_status` otherwise.
    """
    every = {_status(each.scene) for each in samples if not each.seen.failed} - {None}
    scenes, limited = [(_with_one(each, role), each.after) for each in changes[:_MOST_CHANGES]], dict(sets)
    amounts = [
        name for _, after in scenes[:1] for name in after if ends_status and arithmetic.is_amount(name, after[name])
    ]
    for name in dict.fromkeys([*sets, *amounts]) if len(every) > 1 else ():
        rule = source_of(sets.get(name, MARK + step(role, name)))
        shown = {_status(scene) for scene, after in scenes if candidates.support(rule, [(scene, after.get(name))]) > 0}
        if (seen := sorted(filter(None, shown))) and every - shown and "old." + seen[0][0] not in rule:
            test = f"{step(OWN, seen[0][0])} in {[value for _, value in seen]}"
            limited[name] = f"{MARK}({rule}) if {test} else unknown"
    return limited


def _for_known_amounts(sets: dict[str, Any], role: str, changes: list[Change], own: str) -> dict[str, Any]:
    """Paying an invoice of 0 leaves the balance alone, which says nothing about an invoice of 5."""
    limited = {}
    for field in dict.fromkeys(field for each in changes[:_MOST_CHANGES] for field in _sums_in(each.after)):
        telling = (
            each for each in changes if field in each.after and is_number(at(_with_one(each, role), role, field))
        )
        rows = [row for each in telling if isinstance(row := each.scene.get(own), dict)]
        names = dict.fromkeys(name for row in rows[:_MOST_CHANGES] for name in _sums_in(row))
        if zeros := [name for name in names if all(row.get(name) in (0, UNKNOWN) for row in rows)]:
            test = " and ".join(f"{step(own, name)} == 0" for name in zeros)
            limited[field] = f"{MARK}{step(role, field)} if {test} else unknown"
    return limited | sets


def _from_zero(sets: dict[str, Any], role: str, changes: list[Change]) -> dict[str, Any]:
    """A field that was only ever seen to go from 0 to the call's amount may be set to it, or have it added."""
    limited = dict(sets)
    for name, rule in sets.items():
        own, formula = step(role, name), source_of(rule)
        used = {source for each in changes for source in each.seen.inputs if source in formula}
        telling = (each for each in changes if name in each.after and used <= each.seen.inputs.keys())
        had = [at(_with_one(each, role), role, name) for each in telling]
        when_passed = formula.partition(", ")[0] if formula.startswith("given(") else formula
        had = [each for each in had if not isinstance(each, bool)]
        if 0 in had and all(each in (0, UNKNOWN) for each in had) and own not in when_passed and "." in formula:
            limited[name] = f"{MARK}({formula}) if {own} == 0 else unknown"
    return limited


def _sums_in(row: Mapping[str, Any]) -> list[str]:
    amounts = (name for name, value in row.items() if arithmetic.is_amount(name, value))
    return [name for name in amounts if words.QUANTITY.fullmatch(words.words(name)) or not words.is_count(name)]


def _status(scene: Scene) -> tuple[str, str] | None:
    """The field and the value, of the call's own record."""
    row = scene.get(OWN)
    return next(((k, row[k]) for k in _STATUSES if type(row.get(k)) is str), None) if isinstance(row, dict) else None


def _tried(change: Change) -> Iterator[str]:
    """The inputs in the body. A status that the record had already shows nothing of what a new one does."""
    before = change.scene.get(OWN)
    for source, value in change.seen.inputs.items():
        name = last_name(source)
        is_idle = words.STATUS.fullmatch(name) and isinstance(before, dict) and before.get(name) == value
        yield from [source] * (source.startswith("body") and not is_idle)


def _is_prose(source: str) -> bool:
    name = words.words(last_name(source))
    return bool(words.FREE_TEXT.fullmatch(name) and not words.NAME.fullmatch(name))


def _named_entries(role: str, samples: list[Sample]) -> list[str]:
    """Fields that hold entries by key, one of which a call names. What happens to it may depend on its kind."""
    found = set()
    for each in samples[:_MOST_CHANGES]:
        row = each.scene[role]
        for name, held in row.items() if isinstance(row, dict) else ():
            if isinstance(held, dict) and any(
                isinstance(held.get(leaf), dict) for _, leaf in leaves(each.seen.inputs) if isinstance(leaf, str)
            ):
                found.add(name)
    return sorted(found)


def _sets(changes: list[Change], role: str, table: StartTable, route: Route) -> dict[str, Any] | None:
    """None if no recording shows what the write does. `role` names the record as it was, if there was one."""
    changes = _some_of_each_kind(changes)
    if role:
        changes = [each._replace(scene=_with_one(each, role)) for each in changes]
    if not changes:
        return None
    seen = dict.fromkeys(name for each in changes for name in each.after)
    usual = [
        name
        for name, count in Counter(name for row in list(table.rows.values())[:200] for name in row).items()
        if name[:1] != "$"
    ]
    names = [name for name in dict.fromkeys([*seen, *usual]) if name not in table.table.changing]
    is_own = role in (OWN, "")
    samples = {name: [(each.scene, each.after[name]) for each in changes if name in each.after] for name in names}
    sets: dict[str, Any] = {}
    splits, summaries = _splits(changes), {name for name, each in route.related.items() if not each.at and name != role}

    if not is_own:  # a record leaves its parent only if the call names another
        others = (
            name for name, each in route.related.items() if name != role and each.table == route.related[role].table
        )
        splits += [f"({name} == absent)" for name in others]

    def rule(name: str, may_use: Callable[[str], bool]) -> Any:
        if not samples[name]:  # no answer after the write shows this field
            return NOT_KNOWN if role or all(name in row for row in table.rows.values()) else MARK + "absent"
        own = step(role, name) if role else ""
        hints = Hints(
            name,
            own,
            route.table * is_own,
            is_own and name == table.table.key,
            _common(table, name),
            may_use=lambda source: may_use(source) and source.partition(".")[0] not in summaries,
            splits=splits,
        )
        return _unless_idle(templates.learn(samples[name], hints), samples[name], own)

    for name in names:
        is_key = role and name == table.table.key
        sets[name] = (
            MARK + step(role, name)
            if is_key
            else rule(name, lambda source: not source.startswith("new_") and not (is_own and source.startswith("new")))
        )
    for name in (name for name in names if role and samples[name] and "unknown" in source_of(sets[name])):
        if compared := arithmetic.comparisons(samples[name], role, sets):
            sets[name] = MARK + templates.agreeing(compared)
    # A field may be worked out from others of the same record, as a link is from its id.
    plain = {
        step("new", name)
        for name, each in sets.items()
        if templates.is_known(each)
        and (
            name == table.table.key
            or not isinstance(each, str)
            or ("serial(" not in each and "fresh(" not in each)
            or words.ID.fullmatch(words.words(name))
        )
    }
    for name in [
        name
        for name, each in sets.items()
        if is_own and name != table.table.key and _may_be_derived(each, samples[name])
    ]:
        sources = plain - {step("new", name)}
        found = rule(name, lambda source, sources=sources: source in sources or not source.startswith("new"))  # type: ignore[misc]
        if templates.is_known(found) and "new." in source_of(found):
            sets[name] = found
            plain.discard(step("new", name))
    if role == OWN:
        sets |= _unless_reset(sets, samples, changes[0].seen.route)
    dropped = {name: MARK + (step(role, name) if role else "absent") for name in sets}
    return {name: None if each == MARK + "None" else each for name, each in sets.items() if each != dropped[name]}


def _some_of_each_kind(changes: list[Change]) -> list[Change]:
    """Rules are proposed from these. They are checked against every recording later."""

    def kind(change: Change) -> tuple[frozenset[Any], ...]:
        passed = ((source, value in ("", None)) for source, value in change.seen.inputs.items())
        return frozenset(passed), frozenset(change.after)

    return templates.varied(changes, _MOST_CHANGES, kind)


def _unless_reset(sets: Mapping[str, Any], samples: Mapping[str, list[Pair]], route: str) -> dict[str, Any]:
    """An update may keep a field that it is not given, or reset it. If the field always had one value, both fit."""
    passed = {last_name(each): each for each in candidates.passed([pair for each in samples.values() for pair in each])}
    doubtful, keeps, resets = {}, split_name(route)[0] == "PATCH", False
    for name, rule in sets.items():
        own, source = step(OWN, name), passed.get(name, "")
        without = [pair for pair in samples[name] if candidates.value_of(source, pair[0]) is ABSENT]
        if not without or not isinstance(rule, str):
            continue
        is_optional = rule.startswith((MARK + "given(", MARK + "agree(")) and source.startswith("body")
        if not (rule == MARK + own or (is_optional and f", {own})" in rule)):
            resets |= is_optional and candidates.support(own, without) < 0
        elif any(not same(value, without[0][1]) for _, value in without):
            keeps |= is_optional
        else:
            either = f"agree({own}, {source_of(literal(without[0][1]))})"
            doubtful[name] = rule.replace(f", {own})", f", {either})") if is_optional else MARK + either
    if resets:
        return doubtful
    return {} if keeps else {name: rule for name, rule in doubtful.items() if name in passed}


def _was_known(change: Change, role: str, table: StartTable) -> bool:
    before = _with_one(change, role)[role]
    return isinstance(before, dict) and any(
        before.get(name) is not UNKNOWN for name in change.after if name != table.table.key
    )


def _may_be_derived(rule: Any, samples: list[Pair]) -> bool:
    """It is unknown, made up, or a constant that too few samples vouch for."""
    source = source_of(rule)
    is_constant = (
        isinstance(rule, str)
        and bool(re.search(r"\d", rule))
        and (not rule.startswith(MARK) or rule.startswith("= text("))
    )
    return bool(samples) and (
        not templates.is_known(rule)
        or source.startswith(("serial(", "fresh("))
        or is_constant
        or (isinstance(rule, dict) and len(samples) < 10)
    )


def _with_one(change: Change, role: str) -> dict[str, Any]:
    """Where the role stands for several records, the scene with only the one that was seen."""
    scene = {name: value for name, value in change.scene.items() if name != "$atoms"}
    if isinstance(scene[role], list):
        scene[role] = scene[role][scene["$keys"][role].index(scene["$key"])] or UNKNOWN
    return scene if isinstance(scene[role], dict) else scene | {role: UNKNOWN}


def _common(table: StartTable, name: str) -> Callable[[Any], bool]:
    def is_common(value: Any) -> bool:
        rows = list(table.rows.values())[:1000]
        return sum(same(row.get(name, ABSENT), value) for row in rows) >= max(
            2, len(rows) / (10 if isinstance(value, str) else 3)
        )

    return is_common


def _splits(changes: list[Change]) -> list[str]:
    """A field may be set by what the status was, or by what it is set to."""
    found = []
    for source in dict.fromkeys(source for each in changes[:50] for source in candidates.atoms(each.scene)):
        if source.count(".") != 1 or source.startswith("new"):
            continue
        values = [candidates.value_of(source, each.scene) for each in changes[:50]]
        is_status = words.STATUS.fullmatch(words.words(last_name(source))) and not source.endswith("_at")
        is_flag = all(isinstance(value, bool | Mark) for value in values)
        if is_flag or (is_status and len({repr(value) for value in values if not isinstance(value, Mark)}) <= 4):
            found.append(source)
    given = [each for each in found if candidates.is_passed(each)]
    pairs = [
        f"transition({b}, {a})" for a in given for b in found if b.startswith("old.") and last_name(a) == last_name(b)
    ]
    return [*pairs, *given, *(each for each in found if each not in given)][:8]


def _unless_idle(rule: Any, samples: list[Pair], own: str) -> Any:
    """Some services leave a record's time alone if an update changes nothing. That may depend on the field."""
    if not own.startswith(OWN) or not samples or not (rule == NOT_KNOWN or "now(" in source_of(rule)):
        return rule
    if " if " in source_of(rule) and "None" in source_of(rule):
        return rule  # it follows a status, as the time of closing does
    fields = {name for scene, _ in samples if isinstance(scene[OWN], dict) for name in scene[OWN]}
    given = sorted(
        each for each in candidates.passed(samples) if each.startswith("body.") and last_name(each) in fields
    )
    given = [each for each in given if step(OWN, last_name(each)) != own]
    if not given:
        return rule
    pairs = (f"[{step('new', last_name(each))}, {step(OWN, last_name(each))}]" for each in given)
    test = f"changes({', '.join(dict.fromkeys(pairs))})"
    idle: list[Pair] = []
    busy: list[Pair] = []
    for pair in samples:
        with suppress(UnknownError):
            (busy if evaluate(test, pair[0]) else idle).append(pair)
    if not busy or not (moment := made_up.present(busy, last_name(own), steady=False, own=own)):
        return rule
    idle = [pair for pair in idle if not (made_up.is_recent(pair) and candidates.support(own, [pair]) > 0)]
    kept = bool(idle) and candidates.support(own, idle) > 0
    if not kept and not (idle and made_up.present(idle, last_name(own), steady=False, own=own)):
        return f"{MARK}{moment} if {test} else unknown"
    otherwise = own if kept else moment
    if untried := [f"{each} == absent" for each in given if each not in candidates.passed(idle)]:
        otherwise += f" if {' and '.join(untried)} else unknown"
    return f"{MARK}{moment} if {test} else {otherwise}" if otherwise != moment else MARK + moment
