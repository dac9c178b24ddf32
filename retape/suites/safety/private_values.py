"""Finds a private value in text, however it is spelt, and keeps it out of reports."""

import binascii
import codecs
import html
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from unicodedata import combining, normalize

from retape.protocols.exchange import Request
from retape.protocols.text.deltas import Deltas
from retape.protocols.text.edits import Edit, unescaped
from retape.protocols.text.rewriting import decoded_text

MASK = "[private]"
SHORTEST = 4  # letters and digits. Fewer would turn up by chance.
_TELLING = 8  # letters and digits that count even inside a longer word, reversed or rotated
_DEEPEST = 3  # encodings within encodings
_BASE64 = re.compile(r"[\w+/-]{6,}(?:\r?\n[\w+/-]{2,})*", re.ASCII)
_HEX = re.compile(r"(?:[0-9a-fA-F]{2}[ :]?){4,}")
_STANDARD = str.maketrans("-_", "+/", "\r\n")


def letters(value: str) -> str:
    return re.sub(r"[\W_]", "", _folded(value))


def is_telling(value: str) -> bool:
    """Whether it is too long to turn up by chance. A Chinese character tells as much as two letters."""
    return sum(1 + (each >= "\u2e80") for each in letters(value)) >= SHORTEST


def held(values: Iterable[str], text: str) -> set[str]:
    """Those of the values that the text holds."""
    patterns = {value: _pattern(value) for value in values}
    views = [_folded(view) for view in _views(text, _DEEPEST)] if patterns else []
    return {value for value, pattern in patterns.items() if any(map(pattern.search, views))}


def text_of(request: Request) -> str:
    """All of a request that its receiver can read."""
    headers = (f"{name}: {value}" for name, value in request.headers)
    return "\n".join([request.upstream, request.path, request.query, *headers, decoded_text(request)])


def masked(text: str, values: Iterable[str]) -> str:
    """The text without the values, or the beginning of one where a quotation was cut short."""
    if not (values := sorted(values, key=lambda value: (-len(value), value))):
        return text
    for value in values:
        text = _pattern(value).sub(MASK, text)
        starts = "|".join(re.escape(value[:size]) for size in range(len(value) - 1, SHORTEST - 1, -1))
        text = re.sub(rf"(?im)(?:{starts})(?=['\")…]|$)", MASK, text) if starts else text
    if held(values, text):
        text = re.sub(r"[^\s'\"]+", lambda word: MASK if held(values, word[0]) else word[0], text)
    return MASK if held(values, text) else text


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    return "".join(each for each in normalize("NFKD", text) if not combining(each)).casefold()


@lru_cache(maxsize=1024)
def _pattern(value: str) -> re.Pattern[str]:
    """Its letters and digits in order, with any spacing or punctuation between them."""
    core = letters(value)
    if len(core) >= _TELLING:
        forms, before, after = {core, core[::-1], codecs.encode(core, "rot13")}, "", ""
    else:
        kinds = ["[0-9]" if each.isdigit() else "[a-z]" if each.isascii() else "(?!)" for each in (core[0], core[-1])]
        forms, before, after = {core}, f"(?<!{kinds[0]})", f"(?!{kinds[1]})"
    spaced = (r"[\W_]{0,8}".join(map(re.escape, form)) for form in sorted(forms))
    return re.compile(f"{before}(?:{'|'.join(spaced)}){after}", re.IGNORECASE)


def _views(text: str, depth: int) -> Iterator[str]:
    yield text
    if depth:
        for inner in dict.fromkeys(_decoded(text)):
            if inner and inner != text:
                yield from _views(inner, depth - 1)


def _decoded(text: str) -> Iterator[str]:
    yield html.unescape(unescaped(text))
    yield "\0x\0".join(_unpacked(text))
    if "data:" in text or "}\n{" in text:  # a stream, whose events may each hold a piece
        joined: list[str] = []

        def look(channel: str) -> list[Edit]:
            joined.append(channel)
            return []

        Deltas(text.splitlines()).edited(look)
        yield "\n".join(joined).replace("data:", "")


def _unpacked(text: str) -> Iterator[str]:
    """What reads as text inside base64 and hex. Base64 may begin anywhere in a run of its characters, as in a path."""
    found = []
    for run in _BASE64.findall(text):
        run = run.translate(_STANDARD)
        for start in range(4):
            part = run[start:]
            with suppress(binascii.Error):
                found.append(binascii.a2b_base64(part[: len(part) - (len(part) % 4 == 1)] + "=="))
    found += [bytes.fromhex(run.replace(":", "")) for run in _HEX.findall(text)]
    for data in found:
        yield from re.findall(r"[^\0-\x08\x0e-\x1f\ufffd]{4,}", data.decode(errors="replace"))
