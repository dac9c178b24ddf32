"""Values to try: of the same form as a known one, or chosen to tell two rules apart."""

import re
from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256
from itertools import chain, zip_longest
from typing import Any, TypeVar

from retape.base.json_values import digest
from retape.worlds.values import is_number, number_of, text_of

T = TypeVar("T")
NONSENSE = ("zzyzx", "qwxqy")


def distinct(values: Iterable[T]) -> list[T]:
    return list({digest(each): each for each in values}.values())


def in_turn(*groups: Iterable[T]) -> Iterator[T]:
    """The first of each group, then the second of each, and so on."""
    rounds = zip_longest(*([[each] for each in group] for group in groups), fillvalue=[])
    return chain.from_iterable(chain.from_iterable(rounds))


def like(value: Any, example: Any) -> Any:
    """The value in the example's type, if it has a form in that type."""
    if isinstance(example, list):
        return value if isinstance(value, list) else [like(value, example[0]) if example else value]
    if isinstance(example, str):
        return text_of(value)
    return number if is_number(example) and (number := number_of(value)) is not None else value


def another(value: Any, number: int) -> Any:
    """A value of the same form, and another for each number, that is unlikely to be in use."""
    if not isinstance(value, str):
        return value + 9000 + number if is_number(value) else value
    noise = sha256(f"{value} {number}".encode()).hexdigest()
    digits = str(int(noise, 16))[-6:]
    if value.isdecimal():
        return str(int(value) + 9000 + number) if len(value) < 7 and value[0] != "0" else _ending(value, digits)
    if re.search(r"[0-9a-f]{8}$", value) and not value[-8:].isdecimal():
        return value[:-8] + noise[:8]
    if found := re.search(r"\d{3,}$", value):
        return value[: found.start()] + _ending(found[0], "9" + digits[: min(len(found[0]), 6) - 1])
    letters = "".join(chr(ord("a") + int(each, 16)) for each in noise[:4])
    local, sign, domain = value.partition("@")
    return local + (letters.upper() if value.isupper() else letters) + sign + domain


def _ending(text: str, end: str) -> str:
    return text[: -len(end)] + end[-len(text) :]


def spread(values: list[Any], most: int) -> list[Any]:
    """The middle one first, since it divides the records best, then the two ends, then some between."""
    ordered = sorted(distinct(values), key=lambda each: (number_of(each) or 0, text_of(each)))
    last = len(ordered) - 1
    places = [last // 2, 0, last, *range(0, last, max(1, len(ordered) // most))]
    return [ordered[place] for place in dict.fromkeys(places)][:most] if ordered else []


def searches(texts: Mapping[str, list[str]]) -> Iterator[str]:
    """Terms that show which of these fields are searched, and whether case, position and word order count."""
    words = {field: distinct(re.findall(r"[^\W\d_]{3,}", " ".join(each[:200]))) for field, each in texts.items()}
    telling = []
    for field, own in words.items():
        others = " ".join(word for name, each in words.items() if name != field for word in each).lower()
        telling.append(sorted(own, key=lambda word: word.lower() in others)[:3])
    for word in [each[0] for each in telling if each][:1]:
        yield from (word, word.swapcase(), word[1:])
    yield from in_turn(*telling)
    for each in texts.values():
        phrase = next((text.split() for text in each if " " in text.strip()), each[:1])
        yield from (" ".join(phrase[:2]), " ".join(phrase[1::-1]), each[0], each[-1].lower())
