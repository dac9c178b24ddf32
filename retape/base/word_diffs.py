"""How one text became another, word by word, as structure. Only a terminal gets it as marked-up text."""

import re
import sys
from collections.abc import Callable, Iterator
from os.path import commonprefix
from typing import Literal, NamedTuple

from msgspec import Struct

from retape.base.alignment import shared_blocks
from retape.base.wording import plural

TOKEN = re.compile(r"[\u2e80-\u9fff\uac00-\ud7af]|[^\W\u2e80-\u9fff\uac00-\ud7af]+(?:[-:.'/]\w+)*|\s+|.", re.DOTALL)
_CONTEXT = 8  # tokens on each side of a change, spaces included
_WINDOW = 4000  # tokens that are aligned at a time

Kind = Literal["same", "removed", "added", "omitted"]


class Piece(NamedTuple):
    kind: Kind
    text: str  # if omitted, what stands in for the text


class Limits(NamedTuple):
    changes: int  # that are shown of one text
    characters: int  # of one piece


BRIEF, FULL, UNLIMITED = Limits(8, 120), Limits(200, 4000), Limits(sys.maxsize, sys.maxsize)
_GAP = Piece("omitted", "…")


class WordDiff(Struct, frozen=True):
    """The changes in one value, with the words around them. `more` counts those that `pieces` leaves out."""

    where: str
    pieces: tuple[Piece, ...]
    more: int = 0

    def marked(self, paint: Callable[[Kind, str], str] = lambda _, text: text) -> str:
        """On one line, as `…the [-old-]{+new+} words…`."""
        forms = {"removed": "[-{}-]", "added": "{{+{}+}}"}
        line = "".join(paint(kind, forms.get(kind, "{}").format(_escaped(text))) for kind, text in self.pieces)
        return line + (f" (and {plural(self.more, 'more change')})" if self.more else "")


class Contrast(NamedTuple):
    """Two texts that stand in the same place."""

    where: str
    was: str
    now: str
    by_word: bool = True  # else one replaces the other whole

    def diff(self, limits: Limits) -> WordDiff:
        if not self.by_word:
            return WordDiff(self.where, tuple(_replaced(self.was, self.now, limits.characters)))
        old, new = TOKEN.findall(self.was), TOKEN.findall(self.now)
        edits = _edits(old, new)
        pieces: list[Piece] = []
        reached = 0
        for start, end, new_start, new_end in edits[: limits.changes]:
            pieces += _context(old[reached:start], bool(pieces), True, limits.characters)
            pieces += _replaced("".join(old[start:end]), "".join(new[new_start:new_end]), limits.characters)
            reached = end
        left = edits[limits.changes :]
        pieces += _context(old[reached : left[0][0] if left else None], True, False, limits.characters)
        if left and pieces[-1] != _GAP:
            pieces.append(_GAP)
        return WordDiff(self.where, tuple(pieces), len(left))


def _edits(old: list[str], new: list[str]) -> list[tuple[int, int, int, int]]:
    """Where each change starts and ends on each side. Changes with only a space between them are one."""
    edits, i, j = [], 0, 0
    for x, y, size in [*shared_blocks(old, new, _WINDOW), (len(old), len(new), 0)]:
        is_inside = (x or y) and (x + size, y + size) != (len(old), len(new))
        if is_inside and size == 1 and old[x] == " " and (x, y) != (i, j):
            continue
        if (x, y) != (i, j):
            edits.append((i, x, j, y))
        i, j = x + size, y + size
    return edits


def _context(tokens: list[str], after_change: bool, before_change: bool, most: int) -> list[Piece]:
    whole = "".join(tokens)
    head = "".join(tokens[:_CONTEXT])[:most] if after_change else ""
    tail = "".join(tokens[-_CONTEXT:])[-most:] if before_change else ""
    if len(head) + len(tail) >= len(whole):
        return [Piece("same", whole)] if whole else []
    gap = Piece("omitted", " … ") if head and tail else _GAP
    return [piece for piece in (Piece("same", head), gap, Piece("same", tail)) if piece.text]


def _replaced(removed: str, added: str, most: int) -> Iterator[Piece]:
    """Both sides, cut short if they are long, but never so that the place where they part is lost."""
    same = len(commonprefix([removed, added]))
    skipped = same - 20 if same > most // 2 else 0
    sides: dict[Kind, str] = {"removed": removed[skipped:], "added": added[skipped:]}
    if skipped:
        yield _GAP
    for kind, text in sides.items():
        if text:
            yield Piece(kind, text[:most])
        if len(text) > most:
            yield Piece("omitted", f"…({plural(len(text) - most, 'more character')})")


def _escaped(text: str) -> str:
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
