"""Expressions for what a service makes up: the time of a call, and new ids."""

import re
from itertools import islice
from os.path import commonprefix

from retape.cassettes.scrubbing import placeholders
from retape.worlds.learning import words
from retape.worlds.learning.proposing.candidates import Pair, atoms, is_passed, support
from retape.worlds.rules.builtins import UUID_TEXT, seconds_of
from retape.worlds.values import same, text_of

_NEAR = 3  # seconds between a call and the time that it sets
_SETS_TIME = re.compile(r".*(_at|_on|creat\w*|updat\w*|modif\w*|time\w*|date)|ts")


def present(samples: list[Pair], name: str, *, steady: bool, own: str = "") -> str:
    """The time of the call, or a fixed time after it. `own` is what the field was before."""
    moments = [seconds_of(value) for _, value in samples]
    if not all(moments) or "$at" not in samples[0][0] or any(_was_there(each, own) for each in samples):
        return ""
    calls = [scene["$at"] for scene, _ in samples]
    if steady and max(calls) - min(calls) > _NEAR and len(str(samples[0][1])) > len("2026-01-01"):
        return ""
    like = max((value for _, value in samples), key=lambda value: len(str(value)))
    ahead = [moment - scene["$at"] for moment, (scene, _) in zip(moments, samples, strict=True) if moment]
    slack = 86400 if isinstance(like, str) and len(like) == 10 and "-" in like else _NEAR
    if all(-slack - 60 < each < _NEAR for each in ahead):
        return f"now({like!r})"
    if any(is_passed(source) and same(atom, like) for scene, _ in samples for source, atom in atoms(scene).items()):
        return ""
    later = round(max(ahead) / 3600) * 3600 if slack == _NEAR else -(-max(ahead) // 86400) * 86400
    if (not steady or slack > _NEAR) and later > 0 and all(-slack < each - later <= _NEAR for each in ahead):
        return f"now({like!r}, {int(later)})"
    # The service may have a clock of its own.
    return (
        f"now({like!r})"
        if _SETS_TIME.fullmatch(words.words(name))
        and (not steady or len(samples) < 3)
        and not re.search("due|expir|until|birth", name)
        else ""
    )


def is_recent(sample: Pair) -> bool:
    """Whether it is a time so near the call's own that nothing says if the call set it."""
    scene, value = sample
    return bool(abs((seconds_of(value) or 0) - scene.get("$at", _NEAR)) < _NEAR / 2)


def _was_there(sample: Pair, own: str) -> bool:
    """Whether the time is one that the records had before the call."""
    scene, value = sample
    if is_recent(sample):
        return False
    if isinstance(value, str) and len(value) == len("2026-01-01") and "-" in value:
        return False
    return scene["$state"].had_time(value) or (bool(own) and support(own, [sample]) > 0)


def are_uuids(samples: list[Pair]) -> bool:
    return all(isinstance(value, str) and UUID_TEXT.fullmatch(value) for _, value in samples)


def are_random(samples: list[Pair]) -> bool:
    """UUIDs, or the placeholders of secrets."""
    return are_uuids(samples) or all(placeholders.TAGGED.fullmatch(text_of(value)) for _, value in samples)


def generated(samples: list[Pair], table: str = "") -> str:
    """An id of the form that the samples have: counted, or random. `table` is given if it is that table's key."""
    values = [value for _, value in samples]
    if all(type(value) is int for value in values):
        return f"serial({min(values)})"
    if not all(isinstance(value, str) and 0 < len(value) < 200 for value in values):
        return ""
    if are_uuids(samples):
        return f"fresh('', {values[0]!r})"
    counted = [re.fullmatch(r"(\D*(?:\d{4}-)?)(\d+)", value) for value in values]
    if all(counted) and len({each[1] for each in counted if each}) == 1:
        numbers = [int(each[2]) for each in counted if each]
        if max(numbers) - min(numbers) <= 50 * len(numbers) and (first := counted[0]):
            digits = min(len(each[2]) for each in counted if each)
            return f"serial({min(numbers)}, {first[1]!r}, {digits})"
    prefix = re.sub(r"[A-Za-z0-9]*$", "", commonprefix(values))
    if any(" " in value for value in values) or len({len(value) for value in values}) > 1:
        return ""
    keys = islice(samples[0][0]["$state"].start[table].rows, 50) if table else ()
    alike = {*values, *(own for key in keys if len(own := key.rpartition("/")[2]) == len(values[0]))}
    if len(alike) >= 3 and len(prefix) < len(shared := commonprefix(list(alike))) <= len(values[0]) - 6:
        prefix = shared  # such as the C of every channel's id
    return f"fresh({prefix!r}, {max(values, key=lambda value: len(set(value)))[len(prefix) :]!r})"
