"""What became of each entry of an imported file."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

_REASONS_SHOWN = 3


class Skipped(NamedTuple):
    number: int  # of the entry in its file, from 1
    reason: str
    request: str = ""  # method and URL, where the entry has usable ones


@dataclass
class Report:
    path: Path
    imported: Counter[str] = field(default_factory=Counter)  # exchanges by upstream
    skipped: list[Skipped] = field(default_factory=list)
    mocks: Counter[str] = field(default_factory=Counter)  # by upstream
    repeated: int = 0  # entries that an earlier import added
    changed: list[Skipped] = field(default_factory=list)  # entries that were imported without some part
    notes: list[str] = field(default_factory=list)
    of_stubs: bool = False

    def scrub(self, scrub_text: Callable[[str], str]) -> None:
        for entries in (self.skipped, self.changed):
            entries[:] = sorted(each._replace(request=scrub_text(each.request)) for each in set(entries))
        self.notes[:] = map(scrub_text, dict.fromkeys(self.notes))

    def why_empty(self) -> str:
        first: dict[str, int] = {}
        for skipped in self.skipped:
            first.setdefault(skipped.reason, skipped.number)
        causes = [f"entry {number}: {reason}" for reason, number in first.items()][:_REASONS_SHOWN]
        way_out = "" if self.of_stubs else "Leave this file out, or capture its HTTP traffic again, with bodies. "
        return (
            f"{self.path}: nothing can be imported: {'; '.join(causes) or 'it has no entries'}. "
            f"{way_out}The cassette was not changed."
        )
