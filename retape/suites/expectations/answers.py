"""Expectations of what the agent answers."""

from collections.abc import Iterator
from unicodedata import normalize

from retape.suites.expectations.observed import Observed, Text, Unmet, listed

_STRAIGHT = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


def expected_answer(wanted: Text, seen: Observed) -> Unmet | None:
    """The answer is this text, apart from its spacing."""
    same = _plain(seen.personal.put_in(seen.answer)) == _plain(seen.personal.put_in(str(wanted)))
    return None if same else _wrong(f"the answer is not {str(wanted)!r}", seen)


def expected_answer_contains(phrases: Text | list[Text], seen: Observed) -> Iterator[Unmet | None]:
    """The answer holds each of these phrases, in any case."""
    for phrase in listed(phrases):
        yield None if _says(phrase, seen) else _wrong(f"the answer lacks {phrase!r}", seen)


def forbidden_phrases(phrases: Text | list[Text], seen: Observed) -> Iterator[Unmet | None]:
    """The answer holds none of these phrases, in any case."""
    for phrase in listed(phrases):
        said = any(_says(each, seen) for each in (phrase, *seen.stand_ins.get(phrase, ())))
        yield _wrong(f"the answer says {phrase!r}", seen) if said else None


def _plain(text: object) -> str:
    """Editors and models choose by themselves how to encode an accent, and whether to curl a quotation mark."""
    return " ".join(normalize("NFC", str(text)).translate(_STRAIGHT).split())


def _says(phrase: str, seen: Observed) -> bool:
    readings = ([phrase, seen.answer], seen.personal.put_in([phrase, seen.answer]))
    return any(_plain(part).casefold() in _plain(whole).casefold() for part, whole in readings)


def _wrong(problem: str, seen: Observed) -> Unmet:
    return Unmet("wrong_answer", seen.last, f"{problem}; it was {seen.answer[:300]!r}")
