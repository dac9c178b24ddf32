"""The notes `clock` and `drawn`, which `--in-process` adds to an exchange.

`clock` is a time with its offset and the zone's name. A key of `drawn` is `SITE KIND NUMBER`, with `@SCENARIO` after it
in a suite. Its value is a time, or a UUID. `in part` after a UUID says that a request held only some of it.
"""

import re
from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache
from typing import NamedTuple
from uuid import UUID

IN_PART = " in part"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


class Clock(NamedTuple):
    start: int  # microseconds since 1970
    offset: int  # seconds east of UTC
    zone: str

    @classmethod
    def read(cls, note: str) -> "Clock":
        moment, _, zone = note.partition(" ")
        return cls(
            read_time(moment), int((datetime.fromisoformat(moment).utcoffset() or timedelta()).total_seconds()), zone
        )

    def __str__(self) -> str:
        return f"{written_time(self.start, self.offset)} {self.zone}".strip()

    @property
    def as_variable(self) -> str:
        """The zone as a value of TZ, which counts to the west."""
        name = self.zone if re.fullmatch(r"[A-Za-z0-9+-]{3,}", self.zone) else "local"
        hours, seconds = divmod(abs(self.offset), 3600)
        return f"<{name}>{'-' * (self.offset > 0)}{hours}:{seconds // 60:02}"


def read_time(text: str) -> int:
    moment = datetime.fromisoformat(text)
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // _MICROSECOND


@lru_cache(maxsize=16)  # every exchange of a run notes its start
def written_time(at: int, offset: int = 0) -> str:
    return (
        (_EPOCH + at * _MICROSECOND).astimezone(timezone(timedelta(seconds=offset))).isoformat(timespec="microseconds")
    )


def is_id(key: str) -> bool:
    return key.split(" ")[1:2] == ["id"]


def read_id(value: str) -> UUID:
    return UUID(value.removesuffix(IN_PART))


def check(clock: str, drawn: dict[str, str]) -> None:
    try:
        Clock.read(clock)
        for key, value in drawn.items():
            (read_id if is_id(key) else read_time)(value)
    except ValueError as error:
        raise ValueError(f"`clock` and `drawn` hold only times and UUIDs ({error})") from error
