"""The errors that users see."""

from collections.abc import Iterable

OUT_OF_MEMORY = "out of memory. Give retape more, or split the cassette or file into smaller ones."


class RetapeError(Exception):
    """Something the user can put right. The message names the cause and the way out."""


class RunFailedError(RetapeError):
    """A run missed, was blocked, passed a limit, or had a finding that it was to fail on."""


def suggest(word: str, valid: Iterable[str]) -> str:
    """A sentence that offers the valid name nearest to `word`, or all of them if none is near."""
    from difflib import get_close_matches

    names = sorted(valid)
    if nearest := get_close_matches(word.lower(), names, n=1):
        return f"Did you mean `{nearest[0]}`?"
    return f"Choose from: {', '.join(names)}."
