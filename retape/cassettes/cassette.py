"""A cassette as runs look things up in it. Any number of runs can share one."""

import time
from bisect import insort
from hashlib import sha256
from pathlib import Path

from retape import files
from retape.cassettes import index
from retape.cassettes.format import FORMAT, Header
from retape.cassettes.index import Entry, Row
from retape.cassettes.keys import Keys
from retape.protocols.exchange import Exchange


def _arrival(entry: Entry) -> int:
    return entry.row.at


class Cassette:
    """Every list of entries is in the order in which the requests arrived."""

    def __init__(self, path: Path, keys: Keys) -> None:
        self.path, self.keys = path, keys
        self.sha256: str | None = None  # None: there is no such file
        self.header = Header(FORMAT)
        self.entries: dict[tuple[int, str], Entry] = {}
        self.by_key: dict[str, list[Entry]] = {}
        self.by_upstream: dict[str, list[Entry]] = {}
        self._latest = 0
        if path.exists():
            self._load()

    def add(self, exchange: Exchange) -> Entry:
        return self._insert(Entry(Row.of(exchange, self.keys), exchange))

    def next_moment(self) -> int:
        """Now, in microseconds; later than everything in the cassette, even if the clock is not."""
        self._latest = max(self._latest + 1, time.time_ns() // 1000)
        return self._latest

    def _load(self) -> None:
        data = files.read(self.path)
        self.sha256 = sha256(data).hexdigest()
        contents = index.load(self.path, self.sha256, data, self.keys)
        self.header = contents.header
        for entry in sorted(contents.entries(), key=_arrival):
            while entry.identity in self.entries:  # copied by hand: the copy comes next
                entry.identity = (entry.identity[0] + 1, entry.identity[1])
            self._insert(entry)

    def _insert(self, entry: Entry) -> Entry:
        row = entry.row
        self.entries[entry.identity] = entry
        self._latest = max(self._latest, row.at)
        insort(self.by_key.setdefault(row.key, []), entry, key=_arrival)
        insort(self.by_upstream.setdefault(row.upstream, []), entry, key=_arrival)
        return entry
