"""The few lines that end every run."""

import shlex
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from retape.sandbox.misses import Refusal

_ALWAYS = ("replayed", "recorded", "live", "missed", "faults", "unused")
_MOST_SHOWN = 10
_MOST_KEPT = 1000


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


class Summary:
    def __init__(self) -> None:
        self.refusals: Counter[Refusal] = Counter()
        self.on_refusal: Callable[[Refusal], None] | None = None
        self._warnings: dict[str, None] = {}
        self._notes: list[str] = []

    def refused(self, refusal: Refusal) -> None:
        if refusal in self.refusals or len(self.refusals) < _MOST_KEPT:
            self.refusals[refusal] += 1
        if self.on_refusal:
            self.on_refusal(refusal)

    def warn(self, *warnings: str) -> None:
        if len(self._warnings) < _MOST_SHOWN:
            self._warnings |= dict.fromkeys(warnings)

    def saved(self, cassette: Path, saved: int, waiting: int) -> None:
        if saved:
            self._notes.append(f"saved {plural(saved, 'exchange')} to {cassette}")
        if waiting:
            self._notes.append(
                f"the run failed, so it replaced nothing in {cassette}. To keep its "
                f"{plural(waiting, 'exchange')} anyway: retape recover -c {shlex.quote(str(cassette))}"
            )

    def lines(self, counts: dict[str, int]) -> list[str]:
        lines = [
            f"miss{f' ({count} times)' if count > 1 else ''}: {refusal}"
            for refusal, count in list(self.refusals.items())[:_MOST_SHOWN]
        ]
        if (more := len(self.refusals) - _MOST_SHOWN) > 0:
            lines.append(f"and {more} more; --trace FILE lists every miss")
        lines += [f"warning: {warning}" for warning in self._warnings]
        tally = ", ".join(f"{count} {name}" for name, count in counts.items() if count or name in _ALWAYS)
        return [*lines, *self._notes, tally]
