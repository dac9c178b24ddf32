"""Which files of a folder hold scenarios, and where in a file they are."""

import re
from collections.abc import Iterator
from pathlib import Path

from retape import config
from retape.base import documents, files
from retape.base.documents import Written
from retape.errors import RetapeError
from retape.suites.expectations import EXPECTATIONS
from retape.suites.judging import ratings

_READ = (".yaml", ".yml", ".json", *documents.JSON_LINES)
_NOT_READ = ("", ".txt", ".jsonc", ".json5", ".toml", ".csv", ".tsv")  # but people may put scenarios in them
_KEY = re.compile(r"(?i)\b(id|input|turns|(expected|forbidden)_\w+)[\"']?\s*:")
_EXPECTATION = re.compile(r"(expected|forbidden)_\w+|judge_score_min|keeps_goal|max_steps")
_OWN_OUTPUT = re.compile(r'(\s*#.*\n)*\s*(---\s+)?format:|\s*\{\s*"format"\s*:')  # a cassette, world, trace or report


def scenario_files(path: Path) -> Iterator[Path]:
    """A folder also holds cassettes, profiles, rubrics and data. A file that may be meant as a scenario is named."""
    if not path.is_dir():
        yield path
        return
    for file in sorted(path.rglob("*")):
        aside = any(part[0] == "." or part in ("cassettes", "node_modules") for part in file.relative_to(path).parts)
        suffix = file.suffix.lower()
        if aside or file.name in (*config.FILE_NAMES, ratings.DEFAULT_FILE.name) or file.is_dir():
            continue
        if suffix in _READ:
            text = files.text(file, "replace")
            if (
                _KEY.search(text)
                and not _OWN_OUTPUT.match(text)
                and (suffix != ".json" or _holds_scenarios(file, text))
            ):
                yield file
        elif suffix in _NOT_READ and file.is_file() and _EXPECTATION.search(files.text(file, "replace")):
            documents.warn(f"{file} is skipped. A file of scenarios ends in {', '.join(_READ[:-1])} or {_READ[-1]}.")


def _holds_scenarios(file: Path, text: str) -> bool:
    """JSON is more often an agent's data, whose records have ids too."""
    try:
        each = [set(map(str, entry.value)) for entry in entries(file) if isinstance(entry.value, dict)]
    except RetapeError:
        if _EXPECTATION.search(text) or re.search(r'"(input|turns)"\s*:', text):
            raise
        each = []
    expectations = {*EXPECTATIONS.all(), "judge_score_min", "keeps_goal"} - {
        "max_tokens"
    }  # a request to a model has that key too
    if any(keys & expectations or ("id" in keys and keys & {"input", "turns"}) for keys in each):
        return True
    if _EXPECTATION.search(text) or any(keys & {"input", "turns"} for keys in each):
        documents.warn(f"{file} is skipped. It is not a scenario with an `id` and an `input`, or a list of those.")
    return False


def entries(file: Path) -> Iterator[Written]:
    for document in documents.written(file):
        if isinstance(document.value, dict) and document.value.keys() - {"$schema"} == {"scenarios"}:
            document = document.part("scenarios")
        each = map(document.part, range(len(document.value))) if isinstance(document.value, list) else [document]
        yield from (entry for entry in each if not entry.empty)
