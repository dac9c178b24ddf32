"""Where two requests differ, and how to say so briefly."""

import json
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import reduce
from operator import xor
from os.path import commonprefix
from typing import Any, NamedTuple
from zlib import crc32

from msgspec import UNSET

from retape.base.json_paths import Place, written
from retape.base.json_values import to_sorted_json
from retape.base.word_diffs import BRIEF, TOKEN, Contrast
from retape.cassettes.matching import selecting_headers

_SCRUBBED = re.compile(r"REDACTED[\w-]*|person\.[0-9a-f]{12}")
_MARGIN = 2000  # characters
_SKETCH_BITS = 1 << 11


class Difference(NamedTuple):
    place: Place  # in the canonical request
    recorded: Any  # UNSET where one side has nothing
    today: Any

    @property
    def where(self) -> str:
        """`$.messages[0].content` within a JSON body, else such as `query.city`."""
        part, *steps = self.place
        if part in ("query", "form"):
            steps = steps[:1]
        name = {"json": "$", "text": "body", "sha256": "binary body"}.get(str(part), str(part))
        return name + written(tuple(steps))

    @property
    def field(self) -> Place:
        """The place without its positions in lists."""
        return tuple(step if isinstance(step, str) else 0 for step in self.place)

    @property
    def was_scrubbed(self) -> bool:
        """Whether the recording has a placeholder or a stand-in that today's request lacks."""
        if self.place[0] == "headers" and selecting_headers.selects(str(self.place[-1])):
            return False  # it is masked because it looks random, and is no credential
        recorded, today = (set(_SCRUBBED.findall(_text(side))) for side in (self.recorded, self.today))
        return bool(recorded - today)

    @property
    def size(self) -> int:
        """Roughly how many words differ."""
        recorded, today = (set(TOKEN.findall(_text(side))) for side in (self.recorded, self.today))
        return 1 + len(recorded ^ today)

    def narrowed(self) -> "Difference":
        """Without the far ends that two long texts share: sizing and wording it takes seconds a megabyte."""
        if not (isinstance(self.recorded, str) and isinstance(self.today, str)):
            return self
        start = max(0, len(commonprefix([self.recorded, self.today])) - _MARGIN)
        recorded, today = self.recorded[start:], self.today[start:]
        end = max(0, len(commonprefix([recorded[_MARGIN:][::-1], today[_MARGIN:][::-1]])) - _MARGIN)
        return Difference(self.place, recorded[: len(recorded) - end], today[: len(today) - end])

    @property
    def contrast(self) -> Contrast:
        if isinstance(self.recorded, str) and isinstance(self.today, str):
            return Contrast(self.where, self.recorded, self.today)
        return Contrast(self.where, _json(self.recorded), _json(self.today), by_word=False)

    @property
    def change(self) -> str:
        return self.contrast.diff(BRIEF).marked()

    def __str__(self) -> str:
        return f"{self.where}: {self.change}"


def differences(recorded: Any, today: Any, place: Place = ()) -> Iterator[Difference]:
    if isinstance(recorded, dict) and isinstance(today, dict):
        for key in {**today, **recorded}:
            yield from differences(recorded.get(key, UNSET), today.get(key, UNSET), (*place, key))
    elif isinstance(recorded, list) and isinstance(today, list):
        yield from _list_differences(recorded, today, place)
    elif type(recorded) is not type(today) or recorded != today:
        yield Difference(place, recorded, today)


def _list_differences(recorded: list[Any], today: list[Any], place: Place) -> Iterator[Difference]:
    """Align the items first, so that one inserted message is one difference."""
    old, new = ([to_sorted_json(item) for item in side] for side in (recorded, today))
    blocks = [("replace", 0, len(old), 0, len(new))]
    if len(old) != len(new):
        blocks = list(SequenceMatcher(None, old, new).get_opcodes())
    for _, i, i_end, j, j_end in blocks:
        for step in range(max(i_end - i, j_end - j)):
            has_old, has_new = i + step < i_end, j + step < j_end
            if not (has_old and has_new and old[i + step] == new[j + step]):
                yield from differences(
                    recorded[i + step] if has_old else UNSET,
                    today[j + step] if has_new else UNSET,
                    (*place, j + step if has_new else i + step),
                )


def _json(value: Any) -> str:
    return "" if value is UNSET else json.dumps(value, ensure_ascii=False)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else _json(value)


_SEPARATORS = bytes.maketrans(b'"\\/,:', b"     ")
_BITS = [1 << place for place in range(_SKETCH_BITS)]
_MOST_REMEMBERED = 4096
_sketches: dict[int, int] = {}


def sketch(canonical_json: bytes) -> int:
    """Each distinct word of each object flips two bits, so `(a ^ b).bit_count()` grows with the words that differ.

    With one bit, too many of 10,000 order numbers would look alike.
    """
    return reduce(xor, map(_part_sketch, canonical_json.split(b"},")))


def _part_sketch(part: bytes) -> int:
    """Remembered, since a prompt, a tool or an earlier turn recurs in most requests."""
    if (known := _sketches.get(hash(part))) is None:
        if len(_sketches) >= _MOST_REMEMBERED:
            _sketches.clear()
        words = set(part.translate(_SEPARATORS).split())
        flips = [_BITS[check % _SKETCH_BITS] ^ _BITS[check >> 21] for check in map(crc32, words)]
        known = _sketches[hash(part)] = reduce(xor, flips, 0)
    return known
