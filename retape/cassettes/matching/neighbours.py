"""Which recordings are worth comparing closely with a request that missed."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cached_property
from heapq import nsmallest

from retape.cassettes.storage.index import Entry

_AROUND = 8
_LONGEST_ENDPOINT = 200


class Neighbours:
    """A search may cover thousands of recordings, so it avoids loops written in Python."""

    def __init__(self, entries: list[Entry]) -> None:
        self.entries = entries

    @cached_property
    def _sketches(self) -> list[int]:
        return [entry.sketch for entry in self.entries]

    def nearest(self, sketch: int, count: int) -> list[Entry]:
        distances = list(map(int.bit_count, map(sketch.__xor__, self._sketches)))
        return [self.entries[at] for at in nsmallest(count, range(len(distances)), key=distances.__getitem__)]

    @cached_property
    def _endpoints(self) -> tuple[list[str], list[str]]:
        """In order, and spelt backwards in order."""
        endpoints = {f"{entry.row.method} {entry.row.path}"[:_LONGEST_ENDPOINT] for entry in self.entries}
        return sorted(endpoints), sorted(each[::-1] for each in endpoints)

    def nearest_endpoint(self, asked: str) -> str:
        """The most alike of those that begin or end most like `asked`."""
        asked, (forwards, backwards) = asked[:_LONGEST_ENDPOINT], self._endpoints
        likely = {*_around(asked, forwards), *(each[::-1] for each in _around(asked[::-1], backwards))}
        return get_close_matches(asked, likely, 1, 0)[0]


def _around(text: str, texts: list[str]) -> list[str]:
    start = max(0, min(bisect_left(texts, text) - _AROUND, len(texts) - 2 * _AROUND))
    return texts[start : start + 2 * _AROUND]


def by_endpoint(entries: Iterable[Entry]) -> dict[tuple[str, ...], Neighbours]:
    """All together, by method, and by method and path."""
    groups: defaultdict[tuple[str, ...], list[Entry]] = defaultdict(list)
    for entry in entries:
        groups[()].append(entry)
        groups[entry.row.method,].append(entry)
        groups[entry.row.method, entry.row.path].append(entry)
    return {endpoint: Neighbours(group) for endpoint, group in groups.items()}
