"""The recorded answers to one request. An agent that polls has thousands, and needs only the next."""

import threading
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import cache, cached_property
from typing import Any

from retape.cassettes.scrubbing.scrubber import SLOW_ASKER
from retape.cassettes.storage.index import Entry
from retape.protocols.exchange import Identity

Test = Callable[[Entry], bool]


class Repeats:
    """What one run knows of a list of entries with one key. It holds while the list only grows at its end."""

    def __init__(self, entries: list[Entry]) -> None:
        self.entries = entries
        self.askers: set[str] = set()
        self.has_slow_asker = self.has_password_login = self.has_abandoned = False
        self._by_value: dict[str, list[Entry]] = {}
        self._skips: dict[int, int] = {}  # from a used entry's position to one further on, with only used ones between
        self._count = 0
        self._last: Entry | None = None
        self._lock = threading.Lock()  # a miss is explained on another thread

    def catch_up(self) -> bool:
        """Take in what the list has gained. Return False if that was not at its end."""
        with self._lock:
            if self._count and self.entries[self._count - 1] is not self._last:
                return False
            for entry in self.entries[self._count :]:
                row = entry.row
                self.askers.add(row.asker)
                self.has_slow_asker |= row.asker.startswith(SLOW_ASKER)
                self.has_password_login |= row.login == "password"
                self.has_abandoned |= bool(row.abandoned)
                for text in {value.text for value in row.values}:
                    self._by_value.setdefault(text, []).append(entry)
                self._count, self._last = self._count + 1, entry
            return True

    def with_values(self, texts: Iterable[str]) -> list[Entry]:
        """A list that has at least every entry whose request held all these volatile values."""
        return min((self._by_value.get(text, []) for text in texts), key=len, default=self.entries)

    def unused(self, used: Container[Identity]) -> Iterator[Entry]:
        """`used` must only ever grow."""
        entries, position = self.entries, 0
        while True:
            start = position
            while position < len(entries) and entries[position].identity in used:
                position = self._skips.get(position, position + 1)
            if position > start:
                self._skips[start] = position
            if position >= len(entries):
                return
            yield entries[position]
            position += 1


class Answers(Sequence[Entry]):
    """The entries that pass some tests, in order. An entry is tested only when the result is needed, and only once."""

    def __init__(
        self, entries: list[Entry], used: Container[Identity], repeats: Repeats | None, tests: tuple[Test, ...] = ()
    ) -> None:
        """`repeats` describes all the entries, whether or not they pass. A single entry needs none."""
        self._entries, self._used, self.repeats, self._tests = entries, used, repeats, tests

    @property
    def upstream(self) -> str:
        return self._entries[0].row.upstream if self._entries else ""

    def where(self, test: Test) -> "Answers":
        if not self.repeats:
            return Answers(list(filter(test, self._entries)), self._used, None)
        return Answers(self._entries, self._used, self.repeats, (*self._tests, cache(test)))

    def unused(self) -> Iterator[Entry]:
        if self.repeats:
            return self._passing(self.repeats.unused(self._used))
        return (entry for entry in self._entries if entry.identity not in self._used)

    def last(self) -> Entry | None:
        return self._entries[-1] if self._entries and not self._tests else next(reversed(self), None)

    def _passing(self, entries: Iterator[Entry]) -> Iterator[Entry]:
        for test in self._tests:
            entries = filter(test, entries)
        return entries

    @cached_property
    def _all(self) -> list[Entry]:
        return list(iter(self)) if self._tests else self._entries

    def __bool__(self) -> bool:
        if not self._tests:
            return bool(self._entries)
        return bool(next(self.unused(), None) or next(reversed(self), None))

    def __iter__(self) -> Iterator[Entry]:
        return self._passing(iter(self._entries))

    def __reversed__(self) -> Iterator[Entry]:
        return self._passing(reversed(self._entries))

    def __len__(self) -> int:
        return len(self._all)

    def __getitem__(self, position: Any) -> Any:
        return self._all[position]
