"""Two runs, read, named and compared."""

from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from retape.compare import diff, sources
from retape.config import Config
from retape.errors import RetapeError
from retape.traces import history
from retape.traces.trace import Trace


class Compared(NamedTuple):
    source: str  # as the user gave it
    trace: Trace

    @property
    def is_file(self) -> bool:
        return Path(self.source).exists()

    @property
    def title(self) -> str:
        manifest = self.trace.manifest
        return self.source if self.is_file else manifest.labels.get("scenario") or manifest.cassette or "run"

    @property
    def conditions(self) -> str:
        manifest = self.trace.manifest
        if not manifest.started:
            return "a cassette"
        if not manifest.faults:
            return "no faults"
        # A scenario's trace has a derived seed. Only the history has the one that the user typed.
        seed = (
            history.verdicts().get(self.trace.run, {}).get("seed") if "scenario" in manifest.labels else manifest.seed
        )
        return f"faults {manifest.faults}" + ("" if seed is None else f", seed {seed}")

    def __str__(self) -> str:
        if self.is_file or not self.trace.manifest.started:
            return self.title
        started = datetime.fromisoformat(self.trace.manifest.started).astimezone()
        return f"{self.title} ({self.conditions}, {started:%Y-%m-%d %H:%M:%S}, run {self.trace.run[:6]})"


class Comparison(NamedTuple):
    a: Compared
    b: Compared
    rows: list[diff.Row]


def of(names: tuple[str, str], config: Config) -> Comparison:
    a, b = map(sources.read, names)
    if not (isinstance(a, Trace) and isinstance(b, Trace)):
        raise RetapeError("suite results are compared with `retape test --baseline` or `retape merge --baseline`")
    return Comparison(Compared(names[0], a), Compared(names[1], b), diff.rows(a, b, config))
