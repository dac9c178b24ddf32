"""The family of expressions. Each function proposes from a few samples, and keeps what fits them all."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import combinations, islice, product
from os.path import commonprefix
from typing import Any

from retape.base.json_values import at
from retape.cassettes.scrubbing import placeholders
from retape.worlds.learning import words
from retape.worlds.questions import last_name, step
from retape.worlds.rules.builtins import CONVERSIONS, UUID_TEXT, Scene, seconds_of
from retape.worlds.rules.expressions import MARK, MisfitError, evaluate, source_of
from retape.worlds.values import ABSENT, UNKNOWN, Generated, Mark, UnknownError, is_number, number_of, same, text_of

Pair = tuple[Scene, Any]
MayUse = Callable[[str], bool]
REQUEST = ("path", "query", "body")
_IN_REQUEST = tuple(part + step for part in REQUEST for step in ".[")
_NEAR = 3  # seconds between a call and the time that it sets
_SETS_TIME = re.compile(r".*(_at|_on|creat\w*|updat\w*|modif\w*|time\w*|date)|ts")


def support(source: str, samples: Iterable[Pair]) -> int:
    """In how many samples it gives the value. -1 if there is one in which it gives another."""
    count = 0
    for scene, value in samples:
        try:
            got = evaluate(source, scene)
        except MisfitError:
            return -1
        except UnknownError:
            continue
        if same(got, value):
            count += 1
        elif not isinstance(got, Generated) and not (isinstance(got, dict) and UNKNOWN in got.values()):
            return -1
    return count


def value_of(source: str, scene: Scene) -> Any:
    return atoms(scene).get(source, ABSENT)


def atoms(scene: Scene) -> dict[str, Any]:
    """Each known value that an expression can name, by that expression."""
    if (found := scene.get("$atoms")) is None:
        found = scene["$atoms"] = {}
        for name, value in list(scene.items()):
            if name[:1] != "$" and name not in ("header", "record", "records") and value != {}:
                found.update(_atoms(name, value, 5 if name in REQUEST else 2 if name in ("old", "page") else 1))
    return found


def _atoms(source: str, value: Any, depth: int) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, Mark | Generated):
        yield source, value
    for name, item in value.items() if isinstance(value, dict) and depth else ():
        if name[:1] != "$":
            yield from _atoms(step(source, name), item, depth - 1)


def is_passed(source: str) -> bool:
    return source.startswith(_IN_REQUEST) or source in REQUEST


def passed(samples: list[Pair]) -> list[str]:
    sources: dict[str, Any] = {}
    for scene, _ in samples:
        if (own := scene.get("$passed")) is None:
            own = scene["$passed"] = {each: None for each in atoms(scene) if is_passed(each)}
        sources |= own
    return [source for source in sources if source not in ("path", "query")]


def converted(source: str, samples: list[Pair]) -> list[str]:
    """The input, or else its simplest conversions that fit."""
    given, wanted = value_of(source, samples[0][0]), samples[0][1]
    exact = all(type(value_of(source, scene)) is type(value) for scene, value in samples)
    if exact and support(source, samples) > 0:
        return [source]
    found = []
    for name, convert in CONVERSIONS.items():
        try:
            fits = given is None or (same(made := convert(given), wanted) and type(made) is type(wanted))
        except (TypeError, ValueError, LookupError, AttributeError):
            continue
        if (
            fits
            and support(f"{name}({source})", samples) > 0
            and (name != "len" or len({text_of(v) for _, v in samples}) > 1)
        ):
            found.append(name)
    found = [name for name in found if name != "number" or not {"int", "float"} & set(found)]
    return [f"{name}({source})" for name in found] or [source] * (support(source, samples) > 0)


def looked_up(source: str, samples: list[Pair], table: str, field: str, own: str) -> list[str]:
    """The record that the input names, or each that it lists, from its own table or from a copy in this one."""
    scene, value = next((pair for pair in samples if pair[1]), samples[0])
    given, copy = value_of(source, scene), value[0] if isinstance(value, list) and value else value
    if not isinstance(copy, dict) or (copy is value and len(copy) == 1):
        return []
    names = [text_of(each) for each in (given if isinstance(given, list) else [given])]
    roles = [role for role, keys in scene["$keys"].items() if keys == names and role != "old"]
    bases = [f"pick({role}, {', '.join(map(repr, copy))})" for role in roles]
    copies = value if isinstance(value, list) else [copy]
    bases += [
        f"copy_of({table!r}, {field!r}, {name!r}, {source})"
        for name in copy
        if table and any(text_of(at(each, name)) in names for each in copies)
    ]
    for base in [*bases, *(f"joined({own}, {each})" for each in bases if own and isinstance(value, list))]:
        sorts = (
            [f"sorted_by({base}, {name!r})" for name in copy if name in ("id", "name")]
            if isinstance(value, list)
            else []
        )
        if fitting := [each for each in (base, *sorts, f"first({base})") if support(each, samples) > 0]:
            return fitting
    return []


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


def _first_known(samples: list[Pair]) -> list[Pair]:
    """The few samples to propose from: those whose scenes know most."""
    return sorted(samples[:20], key=lambda pair: (pair[1] is ABSENT or not pair[1], -len(atoms(pair[0]))))[:2]


def copies(samples: list[Pair], may_use: MayUse) -> list[str]:
    """Values from the records and from the page."""
    proposed: dict[str, None] = {}
    for scene, value in _first_known(samples):
        for source, atom in atoms(scene).items():
            if is_passed(source) or not may_use(source):
                continue
            if isinstance(atom, dict) and isinstance(value, dict) and len(value) > 1:
                if all(name in atom and same(atom[name], item) for name, item in value.items()):
                    proposed[f"pick({source}, {', '.join(map(repr, value))})"] = None
            elif same(atom, value):
                proposed[source] = None
            elif isinstance(value, str) and type(atom) in (int, bool) and text_of(atom) == value:
                proposed[f"str({source})"] = None
            elif isinstance(atom, str) and isinstance(value, str) and " " in atom:
                proposed |= {
                    f"{name}({source})": None for name in ("slug", "lower", "upper") if CONVERSIONS[name](atom) == value
                }
            elif isinstance(atom, list) and atom and isinstance(value, dict) and atom[0] == value:
                proposed[f"first({source})"] = None
            elif isinstance(atom, list) and atom and same(len(atom), value):
                proposed[f"len({source})"] = None
    least = min(2, len(samples))
    return [
        source
        for source in proposed
        if support(source, samples) >= least or (len(samples) < 3 and support(source, samples) > 0)
    ]


def texts(samples: list[Pair], may_use: MayUse) -> list[str]:
    """Texts with values in them, such as a link or a message."""
    if not all(isinstance(value, str) and len(value) < 2000 for _, value in samples):
        return []
    found: dict[str, int] = {}
    for scene, text in _first_known(samples):
        for parts in islice(_readings(text, scene, may_use), 200):
            source = f"text({', '.join(parts)})"
            named = [part for part in parts if part[0] not in "'\""]
            if named and source not in found and support(source, samples) > 0:
                found[source] = sum(
                    2 if is_passed(part) or words.ID.fullmatch(last_name(part)) else 1 for part in named
                )
    if len({value for _, value in samples}) == 1:  # then a word is no copy unless the request passed it
        found = {
            source: score
            for source, score in found.items()
            if re.search(r"[( ](path|query|body|(new|old)\.(\w*id|number|key))\b", source)
            or (re.search(r"old\.stat", source) and not re.search(r"'[^']*'\w+'", source))
        }
    return [source for source, score in found.items() if score == max(found.values())]


def _readings(text: str, scene: Scene, may_use: MayUse) -> Iterator[list[str]]:
    by_text: dict[str, list[str]] = {}
    for source, atom in atoms(scene).items():
        if (
            type(atom) in (str, int, float)
            and may_use(source)
            and (spelt := text_of(atom))
            and spelt in text
            and spelt != text
        ):
            by_text.setdefault(spelt, []).append(source)
    if not by_text:
        return
    longest_first = "|".join(map(re.escape, sorted(by_text, key=len, reverse=True)))
    pieces = re.split(rf"(?<![A-Za-z0-9])(?<!\d\.)({longest_first})(?![A-Za-z0-9]|\.\d)", text)
    options = [
        [*sorted(by_text[piece], key=lambda each: not is_passed(each))[:4], repr(piece)] if n % 2 else [repr(piece)]
        for n, piece in enumerate(pieces)
    ]
    for choice in product(*options):
        yield [part for part in choice if part != "''"]


def sums(samples: list[Pair], own: str, may_use: MayUse) -> list[str]:
    """Arithmetic, and items added to a list or taken from it."""
    scene, value = _first_known(samples)[0]
    known = {source: atom for source, atom in atoms(scene).items() if may_use(source)}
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

    def may_be_the_step(source: str) -> bool:
        field = last_name(source)
        return source == own or (
            may_use(source)
            and (is_passed(source) or field == name or bool(words.QUANTITY.fullmatch(words.words(field))))
        )

    return sums(samples, own, may_be_the_step)


def _formulas(
    numbers: dict[str, float], own: str, known: dict[str, Any], wanted: float
) -> Iterator[tuple[list[tuple[str, float]], int]]:
    """The simplest first, each group with the number of samples that it needs."""
    own = own if own in numbers else f"number({own})"
    others = {
        source: number
        for source, number in numbers.items()
        if (source != own and not source.startswith("new.")) or own not in numbers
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


def _product(item: dict[str, Any], names: tuple[str, ...]) -> float:
    result: float = 1
    for name in names:
        result *= number_of(item[name]) or 0
    return result


def present(samples: list[Pair], name: str, *, steady: bool, own: str = "") -> str:
    """The time of the call, or a fixed time after it. `own` is what the field was before."""
    moments = [seconds_of(value) for _, value in samples]
    if not all(moments) or "$at" not in samples[0][0] or any(_was_there(each, own) for each in samples):
        return ""
    calls = [scene["$at"] for scene, _ in samples]
    if steady and max(calls) - min(calls) > _NEAR and len(str(samples[0][1])) > len("2026-01-01"):
        return ""
    like = max((value for _, value in samples), key=lambda value: len(str(value)))
    ahead = [moment - scene["$at"] for moment, (scene, _) in zip(moments, samples, strict=True) if moment]
    slack = 86400 if isinstance(like, str) and len(like) == 10 and "-" in like else _NEAR
    if all(-slack - 60 < each < _NEAR for each in ahead):
        return f"now({like!r})"
    if any(is_passed(source) and same(atom, like) for scene, _ in samples for source, atom in atoms(scene).items()):
        return ""
    later = round(max(ahead) / 3600) * 3600 if slack == _NEAR else -(-max(ahead) // 86400) * 86400
    if (not steady or slack > _NEAR) and later > 0 and all(-slack < each - later <= _NEAR for each in ahead):
        return f"now({like!r}, {int(later)})"
    # The service may have a clock of its own.
    return (
        f"now({like!r})"
        if _SETS_TIME.fullmatch(words.words(name))
        and (not steady or len(samples) < 3)
        and not re.search("due|expir|until|birth", name)
        else ""
    )


def is_recent(sample: Pair) -> bool:
    """Whether it is a time so near the call's own that nothing says if the call set it."""
    scene, value = sample
    return bool(abs((seconds_of(value) or 0) - scene.get("$at", _NEAR)) < _NEAR / 2)


def _was_there(sample: Pair, own: str) -> bool:
    """Whether the time is one that the records had before the call."""
    scene, value = sample
    if is_recent(sample):
        return False
    if isinstance(value, str) and len(value) == len("2026-01-01") and "-" in value:
        return False
    return scene["$state"].had_time(value) or (bool(own) and support(own, [sample]) > 0)


def are_uuids(samples: list[Pair]) -> bool:
    return all(isinstance(value, str) and UUID_TEXT.fullmatch(value) for _, value in samples)


def are_random(samples: list[Pair]) -> bool:
    """UUIDs, or the placeholders of secrets."""
    return are_uuids(samples) or all(placeholders.TAGGED.fullmatch(text_of(value)) for _, value in samples)


def generated(samples: list[Pair], name: str) -> str:
    """An id of the form that the samples have: counted, or random."""
    values = [value for _, value in samples]
    if all(type(value) is int for value in values):
        return f"serial({min(values)})"
    if not all(isinstance(value, str) and 0 < len(value) < 200 for value in values):
        return ""
    if are_uuids(samples):
        return f"fresh('', {values[0]!r})"
    counted = [re.fullmatch(r"(\D*(?:\d{4}-)?)(\d+)", value) for value in values]
    if all(counted) and len({each[1] for each in counted if each}) == 1:
        numbers = [int(each[2]) for each in counted if each]
        if max(numbers) - min(numbers) <= 50 * len(numbers) and (first := counted[0]):
            digits = min(len(each[2]) for each in counted if each)
            return f"serial({min(numbers)}, {first[1]!r}, {digits})"
    prefix = re.sub(r"[A-Za-z0-9]*$", "", commonprefix(values))
    if any(" " in value for value in values) or len({len(value) for value in values}) > 1:
        return ""
    return f"fresh({prefix!r}, {max(values, key=lambda value: len(set(value)))[len(prefix) :]!r})"
