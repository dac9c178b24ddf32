"""JSON values, and the three things that a world needs beside them: unknown, absent and generated."""

import re
from collections.abc import Callable
from enum import Enum
from typing import Any

from retape.base.json_values import compact


class UnknownError(Exception):
    """The world cannot tell. The message says what it lacks."""


class Mark(Enum):
    UNKNOWN = "unknown"
    ABSENT = "absent"


UNKNOWN, ABSENT = Mark.UNKNOWN, Mark.ABSENT
Row = dict[str, Any]  # a record. Names that begin with $ are the world's own, and are never shown.
_NUMBER = re.compile(r"-?\d{1,18}(\.\d+)?")
_NUMBERS = (int, float)
_EMAIL = re.compile(r"\S+@\S+\.\w+")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class Generated:
    """An id or a time that the world made up. The real service would have made up another."""


class GeneratedText(str, Generated): ...


class GeneratedInteger(int, Generated): ...


class GeneratedFloat(float, Generated): ...


def generated(value: str | float) -> Any:
    return (
        GeneratedText if isinstance(value, str) else GeneratedInteger if isinstance(value, int) else GeneratedFloat
    )(value)


def plain(value: Any) -> Any:
    """The value as JSON. Raises UnknownError if a part of it is unknown."""
    if isinstance(value, dict):
        if unknown := [name for name, item in value.items() if item is UNKNOWN]:
            raise UnknownError(f"it does not know `{unknown[0]}`")
        return {name: plain(item) for name, item in value.items() if item is not ABSENT}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, Generated):
        return str.__str__(value) if isinstance(value, str) else int(value) if isinstance(value, int) else value + 0.0  # type: ignore[operator]
    if value is UNKNOWN:
        raise UnknownError("it does not know a part of the answer")
    return value


def same(one: Any, other: Any) -> bool:
    """As JSON has it: 1 is 1.0, but it is not true."""
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def text_of(value: Any) -> str:
    """As a URL would spell it."""
    if isinstance(value, str):
        return value
    if value is None:
        return "null"
    if isinstance(value, int):
        return "true" if value is True else "false" if value is False else int.__repr__(value)
    return "" if isinstance(value, Mark) else compact(value)


def is_number(value: Any) -> bool:
    return isinstance(value, _NUMBERS) and not isinstance(value, bool)


def number_of(value: Any) -> int | float | None:
    """Also of a number that is written as text."""
    if isinstance(value, str):
        return (float(value) if found[1] else int(value)) if (found := _NUMBER.fullmatch(value)) else None
    return value if is_number(value) else None


def kind_of(value: Any) -> str:
    """Services tend to accept or refuse all values of one kind."""
    if value is ABSENT or value is None or isinstance(value, bool):
        return "absent" if value is ABSENT else "null" if value is None else "boolean"
    if (number := number_of(value)) is not None:
        kind = "negative" if number < 0 else "zero" if number == 0 else "whole" if number % 1 == 0 else "fraction"
        return f"{kind} as text" if isinstance(value, str) else kind
    if isinstance(value, str):
        if value != value.strip() or not value:
            return "padded" if value.strip() else "blank" if value else "empty"
        return "email" if "@" in value and _EMAIL.fullmatch(value) else "date" if _DATE.match(value) else "text"
    if isinstance(value, list):
        return f"list of {', '.join(sorted({type(item).__name__ for item in value}))}" if value else "empty list"
    return "object" if value else "empty object"


def differences(
    said: Any, real: Any, is_old: Callable[[Any], bool] = lambda _: False, place: tuple[str | int, ...] = ()
) -> list[tuple[tuple[str | int, ...], Any, Any]]:
    """Where what the world said is not what was recorded. A generated value stands for any new one of its type."""
    if isinstance(said, Generated):
        return (
            []
            if isinstance(said, str) == isinstance(real, str)
            and isinstance(real, str | int | float)
            and not is_old(real)
            else [(place, said, real)]
        )
    if isinstance(said, dict) and isinstance(real, dict):
        pairs = ((name, said.get(name, ABSENT), real.get(name, ABSENT)) for name in {**said, **real})
        return [each for name, a, b in pairs if not same(a, b) for each in differences(a, b, is_old, (*place, name))]
    if isinstance(said, list) and isinstance(real, list) and len(said) == len(real):
        items = enumerate(zip(said, real, strict=True))
        return [each for n, (a, b) in items if not same(a, b) for each in differences(a, b, is_old, (*place, n))]
    return [] if same(said, real) else [(place, said, real)]
