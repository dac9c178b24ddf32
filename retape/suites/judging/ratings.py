"""People's ratings of answers: a file of JSON Lines to commit.

A rating belongs to a scenario and an `answer_id`. Each line stands alone, and a person's latest line for an answer
holds. So any merge that keeps the lines of both sides is right, in whatever order it leaves them.
"""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from retape.base import documents, files
from retape.base.documents import Strict
from retape.errors import RetapeError
from retape.suites.results import Result

DEFAULT_FILE = Path("ratings.jsonl")
LEVELS = {"wrong": 0, "partly_right": 1, "right": 2}
Verdict = Literal["right", "partly_right", "wrong", "withdrawn"]  # a line that was only deleted could be merged back
_CONFLICT_MARKER = re.compile(r"([<|=>])\1{6}( .*)?")


class Rating(Strict, frozen=True, kw_only=True):
    """One line of ratings.jsonl."""

    scenario: str
    answer_id: Annotated[str, Meta(pattern=r"^[0-9a-f]{20}$", description="As in the results file.")]
    by: str = ""
    rating: Verdict
    note: str = ""
    at: Annotated[datetime, Meta(tz=True)]
    answer: Annotated[str, Meta(description="How the answer begins, for those who read the file.")] = ""


class Ratings:
    """Each person's latest line for each answer."""

    def __init__(self, lines: Iterable[Rating] = ()) -> None:
        self._latest: dict[tuple[str, str], dict[str, Rating]] = {}
        for line in sorted(lines, key=lambda each: (each.at, each.rating, each.note)):
            self._latest.setdefault((line.scenario, line.answer_id), {})[line.by] = line

    def of(self, result: Result) -> list[Rating]:
        """Those of this run's answer, whichever sweep it was rated in."""
        lines = self._latest.get((result.id, result.answer_id or ""), {})
        return [lines[by] for by in sorted(lines) if lines[by].rating != "withdrawn"]

    def lines(self) -> list[Rating]:
        """Sorted, so that people who rate different scenarios change different parts of the file."""
        return [lines[by] for _, lines in sorted(self._latest.items()) for by in sorted(lines)]


def read(path: Path | None = None) -> Ratings:
    """A file that is named must exist. The default one need not."""
    if path is None and not DEFAULT_FILE.exists():
        return Ratings()
    path, found = path or DEFAULT_FILE, []
    for number, line in enumerate(files.text(path).encode().splitlines(), 1):
        if not line.strip() or _CONFLICT_MARKER.fullmatch(line.decode().strip()):
            continue
        try:
            found.append(documents.Written(path, documents.parse_json(line)).read_as(Rating))
        except documents.NotJsonError as error:
            raise RetapeError(f"{path}:{number}: each line must be one JSON object: {error}") from error
        except documents.InvalidError as error:
            raise RetapeError(f"{path}:{number}: {error}") from error
    return Ratings(found)


def save(
    path: Path, result: Result, rating: Verdict, *, note: str = "", by: str = "", scrub: Callable[[str], str]
) -> Ratings:
    """Put this rating in place of the person's earlier one, and return all that the file now holds."""
    if not result.answer_id:
        raise RetapeError(
            "an earlier retape wrote this result, without its whole answer. Run the suite again to rate it."
        )
    with files.locked(files.working_file("locks", path, ".lock"), wait=True):
        lines = read(path).lines() if path.exists() else []
        own = (
            each.at for each in lines if (each.scenario, each.answer_id, each.by) == (result.id, result.answer_id, by)
        )
        # Later than the line that it replaces, whatever clock wrote that.
        at = max([datetime.now(UTC).replace(microsecond=0), *(each + timedelta(seconds=1) for each in own)])
        given = {"scenario": result.id, "answer_id": result.answer_id, "by": by, "rating": rating, "at": at}
        try:
            new = documents.convert(given | {"note": scrub(note), "answer": result.answer[:80]}, Rating)
        except documents.InvalidError as error:
            raise RetapeError(str(error)) from error
        ratings = Ratings([*lines, new])
        files.write(path, msgspec.json.Encoder().encode_lines(ratings.lines()))
    return ratings
