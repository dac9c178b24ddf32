"""Numbers that JSON does not write back as they came, such as `1.50` and `1E3`."""

from collections.abc import Callable
from itertools import count
from typing import Any

import msgspec

from retape.base.json_values import to_json

Spellings = dict[str, str]  # by position among a body's numbers that have a point or an exponent


def of(body: bytes) -> Spellings:
    written: list[str] = []
    msgspec.json.Decoder(float_hook=written.append).decode(body)
    return {str(position): text for position, text in enumerate(written) if to_json(float(text)) != text.encode()}


def applied(value: Any, spellings: Spellings, make: Callable[[str], Any]) -> Any:
    """A copy of a parsed body in which `make` has made each of those numbers from its text."""
    positions = count()

    def number(text: str) -> Any:
        spelled = spellings.get(str(next(positions)), text)
        return make(spelled if float(spelled) == float(text) else text)  # a repeated key shifts the positions

    return msgspec.json.Decoder(float_hook=number).decode(to_json(value))
