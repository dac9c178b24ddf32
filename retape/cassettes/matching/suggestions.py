"""The rules that would turn a miss into a hit, when all that differs looks volatile."""

import json
import re
import time
from collections.abc import Callable, Iterable, Sequence
from os.path import commonprefix
from typing import Any

from msgspec import structs

from retape.base import json_paths
from retape.base.json_values import Json
from retape.cassettes.matching import folders, masks
from retape.cassettes.matching.differences import Difference
from retape.cassettes.matching.voices import Voice, Voices
from retape.cassettes.matching.volatile import FOLDERS, NOW, PER_REQUEST, VERSIONS, Value, Volatile
from retape.config import Match
from retape.protocols.text import edits

BothNow = Callable[[Value, Value], bool]  # whether a recorded value and today's are each the time of its run
Rule = tuple[str, str]  # a key under `match`, and an item for its list

_DAY = 86400
_USUAL = Volatile(["uuid", NOW, "tmp_path"])
_WORD = re.compile(r"([A-Za-z]+[-_])?([0-9A-Za-z]+)")
_DIGEST = re.compile(r".*(sha\d*|hash|digest|commit|checksum|etag)", re.IGNORECASE)
_ID_LABEL = re.compile(r"\b[A-Za-z]+ ID: $")
# With the depth at which each is ignored. Codex's `client_metadata` is ids throughout, under changing names.
_ABOUT_THE_CALLER = {"metadata": 2, "labels": 2, "client_metadata": 1, "user": 1, "session_id": 1}
_NOISE = re.compile(r"_|t|ts|.*(nonce|timestamp|(trace|span|request|correlation|run|session)_?id)", re.IGNORECASE)


def rules_for(
    differences: Sequence[Difference], both_now: BothNow, today: Json | None = None, match: Match | None = None
) -> frozenset[Rule]:
    """Nothing unless every difference has a rule: a real change must never be waved through.

    `today` is the canonical request, and `match` has the rules under which it missed.
    """
    voices, match = Voices(today or {}), match or Match()
    kinds = folders.here([kind for kind in FOLDERS if kind not in match.volatile])
    guess = folders.guess(kinds, (each for each in differences if not field_rule(each, today)))
    move = folders.plausible(guess, "\n".join(str(each.recorded) for each in differences)) if guess else {}
    rules = {("volatile", kinds[path]) for path, other in move.items() if path != other}
    for difference in differences:
        if field := field_rule(difference, today):
            rules.add(field)
            continue
        more, left = _explained(difference._replace(today=folders.moved_text(move, difference.today)), both_now, voices)
        if left:
            return frozenset()
        rules |= more
    return frozenset((key, item) for key, item in rules if item not in getattr(match, key))


def _explained(difference: Difference, both_now: BothNow, voices: Voices) -> tuple[set[Rule], bool]:
    """The rules for what looks like noise in a difference, and whether they leave any of it."""
    place, recorded, today = difference
    if type(recorded) is type(today) and recorded == today:
        return set(), False
    voice = voices.at(place, today)
    if place[:2] in VERSIONS or (voice < Voice.RESULT and _DIGEST.fullmatch(str(place[-1]))):
        return set(), True
    texts = [edits.unescaped(masks.as_text(side, place, voice)) for side in (recorded, today)]
    masked = [name for name in masks.BUILT_IN if _values(name, texts[0], voice) != _values(name, texts[1], voice)]
    masked += [
        rule for rule in named_after_folder(texts[1]) if re.findall(rule, texts[0]) != re.findall(rule, texts[1])
    ]
    rules = {("mask", name) for name in masked}
    if masked:
        recorded, today = (masks.masked_value(masked, side, place, voice) for side in (recorded, today))
        if recorded == today:
            return rules, False
    more = _volatile(recorded, today, both_now, voice) or ignored(difference)
    return rules | more, not more


def _values(mask: str, text: str, voice: Voice) -> list[str]:
    return [text[start:end] for start, end, _ in masks.spans(mask, text, voice)]


def named_after_folder(text: str) -> list[str]:
    """Masks for what an agent names after the project in a folder of its own, as in ~/.gemini/tmp/shop."""
    names = (re.sub("[^a-z0-9]", "-", path.rpartition("/")[2].lower()) for path in folders.here(["cwd"]))
    found = (re.findall(rf"(/\.[\w-]+/(?:[\w-]+/)?){name}(?:-\d+)?(?![\w.-])", text) for name in names)
    return [rf"{literal(parent)}[\w-]+" for parent in sorted({parent for each in found for parent in each})]


def literal(text: str) -> str:
    """`re.escape`, but for people to read."""
    return re.sub(r"[][\\.^$*+?{}|()]", r"\\\g<0>", text)


def field_rule(difference: Difference, today: Json | None) -> Rule | None:
    """The rule for a field that tells a provider who is calling. No model sees it."""
    body, (part, *steps) = (today or {}).get("json"), difference.place
    if part != "json" or not steps or not isinstance(body, dict) or not _is_conversation(body):
        return None
    if steps[0] not in _ABOUT_THE_CALLER:
        return None
    names = steps[: _ABOUT_THE_CALLER[str(steps[0])]]
    return "ignore", "$" + json_paths.written(tuple(names))


def _is_conversation(body: Json) -> bool:
    return "contents" in body or ("model" in body and ("messages" in body or "input" in body))


def _volatile(recorded: Any, today: Any, both_now: BothNow, voice: Voice) -> set[Rule]:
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
            patterns := _id_patterns(recorded, today, voice)
        ):
            return set()
        kinds |= patterns
    return {("volatile", kind) for kind in kinds}


def _called_today(date: Value, text: str) -> bool:
    """An agent whose clock is set by hand has a today that is not the day of the run."""
    called = rf"\b(today(.s date)? is|today(.s date)?:|current date( is|:)) *{re.escape(date.text)}"
    return bool(re.search(called, text, re.IGNORECASE))


def _id_patterns(recorded: str, today: str, voice: Voice) -> set[str]:
    """Regexes for the words that differ, if those are all random ids of one shape, such as job-3f9a."""
    if _WORD.sub("w", recorded) != _WORD.sub("w", today):
        return set()
    patterns = set()
    for old, new in zip(_WORD.finditer(recorded), _WORD.finditer(today), strict=True):
        if old[0] != new[0]:
            label = _ID_LABEL.search(today[max(0, new.start() - 40) : new.start()]) if voice >= Voice.RESULT else None
            if (
                label
                and len(old[0]) == len(new[0])
                and re.fullmatch("(?=.*[a-f]|.{12}$)[0-9a-f]{12,}", old[0] + new[0])
            ):
                patterns.add(rf"(?<={label[0]})[0-9a-f]{{{len(old[0])}}}")
                continue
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


def ignored(difference: Difference) -> set[Rule]:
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


def with_rules(match: Match, rules: Iterable[Rule]) -> Match:
    for key, item in sorted(rules):
        match = structs.replace(match, **{key: tuple(dict.fromkeys([*getattr(match, key), item]))})
    return match


def as_yaml(rules: Iterable[Rule], match: Match) -> str:
    """The whole `match` section with these rules added, to paste in place of the present one."""
    whole = structs.asdict(with_rules(match, rules))
    present = [key for key, value in structs.asdict(match).items() if value != getattr(Match(), key)]
    section = {key: whole[key] for key in (*present, *sorted(whole)) if whole[key] != getattr(Match(), key)}
    lines = (
        f"  {key}: {value if isinstance(value, str) else '[' + ', '.join(map(scalar, value)) + ']'}"
        for key, value in section.items()
    )
    return "\n".join(["match:", *lines])


def scalar(text: str) -> str:
    plain = re.fullmatch(r"[A-Za-z$_][\w.$-]*", text) and text.lower() not in ("on", "off", "yes", "no", "null")
    return text if plain else "'" + text.replace("'", "''") + "'" if text.isprintable() else json.dumps(text)
