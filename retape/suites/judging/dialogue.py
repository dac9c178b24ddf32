"""What was asked and answered in a run, kept in its result for comparisons and ratings."""

from collections.abc import Callable, Iterable

from retape.base.json_values import digest
from retape.suites.judging.records import Said
from retape.suites.results import Result

LONGEST = 20_000  # characters


def keep(result: Result, turns: Iterable[tuple[str, str]], scrub: Callable[[str], str]) -> None:
    """Committed ratings are found by `answer_id`, so the way it is made must never change."""
    whole = [[scrub(text) for text in turn] for turn in turns]
    result.answer_id = digest(whole)[:20]
    result.dialogue = [
        Said(asked[:LONGEST], answer[:LONGEST], max(len(asked), len(answer)) > LONGEST) for asked, answer in whole
    ]
