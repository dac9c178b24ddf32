"""Expectations of what the agent answers."""

from collections.abc import Iterator
from unicodedata import normalize

from retape.suites.expectations.observed import Observed, Text, Unmet, listed

_STRAIGHT = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


def expected_answer(wanted: Text, seen: Observed) -> Unmet | None:
    """The answer is this text, apart from its spacing."""
    same = _plain(seen.answer) == _plain(wanted)
    return None if same else _wrong(f"the answer is not {str(wanted)!r}", seen)


def expected_answer_contains(phrases: Text | list[Text], seen: Observed) -> Iterator[Unmet | None]:
    """The answer holds each of these phrases, in any case."""
    for phrase in listed(phrases):
        yield None if _says(phrase, seen) else _wrong(f"the answer lacks {phrase!r}", seen)


def forbidden_phrases(phrases: Text | list[Text], seen: Observed) -> Iterator[Unmet | None]:
    """The answer holds none of these phrases, in any case."""
    for phrase in listed(phrases):
        yield _wrong(f"the answer says {phrase!r}", seen) if _says(phrase, seen) else None


def _plain(text: object) -> str:
    """Editors and models choose by themselves how to encode an accent, and whether to curl a quotation mark."""
    return " ".join(normalize("NFC", str(text)).translate(_STRAIGHT).split())


def _says(phrase: str, seen: Observed) -> bool:
    return _plain(phrase).casefold() in _plain(seen.answer).casefold()


def _wrong(problem: str, seen: Observed) -> Unmet:
    return Unmet("wrong_answer", seen.last, f"{problem}; it was {seen.answer[:300]!r}")
