"""When a call succeeds, and which error it gets otherwise."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from msgspec import structs

from retape.base.json_paths import leaves
from retape.base.json_values import compact, with_value
from retape.worlds import forms
from retape.worlds.answering import answers, pages
from retape.worlds.answering.scenes import OWN
from retape.worlds.file import Answer, Case, Route
from retape.worlds.learning import guards, words
from retape.worlds.learning.proposing import candidates, templates
from retape.worlds.learning.proposing.changes import evidence_of
from retape.worlds.learning.proposing.refusals import condition_of
from retape.worlds.learning.proposing.templates import Hints, Slot
from retape.worlds.learning.walk import Sample
from retape.worlds.questions import last_name, step
from retape.worlds.rules.expressions import MARK, source_of
from retape.worlds.state import StartTable
from retape.worlds.values import UNKNOWN, UnknownError, is_number, text_of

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
    cases, doubt = [], ""
    for group in groups.values():
        others = [each for other in groups.values() if other is not group for each in other]
        group, others = _some(group), _some(others)
        when, unexplained = condition_of(route, group, good, others, start)
        if when:
            explained = [each for each in group if not any(each is other for other in unexplained)]
            answer = _answer(explained, None, special) if group[0].seen.failed else None
            case = Case(
                when,
                answer if answer and _is_whole(answer) and not _quotes_amount(answer, when, explained) else None,
                _despite(route, when, explained),
                evidence_of([each.seen for each in explained]),
            )
            cases.append((case, explained))
        if risky := [each for each in unexplained if not _is_turned_away(route, each)]:
            doubt = f"no rule explains the error in {risky[0].seen}"
    errors = _for_single_flaws(route, cases)
    errors += _deleted_records(route, errors, samples)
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


def _quotes_amount(answer: Answer, when: str, refused: list[Sample]) -> bool:
    """Whether a number in the message may have been worked out from the one record that was refused."""
    texts = (leaf for _, leaf in leaves(answer.body) if isinstance(leaf, str) and " " in leaf)
    return (
        bool(re.search(r"number\((?!path|query|body)| - \w", when))
        and len({repr(each.scene["$keys"]) for each in refused}) < 2
        and any(re.search(r"(?<!\w)\d", text) for text in texts)
    )


def _for_single_flaws(route: Route, cases: list[tuple[Case, list[Sample]]]) -> list[Case]:
    """An error that was only recorded for calls with a second flaw may speak of both, so it is no answer to one."""

    def has_one_flaw(case: Case, sample: Sample) -> bool:
        others = (other.when for other, _ in cases if other.when != case.when and "body" in other.when)
        with suppress(UnknownError):
            if any(answers.holds(when, sample.scene) for when in others):
                return False
        return not answers.other_flaw(route, case.when, sample.seen.inputs)

    sure = [
        case
        for case, refused in cases
        if case.when == f"missing({OWN})" or any(has_one_flaw(case, each) for each in refused)
    ]
    return [
        case if case in sure else structs.replace(case, answer=None)
        for case, _ in cases
        if case in sure or all(case.when != other.when for other in sure)
    ]


def _deleted_records(route: Route, errors: list[Case], samples: list[Sample]) -> list[Case]:
    """A record that was deleted may still be read, as a stub. Until a recording reads one, that is a miss."""
    when = f"deleted({route.table!r})"
    if route.does != "read" or not any(each.when == f"missing({OWN})" for each in errors):
        return []
    return [] if any(answers.holds(when, each.scene) for each in samples) else [Case(when)]


def _despite(route: Route, when: str, refused: list[Sample]) -> tuple[str, ...]:
    """The conditions that were known not to hold in a call that got this error, and not another."""
    found = set()
    for each in refused:
        for condition in answers.unmet_states(route, when, each.scene):
            with suppress(UnknownError):
                found |= set() if answers.holds(condition, each.scene) else {condition}
    return tuple(sorted(found))


def _some(samples: list[Sample]) -> list[Sample]:
    return templates.varied(samples, _MOST_SAMPLES // 3, lambda each: frozenset(each.seen.inputs))


def _is_whole(answer: Answer) -> bool:
    return templates.is_known([answer.headers, answer.body])


def _is_turned_away(route: Route, sample: Sample) -> bool:
    """Whether a call like this one would be a miss anyway, since none like it ever succeeded."""
    try:
        if listing := route.listing:  # raises at a value that its filter does not have
            list(pages.conditions(route, listing, sample.seen.inputs, sample.scene))
            if (choice := pages.sort_choice(listing, sample.seen.inputs)) and choice not in listing.sorts:
                return True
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
    pairs, has_links = [], any("link" in each.headers for each in replies)
    splits: tuple[str, ...] = ("page.more", "page.first", "page.beyond") if route and route.listing else ()
    if splits:  # a flag may ask for more in the envelope, such as a total
        flags = {source for each in samples for source, value in each.seen.inputs.items() if text_of(value) == "true"}
        splits += tuple(sorted(flags))
    elif route and route.does == "update":  # the answer may say that the record was like that already
        splits = tuple(step(OWN, name) for name, value in (route.sets or {}).items() if isinstance(value, bool))
    for each in samples:
        body = each.seen.reply.body
        if route and route.shows is not None:
            body = with_value(body, route.shows, Slot("records" if route.listing else "record"))
        headers = {name: value for name, value in each.seen.reply.headers.items() if name != forms.PYTHON}
        if has_links:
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
