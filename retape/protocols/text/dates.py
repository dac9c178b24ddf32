"""The ways in which prompts spell a date."""

import re
from datetime import date

_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def _long_or_short(names: tuple[str, ...]) -> str:
    return f"(?:{'|'.join([*names, *(name[:3] for name in names)])})"


_MONTH, _DAY = _long_or_short((*_MONTHS, "Sept")), _long_or_short(WEEKDAYS)
_NTH = r"[0-3]?\d(?:st|nd|rd|th)?"
WEEKDAY = rf"\b(?:{'|'.join(WEEKDAYS)})\b"
_CALENDAR = "|".join(
    [
        r"[12]\d{3}[-/][01]\d[-/][0-3]\d",
        r"[12]\d{3}年[01]?\d月[0-3]?\d日",
        r"[0-3]?\d[./][0-3]?\d[./][12]\d{3}",
        rf"\b{_MONTH}\.? {{1,2}}{_NTH},? [12]\d{{3}}",
        rf"{_NTH} (?:of )?{_MONTH}\.?,? [12]\d{{3}}",
    ]
)
# A weekday alone is a date only where it says what day it is: "book Friday" and "book Monday" differ.
DATE = (
    rf"(?:\b{_DAY},? (?:the )?)?(?<!\d)(?:{_CALENDAR})(?!\d)(?: \({_DAY}\)|,? {WEEKDAY}(?!,? (?:{_CALENDAR})))?"
    rf"|(?:(?<=[Tt]oday is )|(?<=[Ii]t is )|(?<=[Ii]t's )|(?<=[Dd]ay: )|(?<=[Ww]eek: )){WEEKDAY}"
)

_PART = re.compile(rf"(?P<weekday>\b{_DAY}\b)|(?P<month>\b{_MONTH}\b)|(?P<number>\d+)(?P<nth>st|nd|rd|th)?")


def _roles(text: str) -> list[str] | None:
    """What each number in the text is. None where that is in doubt, as in 01/02/2026."""
    numbers = re.findall(r"\d+", text)
    if len(numbers) == 2:
        return ["day", "year"]
    if len(numbers) == 3 and len(numbers[0]) == 4:
        return ["year", "month", "day"]
    if len(numbers) == 3 and ("." in text or int(numbers[0]) > 12):
        return ["day", "month", "year"]
    return ["month", "day", "year"] if len(numbers) == 3 and int(numbers[1]) > 12 else None


def read(text: str, like: str = "") -> date | None:
    """The day that a match of DATE names. If that is in doubt, it is spelt `like` another."""
    roles = _roles(text) or _roles(like)
    if roles is None or len(roles) != len(re.findall(r"\d+", text)):
        return None
    parts = dict(zip(roles, map(int, re.findall(r"\d+", text)), strict=True))
    if month := re.search(rf"\b{_MONTH}\b", text):
        parts["month"] = [name[:3] for name in _MONTHS].index(month[0][:3]) + 1
    try:
        return date(**parts)
    except (TypeError, ValueError):
        return None


def respelled(text: str, day: date) -> str:
    """`day`, spelt the way that `text`, which `read` can read, spells another."""
    roles = iter(_roles(text) or [])
    padded = len(_roles(text) or []) == 3 and "年" not in text and not re.search(r"(?<!\d)\d(?!\d)", text)

    def part(found: re.Match[str]) -> str:
        if not found["number"]:
            name, names = (WEEKDAYS[day.weekday()], WEEKDAYS) if found["weekday"] else (_MONTHS[day.month - 1], _MONTHS)
            return name if found[0] in names else name[:3]
        number: int = getattr(day, next(roles))
        if found["nth"]:
            return f"{number}{'th' if 10 < number < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"
        return f"{number:02}" if padded or found[0][0] == "0" else str(number)

    return _PART.sub(part, text)
