"""Spares the search for credentials where it has found none before.

An agent sends its prompt, its tools and all earlier turns with every request, and the events of a stream
are much alike. So text is cut between JSON's members, and only the parts that are new are searched.
"""

import re

from retape.cassettes.scrubbing import credentials

# What gives a credential away never spans a cut, except in a form or beside a grant_type.
_CUT = re.compile(r', ?(?="(?!value"))')
_LONGEST = 4_000_000
_MOST_REMEMBERED = 50_000
_clear: set[int] = set()  # Python's hash of text has 64 bits and a random key


def is_clear(text: str) -> bool:
    """True only if neither a name nor a format in `text` gives a credential away."""
    if hash(text) in _clear:
        return True
    if len(text) > _LONGEST or "grant_type" in text or "form-data" in text:
        return False
    new = [part for part in dict.fromkeys(_CUT.split(text)) if hash(part) not in _clear]
    if new and credentials.suspect(",".join([*new, ""])):
        return False
    if len(_clear) > _MOST_REMEMBERED:
        _clear.clear()
    _clear.update(map(hash, new), [hash(text)])
    return True
