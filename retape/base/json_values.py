"""JSON values: parsing them exactly, writing them, and looking into them."""

import json
from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal
from hashlib import sha256
from typing import Any

import msgspec

Json = dict[str, Any]
MAX_JSON_DEPTH = 100


def _exact(text: str) -> float:
    """Two numbers that a float cannot tell apart must not come to mean the same request."""
    number = float(text)
    if len(text) > 15 or "e" in text.lower():
        written = Decimal(text)
        if written not in (Decimal(repr(number)), Decimal(f"{number:.17g}")):
            raise ValueError(f"{text} does not fit a float")
    return number


def _exact_whole(text: str) -> float | int:
    number = _exact(text)
    return int(Decimal(text)) if number.is_integer() else number


_WHOLE = msgspec.json.Decoder(float_hook=_exact_whole)
_AS_WRITTEN = msgspec.json.Decoder(float_hook=_exact)
to_json = msgspec.json.Encoder().encode
to_sorted_json = msgspec.json.Encoder(order="sorted").encode


def compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def digest(value: Any) -> str:
    return sha256(to_sorted_json(value)).hexdigest()


def parse_json(data: bytes | str, *, as_written: bool = False) -> Any:
    """The JSON object or array in `data`, or None. Unless `as_written`, 1.0 reads as 1."""
    try:
        value = (_AS_WRITTEN if as_written else _WHOLE).decode(data)
    except (ValueError, ArithmeticError, RecursionError, msgspec.DecodeError):
        return None
    if type(value) is not dict and type(value) is not list:
        return None
    if isinstance(data, str):
        opened = data.count("{") + data.count("[")
    else:  # `replace` finds a rare byte several times as fast as `count` does
        opened = len(data) - len(data.replace(b"{", b"").replace(b"[", b""))
    return None if opened > MAX_JSON_DEPTH and is_too_deep(value) else value


def nests_too_deeply(data: bytes) -> bool:
    """Whether that is why `parse_json` makes nothing of `data`."""
    try:
        return is_too_deep(msgspec.json.decode(data))
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        return isinstance(error, RecursionError)


def _children(level: list[Any]) -> Iterator[Any]:
    """All that these objects and arrays hold directly."""
    return (child for node in level for child in (node.values() if type(node) is dict else node))


def is_too_deep(value: Any, most: int = MAX_JSON_DEPTH) -> bool:
    level = [value] if type(value) in (dict, list) else []
    for _ in range(most):
        level = [child for child in _children(level) if type(child) in (dict, list)]
        if not level:
            return False
    return True


def count_values(value: Any) -> int:
    count, level = 0, [value]
    while level:
        count += len(level)
        level = list(_children([node for node in level if type(node) in (dict, list)]))
    return count


def at(value: Any, *steps: str | int) -> Any:
    """The value down that path, or None."""
    for step in steps:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and -len(value) <= step < len(value):
            value = value[step]
        else:
            return None
    return value


def with_value(value: Any, steps: Sequence[Any], new: Any) -> Any:
    """A copy of `value` that has `new` down that path. All that is off the path is shared."""
    if not steps:
        return new
    copy = value.copy()
    copy[steps[0]] = with_value(at(value, steps[0]), steps[1:], new)
    return copy


def dropping(value: dict[str, Any], keys: Collection[str]) -> dict[str, Any]:
    return {key: item for key, item in value.items() if key not in keys}
