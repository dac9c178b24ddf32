"""Rules for values that the agent makes anew in each run.

A value that differs from the recording, but is the same in every replay, is a change and gets no rule. Nor may a rule
cover any recorded value that stayed: a later change to that would be hidden.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from retape.calibration.evidence import Change, Evidence
from retape.calibration.reasons import Reason
from retape.cassettes.matching import suggestions
from retape.cassettes.matching.suggestions import Rule, literal
from retape.cassettes.matching.volatile import BUILT_IN, NOW, PER_REQUEST, VERSIONS, Volatile
from retape.protocols.text import edits

_TOKEN = re.compile(rf"{BUILT_IN['uuid']}|{BUILT_IN['tmp_path']}|\d+\.\d+|[0-9A-Za-z]+|\s+|.")
_LABEL = re.compile(r"(?<![0-9A-Za-z])(?:[A-Za-z_]+ (?![A-Za-z]+[-_]$))?[A-Za-z_]+[^\w\n\u2039\u203a]{0,5}$")
_NAMES_A_RUN = re.compile(r"(?i)(?:\b|_)(?:run|session|request|trace|span|job|thread|chunk|nonce)[ _]?(?:id)?[\W_]*$")
_MEASURES = re.compile(
    r"(?i)(?:\b|_)(?:p?pid|process|elapsed|took|uptime|latency|duration|rss|port|localhost)"
    r"(?:[ _](?:id|time|ms|s|is))?\W*$"
)
_TIMES = Volatile([NOW])


class _Swap(NamedTuple):
    """One word that stands in place of another."""

    change: Change
    label: str  # the words before it
    recorded: str
    today: str
    asks: bool  # its line is a question


def rules(evidence: Evidence) -> Iterator[tuple[Rule, Reason]]:
    swaps = [swap for change in evidence.changes for swap in _swaps(change)]
    seen: dict[str, dict[int, str]] = defaultdict(dict)
    for swap in swaps:
        seen[swap.recorded].setdefault(swap.change.replay, swap.today)
    first = {swap.recorded: swap.change.entry for swap in reversed(swaps)}
    fresh = {recorded for recorded, today in seen.items() if evidence.varies(first[recorded], today)}
    safe: dict[Rule, bool] = {}
    for swap in swaps:
        for rule in _candidates(swap) if swap.recorded in fresh else ():
            if rule not in safe:
                safe[rule] = _covers_only(fresh, rule, swap.label, evidence)
            if safe[rule]:
                yield rule, Reason(swap.change.difference.place, swap.label + swap.recorded)
                break


def times(evidence: Evidence) -> Iterator[tuple[Rule, Reason]]:
    """A clock in another zone than this machine's shows only when two of its readings are compared."""
    for change in evidence.changes:
        place, recorded, today = change.difference
        for old, new in zip(_TIMES.values(str(recorded)), _TIMES.values(str(today)), strict=False):
            if old != new and old.kind in PER_REQUEST and evidence.playback.both_now(change.entry, old, new):
                yield ("volatile", NOW), Reason(place, old.text)


def fields(evidence: Evidence) -> Iterator[tuple[Rule, Reason]]:
    """For whole fields with names such as `nonce`."""
    seen: dict[object, dict[int, str]] = defaultdict(dict)
    for change in evidence.changes:
        seen[change.entry.identity, change.difference.place][change.replay] = str(change.difference.today)
    for _, entry, difference, _ in evidence.changes:
        if evidence.varies(entry, seen[entry.identity, difference.place]):
            for rule in suggestions.ignored(difference):
                yield rule, Reason(difference.place, str(difference.recorded))


def _swaps(change: Change) -> Iterator[_Swap]:
    place, recorded, today = change.difference
    if place[:2] in VERSIONS or not (isinstance(recorded, str) and isinstance(today, str)):
        return
    old, new = (edits.unescaped(side).split("\n") for side in (recorded, today))
    blocks = [(0, 0, len(old))] if len(old) == len(new) else _replaced(old, new)
    for lines in ((old[i + step], new[j + step]) for i, j, size in blocks for step in range(size)):
        was, now = (list(_TOKEN.finditer(line)) for line in lines) if lines[0] != lines[1] else ([], [])
        for one, other in zip(was, now, strict=True) if len(was) == len(now) else ():
            if one[0] != other[0]:
                label = _LABEL.search(lines[0], max(0, one.start() - 40), one.start())
                yield _Swap(change, label[0] if label else "", one[0], other[0], "?" in lines[0])


def _replaced(old: list[str], new: list[str]) -> list[tuple[int, int, int]]:
    """Where some lines stand in place of as many others."""
    blocks = SequenceMatcher(None, old, new).get_opcodes()
    return [(i, j, i_end - i) for kind, i, i_end, j, j_end in blocks if kind == "replace" and i_end - i == j_end - j]


def _candidates(swap: _Swap) -> Iterator[Rule]:
    """The rules that would cover both words, the usual one first. A word that is no id or measurement has none."""

    def both(pattern: str) -> bool:
        return all(re.fullmatch(pattern, word) for word in (swap.recorded, swap.today))

    after, size = f"(?<={literal(swap.label)})" if swap.label else r"\b", len(swap.recorded)
    if both(BUILT_IN["tmp_path"]):
        yield "volatile", "tmp_path"
        if prefix := re.match(r".*/(?:tmp|[A-Za-z]+[-_.])", swap.recorded):
            yield "volatile", rf"{literal(prefix[0])}\w+"
    elif both(BUILT_IN["uuid"]):
        yield "volatile", "uuid"
        if swap.label:
            yield "volatile", f"{after}[0-9a-f-]{{{size}}}"
    elif both(r"[\d.]+") and _MEASURES.search(swap.label) and not swap.asks:
        yield "mask", f"{literal(swap.label)}[0-9.]*[0-9]"
    else:
        named, together = _NAMES_A_RUN.search(swap.label), swap.recorded + swap.today
        mixed = re.search(r"\d", together) and re.search("[A-Za-z]", together)
        if both(f"[0-9a-f]{{{size}}}") and size >= 4 and (mixed or named):
            if swap.label or size >= 8:
                yield "volatile", rf"{after}[0-9a-f]{{{size}}}\b"
        elif both(f"[0-9A-Za-z]{{{size}}}") and size >= 8 and swap.label and (mixed or named):
            yield "volatile", rf"{after}[0-9A-Za-z]{{{size}}}\b"
        elif both(r"\d+") and named:
            yield "volatile", rf"{after}\d+"


def _covers_only(fresh: set[str], rule: Rule, label: str, evidence: Evidence) -> bool:
    finder = Volatile([rule[1]])
    for each in evidence.recorded:
        for value in finder.values(each.text):
            word = value.text.removeprefix(label) if rule[0] == "mask" else value.text
            if word not in fresh and not evidence.was_given(word, each):
                return False
    return True
