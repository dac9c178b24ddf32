"""Opens a file of recorded traffic and hands it to the reader of its format."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from retape.base import files, safe_yaml
from retape.cassettes.importers import flows, har, vcr
from retape.cassettes.importers.captured import Captured
from retape.cassettes.importers.spans import otlp
from retape.cassettes.importers.stubs import hoverfly, wiremock
from retape.cassettes.importers.stubs.stub import Stubs
from retape.errors import RetapeError
from retape.protocols.wire import codings

_FORMATS = ((har.entries, har.captured), (vcr.entries, vcr.captured))


class Source(NamedTuple):
    path: Path
    entries: list[Any]
    captured: Callable[[Any], Captured]  # reads one entry, or raises ValueError with the reason


def read(path: Path) -> Source | Stubs | otlp.File:
    if path.is_dir():
        return wiremock.in_folder(path, lambda file: _document(file, files.read(file), wiremock.exact_number))
    data = files.read(path)
    if path.name.lower().endswith(".gz"):
        data = _unzipped(path, data)
    if (found := flows.entries(path, data)) is not None:
        return Source(path, found, flows.captured)
    if otlp.is_otlp(data):
        return otlp.File(path, data)
    document = _document(path, data)
    for entries, captured in _FORMATS:
        if (found := entries(path, document)) is not None:
            return Source(path, found, captured)
    if stubs := hoverfly.in_file(path, document):
        return stubs
    if stubs := wiremock.in_file(path, _document(path, data, wiremock.exact_number)):
        return stubs
    raise RetapeError(
        f"{path}: neither a vcrpy cassette (which has `interactions`), HAR (`log.entries`), WireMock's mappings "
        "(`request` or `mappings`), a Hoverfly simulation (`data.pairs`), traces as OTLP JSON (`resourceSpans`) nor "
        "a mitmproxy flow file. Those are the formats that retape imports."
    )


def _unzipped(path: Path, data: bytes) -> bytes:
    try:
        plain = codings.decompress(data, "gzip")
    except codings.TooLargeError as error:
        most = codings.MAX_BODY >> 20
        raise RetapeError(f"{path}: it expands to more than {most} MB. If that is right, gunzip it first.") from error
    if plain is None:
        raise RetapeError(f"{path}: not a whole gzip file. Copy it again.")
    return plain


def _document(path: Path, data: bytes, number: Callable[[str], Any] = float) -> Any:
    name = path.name.lower()
    if not data.strip():
        raise RetapeError(f"{path}: the file is empty. Record or export it again.")
    if data.startswith(b"---\nformat: "):
        raise RetapeError(f"{path}: this is a retape cassette already. Use it as it is, with -c.")
    try:
        return json.loads(data, parse_float=number)  # unlike msgspec, it takes the lone surrogates that browsers write
    except RecursionError as error:
        raise RetapeError(f"{path}: {safe_yaml.TOO_DEEP}. Record or export it again.") from error
    except ValueError as error:
        if not name.removesuffix(".gz").endswith((".har", ".json")):
            return vcr.load_yaml(path, data)
        with suppress(ValueError, RecursionError):
            return json.loads(wiremock.without_comments(files.decoded(data)), parse_float=number)
        if isinstance(error, UnicodeError):
            raise RetapeError(f"{path}: not valid JSON: {error}. Save the file as UTF-8.") from error
        raise RetapeError(f"{path}: not valid JSON: {error}. Record or export it again.") from error
