"""Faker, on a fixed clock and seeded by dice. Its output changes between versions, so runs note the version."""

import re
import threading
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cache
from importlib.util import find_spec, module_from_spec
from typing import TYPE_CHECKING, Any

from retape.base.dice import Dice

if TYPE_CHECKING:
    from faker import Faker

NOW = datetime(2026, 1, 1, 12, tzinfo=UTC)
_thread = threading.local()


@cache
def faker_version() -> str:
    from importlib.metadata import version

    return version("faker")


class _StandsIn(type):
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, cls.__mro__[1])


class _Moment(datetime, metaclass=_StandsIn):
    @classmethod
    def now(cls, tz: tzinfo | None = None) -> Any:
        return cls.fromtimestamp(NOW.timestamp(), tz)

    @classmethod
    def fromtimestamp(cls, timestamp: float, tz: tzinfo | None = None) -> Any:
        moment = datetime.fromtimestamp(timestamp, tz or UTC)
        return moment if tz else moment.replace(tzinfo=None)


class _Day(date, metaclass=_StandsIn):
    @classmethod
    def today(cls) -> Any:
        return NOW.date()


def _shared() -> "Faker":
    """Each thread has its own, because a caller seeds it and then uses it."""
    if not hasattr(_thread, "faker"):
        _thread.faker = _new_faker()
    faker: Faker = _thread.faker
    return faker


def _new_faker() -> "Faker":
    from faker import Faker

    # A private copy of Faker's date provider gets the fixed clock, so a Faker of the user's keeps the real one.
    spec = find_spec("faker.providers.date_time")
    assert spec and spec.loader
    spec.loader.exec_module(dates := module_from_spec(spec))
    vars(dates).update(datetime=_Moment, dtdate=_Day, _get_local_timezone=lambda: UTC)
    faker = Faker("en_US")
    faker.add_provider(dates.Provider)
    return faker


def seeded(dice: Dice, purpose: str) -> "Faker":
    """Return the thread's Faker, seeded anew. Use it at once, because the next caller seeds it again."""
    faker = _shared()
    faker.seed_instance(dice.integer(purpose))
    return faker


class Fakes:
    """One run's use of Faker."""

    def __init__(self) -> None:
        self.used = False

    @property
    def version(self) -> str:
        """Return Faker's version, if the run depends on it."""
        return faker_version() if self.used else ""

    def providers(self) -> list[str]:
        return [name for provider in _shared().providers for name in dir(provider) if name[0] != "_" and name.islower()]

    def lazily(self, dice: Dice) -> Any:
        """`fake`, for a template. Faker takes long to load, so that waits until a template asks."""
        fakes, faker = self, cache(lambda: seeded(dice, "template"))

        class Lazy:
            def __getattr__(self, name: str) -> Any:
                fakes.used = True
                return getattr(faker(), name)

        return Lazy()


_BY_NAME: dict[str, Callable[["Faker"], str]] = {
    r"e_?mail": lambda fake: fake.safe_email(),
    r"phone|mobile": lambda fake: fake.numerify("%##-555-01##"),
    r"city|town|location": lambda fake: fake.city(),
    r"country": lambda fake: fake.country(),
    r"address|street": lambda fake: fake.street_address(),
    r"company|organi[sz]ation": lambda fake: fake.company(),
    r"currency": lambda fake: fake.currency_code(),
    r"first_?name": lambda fake: fake.first_name(),
    r"last_?name": lambda fake: fake.last_name(),
    r"^(full_?)?name|owner|author|customer|assignee": lambda fake: fake.name(),
}


def like(name: str, value: Any, fake: "Faker") -> Any:
    """Another plausible value of the same kind as `value`, which is in a field of that name."""
    for _ in range(20):
        if (other := _like(name, value, fake)) != value:
            return other
    return f"{value}x"


def _like(name: str, value: Any, fake: "Faker") -> Any:
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        percent = fake.random_int(10, 90)
        if abs(value) < 45 or isinstance(value, int):  # larger fractions only shrink, and so stay in range
            percent *= fake.random_element([-1, 1]) if value else -1
        if isinstance(value, int):
            return value - ((value or 10) * percent // 100 or 1)
        return round(value - (value or 10) / 100 * percent, 2) or 0.01
    if re.match(r"[12]\d{3}-(0[1-9]|1[0-2])-([0-2]\d|3[01])", value):
        day = date(int(value[:4]), int(value[5:7]), 1) + timedelta(days=fake.random_int(-300, 300))
        return day.isoformat() + value[10:]
    if re.fullmatch(r"[^@\s]+@[^@\s]+", value):
        return fake.safe_email()
    if re.match(r"https?://", value):
        return f"https://{fake.safe_domain_name()}/{fake.uri_path()}"
    if re.fullmatch(r"[0-9a-f]{8}-[0-9a-f-]{27}", value):
        return fake.uuid4()
    if value.isupper() and len(value) <= 3 and (code := re.search("country|currency", name.lower())):
        return fake.country_code() if code[0] == "country" else fake.currency_code()
    if re.search(r"\d", value) and len(re.findall(r"[^\W\d]{2,}", value)) <= 1:  # a code, a price or a number
        return re.sub(r"\d", lambda _: str(fake.random_digit_not_null()), value)
    if file := re.fullmatch(r"\S+(\.[a-z]{2,4})", value):
        return fake.word() + file[1]
    for pattern, provider in _BY_NAME.items():
        if re.search(pattern, name, re.IGNORECASE) and not name.lower().endswith("id"):
            return provider(fake)
    if " " in value:
        return fake.sentence(nb_words=min(40, len(value.split())))
    return fake.word().title() if value.istitle() else fake.word()
