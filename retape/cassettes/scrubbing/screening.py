"""Spares the search for credentials where it has found none before.

An agent sends its prompt, its tools and all earlier turns with every request, and the events of a stream
are much alike. So text is cut between JSON's members, and only the parts that are new are searched.
"""

import re
from collections.abc import Iterable, Iterator

from retape.cassettes.scrubbing import credentials
from retape.cassettes.scrubbing.detection import rules
from retape.protocols.text import edits, encodings

# What gives a credential away never spans a cut, except in a form or beside a grant_type.
_CUT = re.compile(r', ?(?="(?![vV]alue"|default")[^"]*+":)')
_FORM = re.compile(r'[a-z_][^\s"{=]*=[^\s"]*')
_LONGEST = 4_000_000
_MOST_REMEMBERED = 50_000
# Python's hash of text has 64 bits and a random key.
_clear: set[int] = set()
_unrevealing: set[int] = set()  # these may hold a credential, but nothing for the second pass


def was_clear(text: str) -> bool:
    """Whether `is_clear` has said so before."""
    return hash(text) in _clear


def is_clear(text: str) -> bool:
    """True only if nothing in `text` gives a credential away, and it has no encoded text that could hide one."""
    if was_clear(text):
        return True
    if len(text) > _LONGEST or "grant_type" in text or "form-data" in text:
        return False
    new = [part for part in dict.fromkeys(_CUT.split(text)) if hash(part) not in _clear]
    if new and (credentials.suspect(",".join([*new, ""])) or _reveals(new)):
        return False
    _remember(_clear, [*new, text])
    return True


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
