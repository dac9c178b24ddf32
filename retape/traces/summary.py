"""The few lines that end every run."""

import shlex
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from retape.base.wording import plural
from retape.cassettes.storage import recovery
from retape.cassettes.storage.recorder import Saved, recovery_command
from retape.sandbox.refusals.misses import Refusal, volatile_advice
from retape.sandbox.settings import Settings
from retape.traces.findings.detector import Finding

_ALWAYS = ("replayed", "recorded", "live", "missed", "faults", "unused")
_MOST_SHOWN = 10
_MOST_KEPT = 1000


def unsaved(cassette: Path) -> str:
    """A sentence on what other runs have left in the journal; "" if they left nothing."""
    if not (count := recovery.unsaved(cassette)):
        return ""
    left = plural(count, "exchange")
    return (
        f"A run that failed, was killed or is not over has {left} unsaved. To save that: {recovery_command(cassette)}"
    )


class Summary:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.refusals: dict[tuple[str, ...], Refusal] = {}  # the first of each cause
        self.on_new_refusal: Callable[[Refusal], None] | None = None
        self.scrubbed_responses = 0
        self.tunnelled: set[str] = set()
        self._times: Counter[tuple[str, ...]] = Counter()
        self.unrecorded: set[str] = set()
        self._warnings: dict[str, None] = {}

    def refused(self, refusal: Refusal) -> None:
        cause = refusal.signature
        if refusal.unrecorded and not refusal.rules:
            self.unrecorded.add(refusal.unrecorded)
        if cause not in self.refusals:
            if len(self.refusals) >= _MOST_KEPT:
                return
            self.refusals[cause] = refusal
            if self.on_new_refusal:
                self.on_new_refusal(refusal)
        self._times[cause] += 1

    def warn(self, *warnings: str) -> None:
        if len(self._warnings) < _MOST_SHOWN:
            self._warnings |= dict.fromkeys(warnings)

    def saved(self, cassette: Path, saved: Saved, pruned: int) -> list[str]:
        notes = []
        if saved.exchanges:
            scrubbed = f"; {plural(self.scrubbed_responses, 'response')} will replay with placeholders or stand-ins"
            notes.append(
                f"saved {plural(saved.exchanges, 'exchange')} to {cassette}"
                + (scrubbed if self.scrubbed_responses else "")
            )
        if pruned:
            notes.append(f"pruned {plural(pruned, 'unused exchange')} from {cassette}")
        if saved.waiting:
            notes.append(
                f"the run failed, so it replaced nothing in {cassette}. To put its "
                f"{plural(saved.waiting, 'exchange')} there instead: {saved.recovery}"
            )
        return notes

    def lines(self, counts: dict[str, int], findings: list[Finding]) -> list[str]:
        warnings = [f"warning: {warning}" for warning in self._warnings]
        if self.tunnelled:
            hosts = ", ".join(sorted(self.tunnelled))
            warnings.append(f"warning: HTTPS to {hosts} was tunnelled without being recorded. --intercept captures it.")
        tally = ", ".join(f"{count} {name}" for name, count in counts.items() if count or name in _ALWAYS)
        found = [
            f"finding: {each.kind}: {each.message} (steps {', '.join(map(str, each.steps[:10]))})"
            for each in findings[:_MOST_SHOWN]
        ]
        if (more := len(findings) - _MOST_SHOWN) > 0:
            found.append(f"and {plural(more, 'more finding')}")
        return [*self.refusal_lines(), *found, *warnings, tally]

    def refusal_lines(self) -> list[str]:
        """Each cause once, then the ways out for all of them together."""
        lines = []
        for cause, refusal in list(self.refusals.items())[:_MOST_SHOWN]:
            times = f" ({self._times[cause]} times)" if self._times[cause] > 1 else ""
            told_below = refusal.rules or (refusal.remedy.endswith("=auto.") and self._settings.invocation)
            text = f"{refusal.subject} {refusal.cause}{refusal.context}" if told_below else str(refusal)
            lines.append(f"{'blocked' if refusal.kind == 'blocked' else 'miss'}{times}: {text}")
        if (more := len(self.refusals) - _MOST_SHOWN) > 0:
            lines.append(f"and {more} more; --trace FILE lists them all")
        if rules := {rule for refusal in self.refusals.values() for rule in refusal.rules}:
            lines.append(volatile_advice(rules, self._settings.config.match))
        if self.unrecorded and (given := self._settings.invocation):
            modes = [part for name in sorted(self.unrecorded) for part in ("--mode", f"{name}=auto")]
            options = given.index("--") if "--" in given else len(given)
            lines.append(f"To record only what is new:\n{shlex.join([*given[:options], *modes, *given[options:]])}")
        return lines
