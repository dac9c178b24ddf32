"""Under `redact.pii`, traces and replies hold stand-ins. A scenario names the real values."""

from typing import Any, TypeVar, cast

from msgspec import Struct, structs

from retape.cassettes.scrubbing.personal_data import PersonalData
from retape.protocols.text import edits

T = TypeVar("T")


class StandIns:
    """Swaps personal data alone. Secrets may share a placeholder, so swapping those would make unlike values equal."""

    def __init__(self, kinds: tuple[str, ...] = (), salt: str = "") -> None:
        self._personal = PersonalData(kinds, salt.encode(errors="surrogateescape")) if kinds else None

    def put_in(self, value: T) -> T:
        return cast(T, self._swapped(value, "", self._personal)) if self._personal else value

    def _swapped(self, value: Any, field: str, personal: PersonalData) -> Any:
        if isinstance(value, Struct):
            return structs.replace(value, **self._swapped(structs.asdict(value), "", personal))
        if isinstance(value, dict):
            return {key: self._swapped(item, str(key), personal) for key, item in value.items()}
        if isinstance(value, list):
            return [self._swapped(item, field, personal) for item in value]
        if isinstance(value, bool) or not isinstance(value, str | int):
            return value
        label = f"{field}: " if field.isidentifier() else ""  # bare digits are a phone's only in a field named so
        text = edits.apply(f"{label}{value}", list(personal.find(f"{label}{value}"))).removeprefix(label)
        return value if text == str(value) else int(text) if isinstance(value, int) else text
