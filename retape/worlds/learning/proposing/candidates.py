"""Expressions that copy or convert a value. Each function proposes from a few samples, and keeps what fits them all."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, product
from typing import Any

from retape.base.json_values import at
from retape.worlds.learning import words
from retape.worlds.questions import last_name, step
from retape.worlds.rules.builtins import CONVERSIONS, Scene
from retape.worlds.rules.expressions import MisfitError, evaluate
from retape.worlds.values import ABSENT, UNKNOWN, Generated, Mark, UnknownError, same, text_of

Pair = tuple[Scene, Any]
MayUse = Callable[[str], bool]
REQUEST = ("path", "query", "body")
_IN_REQUEST = tuple(part + step for part in REQUEST for step in ".[")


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


def first_known(samples: list[Pair]) -> list[Pair]:
    """The few samples to propose from: those whose scenes know most."""
    return sorted(samples[:20], key=lambda pair: (pair[1] is ABSENT or not pair[1], -len(atoms(pair[0]))))[:2]


def copies(samples: list[Pair], may_use: MayUse) -> list[str]:
    """Values from the records and from the page."""
    proposed: dict[str, None] = {}
    for scene, value in first_known(samples):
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
    for scene, text in first_known(samples):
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
