"""Looking for many values in one text, and for one value in many texts, at a cost that does not grow with the many.

Both rest on one fact. Cut a piece of `width` characters from a text at every `stride`. A value of at least
`width + stride - 1` characters that is in the text then holds one of those pieces, within its first `stride` places.
The pieces only propose: every answer is checked against the whole value.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from copy import copy
from typing import Generic, NamedTuple, Self, TypeVar

K = TypeVar("K", bound=Hashable)

FEW = 32  # so many plain searches cost less than an index
_SEPARATOR = re.compile(r"""[\s"',&<>]+""")
_LONGEST_WORD = 8192  # a longer one, such as an image in base64, would fill the index
_BUCKETS = 1 << 18


class _Cut(NamedTuple):
    width: int
    stride: int

    @property
    def shortest(self) -> int:
        return self.width + self.stride - 1

    def pieces(self, text: str, start: int = 0) -> list[str]:
        width = self.width
        return [text[at : at + width] for at in range(start, len(text) - width + 1, self.stride)]


_CUTS = (_Cut(8, 5), _Cut(4, 1))


def _cut_for(value: str) -> _Cut | None:
    return next((cut for cut in _CUTS if len(value) >= cut.shortest), None)


class _Shapes:
    """Where values may lie around a piece. Values that begin alike, as all JWTs do, cost one try for each length."""

    def __init__(self, cut: _Cut | None) -> None:
        self._cut = cut
        self._values: list[str] = []
        self._around: dict[str, tuple[tuple[int, int], ...]] = {}  # from the piece to the value's start, and its length

    def add(self, value: str) -> None:
        self._values.append(value)
        width, stride = self._cut or (0, 0)
        for offset in range(stride):
            piece = value[offset : offset + width]
            if (shape := (offset, len(value))) not in (shapes := self._around.get(piece, ())):
                self._around[piece] = (*shapes, shape)

    def candidates(self, text: str) -> Iterator[str]:
        """Parts of `text`, among which is every value that it holds."""
        if not self._cut or len(self._values) <= FEW:
            yield from filter(text.__contains__, self._values)
            return
        width, stride = self._cut
        for at in range(0, len(text) - width + 1, stride):
            if shapes := self._around.get(text[at : at + width]):
                yield from (text[at - offset : at - offset + length] for offset, length in shapes if offset <= at)


class Replacements(Mapping[str, str]):
    """Values, each with what replaces it."""

    def __init__(self) -> None:
        self._replacements: dict[str, str] = {}
        # These two only grow, and copies share them. So they may know more values than `_replacements` has.
        self._shapes: dict[_Cut | None, _Shapes] = {cut: _Shapes(cut) for cut in (*_CUTS, None)}
        self._shaped: set[str] = set()

    def __getitem__(self, value: str) -> str:
        return self._replacements[value]

    def __iter__(self) -> Iterator[str]:
        return iter(self._replacements)

    def __len__(self) -> int:
        return len(self._replacements)

    def __setitem__(self, value: str, replacement: str) -> None:
        if value not in self._shaped:
            self._shaped.add(value)
            self._shapes[_cut_for(value)].add(value)
        self._replacements[value] = replacement

    def __delitem__(self, value: str) -> None:
        del self._replacements[value]

    def copy(self) -> Self:
        other = copy(self)
        other._replacements = dict(self._replacements)
        return other

    def held_by(self, text: str) -> list[tuple[str, str]]:
        """Each value that is in `text`, with its replacement."""
        known = self._replacements
        if len(known) <= FEW:
            return [pair for pair in known.items() if pair[0] in text]
        found = {
            value: known[value] for each in self._shapes.values() for value in each.candidates(text) if value in known
        }
        return list(found.items())


class _Vocabulary(Generic[K]):
    """The distinct words of some texts, by their pieces. What a conversation repeats is indexed once."""

    def __init__(self, cut: _Cut) -> None:
        self._cut = cut
        self._texts: dict[str, list[K]] = {}  # by word
        self._words: defaultdict[int, list[str]] = defaultdict(list)  # by the bucket of each piece
        self._unindexed: set[K] = set()

    def add(self, key: K, text: str) -> None:
        shortest = self._cut.shortest
        for word in {word for word in _SEPARATOR.split(text) if len(word) >= shortest}:
            if len(word) > _LONGEST_WORD:
                self._unindexed.add(key)
            elif word in self._texts:
                self._texts[word].append(key)
            else:
                self._texts[word] = [key]
                for piece in self._cut.pieces(word):
                    self._words[hash(piece) % _BUCKETS].append(word)

    def candidates(self, part: str) -> set[K]:
        """The texts that may hold `part`, which has no separator."""
        found = set(self._unindexed)
        for start in range(self._cut.stride):
            buckets = (self._words.get(hash(piece) % _BUCKETS, ()) for piece in self._cut.pieces(part, start))
            for word in min(buckets, key=len):
                if part in word:
                    found.update(self._texts[word])
        return found


class Texts(Generic[K]):
    """Texts by key. They are indexed only once they have been searched often."""

    def __init__(self) -> None:
        self._texts: dict[K, str] = {}
        self._vocabularies: dict[_Cut, _Vocabulary[K]] = {}  # they may still know texts that have been replaced
        self._searches: defaultdict[_Cut, int] = defaultdict(int)

    def __setitem__(self, key: K, text: str) -> None:
        self._texts[key] = text
        for vocabulary in self._vocabularies.values():
            vocabulary.add(key, text)

    def holding(self, value: str) -> set[K]:
        return {key for key in self._candidates(value) if value in self._texts[key]}

    def _candidates(self, value: str) -> Iterable[K]:
        if not (cut := _cut_for(part := max(_SEPARATOR.split(value), key=len))):
            return self._texts
        self._searches[cut] += 1
        if self._searches[cut] <= FEW:
            return self._texts
        if cut not in self._vocabularies:
            vocabulary = self._vocabularies[cut] = _Vocabulary(cut)
            for key, text in self._texts.items():
                vocabulary.add(key, text)
        return self._vocabularies[cut].candidates(part)
