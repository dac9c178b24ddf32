"""A cassette as runs look things up in it. Any number of runs can share one."""

import time
from bisect import bisect_left, insort
from collections.abc import Callable
from functools import partial
from hashlib import sha256
from pathlib import Path

from retape.base import files, safe_yaml
from retape.cassettes.format.cassette_format import Header
from retape.cassettes.matching.keys import Keys
from retape.cassettes.matching.neighbours import Neighbours, by_endpoint
from retape.cassettes.matching.users import Users
from retape.cassettes.order import episodes, reads
from retape.cassettes.order.episodes import Span
from retape.cassettes.order.timeline import Timeline
from retape.cassettes.scrubbing import environment
from retape.cassettes.storage import index
from retape.cassettes.storage.index import Entry, ExactMatch, Row
from retape.protocols.exchange import Exchange, Identity, Request
from retape.protocols.protocol import Protocol

_LONGEST_RUN = 3600 * 10**6  # microseconds


def _arrival(entry: Entry) -> int:
    return entry.row.at


class Cassette:
    """Every list of entries is in the order in which the requests arrived."""

    def __init__(self, path: Path, keys: Keys, superseded: Callable[[str, int], bool] | None = None) -> None:
        """`superseded` says, by upstream and time, which exchanges are being recorded anew and must not answer."""
        self.path, self.keys, self._superseded = path, keys, superseded
        self.superseded: dict[Identity, str] = {}  # with the upstream of each
        self.retired: set[Identity] = set()
        self.sha256: str | None = None  # None: there is no such file
        self.header = Header(1)
        self.entries: dict[Identity, Entry] = {}
        self.by_key: dict[str, list[Entry]] = {}
        self.exact_matches: dict[str, Entry] = {}  # by verbatim key
        self.by_loose_key: dict[str, list[Entry]] = {}
        self.secret_variables: dict[str, str] = {}  # those whose values its requests held, with their placeholders
        self.notes: set[str] = set()  # all that its exchanges have under `credentials`
        self.by_upstream: dict[str, list[Entry]] = {}
        self.tagged: dict[str, list[Entry]] = {}  # by upstream, those whose key depends on a tagged placeholder
        self._endpoints: dict[str, dict[tuple[str, ...], Neighbours]] = {}  # by upstream, once a miss needs them
        self.values: set[str] = set()  # the volatile values of its requests
        self.token_users: dict[str, set[str]] = {}  # the upstreams to which each issued token was sent
        self.fakers: set[str] = set()  # the versions of Faker that its requests may depend on
        self.users = Users()
        self.with_writes: set[str] = set()  # the upstreams whose recordings may depend on the order of calls
        self._timelines: dict[str, Timeline] = {}
        self._guessed_runs: dict[int, str] = {}
        self._latest = 0
        self._version: object = None
        self.catch_up()

    def add(self, exchange: Exchange) -> Entry:
        if known := self.entries.get((exchange.at, exchange.id)):
            return known
        entry = self._insert(Entry(Row.of(exchange, self.keys), exchange))
        if (timeline := self._timelines.get(entry.row.upstream)) and not timeline.append(entry):
            self._timelines.pop(entry.row.upstream, None)
        return entry

    def retire(self, entry: Entry) -> None:
        """A better answer has been fetched, so this one is not served again."""
        row = entry.row
        for lists, key in ((self.by_key, row.key), (self.by_loose_key, row.loose), (self.by_upstream, row.upstream)):
            if entry in lists.get(key, ()):
                lists[key] = [each for each in lists[key] if each is not entry]
        self.retired.add(entry.identity)
        self._timelines.pop(row.upstream, None)

    def timeline(self, upstream: str) -> Timeline:
        if (timeline := self._timelines.get(upstream)) is None:
            entries, declared = list(self.by_upstream.get(upstream, ())), self.keys.config.declared_upstreams()
            patterns = declared[upstream].reads if upstream in declared else ()
            hinted = {tool for entry in entries for tool in entry.row.read_only_tools}
            is_read = partial(reads.declared, patterns=patterns, hinted=hinted)
            timeline = self._timelines[upstream] = Timeline(entries, self._guessed_runs, is_read)
        return timeline

    def start_of_run(self, entry: Entry) -> int:
        """When the run that recorded the entry made its first request, as far as can be told."""
        earliest = entry.row.at - _LONGEST_RUN
        firsts = (
            each[position].row.at
            for each in list(self.by_upstream.values())
            if (position := bisect_left(each, earliest, key=_arrival)) < len(each)
        )
        return min(firsts, default=entry.row.at)

    def exact_match(self, request: Request, protocol: Protocol) -> ExactMatch | None:
        """An entry that asked exactly this. What is known of it then need not be worked out for the request."""
        if not self.exact_matches:
            return None
        key, ignored = self.keys.verbatim(request, protocol)
        if (entry := self.exact_matches.get(key)) is None:
            return None
        return ExactMatch(entry, "" if ignored == entry.row.ignored else ignored or "{}")

    def neighbours(self, upstream: str, *endpoint: str) -> Neighbours | None:
        """The upstream's entries: all, those with that method, or those with that method and path."""
        if upstream not in self._endpoints and upstream in self.by_upstream:
            self._endpoints[upstream] = by_endpoint(self.by_upstream[upstream])
        return self._endpoints.get(upstream, {}).get(endpoint)

    def next_moment(self) -> int:
        """Now, in microseconds; later than everything in the cassette, even if the clock is not."""
        self._latest = max(self._latest + 1, time.time_ns() // 1000)
        return self._latest

    @property
    def outdated(self) -> bool:
        return files.version(self.path) != self._version

    def catch_up(self) -> None:
        """Take in what the file has gained."""
        version = files.version(self.path)
        if version in (None, self._version):
            return
        data = files.read(self.path)
        self.sha256 = sha256(data).hexdigest()
        with safe_yaml.in_bulk():
            contents = index.load(self.path, self.sha256, data, self.keys)
            self.header, self._version = contents.header, version
            for entry in sorted(contents.entries(), key=_arrival):
                if entry.identity not in self.entries:
                    self._insert(entry)
            if self.with_writes:
                rows = (entry.row for entry in sorted(self.entries.values(), key=_arrival))
                self._guessed_runs = episodes.guessed(Span(row.at, row.end, row.under) for row in rows)
                self._timelines = {}
                for upstream in list(self.with_writes):
                    self.timeline(upstream)

    def _insert(self, entry: Entry) -> Entry:
        row = entry.row
        if self._superseded and self._superseded(row.upstream, row.at):
            self.superseded[entry.identity] = row.upstream
            return entry
        self.entries[entry.identity] = entry
        self._latest = max(self._latest, row.at)
        insort(self.by_key.setdefault(row.key, []), entry, key=_arrival)
        insort(self.by_upstream.setdefault(row.upstream, []), entry, key=_arrival)
        self._endpoints.pop(row.upstream, None)
        if row.tagged:
            insort(self.tagged.setdefault(row.upstream, []), entry, key=_arrival)
        if not self.notes.issuperset(row.credentials):
            self.notes.update(row.credentials)
            self.secret_variables |= environment.noted(row.credentials)
        if row.verbatim:
            self.exact_matches[row.verbatim] = entry
        if row.values:
            insort(self.by_loose_key.setdefault(row.loose, []), entry, key=_arrival)
            self.values.update(value.text for value in row.values)
        if row.footprint and row.footprint.writes:
            self.with_writes.add(row.upstream)
        self.users.add(entry)
        if row.faker:
            self.fakers.add(row.faker)
        for token in row.tokens:
            self.token_users.setdefault(token, set()).add(row.upstream)
        return entry
