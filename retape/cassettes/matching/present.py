"""Whether a date or a time in a request is the time of the run, as opposed to something that it asks about."""

import re
import time
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from retape.cassettes.matching.volatile import Value
from retape.protocols.text import dates

# An agent reads the clock while it starts, which may be well before its first request.
_SECONDS_BEFORE, _SECONDS_AFTER = 300, 60
_DAY = 86400
_ZONES = (*range(-720, 841, 30), 345)  # minutes east of UTC
_CLOCK = re.compile(r"(?<![\d+-])(\d\d?):(\d\d)(?::(\d\d))?(?:[.,]\d+)?[ \u202f]?([AP]M)?")
_STATED_ZONE = re.compile(r"(?<=\d)(?:Z|([+-])(\d\d):?(\d\d))$")
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)")
_AS_DATE_PRINTS = re.compile(r"\w{3} (\w{3}) +(\d+) (\S+)(?: [A-Z]+)? (\d{4})")


class Stretch(NamedTuple):
    """The time that a run took, in seconds since 1970, and the zones that its clocks may have shown."""

    start: float
    end: float
    zones: Iterable[int]

    @classmethod
    def of(cls, first: int, last: int, zone: int = 0) -> "Stretch":
        """`first` and `last` are when requests arrived, in microseconds."""
        return cls(first / 1e6 - _SECONDS_BEFORE, last / 1e6 + _SECONDS_AFTER, {0, zone, local_zone()})

    def holds(self, value: Value) -> bool:
        return any(self._holds(value, zone) for zone in self.zones)

    def _holds(self, value: Value, zone: int) -> bool:
        if value.kind == "unix_time":
            return self.start <= int(value.text[:10]) <= self.end
        text = _AS_DATE_PRINTS.sub(r"\1 \2 \4 \3", _COMPACT.sub(r"\1-\2-\3T\4:\5:\6", value.text))
        clock = _CLOCK.search(text)
        if clock and (stated := _STATED_ZONE.search(text)):
            zone = int(f"{stated[1]}1") * (int(stated[2]) * 60 + int(stated[3])) if stated[1] else 0
        first, last = (datetime.fromtimestamp(edge + zone * 60, UTC) for edge in (self.start, self.end))
        days = [first.date() + timedelta(n) for n in range(min(366, (last.date() - first.date()).days + 1))]
        if spelt := text[: clock.start()] if clock else text:
            days = [day for day in days if _names(spelt, day)]
        if not clock:
            return bool(days)
        hour = int(clock[1]) % 12 + 12 * (clock[4] == "PM") if clock[4] else int(clock[1])
        seconds = hour * 3600 + int(clock[2]) * 60 + int(clock[3] or 0) - zone * 60
        return any(self.start <= (day - date(1970, 1, 1)).days * _DAY + seconds <= self.end for day in days)


def local_zone() -> int:
    return time.localtime().tm_gmtoff // 60


def both_now(old: Value, recorded: Stretch, new: Value, today: Stretch) -> bool:
    """Whether each value lay within its run. A time of day may be in any zone, if it is the same for both."""
    if recorded.holds(old) and today.holds(new):
        return True
    zones = _ZONES if old.kind in ("timestamp", "time") else ()
    return any(recorded._replace(zones=[z]).holds(old) and today._replace(zones=[z]).holds(new) for z in zones)


def _names(text: str, day: date) -> bool:
    """Whether the text can be that day. 01/02/2026 can be two."""
    if not re.search(r"\d", text):
        return dates.WEEKDAYS[day.weekday()] in text
    return any(dates.read(text, like) == day for like in ("13/01/2000", "01/13/2000"))
