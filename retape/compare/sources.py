"""Reads whatever holds a run as a trace: a trace file, a cassette, or a run in the history."""

import re
from pathlib import Path

import msgspec

from retape.base import documents, files
from retape.cassettes.storage import store
from retape.errors import RetapeError
from retape.protocols.recognition import recognise
from retape.suites import results
from retape.suites.results import Report
from retape.traces import history, rendering
from retape.traces.steps import Step
from retape.traces.trace import Counts, Manifest, Trace


def read(name: str) -> Trace | Report:
    """A suite's results come back as they are."""
    path = Path(name)
    if not path.exists() and re.fullmatch(r"[0-9a-f]{6,}", name):
        data = _in_history(name)
    elif not files.decoded(data := files.read(path), "replace").lstrip().startswith("{"):
        if is_world(path):
            raise RetapeError(f"{path} is a world, which holds no run. See it with `retape view {path}`.")
        return _of_cassette(path)
    try:
        whole = documents.parse_json(data)
        return results.converted(whole, name) if "results" in whole else msgspec.convert(whole, Trace)
    except (documents.NotJsonError, msgspec.ValidationError) as error:
        raise RetapeError(f"{path} is no trace, cassette or suite result that this retape reads: {error}") from error


def is_world(path: Path) -> bool:
    """A world and a cassette both begin with `format` and `upstreams`. Only a world goes on to routes and tables."""
    text = files.decoded(files.read(path), "replace") if path.is_file() else ""
    if text.lstrip().startswith("{") or not (start := re.search(r"^(format|upstreams):", text, re.MULTILINE)):
        return False
    first_document = text[start.start() :].partition("\n---")[0]
    return bool(re.search(r"^learned_from:|(^   |[{,]) *(routes|tables):", first_document, re.MULTILINE))


def _in_history(start: str) -> bytes:
    ids = [item["id"] for item in history.headings("run") + history.headings("suite") if item["id"].startswith(start)]
    if len(ids) != 1:
        raise RetapeError(f"there is no file {start}, and {len(ids)} runs in the history begin so")
    return next(history.bodies(ids))


def _of_cassette(path: Path) -> Trace:
    exchanges = store.read(path).exchanges
    steps = [
        Step(
            number=number,
            kind=recognise(exchange.request).kind,
            source="recorded",
            subject=exchange.id,
            started=(exchange.at - exchanges[0].at) / 1e6,
            seconds=(exchange.response.wait + sum(exchange.response.gaps)) / 1000,
            request=exchange.request,
            response=exchange.response,
        )
        for number, exchange in enumerate(exchanges)
    ]
    manifest, counts = Manifest(cassette=str(path)), Counts(recorded=len(steps))
    return Trace(format=1, manifest=manifest, counts=counts, steps=list(rendering.traced(steps)))
