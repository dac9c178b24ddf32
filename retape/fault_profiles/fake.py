"""Faker, on a fixed clock and seeded by dice. Its output changes between versions, so runs note the version."""

import re
from collections.abc import Callable
from datetime import date, datetime, timedelta
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from retape.fault_profiles.dice import Dice

if TYPE_CHECKING:
    from faker import Faker

NOW = datetime(2026, 1, 1)


@cache
def faker_version() -> str:
    return version("faker")


@cache
def _shared() -> "Faker":
    from faker import Faker

    return Faker("en_US")


def seeded(dice: Dice, purpose: str) -> "Faker":
    """Use it at once: every caller gets the same one, seeded anew."""
    faker = _shared()
    faker.seed_instance(dice.integer(purpose))
    return faker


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
        step = (abs(value) or 10) * (fake.random_int(20, 90) / 100) * fake.random_element([-1, 1] if value else [1])
        return value + (round(step) or 1) if isinstance(value, int) else round(value + step, 2) or 0.01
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
    for pattern, provider in _BY_NAME.items():
        if re.search(pattern, name, re.IGNORECASE):
            return provider(fake)
    if re.search(r"\d", value) and len(value.split()) <= 2:  # a code, a price or a measure
        return re.sub(r"\d", lambda _: str(fake.random_digit_not_null()), value)
    if " " in value:
        return fake.sentence(nb_words=min(40, len(value.split())))
    return fake.word().title() if value.istitle() else fake.word()
