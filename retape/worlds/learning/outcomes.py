"""When a call succeeds, and which error it gets otherwise."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from msgspec import structs

from retape.base.json_paths import leaves
from retape.base.json_values import compact, with_value
from retape.worlds import forms
from retape.worlds.answering import answers
from retape.worlds.answering.scenes import OWN
from retape.worlds.file import Answer, Case, Route
from retape.worlds.learning import candidates, guards, templates, words, wrappers
from retape.worlds.learning.changes import evidence_of
from retape.worlds.learning.templates import Hints, Slot
from retape.worlds.learning.walk import Sample
from retape.worlds.questions import last_name
from retape.worlds.rules.builtins import Scene
from retape.worlds.rules.expressions import MARK, MisfitError, evaluate, literal, source_of
from retape.worlds.state import StartTable
from retape.worlds.values import ABSENT, UNKNOWN, UnknownError, is_number, number_of, text_of

_MOST_SAMPLES = 300
_TRACING = re.compile(r'"(request|trace|correlation)[_-]?id":"[^"]*"', re.IGNORECASE)
Special = Callable[[list[candidates.Pair], Hints], str]


def with_outcomes(
    route: Route, samples: list[Sample], start: Mapping[str, StartTable], special: Special | None = None
) -> Route:
    passed = [each for each in samples if not each.seen.failed]
    usual = Counter(each.seen.reply.status for each in passed).most_common(1)
    good = [each for each in passed if each.seen.reply.status == usual[0][0]]
    good = templates.varied(good, _MOST_SAMPLES, lambda each: frozenset(each.seen.inputs))
    bad = [
        _presuming_missing(route, each, start)
        for each in samples
        if each.seen.failed or each.seen.reply.status != usual[0][0]
    ]
    route = structs.replace(
        route, takes=guards.inputs(route, good, bad, start), only_if=guards.conditions(route, good, start)
    )
    route = structs.replace(route, evidence=evidence_of([each.seen for each in passed]))
    groups: dict[tuple[int, str], list[Sample]] = defaultdict(list)
    for each in bad:
        groups[each.seen.reply.status, _skeleton(each)].append(each)
    errors, doubt = [], ""
    for group in groups.values():
        others = [each for other in groups.values() if other is not group for each in other]
        group, others = _some(group), _some(others)
        when, unexplained = _condition(route, group, good, others, start)
        if when:
            explained = [each for each in group if not any(each is other for other in unexplained)]
            answer = _answer(explained, None, special) if group[0].seen.failed else None
            errors.append(
                Case(
                    when,
                    answer if answer and _is_whole(answer) else None,
                    evidence_of([each.seen for each in explained]),
                )
            )
        if risky := [each for each in unexplained if not _is_turned_away(route, each)]:
            doubt = f"no rule explains the error in {risky[0].seen}"
    answer = _answer(good, route, special) if good and not doubt else None
    if answer and not route.writes and route.shows is None and "old" not in source_of(answer.body):
        answer, doubt = None, "no rule explains its answers"
    elif answer and not _is_whole(answer):
        unknown = [
            str(place[-1])
            for place, leaf in leaves({"headers": answer.headers, "answer": answer.body})
            if leaf == "= unknown"
        ]
        answer, doubt = None, f"no rule explains `{unknown[0]}`"
    negative = any(
        is_number(v) and v < 0 for each in good if isinstance(new := each.scene.get("new"), dict) for v in new.values()
    )
    return structs.replace(
        route,
        errors=tuple(errors),
        answer=answer,
        doubt=doubt or ("" if good else "no recording of it succeeded"),
        goes_negative=route.goes_negative or negative,
    )


def _some(samples: list[Sample]) -> list[Sample]:
    return templates.varied(samples, _MOST_SAMPLES // 3, lambda each: frozenset(each.seen.inputs))


def _is_whole(answer: Answer) -> bool:
    return templates.is_known([answer.headers, answer.body])


def _is_turned_away(route: Route, sample: Sample) -> bool:
    """Whether a call like this one would be a miss anyway, since none like it ever succeeded."""
    try:
        return bool(sample.seen.inputs.keys() - route.takes.keys()) or bool(
            answers.objection_to(route, sample.seen.inputs, sample.scene)
        )
    except UnknownError:
        return True


def _presuming_missing(route: Route, sample: Sample, start: Mapping[str, StartTable]) -> Sample:
    """A record that a refused call names, and that no answer has ever shown, is taken not to exist."""
    scene = {name: value for name, value in sample.scene.items() if name != "$atoms"}
    for name, keys in scene["$keys"].items():
        table = route.table if name == OWN else route.related[name].table
        if (
            scene[name] is UNKNOWN
            and keys
            and keys[0]
            and not sample.state.held(table, keys[0])
            and (
                sample.seen.reply.status in (404, 410)
                or (sample.seen.reply.status == 201 and name == OWN and route.does == "update")  # a PUT made it
                or re.search("found|exist|unknown|no such", str(sample.seen.reply.body), re.IGNORECASE)
            )
        ):
            scene[name] = None
    return sample._replace(scene=scene)


def _skeleton(sample: Sample) -> str:
    """The error without what it repeats of the request and its records."""
    text = _TRACING.sub("", compact(sample.seen.reply.body))
    said = {
        text_of(value)
        for source, value in candidates.atoms(sample.scene).items()
        if type(value) in (str, int, float)
        and (candidates.is_passed(source) or words.STATUS.fullmatch(last_name(source)))
    }
    for value in sorted(filter(None, said), key=len, reverse=True):
        text = re.sub(rf'(?<![A-Za-z0-9]){re.escape(value)}(?![A-Za-z0-9]|":)', "0", text) if value in text else text
    return re.sub(r"[\w-]*\d[\w.:-]*", "0", text)


def _answer(samples: list[Sample], route: Route | None, special: Special | None) -> Answer | None:
    """`route` is given if the answers hold its records."""
    replies = [each.seen.reply for each in samples]
    form = Counter(each.form for each in replies if each.body).most_common(1) or [(replies[0].form, 0)]
    kind = {"empty": "text"}.get
    if len({kind(each.form.split()[0], each.form.split()[0]) for each in replies}) > 1 or "bytes" in form[0][0]:
        return None
    pairs = []
    splits: tuple[str, ...] = ("page.more", "page.first", "page.beyond") if route and route.listing else ()
    if splits:  # a flag may ask for more in the envelope, such as a total
        flags = {source for each in samples for source, value in each.seen.inputs.items() if text_of(value) == "true"}
        splits += tuple(sorted(flags))
    for each in samples:
        body = each.seen.reply.body
        if route and route.shows is not None:
            body = with_value(body, route.shows, Slot("records" if route.listing else "record"))
        headers = {name: value for name, value in each.seen.reply.headers.items() if name != forms.PYTHON}
        if any("link" in other.headers for other in replies):
            headers.setdefault("link", {})
        pairs.append((each.scene, {"headers": headers, "body": body}))
    summaries = tuple(name for name, keys in samples[0].scene["$keys"].items() if keys == [""] and name != OWN)
    hints = Hints(
        wording=True,
        splits=splits,
        may_use=lambda source: source.partition(".")[0] not in summaries,
        special=special or Hints().special,
    )
    headers, body = (
        templates.learn([(scene, value[part]) for scene, value in pairs], hints._replace(name=part))
        for part in ("headers", "body")
    )
    if not isinstance(headers, dict):
        return None
    if shapes := Counter(each.headers[forms.PYTHON] for each in replies if forms.PYTHON in each.headers).most_common(1):
        headers[forms.PYTHON] = shapes[0][0]
    return Answer(replies[0].status, _tidied(headers), _tidied(body), form[0][0])


def _tidied(template: Any) -> Any:
    if isinstance(template, dict):
        return {name: _tidied(item) for name, item in template.items()}
    return (
        [_tidied(item) for item in template]
        if isinstance(template, list)
        else None
        if template == MARK + "None"
        else template
    )


def _truth(source: str, scene: Scene) -> bool | None:
    try:
        return bool(evaluate(source, scene))
    except MisfitError:
        return False
    except UnknownError:
        return None


def _condition(
    route: Route, group: list[Sample], good: list[Sample], others: list[Sample], start: Mapping[str, StartTable]
) -> tuple[str, list[Sample]]:
    """What is true of these refused calls and of none that succeeded, and the calls that it leaves unexplained."""
    clauses: list[str] = []
    left = list(group)
    said = words.words(compact(group[0].seen.reply.body))
    while left and len(clauses) < 4:
        scored = []
        for rank, predicate in _predicates(route, left, good, start):
            if any(_truth(predicate, each.scene) for each in good):
                continue
            if met := [each for each in left if _truth(predicate, each.scene)]:
                names = re.findall(r"(?:\.|\[')(\w+)", predicate)
                mentioned = any(words.thing(name) in said for name in names if len(name) > 2)
                elsewhere = any(_truth(predicate, each.scene) for each in others)
                vague = sum(_truth(predicate, each.scene) is None for each in good) * 2 > len(good)
                scored.append(((-len(met), rank > 0, not mentioned, vague, elsewhere, rank), predicate, met))
        if not scored:
            break
        best = min(score for score, _, _ in scored)
        chosen = [(predicate, met) for score, predicate, met in scored if score == best]
        if best[-1] >= _WEAK and best[2] and -best[0] < 3:
            break  # so few calls have something in common by chance
        chosen = [(predicate, met) for predicate, met in chosen if met == chosen[0][1]]
        clauses.append(templates.agreeing(predicate for predicate, _ in chosen))
        left = [each for each in left if _truth(clauses[-1], each.scene) is False]
    return " or ".join(clauses), left


_WEAK = 4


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
    sources = list(dict.fromkeys(source for each in (*bad, *good) for source in each.seen.inputs))
    atoms = {source: value for each in bad[:20] for source, value in candidates.atoms(each.scene).items()}
    held = [source for source in atoms if _is_field_of(roles, source)]
    keys = {*route.at, *(source for each in route.related.values() for source in each.at)}
    changed = set(route.sets or ()) | {name for each in route.related.values() for name in each.sets or ()}
    for source in sources:
        fine = _values(f"kind({source})", good)
        if kinds := [kind for kind in _values(f"kind({source})", bad) if kind not in fine]:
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
            and refused
            and len(accepted) <= 12
            and (new := [each for each in refused if each not in accepted])
        ):
            allowed = accepted if ABSENT in accepted else [*accepted, ABSENT]
            yield 4, f"agree({source} in {_listed(new)}, {source} not in {_listed(allowed)})"
        if (
            route.table
            and any(last_name(source) in row for row in list(start[route.table].rows.values())[:5])
            and route.writes
        ):
            yield 3, f"taken({route.table!r}, {last_name(source)!r}, {source})"
        yield from ((3, f"{source} == {other}") for other in sources if other < source)
        yield from ((3, f"{source} == {other}") for other in held if last_name(other) == last_name(source))
        amounts = [
            other
            for other in held
            if number_of(atoms[other]) is not None and not words.ID.fullmatch(words.words(last_name(other)))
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
            and not words.ID.fullmatch(words.words(name))
            and (unmet := _only_refused(source, bad, good))
        ):
            yield 2 if is_status or name in changed else _WEAK + 1, f"{source} in {_listed(unmet)}"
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
