"""Exchanges that are recorded but not yet in their cassette, in SQLite.

An exchange is committed here before the client has all of it, and leaves only once the cassette
holds it or a later recording has replaced it. Deleted rows are overwritten, not just unlinked.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec

from retape import files
from retape.config import Upstream
from retape.errors import RetapeError
from retape.protocols.exchange import Exchange, Identity

_SCHEMA = """
pragma journal_mode = wal;
create table if not exists exchanges (
    run text, at integer, replaces integer, upstream text, url text, env text, id text, exchange blob,
    primary key (run, at)
);
create index if not exists exchanges_by_id on exchanges (id);
pragma user_version = 1;
"""


class Note(NamedTuple):
    run: str
    replaces: bool  # made in `record` mode, as opposed to added by `auto`
    upstream: Upstream
    exchange: Exchange

    @property
    def identity(self) -> Identity:
        return self.exchange.at, self.exchange.id


class Journal:
    def __init__(self, cassette: Path, home: Path | None = None) -> None:
        from filelock import FileLock

        self.file = files.working_file("journal", cassette, ".db", home)
        # Two processes that switch one new database to WAL at once do not wait for each other.
        with self._explained(), FileLock(self.file.with_suffix(".lock")):
            self._db = sqlite3.connect(self.file, timeout=60, isolation_level=None, check_same_thread=False)
            self._db.executescript("pragma secure_delete = on; pragma synchronous = normal;" + _SCHEMA)

    def put(self, note: Note) -> None:
        exchange = note.exchange
        upstream = (exchange.request.upstream, note.upstream.url, note.upstream.env)
        row = (note.run, exchange.at, note.replaces, *upstream, exchange.id)
        with self._explained():
            self._db.execute(
                "insert or replace into exchanges values (?, ?, ?, ?, ?, ?, ?, ?)",
                (*row, msgspec.msgpack.encode(exchange)),
            )

    def notes(self, request_id: str | None = None) -> list[Note]:
        """All, or those of one request; oldest first."""
        where, values = ("where id = ?", [request_id]) if request_id else ("", [])
        with self._explained():
            rows = self._db.execute(
                f"select run, replaces, url, env, exchange from exchanges {where} order by at", values
            )
            decode = msgspec.msgpack.Decoder(Exchange).decode
            return [
                Note(run, bool(replaces), Upstream(url, env), decode(data)) for run, replaces, url, env, data in rows
            ]

    def remove(self, notes: Iterable[Note]) -> None:
        with self._explained():
            self._db.execute("begin immediate")
            with self._db:
                rows = ((note.run, note.exchange.at) for note in notes)
                self._db.executemany("delete from exchanges where run = ? and at = ?", rows)

    def remove_upstreams(self, upstreams: Iterable[str]) -> None:
        """Drop what earlier runs left for these upstreams, now that a recording has replaced it."""
        with self._explained():
            self._db.executemany("delete from exchanges where upstream = ?", [[u] for u in upstreams])

    def erase_old_versions(self) -> None:
        """The write-ahead log keeps earlier versions of a row until it is emptied."""
        with self._explained():
            self._db.execute("pragma wal_checkpoint(truncate)")

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, msgspec.DecodeError) as error:
            raise RetapeError(
                f"cannot use the journal {self.file}: {error}. "
                "Free some disk space, or set RETAPE_HOME to another folder; a damaged journal can be moved away."
            ) from error
