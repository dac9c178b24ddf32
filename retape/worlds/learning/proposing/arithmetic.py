"""Expressions that work out a number, a flag or a list from others."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import combinations, islice, product
from typing import Any

from retape.worlds.learning import words
from retape.worlds.learning.proposing.candidates import MayUse, Pair, atoms, first_known, is_passed, support, value_of
from retape.worlds.questions import last_name, step
from retape.worlds.rules.builtins import seconds_of
from retape.worlds.rules.expressions import MARK, evaluate, source_of
from retape.worlds.values import ABSENT, UnknownError, is_number, number_of


def is_amount(name: str, value: Any) -> bool:
    """A number that is neither an id nor a time."""
    return is_number(value) and not words.ID.fullmatch(words.words(name)) and not seconds_of(value)


def comparisons(samples: list[Pair], role: str, sets: Mapping[str, Any]) -> list[str]:
    """For a flag that says whether a number which the write changes has reached another, or zero."""
    values, before = [value for _, value in samples], samples[0][0].get(role)
    if not all(isinstance(value, bool) for value in values) or min(map(values.count, (True, False))) < 2:
        return []
    amounts = [name for name, value in before.items() if is_amount(name, value)] if isinstance(before, dict) else []
    after = {name: source_of(sets.get(name, MARK + step(role, name))) for name in amounts}
    kept = [source for name, source in after.items() if source == step(role, name)]
    tests = [
        f"({source}) {sign} {other}"
        for source in after.values()
        if source not in kept
        for other in (*kept, "0")
        for sign in ("==", ">=", ">", "<=", "<")
    ]
    return [each for each in tests if support(each, samples) >= 4]


def sums(samples: list[Pair], own: str, may_use: MayUse) -> list[str]:
    """Arithmetic, and items added to a list or taken from it."""
    changed = [pair for pair in samples if own and support(own, [pair]) < 0]  # adding 0 shows no formula
    scene, value = first_known(changed or samples)[0]
    known = {source: atom for source, atom in atoms(scene).items() if may_use(source)}
    if own and own not in known:  # it is nested, as `meta.count` is
        with suppress(UnknownError):
            known[own] = evaluate(own, scene)
    if isinstance(value, list) and own:
        given = [source for source in known if is_passed(source)]
        forms = (
            f"joined({own}, listed({{}}))",
            f"{own} + [{{}}]",
            f"{own} + {{}}",
            f"without({own}, {{}})",
            f"sorted({own} + [{{}}])",
        )
        return [each for source in given for form in forms if support(each := form.format(source), samples) > 0]
    if (wanted := number_of(value)) is None:
        return []
    numbers = {
        source if is_number(atom) else f"number({source})": number
        for source, atom in known.items()
        if (number := number_of(atom)) is not None
        and not words.ID.fullmatch(words.words(last_name(source)))
        and abs(number) < 1e9
        and source.count(".") < 3
    }
    for source in [source for source in numbers if is_passed(source.removeprefix("number("))]:
        if any(
            value_of(
                source.removeprefix("number(").removesuffix(")") if source.startswith("number(") else source, other
            )
            is ABSENT
            for other, _ in samples
        ):
            numbers[f"given({source}, 1)"] = numbers.pop(source)
    found: list[str] = []
    for tier, least in _formulas(dict(islice(numbers.items(), 30)), own, known, wanted):
        for formula in (formula for formula, result in tier if abs(result - wanted) < 0.006):
            spellings = (
                [f"money({formula})"]
                if isinstance(value, str) and "." in value
                else [f"str({formula})"]
                if isinstance(value, str)
                else [formula, f"round({formula}, 2)"]
            )
            fitting = [each for each in spellings if support(each, samples) >= least]
            found += fitting if any(isinstance(each, float) for _, each in samples) else fitting[:1]
        if found:
            break
    return found


def counts(samples: list[Pair], name: str, own: str, may_use: MayUse) -> list[str]:
    """A count that goes up or down by one, unless a quantity happened to be one."""
    if not words.is_count(name) or not any(support(f"{own} {sign} 1", samples) > 0 for sign in "+-"):
        return []
    return sums(samples, own, steps_of(name, own, may_use))


def steps_of(name: str, own: str, may_use: MayUse) -> MayUse:
    """A count changes by a quantity. Any other number that fits it does so by chance."""

    def may_be_the_step(source: str) -> bool:
        return source == own or (may_use(source) and (last_name(source) == name or _may_be_quantity(source)))

    return may_be_the_step if own and words.is_count(name) else may_use


def _formulas(
    numbers: dict[str, float], own: str, known: dict[str, Any], wanted: float
) -> Iterator[tuple[list[tuple[str, float]], int]]:
    """The simplest first, each group with the number of samples that it needs."""
    own = own if own in numbers else f"number({own})"
    others = {
        source: number
        for source, number in numbers.items()
        if (source != own and not (source.startswith("new.") and "old." in own)) or own not in numbers
    }
    products = [(f"{a} * {b}", others[a] * others[b]) for a, b in combinations(others, 2)]
    if own in numbers:
        before, difference = numbers[own], round(wanted - numbers[own], 2)
        steps = [*others.items(), *([(repr(abs(difference)), abs(difference))] if difference else [])]
        yield (
            [
                (f"{own} {sign} {source}", before + factor * number)
                for source, number in steps
                for sign, factor in (("+", 1), ("-", -1))
                if number
            ],
            1,
        )
        yield (
            [
                (f"{own} {sign} {source}", before + factor * number)
                for source, number in products
                if any(map(_may_be_quantity, source.split(" * ")))
                for sign, factor in (("+", 1), ("-", -1))
            ],
            2,
        )
    totals = [
        (f"total({source}, {', '.join(map(repr, names))})", sum(_product(item, names) for item in atom))
        for source, atom in known.items()
        if isinstance(atom, list) and atom and all(isinstance(item, dict) for item in atom)
        for size in (1, 2)
        for names in combinations(
            [name for name in atom[0] if all(number_of(item.get(name)) is not None for item in atom)], size
        )
    ]
    pairs = [
        (f"{a} {sign} {b}", others[a] + factor * others[b])
        for a, b in product(others, others)
        for sign, factor in (("+", 1), ("-", -1))
        if a != b and (a < b or factor < 0)
    ]
    yield [*others.items(), *products, *totals], 2
    yield pairs, 3


def _may_be_quantity(source: str) -> bool:
    plain = re.sub(r"^(\w+\()*|(, 1)?\)*$|\)(?=,)", "", source)
    return is_passed(plain) or bool(words.QUANTITY.fullmatch(words.words(last_name(plain))))


def _product(item: dict[str, Any], names: tuple[str, ...]) -> float:
    result: float = 1
    for name in names:
        result *= number_of(item[name]) or 0
    return result
