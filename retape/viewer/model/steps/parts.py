"""The pieces that a step shows, each a text or a picture with a label."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct

from retape.viewer.model.steps.numbers import indented, one_line

Style = Literal["system", "user", "model", "thinking", "call", "result", "error", "other", "earlier"]

_SIGNATURES = {  # how each format's first bytes read in base64
    "png": "iVBORw0KGgo",
    "jpeg": "[/_]9j[/_]",
    "gif": "R0lGOD[dl]h",
    "webp": "UklGR[\\w+/-]{6}XRUJQ",
}
_STARTS = "|".join(f"(?P<{kind}>{start})" for kind, start in _SIGNATURES.items())
_PICTURE = re.compile(
    rf"data:image/(?P<declared>[\w.+-]+);base64,(?P<data>[\w+/-]{{20,}}=*)|(?<![\w+/-])(?:{_STARTS})[\w+/-]{{40,}}=*",
    re.ASCII,
)
_MAY_HOLD_A_PICTURE = ("data:image/", "iVBORw0KGgo", "/9j/", "_9j_", "R0lGOD", "UklGR")
_FROM_URL_SAFE = str.maketrans("-_", "+/")  # Google's SDK sends that alphabet, and browsers do not read it


class Part(Struct, omit_defaults=True):
    style: Style
    label: str
    text: str
    pictures: list[str] = []  # data: URLs
    number: int | None = None  # by which a later step repeats it
    repeats: list[tuple[int, int]] = []  # for `earlier`: the ranges of those numbers, each without its end


def text_of(value: Any) -> str:
    """Text stays as it is, even if it is JSON. Only a structure is written out."""
    if isinstance(value, str):
        return value
    text = one_line(value)
    return text if len(text) <= 240 else indented(value)


def size_of(base64: str) -> str:
    return f"{len(base64.rstrip('=')) * 3 // 4:,} bytes"


def without_pictures(text: str) -> tuple[str, list[str]]:
    """The text with a short note in place of each picture's base64, and those pictures."""
    pictures = []

    def note(found: re.Match[str]) -> str:
        kind, data = found["declared"] or found.lastgroup, found["data"] or found[0]
        pictures.append(f"data:image/{kind};base64,{data.translate(_FROM_URL_SAFE)}")
        return f"(image/{kind}, {size_of(data)})"

    return _PICTURE.sub(note, text) if any(each in text for each in _MAY_HOLD_A_PICTURE) else text, pictures


def part(style: Style, label: str, value: Any) -> Part:
    return Part(style, label, *without_pictures(text_of(value)))


def ranges(numbers: list[int]) -> Iterator[tuple[int, int]]:
    """3, 4, 5, 9 gives (3, 6) and (9, 10)."""
    start = 0
    for end in range(1, len(numbers) + 1):
        if end == len(numbers) or numbers[end] != numbers[end - 1] + 1:
            yield numbers[start], numbers[end - 1] + 1
            start = end
