"""Finds the expressions that give a value in every sample. Where several do, the rule is that they must agree."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from retape.base.json_values import digest
from retape.worlds.learning import words
from retape.worlds.learning.proposing import arithmetic, candidates, made_up
from retape.worlds.learning.proposing.candidates import Pair, support
from retape.worlds.questions import last_name, step
from retape.worlds.rules.expressions import MARK, NOT_KNOWN, evaluate, literal, source_of
from retape.worlds.values import ABSENT, UnknownError, kind_of, same, text_of

_MOST_SAMPLES, _MOST_ALTERNATIVES, _MOST_BRANCHES = 120, 5, 8
_LEADS_ON = re.compile(r"next|prev|first|last|more|cursor|link", re.IGNORECASE)  # these depend on the page alone


class Slot(NamedTuple):
    """Stands in a sample for the part that an expression is known to give."""

    source: str


class Hints(NamedTuple):
    name: str = ""  # of the field
    own: str = ""  # the expression for what it was before
    table: str = ""
    is_key: bool = False
    common: Callable[[Any], bool] = lambda _: False  # whether other records have this value too
    wording: bool = False  # it is an envelope or a message, so one sample shows a constant
    splits: Sequence[str] = ()  # expressions on whose value the rule may depend
    may_use: Callable[[str], bool] = lambda _: True
    special: Callable[[list[Pair], "Hints"], str] = lambda *_: ""  # tried on what nothing simpler explains


def agreeing(sources: Iterable[str]) -> str:
    each = list(dict.fromkeys(sources))
    return each[0] if len(each) == 1 else f"agree({', '.join(each[:_MOST_ALTERNATIVES])})"


def spread(samples: Sequence[Any], most: int) -> list[Any]:
    return list(samples) if len(samples) <= most else [samples[n * len(samples) // most] for n in range(most)]


def varied(samples: Sequence[Any], most: int, kind: Callable[[Any], Hashable]) -> list[Any]:
    """About so many, in their order, with some of every kind."""
    if len(samples) <= most:
        return list(samples)
    by_kind: dict[Hashable, list[int]] = defaultdict(list)
    for number, sample in enumerate(samples):
        by_kind[kind(sample)].append(number)
    share = max(2, most // len(by_kind))
    return [samples[n] for n in sorted(n for numbers in by_kind.values() for n in spread(numbers, share))]


def is_known(template: Any) -> bool:
    if isinstance(template, dict | list):
        return all(map(is_known, template.values() if isinstance(template, dict) else template))
    return bool(template != NOT_KNOWN)


def learn(samples: list[Pair], hints: Hints) -> Any:
    """The template. Any part of it may be NOT_KNOWN."""
    samples = spread(samples, _MOST_SAMPLES)
    values = [value for _, value in samples]
    if all(isinstance(value, Slot) for value in values):
        return MARK + values[0].source
    holds_slot = any(map(_holds_slot, values[:1]))
    if not holds_slot and (found := _whole(samples, hints)) is not None:
        return found
    if is_known(parts := _by_parts(samples, values, hints)) or holds_slot:
        return parts
    return _on_request(samples, hints) or _by_cases(samples, hints) or parts


def _holds_slot(value: Any) -> bool:
    return isinstance(value, Slot) or (isinstance(value, dict) and any(map(_holds_slot, value.values())))


def _whole(samples: list[Pair], hints: Hints) -> Any:
    """None if no one expression or constant explains the samples."""
    first = samples[0][1]
    steady = all(same(first, value) for _, value in samples)
    unchanged = bool(hints.own) and support(hints.own, samples) > 0
    named, others = _from_request(samples, hints)
    if unchanged and not named and isinstance(first, dict) and _names_a_part(samples, first):
        return None  # the request may have set that part to what it was
    if unchanged and not (words.UPDATED.search(hints.name) and all(map(made_up.is_recent, samples))):
        return MARK + agreeing([hints.own, *(each for each in named if "path" not in each)])
    if named:
        return MARK + agreeing(named)
    if hints.is_key and hints.name == "ts" and (moment := made_up.present(samples, hints.name, steady=steady)):
        return MARK + moment
    if hints.is_key and (made := made_up.generated(samples, hints.table)):
        return MARK + agreeing(others or [made])
    if moment := made_up.present(samples, hints.name, steady=steady, own=hints.own):
        return MARK + moment
    if hints.own and (counted := arithmetic.counts(samples, hints.name, hints.own, hints.may_use)):
        return MARK + agreeing(counted)
    copied = [*others, *candidates.copies(samples, hints.may_use)]
    if not steady and copied:
        alike = [each for each in copied if words.are_alike(last_name(each.rstrip(")")), hints.name)]
        return MARK + agreeing(alike or copied)
    if special := hints.special(samples, hints):
        return MARK + special
    if steady and hints.own and words.is_count(hints.name) and kind_of(first) == "whole":
        return None  # several records may reach one count by chance
    if steady:
        return _constant(samples, hints, copied)
    steps = arithmetic.steps_of(hints.name, hints.own, hints.may_use)
    if derived := candidates.texts(samples, hints.may_use) or arithmetic.sums(samples, hints.own, steps):
        return MARK + agreeing(derived)
    if words.ID.fullmatch(name := words.words(hints.name)) or name.endswith("token") or made_up.are_random(samples):
        return MARK + made if name != "slug" and (made := made_up.generated(samples)) else None
    return None


def _names_a_part(samples: list[Pair], value: dict[str, Any]) -> bool:
    nested = [source for source in candidates.passed(samples) if source.count(".") > 1 or source.endswith("]']")]
    return any(words.sets_field(last_name(source), name) for source in nested for name in value)


def _constant(samples: list[Pair], hints: Hints, copied: list[str]) -> Any:
    """The samples all have one value. Whatever else gives that value may be the true rule, and must agree."""
    value = samples[0][1]
    if isinstance(value, dict | list) and value and not copied:
        return None  # each part is judged by itself
    if isinstance(value, str) and (worded := candidates.texts(samples, hints.may_use)):
        return MARK + agreeing(worded)
    varied = len({digest([scene.get(part) for part in ("path", "query", "body")]) for scene, _ in samples})
    bare = value is ABSENT or not value or value is True
    rivals = [
        each
        for each in copied
        if (each.startswith("page.") and hints.name not in ("ok", "success"))
        or (each.count(".") == 1 and last_name(each.rstrip(")")) == hints.name and not bare)
        or (not bare and (varied < 3 or candidates.is_passed(each.rpartition("(")[2])))
    ]
    if varied < 3 or hints.own:
        rivals[:0] = arithmetic.sums(samples, hints.own, hints.may_use) if kind_of(value) != "zero" or hints.own else []
    status_like = isinstance(value, str) and words.STATUS.fullmatch(words.words(hints.name))
    if not (
        bare or status_like or hints.wording or hints.common(value) or varied >= (2 if isinstance(value, str) else 3)
    ):
        return MARK + agreeing(rivals) if rivals else None
    return (
        MARK + agreeing([source_of(literal(value)), *rivals])
        if rivals
        else literal(value)
        if value is not None
        else MARK + "None"
    )


def _from_request(samples: list[Pair], hints: Hints) -> tuple[list[str], list[str]]:
    """What the request passes, perhaps converted, with a default where it passes nothing. First those named alike."""
    named, others = list[str](), list[str]()
    for source in candidates.passed(samples):
        is_named = words.sets_field(last_name(source), hints.name)
        is_named &= "page" not in samples[0][0] or hints.name != f"{last_name(source)}s"  # `pages` does not echo `page`
        skips_empty = is_named and any(
            value and value is not ABSENT and candidates.value_of(source, scene) == "" for scene, value in samples
        )
        nothing = (ABSENT, "") if skips_empty else (ABSENT,)
        if not (given := [pair for pair in samples if candidates.value_of(source, pair[0]) not in nothing]):
            continue
        if not (
            fitting := candidates.converted(source, given)
            or (is_named and candidates.looked_up(source, given, hints.table, hints.name, hints.own))
            or (is_named and (_unless_empty(source, given, hints) or _unless_nonsense(source, given)))
        ):
            continue
        if len(given) == len(samples):
            (named if is_named else others).extend(fitting)
        elif is_named or (len({repr(value) for _, value in given}) > 1 and not hints.name.startswith("$")):
            without = [pair for pair in samples if candidates.value_of(source, pair[0]) in nothing]
            fitting = [each.replace(source, f"filled({source})") for each in fitting] if skips_empty else fitting
            default = learn(
                without,
                hints._replace(
                    wording=hints.wording
                    or isinstance(without[0][1], int | float)
                    or len(without) > 1
                    or hints.common(without[0][1])
                ),
            )
            otherwise = source_of(default) if is_known(default) else "unknown"
            (named if is_named else others).extend(_with_default(source, each, otherwise) for each in fitting)
    return named, others


def _with_default(source: str, rule: str, default: str) -> str:
    if default == "absent":
        return rule
    takes_away = rule.startswith("(absent if ")  # which `given` would mistake for an input that was left out
    return f"(({default}) if {source} == absent else {rule})" if takes_away else f"given({rule}, {default})"


def _unless_empty(source: str, samples: list[Pair], hints: Hints) -> list[str]:
    """An empty text is no number and no flag. What a service makes of it leaves the rule for other values standing."""
    empty = [pair for pair in samples if candidates.value_of(source, pair[0]) == ""]
    filled = [pair for pair in samples if candidates.value_of(source, pair[0]) != ""]
    if not (empty and filled):
        return []
    fitting = [each for each in (source_of(literal(empty[0][1])), hints.own) if each and support(each, empty) > 0]
    instead = agreeing(fitting or ["unknown"])
    return [f"({instead} if {source} == '' else {each})" for each in candidates.converted(source, filled)]


def _unless_nonsense(source: str, samples: list[Pair]) -> list[str]:
    """A service may take any word for false. The rule for real flags stands, and does not cover other words."""
    flags = [pair for pair in samples if text_of(candidates.value_of(source, pair[0])).lower() in ("true", "false")]
    return [rule] if flags and support(rule := f"bool({source})", flags) > 0 and _is_never_wrong(rule, samples) else []


def _is_never_wrong(rule: str, samples: list[Pair]) -> bool:
    """Whether it gives either the sample's value or none."""
    for scene, value in samples:
        with suppress(UnknownError):
            if not same(evaluate(rule, scene), value):
                return False
    return True


def _by_parts(samples: list[Pair], values: list[Any], hints: Hints) -> Any:
    def part(name: str | int, of: Callable[[Any], Any]) -> Any:
        own = step(hints.own, name) if hints.own else ""
        inner = hints._replace(
            name=name if isinstance(name, str) else hints.name,
            own=own,
            table="",
            is_key=False,
            common=lambda _: hints.common(values[0]),
        )
        return learn([(scene, of(value)) for scene, value in samples], inner)

    if all(isinstance(value, dict) for value in values):
        names = dict.fromkeys(name for value in values for name in value)
        if len(names) <= min(200, 4 + 2 * max(map(len, values))):  # otherwise its keys are data
            return {name: part(name, lambda value, name=name: value.get(name, ABSENT)) for name in names}  # type: ignore[misc]
    if all(isinstance(value, list) and len(value) == len(values[0]) <= 20 for value in values):
        return [part(n, lambda value, n=n: value[n]) for n in range(len(values[0]))]  # type: ignore[misc]
    return NOT_KNOWN


def _on_request(samples: list[Pair], hints: Hints) -> str:
    """A part of an answer that is there only if an input asks for it, as `include` does for `included`."""
    present = [pair for pair in samples if pair[1] is not ABSENT]
    if not hints.wording or len(present) == len(samples) or _LEADS_ON.search(hints.name):
        return ""
    asking = [
        f"{source} == absent"
        for source in candidates.passed(present)
        if (present[1:] or hints.name.startswith(last_name(source)))
        and all((candidates.value_of(source, scene) is ABSENT) == (value is ABSENT) for scene, value in samples)
    ]
    if not asking:
        return ""
    holds_records = any(isinstance(value, dict | list) for _, value in present)  # which would pass for constants
    rule = NOT_KNOWN if holds_records else learn(present, hints)
    return f"{MARK}absent if {agreeing(asking)} else {source_of(rule) if is_known(rule) else 'unknown'}"


def _by_cases(samples: list[Pair], hints: Hints) -> str:
    """One rule for each value of some expression. A value that was never seen has none."""
    by_page: list[str] = []
    by_record: list[str] = []  # few samples may fit several of the record's flags
    setting = [each for each in candidates.passed(samples) if hints.own and last_name(each) == hints.name]
    of_page = [each for each in hints.splits if each.startswith("page.")]
    for split in of_page if of_page and _LEADS_ON.search(hints.name) else hints.splits:
        if by_record and not split.startswith("old."):
            continue
        groups: dict[str, list[Pair]] = defaultdict(list)
        for scene, value in samples:
            try:
                groups[source_of(literal(evaluate(split, scene)))].append((scene, value))
            except UnknownError:
                continue
        if not 1 < len(groups) <= _MOST_BRANCHES:
            continue
        rest = [each for each in hints.splits if each != split and each.startswith("page.")]
        rules = {case: learn(group, hints._replace(splits=rest)) for case, group in groups.items()}
        if split.startswith("page.") and rules.keys() == {"True", "False"} and any(map(is_known, rules.values())):
            yes, no = (rules[each] if is_known(rules[each]) else NOT_KNOWN for each in ("True", "False"))
            by_page.append(f"{MARK}{_bracketed(yes)} if {split} else {source_of(no)}")
            if " if " not in source_of([yes, no]) and is_known([yes, no]):
                break
        elif (
            all(map(is_known, rules.values()))
            and len(samples) >= 2 * len(groups) - 1
            # That a field follows its input only in some cases is more likely chance than a rule.
            and len({any(each in source_of(rule) for each in setting) for rule in rules.values()}) == 1
        ):
            cases = "".join(f"{_bracketed(rule)} if {split} == {case} else " for case, rule in sorted(rules.items()))
            if not split.startswith("old."):
                return f"{MARK}{cases}unknown"
            by_record.append(f"{cases}unknown")
    if by_record:
        return MARK + agreeing(by_record)
    return min(by_page, key=lambda each: (each.count("unknown"), len(each)), default="")


def _bracketed(rule: Any) -> str:
    source = source_of(rule)
    return f"({source})" if re.search(r" if ", source) else source
