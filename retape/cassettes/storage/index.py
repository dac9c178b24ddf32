"""A cassette's exchanges by content hash, in SQLite, so that only the first run parses the YAML.

The index is disposable. It is rebuilt whenever the cassette or the matching rules differ from those
it was built from, or it cannot be read, and a run goes on without it where it cannot be written.
"""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

import msgspec
from propcache.api import cached_property

from retape.base import files
from retape.base.json_values import dropping, parse_json, to_json, to_sorted_json
from retape.cassettes.format import cassette_format
from retape.cassettes.format.cassette_format import Header, Packed
from retape.cassettes.format.sharing import Unpacker
from retape.cassettes.matching import differences
from retape.cassettes.matching.keys import Keys
from retape.cassettes.matching.volatile import Value
from retape.cassettes.order import episodes
from retape.cassettes.order.footprints import Footprint, footprint
from retape.cassettes.scrubbing import callers, placeholders, tokens
from retape.cassettes.scrubbing.tokens import Login
from retape.errors import RetapeError
from retape.protocols.exchange import Exchange, Request, Response
from retape.protocols.protocol import Protocol
from retape.protocols.recognition import recognise


class Row(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """All that matching needs to know of an exchange without reading it."""

    key: str
    loose: str
    values: list[Value]
    verbatim: str  # "" unless it holds nothing that today's rules would scrub
    ignored: str  # the JSON of the fields that `verbatim` leaves out, if it has any
    id: str
    at: int
    upstream: str
    method: str
    path: str  # with marks for volatile values
    abandoned: bool
    asker: str
    faker: str
    under: str
    tagged: bool  # its key depends on a tagged placeholder
    credentials: tuple[str, ...]
    tokens: list[str]  # tagged placeholders that it sent as credentials
    sketch: str
    zone: int
    clock: str
    drawn: dict[str, str]

    # For whom it holds
    login: Login
    gives: list[str]  # tagged placeholders of the tokens and cookies in its response
    presents: list[str]  # and of those in its request
    session: str

    # In which state it holds
    footprint: Footprint | None
    refused: bool  # its status says that it changed nothing
    answer: int  # a checksum of the response
    read_only_tools: list[str]
    end: int
    run: str
    after: tuple[int, ...]

    @classmethod
    def of(cls, exchange: Exchange, keys: Keys) -> "Row":
        request, stored = exchange.request, keys.stored(exchange.request)
        keyed = keys.of(stored)
        text = to_sorted_json(keyed.blanked)
        response, protocol = exchange.response.but(), recognise(stored)  # a copy, so that its JSON is not kept
        login, gives = tokens.handed_out(request, response) if not protocol.model_call else ("", [])
        is_login = login in tokens.TRUE_LOGINS and bool(gives or callers.has_password(request))
        verbatim, ignored = keys.verbatim(stored, protocol) if stored.body == request.body else ("", "")
        return cls(
            key=keyed.key,
            loose=keyed.loose,
            values=keyed.values,
            verbatim=verbatim,
            ignored=ignored,
            **{part: keyed.blanked[part] for part in ("upstream", "method", "path")},
            **{
                note: getattr(exchange, note)
                for note in ("id", "at", "abandoned", "asker", "faker", "under", "credentials", "zone", "run", "after")
            },
            clock=exchange.clock,
            drawn=exchange.drawn,
            tagged=f"{placeholders.OWN}-".encode() in text,
            tokens=tokens.sent(request),
            sketch=f"{differences.sketch(text):x}",
            login="" if login in tokens.TRUE_LOGINS and not is_login else login,
            gives=gives,
            presents=tokens.presented(request),
            session=protocol.session(request),
            footprint=None if is_login else footprint(request, response, protocol),
            refused=400 <= response.status < 500 or response.status in (501, 503),
            answer=0 if protocol.model_call else _answer_checksum(protocol, response),
            read_only_tools=protocol.read_only_tools(response),
            end=episodes.end_of(exchange.at, response),
        )


def _answer_checksum(protocol: Protocol, response: Response) -> int:
    result = protocol.result(response)
    return crc32(response.body if result is None else to_json(result), response.status)


class Entry:
    """One exchange of a cassette. Its bodies are decoded when first needed."""

    def __init__(self, row: Row, source: Exchange | tuple[bytes, Unpacker]) -> None:
        self.row = row
        self.identity = (row.at, row.id)
        self.reply_values: list[Value] | None = None  # the volatile values in its response, once needed
        self._source = source

    def exchange(self) -> Exchange:
        if isinstance(self._source, Exchange):
            return self._source
        return msgspec.json.decode(self._source[0], type=Packed).unpack(self._source[1])

    def request(self) -> Request:
        if isinstance(self._source, Exchange):
            return self._source.request
        return msgspec.json.decode(self._source[0], type=Packed).unpack_request(self._source[1])

    @cached_property
    def response(self) -> Response:
        if isinstance(self._source, Exchange):
            return self._source.response
        return cassette_format.response_in(*self._source)

    @cached_property
    def sketch(self) -> int:
        return int(self.row.sketch, 16)


class ExactMatch(msgspec.Struct, frozen=True):
    """A recording whose request equals today's as JSON, apart from the fields that its protocol ignores."""

    entry: Entry
    ignored: str  # the JSON of those fields in today's request; "" if they are equal too

    def body(self) -> bytes:
        """Today's body, made from the recording's."""
        recorded = self.entry.request().body
        if not self.ignored:
            return recorded
        today = parse_json(self.ignored)
        gone = parse_json(self.entry.row.ignored or "{}").keys() - today.keys()
        return to_json(dropping(parse_json(recorded, as_written=True), gone) | today)


class Contents(NamedTuple):
    header: Header
    definitions: dict[str, Any]
    rows: list[tuple[Row, bytes]]

    def entries(self) -> list[Entry]:
        unpacker = Unpacker(self.definitions)
        return [Entry(row, (packed, unpacker)) for row, packed in self.rows]


def load(path: Path, sha256: str, data: bytes, keys: Keys) -> Contents:
    """The contents of the cassette at `path`, whose bytes are `data`."""
    version = f"{sha256} {keys.fingerprint}"
    with suppress(RetapeError, sqlite3.Error, msgspec.DecodeError, TypeError):
        if contents := _read(_file(path), version):
            return contents
    unpacker = Unpacker()
    header, exchanges = cassette_format.read(path, data, unpacker)
    rows = [(Row.of(exchange, keys), to_json(packed)) for packed, exchange in exchanges]
    contents = Contents(header, unpacker.definitions, rows)
    with suppress(RetapeError, sqlite3.Error):
        _write(_file(path), version, contents)
    return contents


def discard(path: Path) -> None:
    """Forget a cassette that was rewritten: the index may hold what was scrubbed from it."""
    with suppress(RetapeError, OSError):
        files.remove_scratch(_file(path))
        _file(path).unlink(missing_ok=True)


def _file(path: Path) -> Path:
    return files.working_file("index", path, ".db")


def _checksum(contents: Contents) -> str:
    """SQLite does not notice a changed byte within a row, and a wrong answer is worse than a slow start."""
    total = crc32(to_json([contents.header, contents.definitions]))
    for row, packed in contents.rows:
        total = crc32(packed, crc32(to_sorted_json(row), total))
    return f"{total:x}"


def _read(file: Path, version: str) -> Contents | None:
    with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as db:
        found = db.execute("select header, definitions, checksum from cassette where version = ?", [version]).fetchone()
        if found is None:
            return None
        decode = msgspec.json.Decoder(Row).decode
        rows = [(decode(row), packed) for row, packed in db.execute("select row, packed from exchanges order by rowid")]
    contents = Contents(msgspec.json.decode(found[0], type=Header), msgspec.json.decode(found[1]), rows)
    return contents if _checksum(contents) == found[2] else None


def _write(file: Path, version: str, contents: Contents) -> None:
    with files.replacing(file, durably=False) as scratch, closing(sqlite3.connect(scratch)) as db:
        db.executescript(
            """
            pragma journal_mode = off;
            pragma synchronous = off;
            create table cassette (version text, header blob, definitions blob, checksum text);
            create table exchanges (key text, row blob, packed blob);
            """
        )
        summary = [version, to_json(contents.header), to_json(contents.definitions), _checksum(contents)]
        db.execute("insert into cassette values (?, ?, ?, ?)", summary)
        rows = ((row.key, to_json(row), packed) for row, packed in contents.rows)
        db.executemany("insert into exchanges values (?, ?, ?)", rows)
        db.commit()
