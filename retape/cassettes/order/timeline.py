"""The state that each recording of one upstream saw.

A state is a sum: each write adds a number to the marks that it changes, and a call's state is the total over the marks
that it sees. A write's number is a hash of its request and of the state that it met. So two runs that made the same
writes in an order that matters have the same sums, and it costs the same to compare them however long they are.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from retape.cassettes.order.episodes import IMPORTED
from retape.cassettes.order.footprints import ANY_COMMAND, ANY_PROCEDURE, EVERYTHING
from retape.cassettes.order.records import ANY
from retape.cassettes.storage.index import Entry

_MOST_NEAR = 64
_NOTHING: frozenset[str] = frozenset()


@dataclass(eq=False, slots=True)
class Event:
    """One recording, and its place among the writes."""

    entry: Entry
    run: str
    is_read: bool
    sees: frozenset[str]
    changes: frozenset[str]  # empty for a read, and for a write that the service refused
    sees_in_session: frozenset[str] = _NOTHING  # marks that only its own session's writes change for it
    state: int = 0
    number: int = 0  # what it adds to each mark that it changes
    parallel: list["Event"] = field(default_factory=list)  # writes that were under way at the same time
    near: list["Event"] = field(default_factory=list)  # the latest calls before it whose order with it matters

    @property
    def stands_alone(self) -> bool:
        """Whether nothing is known of how its run relates to the others in the cassette."""
        return self.run.startswith(IMPORTED)

    def weight(self, write: "Event") -> int:
        """How many times the write's number is in this one's state."""
        same_session = self.sees_in_session and write.entry.row.session == self.entry.row.session
        return len(write.changes & self.sees) + (len(write.changes & self.sees_in_session) if same_session else 0)


class Sums:
    """The state of every mark, for all and for each session."""

    def __init__(self) -> None:
        self._sums: dict[str | tuple[str, str], int] = {}

    def add(self, write: Event, session: str) -> None:
        marks: list[str | tuple[str, str]] = [*write.changes, *((session, mark) for mark in write.changes if session)]
        for mark in marks:
            self._sums[mark] = self._sums.get(mark, 0) + write.number

    def seen_by(self, event: Event, session: str) -> int:
        get = self._sums.get
        return sum(get(mark, 0) for mark in event.sees) + sum(get((session, mark), 0) for mark in event.sees_in_session)


@dataclass
class _Run:
    began: int = 0
    sums: Sums = field(default_factory=Sums)
    under_way: list[Event] = field(default_factory=list)
    recent: deque[Event] = field(default_factory=lambda: deque(maxlen=_MOST_NEAR))


class Timeline:
    def __init__(self, entries: Sequence[Entry], guesses: Mapping[int, str], is_read: Callable[[Entry], bool]) -> None:
        """`entries` are in order. `guesses` name the run of those that have no note of it."""
        self.events: dict[Entry, Event] = {}
        self.concurrent: set[str] = set()  # the runs that had two calls under way at once
        self.seconds: dict[str, float] = {}  # from each run's first call to its last
        self._guesses, self._is_read = guesses, is_read
        self._by_time: dict[int, Event] = {}
        self._runs: dict[str, _Run] = defaultdict(_Run)
        retried = {entry.row.key for entry in entries if not entry.row.abandoned}
        events = [
            self._event(entry)
            for entry in entries
            if entry.row.footprint and not (entry.row.abandoned and entry.row.key in retried)
        ]
        by_run: dict[str, list[Event]] = defaultdict(list)
        for event in events:
            by_run[event.run].append(event)
        for own in by_run.values():
            _link_by_evidence(own)
            _part_sessions(own, entries)
        for event in events:
            self._place(event)

    def append(self, entry: Entry) -> bool:
        """Add an entry that was just fetched. Return False if the timeline must be built again instead."""
        if not entry.row.footprint:
            return not entry.row.read_only_tools
        recent = self._runs[entry.row.run].recent
        if not entry.row.run or (recent and recent[-1].entry.row.at > entry.row.at):
            return False
        self._place(self._event(entry))
        return True

    def earlier_writes(self, event: Event) -> list[Event]:
        """The writes that the recording certainly followed."""
        row = event.entry.row
        own = (each for each in list(self.events.values()) if each.run == event.run and each.entry.row.end < row.at)
        return [each for each in (*self._replayed_before(event), *own) if event.weight(each)]

    def _replayed_before(self, event: Event) -> Iterable[Event]:
        return (each for at in event.entry.row.after if (each := self._by_time.get(at)) and each.run != event.run)

    def _event(self, entry: Entry) -> Event:
        row, found = entry.row, entry.row.footprint
        assert found is not None
        is_read = not found.writes or self._is_read(entry)
        sees = found.sees | {ANY} if is_read and found.searches else found.sees
        changes = _NOTHING if is_read or row.refused else found.changes
        return Event(entry, row.run or self._guesses.get(row.at, IMPORTED), is_read, sees, changes)

    def _place(self, event: Event) -> None:
        run, row = self._runs[event.run], event.entry.row
        run.began = run.began or row.at
        self.seconds[event.run] = (row.at - run.began) / 1e6
        for ended in run.under_way:
            if ended.entry.row.end < row.at:
                run.sums.add(ended, ended.entry.row.session)
        run.under_way = [other for other in run.under_way if other.entry.row.end >= row.at]
        replayed = sum(event.weight(write) * write.number for write in self._replayed_before(event))
        event.state = run.sums.seen_by(event, row.session) + replayed
        event.number = hash(f"{row.key} {event.state}")
        for other in run.under_way:
            self.concurrent.add(event.run)
            event.parallel += [other] * bool(event.weight(other))
            other.parallel += [event] * bool(other.weight(event))
        event.near = [
            other
            for other in run.recent
            if other.entry.row.end < row.at and (event.weight(other) or other.weight(event))
        ]
        run.under_way.append(event)
        run.recent.append(event)
        self.events[event.entry] = self._by_time[row.at] = event


def _link_by_evidence(events: Sequence[Event]) -> None:
    """If a read's answer changed, and no write that it is known to see came between, blame the writes that did."""
    writes: list[Event] = []
    reads: dict[str, list[tuple[Event, int]]] = defaultdict(list)  # each with the number of writes before it
    for event in events:
        if event.is_read:
            reads[event.entry.row.key].append((event, len(writes)))
        elif event.changes:
            writes.append(event)
    for key, repeats in reads.items():
        mark, blamed = frozenset({f"answer {key}"}), False
        for (first, start), (second, end) in pairwise(repeats):
            between = writes[start:end]
            if first.entry.row.answer != second.entry.row.answer and not any(map(second.weight, between)):
                for write in between:
                    if not _are_siblings(write, second):
                        write.changes, blamed = write.changes | mark, True
        for read, _ in repeats if blamed else ():
            read.sees |= mark


def _are_siblings(first: Event, second: Event) -> bool:
    """Whether they are about two records of one collection."""
    one, other = first.entry.row.footprint, second.entry.row.footprint
    if not one or not other:
        return False
    return one.record == other.record != "" or bool(one.name and other.name and not (one.searches or other.searches))


def _part_sessions(events: Sequence[Event], entries: Sequence[Entry]) -> None:
    """Sessions that were open side by side interleave by luck, and each may have a state of its own.

    So a call in such a session sees all the writes of its own session, and another's only to a record that it names.
    """
    calls = Counter(event.entry.row.session for event in events)
    if len(busy := {session for session, count in calls.items() if session and count > 1}) < 2:
        return
    opened = {entry.row.session: entry.row.at for entry in reversed(entries)}
    closed = {entry.row.session: entry.row.at for entry in entries if entry.row.method == "DELETE"}
    written: dict[str, set[str]] = defaultdict(set)
    for event in events:
        written[event.entry.row.session] |= event.changes
    private, open_until, longest = set(), 0.0, ""
    for session in sorted(busy, key=opened.__getitem__):
        if opened[session] < open_until:
            private |= {session, longest}
        open_until, longest = max((open_until, longest), (closed.get(session, float("inf")), session))
    for event in events:
        if (session := event.entry.row.session) in private:
            wide = {mark for mark in event.sees if mark.startswith(("members ", "answer "))}
            event.sees -= {ANY, ANY_PROCEDURE, ANY_COMMAND, EVERYTHING, *wide, *written[session]}
            event.sees_in_session = frozenset({ANY})
