"""The exit status of a run, and the few lines that end it."""

import shlex
from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec import structs

from retape.base.wording import plural
from retape.cassettes.matching import suggestions
from retape.cassettes.scrubbing import command_lines
from retape.config import Match
from retape.traces.events import Events, HostsTunnelled, Notice
from retape.traces.trace import Counts, Finding, OnMiss

FOUND, BAD_INPUT, MISSED, LIMIT = 1, 2, 3, 4

_ALWAYS_COUNTED = ("replayed", "recorded", "live", "missed", "faults", "unused")
_MOST_SHOWN = 10
_AFTER_MISS: dict[OnMiss | None, tuple[int, str]] = {  # the exit status, and what the summary says
    None: (MISSED, ""),
    "stop": (MISSED, "the run was stopped at its first miss"),
    "fail": (FOUND, "the run has failed, because {} missed"),
    "answer": (0, "{} missed and got an ordinary error, which the real service might not have given"),
}


class Outcome(NamedTuple):
    status: int  # 0 if retape has no complaint
    lines: list[str]  # the summary. Its last line has the counts, or the `error`.
    error: str = ""  # why the recording could not be saved


class Summary:
    def __init__(
        self, events: Events, fail_on: Collection[str], on_miss: OnMiss | None, match: Match, invocation: Sequence[str]
    ) -> None:
        """`invocation` is the command line, if there is one. The summary offers a changed copy of it."""
        self._events, self._fail_on, self._match, self._invocation = events, fail_on, match, invocation
        self._on_miss = on_miss

    def outcome(self, counts: Counts, findings: Sequence[Finding], closing: Sequence[Notice]) -> Outcome:
        """The `closing` notices hold only if the run ends now."""
        limit = self._events.limit
        lines = [
            *([f"limit: the run was stopped, having passed its limit of {limit}"] if limit else []),
            *self.refusal_lines(),
            *self._on_miss_lines(),
            *_finding_lines(findings),
            *(f"warning: {notice}" for notice in self.warnings(closing)),
            ", ".join(f"{n} {name}" for name, n in structs.asdict(counts).items() if n or name in _ALWAYS_COUNTED),
        ]
        return Outcome(self._status(findings, closing), lines)

    def _status(self, findings: Sequence[Finding], closing: Sequence[Notice]) -> int:
        for_misses = _AFTER_MISS[self._on_miss][0] if self._events.missed else 0
        if for_misses == MISSED or self._events.blocked or any(notice.fails_run for notice in closing):
            return MISSED
        if self._events.limit:
            return LIMIT
        return FOUND if any(finding.kind in self._fail_on for finding in findings) else for_misses

    def _on_miss_lines(self) -> list[str]:
        said, missed = _AFTER_MISS[self._on_miss][1], self._events.missed
        return [f"--on-miss {self._on_miss}: {said.format(plural(missed, 'request'))}"] if said and missed else []

    def warnings(self, closing: Sequence[Notice]) -> list[Notice]:
        hosts = tuple(sorted(self._events.tunnelled))
        return [*self._events.notices, *closing, *([HostsTunnelled(hosts)] if hosts else [])]

    def refusal_lines(self) -> list[str]:
        """Each cause once, then the ways out for all of them together."""
        events, given, lines = self._events, self._invocation, []
        refusals = list(events.refusals.items())
        for cause, refusal in refusals[:_MOST_SHOWN]:
            times = f" ({events.times[cause]} times)" if events.times[cause] > 1 else ""
            remedy_is_below = refusal.rules or (refusal.needs_only_recording and given)
            text = f"{refusal.subject} {refusal.cause}{refusal.context}" if remedy_is_below else str(refusal)
            lines.append(f"{'blocked' if refusal.kind == 'blocked' else 'miss'}{times}: {text}")
        if (more := len(refusals) - _MOST_SHOWN) > 0:
            lines.append(f"and {more} more; --trace FILE lists them all")
        if rules := {rule for _, refusal in refusals for rule in refusal.rules}:
            lines.append(suggestions.advice(rules, self._match))
        if events.unrecorded and given:
            modes = [part for name in sorted(events.unrecorded) for part in ("--mode", f"{name}=auto")]
            options = given.index("--") if "--" in given else len(given)
            words = [*given[:options], *modes, *command_lines.to_repeat(given[options:])]
            lines.append(f"To record only what is new:\n{shlex.join(words)}")
        return lines


def _finding_lines(findings: Sequence[Finding]) -> list[str]:
    lines = [
        f"finding: {each.kind}: {each.message}"
        + (f" (steps {', '.join(map(str, each.steps[:10]))})" if each.steps else "")
        for each in findings[:_MOST_SHOWN]
    ]
    more = len(findings) - _MOST_SHOWN
    return [*lines, f"and {plural(more, 'more finding')}"] if more > 0 else lines
