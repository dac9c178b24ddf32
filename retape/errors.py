"""The one error that users see."""

from collections.abc import Iterable
from difflib import get_close_matches


class RetapeError(Exception):
    """Something the user can put right. The message names the cause and the way out."""


def suggest(word: str, valid: Iterable[str]) -> str:
    """A sentence that offers the valid name nearest to `word`, or all of them if none is near."""
    names = sorted(valid)
    if nearest := get_close_matches(word.lower(), names, n=1):
        return f"Did you mean `{nearest[0]}`?"
    return f"Choose from: {', '.join(names)}."
