"""Which recorded value each of today's volatile values stands for, in one run.

Invariant: ids and paths are bound one to one, and for the whole run. Dates and times are bound one
to one within a request.
"""

from collections.abc import Container, Iterable, Iterator, Sequence
from datetime import UTC, date, datetime
from functools import partial
from itertools import pairwise

from retape.cassettes.matching.volatile import MOMENTS, PER_REQUEST, Value, Volatile
from retape.protocols.text import dates, edits, rewriting
from retape.protocols.text.edits import Edit
from retape.protocols.text.rewriting import M
from retape.protocols.text.searching import Replacements

Pairs = dict[Value, str]  # today's text by recorded value
_DATES = Volatile(["timestamp", "date"])
_UUID_LENGTH = 36
_MIN_ECHOED = 4  # anything shorter turns up by chance


class Bindings:
    def __init__(self) -> None:
        self._today: dict[str, str] = {}  # by recorded value
        self._recorded: dict[str, str] = {}  # by today's value
        self._renamed = Replacements()  # the part of `_today` that changes anything
        self._restored = Replacements()  # the same, the other way round
        self._replayed: set[str] = set()  # values that the agent was given in replies
        self._settled: dict[tuple[object, ...], list[str]] = {}

    def conflict(
        self, key: str, recorded: Sequence[Value], today: Sequence[Value], constants: Container[str], at: int
    ) -> str:
        """Why today's values cannot stand for the recorded ones; "" if they can.

        `constants` are in the cassette's requests already, so they are not fresh. `at` is when it was recorded.
        """
        if len(recorded) != len(today):
            return "its volatile values do not line up"
        # Asking again about one day must not move on to another day's answer.
        if self._settled.get(_subject(key, today), _lasting(recorded)) != _lasting(recorded):
            return "it was answered for another day before"
        forward: dict[Value, str] = {}
        backward: dict[Value, str] = {}
        for old, new in zip(recorded, today, strict=True):
            if old.kind in PER_REQUEST:
                if old == new and old.text in self._replayed:
                    continue  # a reply's date, which only on the day of recording was also today's
            elif (meant := self._recorded.get(new.text, new.text if new.text in constants else old.text)) != old.text:
                return f"{new.text} stands for the recorded {meant} in this run, not for {old.text}"
            elif (taken := self._today.get(old.text, new.text)) != new.text:
                return f"the recorded {old.text} is {taken} in this run, so it cannot also be {new.text}"
            fixed = old == new and old.kind in PER_REQUEST  # today may catch up with a date that stays
            if forward.setdefault(old, new.text) != new.text or (
                not fixed and backward.setdefault(new, old.text) != old.text
            ):
                return f"{new.text} is not repeated in the same places as the recorded {old.text}"
        return _other_days(forward, at)

    def bind(self, key: str, recorded: Sequence[Value], today: Sequence[Value]) -> Pairs:
        """Bind for the run what lasts. Return what changed for this request alone."""
        pairs: Pairs = {}
        for old, new in zip(recorded, today, strict=True):
            if old.kind not in PER_REQUEST:
                self._bind(old.text, new.text)
            elif old != new:
                pairs[old] = new.text
        if any(value.kind not in MOMENTS for value in pairs):
            self._settled[_subject(key, today)] = _lasting(recorded)
        return pairs

    def replayed(self, values: Iterable[Value], pairs: Pairs) -> None:
        """The agent was given these recorded values. Those that are no echo stand for themselves."""
        for value in values:
            if value.kind not in PER_REQUEST:
                self._bind(value.text, value.text)
            elif value not in pairs:
                self._replayed.add(value.text)

    def as_today(self, message: M, pairs: Pairs) -> M:
        """A recorded reply, with today's values where it echoes recorded ones."""
        if not pairs and not self._renamed:
            return message
        here = {old.text: new for old, new in pairs.items()}
        days = {old: new for old, new in _days(pairs).items() if old != new}

        def find(text: str) -> Iterator[Edit]:
            yield from _renames(dict(self._renamed.held_by(text)) | here, text)
            for start, end, _ in _DATES.spans(text) if days else ():
                spelling = text[start:end]  # the same day, spelt another way
                if ":" not in spelling and (day := dates.read(spelling)) and (today := days.get(day)):
                    yield Edit(start, end, dates.respelled(spelling, today))

        return rewriting.edit_message(message, partial(edits.through_escapes, find=find))

    def as_recorded(self, message: M) -> M:
        """A fresh message in the cassette's own values, so that it fits in with what is there."""
        if not self._renamed:
            return message

        def find(text: str) -> Iterator[Edit]:
            return _renames(dict(self._restored.held_by(text)), text)

        return rewriting.edit_message(message, partial(edits.through_escapes, find=find))

    def recorded(self, value: str) -> str:
        return self._recorded.get(value, value)

    def required(self, today: Iterable[Value], constants: Container[str]) -> Iterator[str]:
        """The recorded values that a request must have held, or else `conflict` refuses it for today's."""
        for kind, text in today:
            if kind not in PER_REQUEST and (text in self._recorded or text in constants):
                yield self.recorded(text)

    def _bind(self, old: str, new: str) -> None:
        if old not in self._today and new not in self._recorded:
            self._today[old], self._recorded[new] = new, old
            if old != new:
                self._rename(old, new)
                if len(old) == len(new) == _UUID_LENGTH and old.count("-") == 4:  # replies may spell it otherwise
                    self._rename(old.upper(), new.upper())
                    self._rename(old.replace("-", ""), new.replace("-", ""))

    def _rename(self, old: str, new: str) -> None:
        if (earlier := self._renamed.get(old)) and self._restored.get(earlier) == old:
            del self._restored[earlier]
        self._renamed[old], self._restored[new] = new, old


def _days(pairs: Pairs) -> dict[date, date]:
    """Today's day by recorded day, where both can be read."""
    read = (
        (dates.read(old.text), dates.read(new, like=old.text))
        if old.kind == "date"
        else (dates.read(old.text[:10]), dates.read(new[:10]))
        for old, new in pairs.items()
        if old.kind in ("date", "timestamp")
    )
    return {old: new for old, new in read if old and new}


def _other_days(pairs: Pairs, at: int) -> str:
    """Why the passing of time cannot be what changed these dates; "" if it can."""
    days = _days({old: new for old, new in pairs.items() if old.kind == "date"})
    moved = sorted((old, new) for old, new in days.items() if old != new)
    recorded_on = datetime.fromtimestamp(at / 1e6, UTC).date()
    if moved and days.get(recorded_on) == recorded_on:
        return f"it still names the day of recording, so {moved[0][1]} is another day than {moved[0][0]}"
    if any(first[1] > second[1] for first, second in pairwise(moved)):
        return "its dates are in another order than the recorded ones"
    return ""


def _lasting(values: Sequence[Value]) -> list[str]:
    return [value.text for value in values if value.kind not in MOMENTS]


def _subject(key: str, values: Sequence[Value]) -> tuple[object, ...]:
    return key, *_lasting(values)


def _renames(renamed: dict[str, str], text: str) -> Iterator[Edit]:
    for old, new in renamed.items():
        if len(old) >= _MIN_ECHOED and old in text:
            yield from edits.whole_words(text, old, new)
            if old[:4].isdigit():  # the day of 2026-12-25T10:00
                yield from (Edit(e.start, e.end - 1, new) for e in edits.occurrences(text, old + "T", new))
