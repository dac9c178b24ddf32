"""The second pass over a text: secrets that their surroundings give away, and secrets inside base64.

It reads what the first pass leaves, with placeholders in place. So it reads the same when recording, when an agent
passes on a replayed answer, and in a cassette that only the first pass has scrubbed.
"""

import re
from bisect import bisect_right
from collections.abc import Container, Iterator
from itertools import accumulate

from retape.cassettes.scrubbing import screening
from retape.cassettes.scrubbing.detection import rules, values
from retape.cassettes.scrubbing.detection.values import Look
from retape.cassettes.scrubbing.known import KnownSecrets
from retape.protocols.text import edits, encodings, rewriting
from retape.protocols.text.edits import Edit, Finder

_NOT_TEXT = re.compile("[\x00-\x08\x0e-\x1f\udc80-\udcff]")
_SHORTEST_TEXT = 16  # among binary data. Compressed bytes spell shorter ones, such as `PW:nh`, by chance.


def after(text: str, first: list[Edit], find: Finder) -> list[Edit]:
    """The `first` edits of `text`, with what `find` finds once they are made."""
    first = list(edits.disjoint(first))
    second = list(find(edits.apply(text, first)))
    if not first or not second:
        return first + second
    growth = [0, *accumulate(len(edit.text) - (edit.end - edit.start) for edit in first)]
    ends = [edit.end + grown for edit, grown in zip(first, growth[1:], strict=True)]

    def unmoved(at: int) -> int:
        return at - growth[bisect_right(ends, at)]

    return first + [Edit(unmoved(edit.start), unmoved(edit.end), edit.text) for edit in second]


def find(text: str, known: KnownSecrets, kept: Container[str], inside: Finder, *, canonical: bool) -> list[Edit]:
    """`inside` scrubs what is encoded. See `encodings.encoded_again` for `canonical`."""

    def in_unescaped(view: str) -> Iterator[Edit]:
        runs = encodings.long_runs(view)
        for secret in rules.secrets(view, runs):
            if secret.label.lower() not in kept and not _is_chance(view, secret.start):
                value = view[secret.start : secret.end]
                yield Edit(secret.start, secret.end, known.learn_from_text(value, hunt=_is_distinctive(value)))
        for encoded in encodings.base64_in(view, runs):
            if (data := rewriting.edit_file(encoded.data, inside)) is not encoded.data:
                yield encodings.encoded_again(view, encoded, data, canonical=canonical)

    return [
        edit
        for start, part in screening.revealing_parts(text)
        for edit in edits.shifted(edits.through_escapes(part, in_unescaped), start)
    ]


def _is_chance(text: str, at: int) -> bool:
    """Whether the place is in a few printable bytes amid binary data."""
    before = _NOT_TEXT.split(text[max(0, at - _SHORTEST_TEXT) : at])
    behind = _NOT_TEXT.split(text[at : at + _SHORTEST_TEXT])
    return len(before) > 1 and len(behind) > 1 and len(before[-1] + behind[0]) < _SHORTEST_TEXT


def _is_distinctive(value: str) -> bool:
    """Whether it can be replaced wherever it appears. The password "postgres" cannot."""
    return values.look(value) >= Look.MIXED or len(value) >= 16
