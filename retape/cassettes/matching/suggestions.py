"""The rules that would turn a miss into a hit, when all that differs looks volatile."""

import json
import re
import time
from collections.abc import Callable, Iterable
from os.path import commonprefix
from typing import Any

from msgspec import structs

from retape.base import json_paths
from retape.cassettes.matching.differences import Difference
from retape.cassettes.matching.volatile import NOW, PER_REQUEST, VERSIONS, Value, Volatile
from retape.config import Match

BothNow = Callable[[Value, Value], bool]  # whether a recorded value and today's are each the time of its run
Rule = tuple[str, str]  # a key under `match`, and an item for its list

_DAY = 86400
_USUAL = Volatile(["uuid", NOW, "tmp_path"])
_WORD = re.compile(r"([A-Za-z]+[-_])?([0-9A-Za-z]+)")
_DIGEST = re.compile(r".*(sha\d*|hash|digest|commit|checksum|etag)", re.IGNORECASE)
_NOISE = re.compile(r"_|t|ts|.*(nonce|timestamp|(trace|span|request|correlation|run|session)_?id)", re.IGNORECASE)


def rules_for(differences: Iterable[Difference], both_now: BothNow) -> frozenset[Rule]:
    """Nothing unless every difference has a rule: a real change must never be waved through."""
    rules: set[Rule] = set()
    for difference in differences:
        if difference.place[:2] in VERSIONS or _DIGEST.fullmatch(str(difference.place[-1])):
            return frozenset()
        if not (more := _volatile(difference.recorded, difference.today, both_now) or _ignored(difference)):
            return frozenset()
        rules |= more
    return frozenset(rules)


def _volatile(recorded: Any, today: Any, both_now: BothNow) -> set[Rule]:
    old: list[Value] = []
    new: list[Value] = []
    text = str(today)
    recorded, today = _USUAL.blank(recorded, old), _USUAL.blank(today, new)
    changed = [
        Value(NOW, b.text) if b.kind in PER_REQUEST and both_now(a, b) else b
        for a, b in zip(old, new, strict=False)
        if a != b
    ]
    if any(value.kind == "time" or (value.kind == "date" and not _called_today(value, text)) for value in changed):
        return set()  # it asks about another day or hour
    if any(value.kind == "unix_time" and abs(int(value.text[:10]) - time.time()) > _DAY for value in changed):
        return set()  # just a large number
    kinds = {value.kind for value in changed}
    if recorded != today:
        if not (isinstance(recorded, str) and isinstance(today, str)) or not (
            patterns := _id_patterns(recorded, today)
        ):
            return set()
        kinds |= patterns
    return {("volatile", kind) for kind in kinds}


def _called_today(date: Value, text: str) -> bool:
    """An agent whose clock is set by hand has a today that is not the day of the run."""
    called = rf"\b(today(.s date)? is|today(.s date)?:|current date( is|:)) *{re.escape(date.text)}"
    return bool(re.search(called, text, re.IGNORECASE))


def _id_patterns(recorded: str, today: str) -> set[str]:
    """Regexes for the words that differ, if those are all random ids of one shape, such as job-3f9a."""
    if _WORD.sub("w", recorded) != _WORD.sub("w", today):
        return set()
    patterns = set()
    for old, new in zip(_WORD.finditer(recorded), _WORD.finditer(today), strict=True):
        if old[0] != new[0]:
            both, size = old[2] + new[2], len(old[2])
            alphabet, least = ("[0-9a-f]", 4) if re.fullmatch("[0-9a-f]+", both) else ("[0-9A-Za-z]", 8)
            mixed = re.search(r"\d", both) and re.search(r"[A-Za-z]", both)
            fresh = len(commonprefix([old[2], new[2]])) <= size // 2
            if old[1] == "REDACTED-" or not (
                old[1] == new[1] and size == len(new[2]) and size >= (least if old[1] else 12) and mixed and fresh
            ):
                return set()
            patterns.add(f"{old[1]}{alphabet}{{{size}}}" if old[1] else rf"\b{alphabet}{{{size}}}\b")
    return patterns


def _ignored(difference: Difference) -> set[Rule]:
    part, *steps = difference.place
    names = [step for step in steps if isinstance(step, str)]
    if not names or not _NOISE.fullmatch(names[-1]):
        return set()
    if part == "query":
        return {("ignore_query", names[0])}
    # Within a list the canonical order may not be the request's, and the value is likely part of a prompt.
    if part == "form" or (part == "json" and names == steps):
        return {("ignore", "$" + json_paths.written(tuple(names)))}
    return set()


def advice(rules: Iterable[Rule], match: Match) -> str:
    where = "Put this in retape.yaml" + ("" if match == Match() else ", in place of its `match`")
    return f"That looks like it differs on every run. {where}:\n{as_yaml(rules, match)}"


def as_yaml(rules: Iterable[Rule], match: Match) -> str:
    """The whole `match` section with these rules added, to paste in place of the present one."""
    section = {key: value for key, value in structs.asdict(match).items() if value != getattr(Match(), key)}
    for key, item in sorted(rules):
        section[key] = tuple(dict.fromkeys([*section.get(key, ()), item]))
    lines = (
        f"  {key}: {value if isinstance(value, str) else '[' + ', '.join(map(_scalar, value)) + ']'}"
        for key, value in section.items()
    )
    return "\n".join(["match:", *lines])


def _scalar(text: str) -> str:
    plain = re.fullmatch(r"[A-Za-z$_][\w.$-]*", text) and text.lower() not in ("on", "off", "yes", "no", "null")
    return text if plain else "'" + text.replace("'", "''") + "'" if text.isprintable() else json.dumps(text)
