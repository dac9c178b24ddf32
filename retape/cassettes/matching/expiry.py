"""A credential that had an hour to live when it was recorded has an hour to live in replay."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime, parsedate_to_datetime
from functools import partial

from retape.protocols.exchange import Request, Response
from retape.protocols.text import edits, rewriting
from retape.protocols.text.edits import Edit

_NAME = (
    r"(?:[\w.-]*expir\w*|(?:\w*(?:token|_))?exp|(?:valid|not)_?(?:until|after|to|till|through)"
    r"|issued_?(?:at)?|iat|created_?at)"
)
_ZONE = r"(?:Z|[+-]\d\d:?\d\d)?"
_MOMENT = (
    rf"\d{{4}}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?{_ZONE}|\d{{8}}T\d{{6}}{_ZONE}"
    r"|\d\d/\d\d/\d{4} \d\d:\d\d:\d\d(?! ?[AP]M)"
    r"|[a-z]{3}, \d\d[ -][a-z]{3}[ -]\d{2,4} \d\d:\d\d:\d\d (?:GMT|UTC|[+-]\d{4})"
    r"|\d\.\d+E\+?0?9(?!\d)|\d{10}(?:\d{3}){0,3}(?!\d)"
)
_WRAPPER = r"""(?:\\*/Date\(|\{\s*\\*"_?seconds\\*"\s*:\s*\\*"?)?"""  # .NET's and Protocol Buffers'
_FIELD = re.compile(rf"""(?<![\w.-])({_NAME})\\*["']?\s*[:=>]\s*\\*["']?{_WRAPPER}({_MOMENT})""", re.IGNORECASE)
# How a time in digits begins. Fractions and a zone may follow.
_SPELLINGS = (
    *(f"{day}{gap}{clock}" for day in ("%Y-%m-%d", "%Y/%m/%d") for gap in "T " for clock in ("%H:%M:%S", "%H:%M")),
    "%Y%m%dT%H%M%S",
    "%m/%d/%Y %H:%M:%S",
    "%d/%m/%Y %H:%M:%S",
)
_START = re.compile(r"issued|iat|created", re.IGNORECASE)
_LIFETIME = re.compile(r"expires_?in", re.IGNORECASE)
_LARGEST = 100_000  # bytes. No login's answer is larger.
_UNNOTICED = 1  # seconds
_ZONES = 14 * 3600  # how far a time with no zone may be from UTC


class Expiries:
    """One run's. What the agent repeats of a moved time is moved back, so that its request still hits."""

    def __init__(self) -> None:
        self.moved: dict[str, str] = {}  # the recorded text by today's

    def as_today(self, response: Response, at: int, *, in_body: bool) -> Response:
        """Move the ends of the cookies that the response sets, and, if `in_body`, of the credentials in its body."""
        recorded = at / 1e6
        if (passed := int(time.time() - recorded)) < _UNNOTICED:
            return response
        find = partial(self._later, recorded=recorded, passed=passed)
        headers = tuple(
            (name, edits.apply(value, find(value)) if name.lower() == "set-cookie" else value)
            for name, value in response.headers
        )
        body = rewriting.edit_body(response, find) if in_body and len(response.body) < _LARGEST else response.body
        return rewriting.changed(response, headers=headers, body=body)

    def as_recorded(self, request: Request) -> Request:
        def find(text: str) -> Iterator[Edit]:
            for today, recorded in self.moved.items():
                yield from edits.whole_words(text, today, recorded) if today in text else ()

        return rewriting.edit_message(request, partial(edits.through_escapes, find=find))

    def _later(self, text: str, recorded: float, passed: int) -> list[Edit]:
        found = []
        for field in _FIELD.finditer(text):
            try:
                moment, later = _moved(field[2], recorded, passed)
            except (ValueError, OverflowError):
                continue
            seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
            if _START.match(field[1]):  # a client adds the lifetime to it
                unexpired = bool(_LIFETIME.search(text)) and abs(seconds - recorded) < 3600
            else:
                unexpired = seconds + (0 if moment.tzinfo else _ZONES) > recorded - 1
            if unexpired:
                self.moved[later] = field[2]
                found.append(Edit(*field.span(2), later))
        return found


def _moved(text: str, recorded: float, passed: int) -> tuple[datetime, str]:
    """The moment, and the one that is `passed` seconds later, spelt in the same way."""
    shift = timedelta(seconds=passed)
    if text.isdigit():
        return datetime.fromtimestamp(int(text[:10]), UTC), f"{int(text[:10]) + passed}{text[10:]}"
    if text[1] == ".":  # as AWS writes seconds
        return datetime.fromtimestamp(float(text), UTC), f"{(float(text) + passed) / 1e9:.12f}E9"
    if text[0].isalpha():
        moment = parsedate_to_datetime(text)
        return moment, f"{format_datetime(moment + shift)[:-5]}{text.rpartition(' ')[2]}"
    readings = []
    for spelling in _SPELLINGS:
        width = len(datetime.fromtimestamp(0, UTC).strftime(spelling))
        if text[width:].startswith(":"):
            continue
        with suppress(ValueError):
            zone = datetime.fromisoformat(f"2000-01-01T00:00:00{text[width:]}").tzinfo
            moment = datetime.strptime(text[:width], spelling).replace(tzinfo=zone)
            readings.append((moment, (moment + shift).strftime(spelling) + text[width:]))
    # 01/02/2026 can be two days. A credential ends near the time when it was given out.
    return min(readings, key=lambda reading: abs(reading[0].replace(tzinfo=UTC).timestamp() - recorded))
