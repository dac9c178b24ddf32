"""Reads users' requests from each kind of log. A file's content says which kind it is."""

import re
from collections.abc import Sequence
from pathlib import Path

from retape.base import files
from retape.cassettes.importers.spans import otlp
from retape.drafting.logs import recordings, rows
from retape.drafting.logs.log import Log
from retape.errors import RetapeError

_CASSETTE = re.compile(r"(?:\s*#.*\n)*\s*(?:---\s+)?format: *\d")
_TRACE = re.compile(r'\s*\{(?=.*"manifest"\s*:)(?=.*"format"\s*:\s*\d)(?=.*"(?:steps|results)"\s*:\s*\[)', re.DOTALL)
_JSON = re.compile(r'^[ \t]*(?:\[\s*)?\{\s*"', re.MULTILINE)
_FENCED = re.compile(r"\A\s*```\w*(\r?\n.*\n)```\s*\Z", re.DOTALL)
_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".yaml", ".yml")


def read(paths: Sequence[Path], field: str | None = None) -> Log:
    """`field` names the column or key that holds the request."""
    log, spans = Log(), []
    for path in {file.resolve(): file for given in paths for file in _files_in(given)}.values():
        log.files.append(path)
        if path.suffix.lower() in (".xlsx", ".xls", ".gz", ".zip", ".parquet"):
            raise RetapeError(f"{path}: retape does not read {path.suffix} files. Save it as CSV or JSON Lines.")
        text, suffix = _FENCED.sub(r"\1", files.text(path)), path.suffix.lower()
        untitled = text if suffix in (".csv", ".tsv", ".yaml", ".yml") else _without_title(text)
        if otlp.is_otlp(data := untitled.encode(errors="replace")):
            spans.append(otlp.File(path, data))
        elif suffix in (".yaml", ".yml") or _CASSETTE.match(text) or _TRACE.match(text):
            recordings.read_run(path, log)
        elif _TRACE.match(untitled):
            recordings.read_trace(path, data, log)
        elif suffix in (".json", ".jsonl", ".ndjson") or (suffix not in (".csv", ".tsv") and _JSON.search(text[:4096])):
            rows.read_json(path, text, field, log)
        else:
            rows.read_table(path, text, field, log)
    if spans:
        recordings.read_spans(spans, log)
    if not log.requests:
        raise RetapeError("\n".join([f"there is no user's request in {', '.join(map(str, paths))}", *log.skips()]))
    return log


def _without_title(text: str) -> str:
    """Whatever stands above the first JSON value becomes empty lines, so that errors name the right line."""
    first = None if _CASSETTE.match(text) else rows.FIRST_RECORD.search(text)
    return "\n" * text.count("\n", 0, first.start()) + text[first.start() :] if first else text


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    visible = (each for each in path.rglob("*") if not any(part[0] == "." for part in each.relative_to(path).parts))
    return sorted(each for each in visible if each.suffix.lower() in _SUFFIXES and each.is_file())
