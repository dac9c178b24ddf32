"""What the calls that got an error have in common, and no call that succeeded has."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice, product
from typing import Any

from retape.base.json_values import compact
from retape.worlds.answering.answers import other_flaw
from retape.worlds.answering.scenes import OWN
from retape.worlds.file import Route
from retape.worlds.learning import words, wrappers
from retape.worlds.learning.proposing import candidates, templates
from retape.worlds.learning.walk import Sample, says_missing
from retape.worlds.questions import last_name
from retape.worlds.rules.builtins import Scene, seconds_of
from retape.worlds.rules.expressions import MisfitError, evaluate, literal, source_of
from retape.worlds.state import StartTable
from retape.worlds.values import ABSENT, UnknownError, is_number, number_of

_WEAK = 4
_FIRST_FEW = 10  # of the calls that succeeded. They rule out most predicates.
_WITHIN_LIMIT = re.compile(r"(\S+) \+ number\(.*\) <= (\S+)")  # as `guards` writes it
_FORBIDDEN = re.compile(r"can.?t|cannot|forbid|permi|allowed|denied|\bown|author", re.IGNORECASE)
_NOTHING = ("absent", "null", "empty")


def _truth(source: str, scene: Scene) -> bool | None:
    try:
        return bool(evaluate(source, scene))
    except MisfitError:
        return False
    except UnknownError:
        return None


def condition_of(
    route: Route, group: list[Sample], good: list[Sample], others: list[Sample], start: Mapping[str, StartTable]
) -> tuple[str, list[Sample]]:
    """What is true of these refused calls and of none that succeeded, and the calls that it leaves unexplained."""
    clauses: list[str] = []
    left = list(group)
    said = words.words(compact(group[0].seen.reply.body))
    others = [each for each in others if all(each.scene[role] is not None for role in each.scene["$keys"])]
    while left and len(clauses) < 4:
        scored, most_met = [], 1
        for rank, predicate in _predicates(route, left, good, start):
            if any(_truth(predicate, each.scene) for each in good[:_FIRST_FEW]):
                continue
            met = [each for each in left if _truth(predicate, each.scene)]
            if len(met) < most_met:
                continue
            if not any(truths := [_truth(predicate, each.scene) for each in good]):
                names = re.findall(r"(?:\.|\[')(\w+)", predicate)
                mentioned = any(words.thing(name) in said for name in names if len(name) > 2)
                elsewhere = any(_truth(predicate, each.scene) for each in others)
                if elsewhere and rank > 1 and all(other_flaw(route, predicate, each.seen.inputs) for each in met):
                    continue  # it has an error of its own, and these calls had another flaw
                vague = truths.count(None) * 2 > len(good)
                most_met = len(met)
                is_plain = rank == 0 or (rank == 2 and mentioned and not says_missing(group[0].seen.reply))
                scored.append(((-len(met), not is_plain, not mentioned, vague, elsewhere, rank), predicate, met))
        if not scored:
            break
        best = min(score for score, _, _ in scored)
        chosen = [(predicate, met) for score, predicate, met in scored if score == best]
        # As likely a reason stays a rival although it held in a call with another error, which may have had two flaws.
        chosen += [(each, met) for score, each, met in scored if score[:4] == best[:4] and score[-1] <= best[-1] > 1]
        if best[-1] >= _WEAK and best[2] and -best[0] < 3:
            break  # so few calls have something in common by chance
        chosen = [(predicate, met) for predicate, met in chosen if met == chosen[0][1]]
        clauses.append(_at_known_levels(templates.agreeing(each for each, _ in chosen), route, chosen[0][1]))
        left = [each for each in left if _truth(clauses[-1], each.scene) is False]
    return " or ".join(clauses), left


def _at_known_levels(when: str, route: Route, refused: list[Sample]) -> str:
    """A running total may get one error while it is 0, another on its way, and a third at its limit."""
    levels = []
    for total, limit in (found.groups() for each in route.only_if if (found := _WITHIN_LIMIT.fullmatch(each))):
        if total in when or (f"{total.partition('.')[0]}." in when and "number(" in when):
            levels += [f"{total} == 0", f"{total} == {limit}", f"{total} != {limit}"]
    held = [each for each in dict.fromkeys(levels) if all(_truth(each, sample.scene) for sample in refused)]
    if levels and all(_truth(levels[0], sample.scene) is None for sample in refused):
        held = ["unknown"]
    return f"({when} and ({' and '.join(held)} or unknown))" if held else when


def _values(source: str, samples: list[Sample]) -> list[Any]:
    found = {}
    for each in samples:
        try:
            value = evaluate(source, each.scene)
        except UnknownError:
            continue
        found[repr(value)] = value
    return sorted(found.values(), key=lambda value: source_of(literal(value)))


def _only_refused(source: str, bad: list[Sample], good: list[Sample]) -> list[Any]:
    """The values that it has in a refused call, and in none that succeeded."""
    left = _values(source, bad)
    for each in good:
        if not left:
            break
        with suppress(UnknownError):
            fine = evaluate(source, each.scene)
            left = [value for value in left if value != fine]
    return left


def _listed(values: list[Any]) -> str:
    return source_of(literal(values))


def _is_field_of(roles: Mapping[str, str], source: str) -> bool:
    role, _, field = source.partition(".")
    return role in roles and bool(field) and "." not in wrappers.bare(field)


def _blames_input(held: str, refused: Sample) -> bool:
    """The error quotes the value that was passed for this field, and not the one that the record has."""
    said = compact(refused.seen.reply.body)
    passed = (value for source, value in refused.seen.inputs.items() if last_name(source) == last_name(held))
    return any(str(each) in said for each in passed) and not any(str(each) in said for each in _values(held, [refused]))


def _predicates(
    route: Route, bad: list[Sample], good: list[Sample], start: Mapping[str, StartTable]
) -> Iterator[tuple[int, str]]:
    """Each with a rank. The lowest is the likeliest reason for a service to refuse a call."""
    roles = {name: each.table for name, each in route.related.items() if each.at} | (
        {OWN: route.table} if OWN in bad[0].scene else {}
    )
    for role in roles:
        yield (0, f"missing({role})") if role != OWN or route.does != "create" else (1, f"not missing({role})")
    if route.listing:
        yield 1, "page.beyond"
    is_forbidden = bad[0].seen.reply.status == 403 or _FORBIDDEN.search(compact(bad[0].seen.reply.body))
    for condition in route.only_if if is_forbidden else ():  # it belongs to another user
        if re.fullmatch(r"old\S+ == \S+", condition) and not condition.endswith(" 0"):
            yield 2, f"not missing({OWN}) and {condition.replace(' == ', ' != ')}"
    sources = list(dict.fromkeys(source for each in (*bad, *good) for source in each.seen.inputs))
    atoms = {source: value for each in bad[:20] for source, value in candidates.atoms(each.scene).items()}
    held = [source for source in atoms if _is_field_of(roles, source)]
    keys = {*route.at, *(source for each in route.related.values() for source in each.at)}
    keys |= {  # a call that names no entry of its record is a miss already
        source
        for source, condition in product(sources, route.only_if)
        if condition.startswith(f"among({source},") and not all(_truth(condition, each.scene) for each in bad)
    }
    changed = set(route.sets or ()) | {name for each in route.related.values() for name in each.sets or ()}
    for source in sources:
        fine = _values(f"kind({source})", good)
        # Where no call succeeded, anything would fit them all.
        if kinds := [
            kind for kind in _values(f"kind({source})", bad) if kind not in fine and (good or kind in _NOTHING)
        ]:
            yield 1 if fine != ["absent"] else _WEAK, f"kind({source}) in {_listed(kinds)}"
        accepted, refused = _values(source, good), [each for each in _values(source, bad) if each is not ABSENT]
        numbers, wrong = (
            [n for each in values if (n := number_of(each)) is not None] for values in (accepted, refused)
        )
        if (
            numbers
            and wrong
            and not source.startswith("path")
            and not words.ID.fullmatch(words.words(last_name(source)))
        ):
            yield (
                5,
                f"agree(number({source}) > {max(numbers)}, number({source}) >= {min(wrong)})"
                if min(wrong) > max(numbers)
                else f"agree(number({source}) < {min(numbers)}, number({source}) <= {max(wrong)})",
            )
        elif (
            source not in keys
            and (good or route.table)  # or the value may be an id, and the refusal about a record that can change
            and refused
            and len(accepted) <= 12
            and (new := [each for each in refused if each not in accepted])
        ):
            allowed = accepted if ABSENT in accepted else [*accepted, ABSENT]
            yield 4, f"agree({source} in {_listed(new)}, {source} not in {_listed(allowed)})"
        rows = map(wrappers.unwrapped, islice(start[route.table].rows.values(), 5)) if route.table else ()
        if route.writes and any(wrappers.field_for(source) in row for row in rows):
            yield 3, f"taken({route.table!r}, {wrappers.field_for(source)!r}, {source})"
        if all(value is ABSENT for value in accepted):
            continue  # any comparison would fit, since no call that succeeded passes it
        if not any(source in each.seen.inputs for each in bad):
            continue  # two inputs that are both left out are not equal in any way that matters
        rank = _WEAK if words.FREE_TEXT.fullmatch(words.words(last_name(source))) else 3
        yield from ((rank, f"{source} == {other}") for other in sources if other < source)
        yield from ((rank, f"{source} == {other}") for other in held if last_name(other) == last_name(source))
        amounts = [
            other
            for other in held
            if number_of(atoms[other]) is not None
            and seconds_of(atoms[other]) is None
            and not words.ID.fullmatch(words.words(last_name(other)))
        ]
        for other in amounts if wrong and not words.ID.fullmatch(words.words(last_name(source))) else ():
            yield from ((3, f"number({source}) {sign} number({other})") for sign in (">", ">=", "<", "<="))
            yield from (
                (3, f"number({source}) > {other} - {used}")
                for used in amounts
                if used != other and last_name(used) in changed and is_number(atoms[used])
            )
    for source in held:
        name, values = last_name(source), _values(source, bad)
        is_status = words.STATUS.fullmatch(words.words(name)) or all(isinstance(value, bool) for value in values)
        if (
            len(values) <= 6
            and all(value is None or isinstance(value, str | bool) for value in values)
            and not any(each.fullmatch(words.words(name)) for each in (words.ID, words.NAME, words.FREE_TEXT))
            and (unmet := _only_refused(source, bad, good))
        ):
            rank = 2 if is_status or name in changed else _WEAK + 1
            # Any few records have a few cities and times that no other has. A reason comes up again and again.
            if rank == 2 or (len(unmet) <= max(1, len(bad) / 2) and not any(map(seconds_of, unmet))):
                yield max(rank, _WEAK * _blames_input(source, bad[0])), f"{source} in {_listed(unmet)}"
        if kinds := _only_refused(f"kind({source})", bad, good):
            yield 2 if name in changed else _WEAK, f"kind({source}) in {_listed(kinds)}"
        for other in held if number_of(atoms[source]) is not None and name in changed else ():
            if (
                other != source
                and number_of(atoms[other]) is not None
                and not words.ID.fullmatch(words.words(last_name(other)))
            ):
                yield from ((_WEAK, f"number({source}) {sign} number({other})") for sign in (">", ">=", "<", "<="))
    for table, each in start.items() if OWN in roles else ():
        for field in (field for field, target in each.table.refers.items() if target == route.table):
            yield 3, f"taken({table!r}, {field!r}, old.{start[route.table].table.key})"
