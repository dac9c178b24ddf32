"""The clock and the fresh ids of an agent under `--in-process`.

Each place in the agent's code has its own sequence of values. Replay hands out the recorded ones. The clock runs on
from each reading that is handed out, so it never stands still.
"""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple
from uuid import UUID

from retape.cassettes.format import drawn
from retape.cassettes.format.drawn import IN_PART, Clock
from retape.cassettes.matching.present import Stretch
from retape.cassettes.storage.index import Entry
from retape.protocols.exchange import Request
from retape.protocols.text import rewriting

_MOST_READINGS, MOST_IDS = 20, 1000  # from one place
_MOST_UNSEEN_IDS = 20  # from one place in the agent's own code, that no request visibly holds
_TELLING = 6  # hex digits that do not turn up by chance
_DIGITS = re.compile(rf"[0-9a-f]{{{_TELLING},}}")
_LAG = 500_000  # microseconds by which a recorded reading may be behind, when the run really waits


class Rules(NamedTuple):
    replays: bool  # hand out what was recorded
    records: bool
    fills_gaps: bool  # any service may be asked for real, and must not be sent a recorded id as a new one
    waits: bool  # the run may take longer than the recording did, and the agent must be able to tell
    real_clock: bool
    scenario: str


class Draws:
    """One run's."""

    def __init__(self, entries: Iterable[Entry], rules: Rules) -> None:
        self._rules, self._suffix = rules, f" @{rules.scenario}" if rules.scenario else ""
        noted = [entry.row for entry in entries if entry.row.clock] if rules.replays else []
        latest = max({row.clock for row in noted}, key=Clock.read, default="")
        self._recorded = Clock.read(latest) if latest and not rules.real_clock else None
        self._values: dict[str, str] = {}
        self.ids: set[str] = set()  # every UUID that came from uuid4, when recorded or today, in both spellings
        for row in sorted(noted, key=lambda row: (row.clock != latest, row.at)):
            for key, value in row.drawn.items():
                self._learn(key, value)
        self.clock: Clock | None = None  # once an agent has reported
        self.offset = self._furthest = 0
        self._counts: Counter[str] = Counter()
        self._read_before = False
        self._new_readings: dict[str, str] = {}
        self._new_ids: dict[str, UUID] = {}  # that no request has held yet
        self._by_part: dict[str, list[str]] = {}  # their keys, by their first and last digits
        self._own_ids: dict[str, str] = {}  # noted with the next request, whether or not it holds them

    def _learn(self, key: str, value: str) -> None:
        plain, _, scenario = key.partition(" @")
        if is_id := drawn.is_id(key):
            self.ids |= {str(uuid := drawn.read_id(value)), uuid.hex}
        if self._rules.fills_gaps and is_id and not (value.endswith(IN_PART) and scenario == self._rules.scenario):
            return  # a whole id is bound to a fresh one instead
        if is_id or self._recorded:
            self._values.setdefault(key, value)
            self._values.setdefault(f"{plain} @", value)  # for a run of another scenario

    @property
    def sites(self) -> list[str]:
        return sorted({key.partition(" @")[0].rpartition(" ")[0] for key in self._values})

    @property
    def is_shifted(self) -> bool:
        return self._recorded is not None and self.clock is not None

    def begin(self, own: Clock) -> str:
        """A process has started, at that time by its real clock. Return the zone that it must show, if not its own."""
        if self.clock is None:
            self.clock = self._recorded or own
            self.offset = self._furthest = self.clock.start - own.start
        return self.clock.as_variable if self._recorded and self.clock[1:] != own[1:] else ""

    def _next(self, site: str) -> tuple[str, str | None]:
        self._counts[site] += 1
        key = f"{site} {self._counts[site]}"
        return key + self._suffix, self._values.get(key + self._suffix) or self._values.get(f"{key} @")

    def is_spent(self, site: str) -> bool:
        return self._counts[site] >= (MOST_IDS if drawn.is_id(site) else _MOST_READINGS)

    def read_clock(self, site: str, real: int) -> None:
        """Set `offset` for this reading."""
        key, recorded = self._next(site)
        if recorded:
            offset = drawn.read_time(recorded) - real
            if not (self._rules.waits and self._read_before and self.offset - offset > _LAG):
                self.offset, self._furthest = offset, max(offset, self._furthest)
        self._read_before = True
        if self._rules.records and not self._rules.real_clock:
            self._new_readings[key] = drawn.written_time(real + self.offset)

    def draw_id(self, site: str, random: bytes, *, own: bool) -> UUID:
        key, recorded = self._next(site)
        value = drawn.read_id(recorded) if recorded else UUID(bytes=random, version=4)
        self.ids |= {str(value), value.hex}
        if self._rules.records:
            self._new_ids[key] = value
            for part in (value.hex[:_TELLING], value.hex[-_TELLING:]):
                self._by_part.setdefault(part, []).append(key)
            if own and self._counts[site] <= _MOST_UNSEEN_IDS:
                self._own_ids[key] = str(value)
        return value

    def stretch(self) -> Stretch | None:
        """The time that the agent's clock has shown, if that is not the real one."""
        if not self.is_shifted or self.clock is None:
            return None
        return Stretch.of(self.clock.start, time.time_ns() // 1000 + self._furthest, self.clock.offset // 60)

    def own_notes(self) -> dict[str, str]:
        """What the agent's own code has drawn since the last request."""
        notes, self._new_readings, self._own_ids = self._new_readings | self._own_ids, {}, {}
        return notes

    def notes(self, clean: Request, as_recorded: Callable[[str], str]) -> dict[str, str]:
        """What to store with this request. Most ids that a framework draws reach no request, and are left out."""
        notes = self.own_notes()
        text = rewriting.readable_text(clean.but(headers=())).lower() if self._new_ids else ""
        parts = {run[at : at + _TELLING] for run in _DIGITS.findall(text) for at in range(len(run) - _TELLING + 1)}
        shown = {key for part in parts for key in self._by_part.pop(part, ())}
        for key in [key for key in self._new_ids if key in shown] if shown else ():
            value = self._new_ids.pop(key)
            whole = str(value) in text or value.hex in text
            notes[key] = as_recorded(str(value)) if whole else f"{value}{IN_PART}"
        return notes


def recorded_stretch(entry: Entry, start_of_run: int) -> Stretch | None:
    """The time that the agent's clock had shown by that request, if it was recorded with `--in-process`."""
    if not entry.row.clock:
        return None
    clock, at = Clock.read(entry.row.clock), entry.row.at
    was_real = 0 <= start_of_run - clock.start < 3600 * 10**6
    return Stretch.of(clock.start, at if was_real else clock.start + at - start_of_run, clock.offset // 60)
