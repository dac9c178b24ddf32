"""Which recordings are worth comparing closely with a request that missed."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from heapq import nsmallest

from retape.cassettes.storage.index import Entry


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


def by_endpoint(entries: Iterable[Entry]) -> dict[tuple[str, ...], Neighbours]:
    """By method, and by method and path."""
    groups: defaultdict[tuple[str, ...], list[Entry]] = defaultdict(list)
    for entry in entries:
        groups[entry.row.method,].append(entry)
        groups[entry.row.method, entry.row.path].append(entry)
    return {endpoint: Neighbours(group) for endpoint, group in groups.items()}
