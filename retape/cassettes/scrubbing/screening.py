"""Spares the search for credentials where it has found none before.

An agent sends its prompt, its tools and all earlier turns with every request, and the events of a stream
are much alike. So text is cut between JSON's members, and only the parts that are new are searched.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from retape.cassettes.scrubbing import credentials
from retape.cassettes.scrubbing.detection import assignments, keys, rules
from retape.protocols.text import edits, encodings

# What gives a credential away never spans a cut, except in a form or beside a grant_type.
_CUT = re.compile(r', ?(?="(?![vV]alue"|default")[^"]*+":)')
_FORM = re.compile(r'[a-z_][^\s"{=]*=[^\s"]*')
# One word, such as an id: alone, or as the value of one of JSON's members.
_LONE_WORD = re.compile(r'\w[\w-]*+|\{?"([\w-]{1,60}+)": ?(?:"\w[\w-]*+"|\w++)\}?', re.ASCII)
_LONGEST = 4_000_000
_MOST_REMEMBERED = 50_000
# Python's hash of text has 64 bits and a random key.
_clear: set[int] = set()
_unclear: set[int] = set()  # whole texts, such as a header that is sent again and again
_unrevealing: set[int] = set()  # these may hold a credential, but nothing for the second pass


def was_clear(text: str) -> bool:
    """Whether `is_clear` has said so before."""
    return hash(text) in _clear


def is_clear(text: str) -> bool:
    """True only if nothing in `text` gives a credential away, and it has no encoded text that could hide one."""
    if was_clear(text):
        return True
    if len(text) > _LONGEST or hash(text) in _unclear or "grant_type" in text or "form-data" in text:
        return False
    new = [part for part in dict.fromkeys(_CUT.split(text)) if hash(part) not in _clear]
    if new and (_has_telling_format(new) if all(map(_is_lone_word, new)) else _may_hold_secret(new)):
        _remember(_unclear, [text])
        return False
    _remember(_clear, [*new, text])
    return True


def are_clear(texts: Iterable[str]) -> bool:
    return all([is_clear(text) for text in texts if hash(text) not in _clear])  # noqa: C419 - a list is quicker


def _may_hold_secret(parts: list[str]) -> bool:
    return credentials.suspect(",".join([*parts, ""])) or _reveals(parts)


def _is_lone_word(part: str) -> bool:
    """Whether the part is a word with nothing around it that could give it away."""
    found = _LONE_WORD.fullmatch(part)
    return found is not None and (found[1] is None or _is_ordinary(found[1]))


@lru_cache(maxsize=4096)
def _is_ordinary(name: str) -> bool:
    return credentials.field_name(name) is credentials.Name.ORDINARY and not assignments.is_secret_name(name)


def _has_telling_format(words: list[str]) -> bool:
    """The only rules that can apply to lone words. What is new in a request is often just an id or two."""
    text = "\n".join(words)
    if any(credentials.formats(text)):
        return True
    runs = encodings.long_runs(text)
    return any(keys.by_prefix(text, runs)) or any(encodings.base64_in(text, runs))


def revealing_parts(text: str) -> Iterator[tuple[int, str]]:
    """The parts of `text` in which the second pass may find something, each with where it starts."""
    parts = _CUT.split(text)
    new = [part for part in dict.fromkeys(parts) if hash(part) not in _clear and hash(part) not in _unrevealing]
    revealing = set(_revealing(new))
    _remember(_unrevealing, (part for part in new if part not in revealing))
    start = 0
    for part in parts if revealing else ():
        start = text.index(part, start)
        if part in revealing:
            yield start, _with_spaces(part)
        start += len(part)


def _revealing(parts: list[str]) -> list[str]:
    """One search of many parts costs far less than one of each, so they are halved until the few are left."""
    if not parts or not _reveals(parts):
        return []
    half = len(parts) // 2
    return _revealing(parts[:half]) + _revealing(parts[half:]) if half else parts


def _reveals(parts: list[str]) -> bool:
    if "=" in (text := "\n".join(parts)):
        text = "\n".join(map(_with_spaces, parts))
    view = edits.unescaped(text)
    runs = encodings.long_runs(view)
    return any(rules.secrets(view, runs)) or any(encodings.base64_in(view, runs))


def _with_spaces(part: str) -> str:
    """A form or a query, with its spaces as spaces and a line for each field."""
    return part.replace("+", " ").replace("&", "\n") if _FORM.fullmatch(part) else part


def _remember(seen: set[int], texts: Iterable[str]) -> None:
    if len(seen) > _MOST_REMEMBERED:
        seen.clear()
    seen.update(map(hash, texts))
