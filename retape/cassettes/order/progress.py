"""The writes that one run has made to one upstream, and so the recordings that hold for it now."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from typing import NamedTuple

from retape.cassettes.order.timeline import Event, Sums, Timeline
from retape.cassettes.storage.index import Entry
from retape.protocols.exchange import Identity

# How long a call waits for one that came before it in the recording, in seconds. The longer wait is for an agent
# that is known to make calls in parallel.
_GRACE, _GRACE_IF_CONCURRENT = 0.15, 2.0
_NOTED = ""  # stands for every run that is noted in the cassette


class Mismatch(NamedTuple):
    """How a run's writes differ from those that a recording followed."""

    lacking: list[Entry]
    extra: list[Entry]


class _Made(NamedTuple):
    session: str
    at: int  # when this run made it


class Progress:
    def __init__(self, timeline: Timeline) -> None:
        self._made: dict[Entry, _Made] = {}
        self._not_awaited: set[Entry] = set()
        self._asked: set[str] = set()  # the keys of the calls that have arrived
        self._waited_in_vain = False
        self.follow(timeline)

    def follow(self, timeline: Timeline) -> None:
        """Go on with a timeline that was built anew."""
        self.timeline, self._all = timeline, Sums()
        self._by_run: dict[str, Sums] = defaultdict(Sums)
        self._left: dict[Entry, int] = {}  # the state that each write saw once it was made
        for entry, made in self._made.items():
            self._add(entry, made.session)

    def is_read(self, entry: Entry) -> bool:
        return (event := self.timeline.events.get(entry)) is not None and event.is_read

    def make(self, entry: Entry, session: str, at: int) -> None:
        """The call that `entry` answers has taken effect. To be given one answer twice is to make one write."""
        if entry not in self._made and not self.is_read(entry):
            self._made[entry] = _Made(session, at)
            self._add(entry, session)

    def _add(self, entry: Entry, session: str) -> None:
        if event := self.timeline.events.get(entry):
            self._all.add(event, session)
            self._by_run[event.run if event.stands_alone else _NOTED].add(event, session)
            self._left[entry] = self._all.seen_by(event, session)

    def holds(self, entry: Entry, session: str) -> bool:
        """Whether the recording saw the state that this run is in."""
        if (event := self.timeline.events.get(entry)) is None:
            return True
        made = [write for write in event.parallel if write.entry in self._made]
        state = event.state + sum(event.weight(write) * write.number for write in made)
        if state == self._all.seen_by(event, session):
            return True
        runs = (event.run, _NOTED) if event.stands_alone else ()
        return bool(runs) and state == sum(self._by_run[run].seen_by(event, session) for run in runs)

    def may_stand_again(self, entry: Entry, session: str) -> bool:
        """Whether a used recording still holds. That of a write does if nothing has touched its records since."""
        if entry in self._left:
            return self._left[entry] == self._all.seen_by(self.timeline.events[entry], session)
        return self.holds(entry, session)

    def made_before(self, sees: frozenset[str], at: int) -> list[Entry]:
        """The writes that this run made before that time, and that change any of these marks."""
        events = self.timeline.events
        made = (entry for entry, when in self._made.items() if when.at < at and entry in events)
        return [entry for entry in made if not events[entry].changes.isdisjoint(sees)]

    def patience(self, entry: Entry, session: str, used: Container[Identity], *, parallel: bool) -> float:
        """The seconds to wait for calls that came before `entry` in the recording. They may be on their way.

        `parallel` says that this run has had two calls under way at once.
        """
        self._asked.add(entry.row.key)
        if (event := self.timeline.events.get(entry)) is None or not event.near:
            return 0
        fits = self.holds(entry, session)
        # A write that may go now waits for a call that could not follow it. Any other call waits for a write.
        awaited = [
            other.entry.row
            for other in event.near
            if other.entry.identity not in used and other.entry not in self._not_awaited
            if (other.weight(event) if fits else other.changes)
        ]
        if awaited and (parallel or event.run in self.timeline.concurrent):
            return _GRACE_IF_CONCURRENT
        if not self._waited_in_vain and any(row.key not in self._asked for row in awaited):
            # Threads that never overlapped look like one. They drift apart by about as long as they run.
            return min(max(_GRACE, 2 * self.timeline.seconds[event.run]), _GRACE_IF_CONCURRENT)
        return _GRACE if any(entry.row.at - row.end < _GRACE * 1e6 for row in awaited) else 0

    def stop_waiting(self, entry: Entry) -> None:
        self._waited_in_vain = True
        if event := self.timeline.events.get(entry):
            self._not_awaited.update(other.entry for other in event.near)

    def mismatch(self, entries: Iterable[Entry], session: str) -> Mismatch:
        """For the one of these recordings whose state is nearest."""
        events = (event for entry in entries if (event := self.timeline.events.get(entry)))
        each = (self._mismatch(event, session) for event in events)
        return min(each, key=lambda found: len(found.lacking) + len(found.extra), default=Mismatch([], []))

    def _mismatch(self, event: Event, session: str) -> Mismatch:
        followed = self.timeline.earlier_writes(event)
        made = [
            write
            for entry, when in list(self._made.items())
            if (write := self.timeline.events.get(entry)) and write not in event.parallel
            if write.changes & event.sees or (event.sees_in_session and write.changes and when.session == session)
        ]
        return Mismatch(_beyond(followed, made), _beyond(made, followed))


def _beyond(writes: list[Event], others: list[Event]) -> list[Entry]:
    left, beyond = Counter(other.number for other in others), []
    for write in writes:
        left[write.number] -= 1
        beyond += [write.entry] * (left[write.number] < 0)
    return beyond
