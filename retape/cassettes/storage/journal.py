"""Exchanges that are recorded but not yet in their cassette, in SQLite.

An exchange is committed here before the client has all of it, and leaves only once the cassette
holds it or a later recording has replaced it. Deleted rows are overwritten, not just unlinked.
"""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from threading import Thread
from typing import NamedTuple

import msgspec

from retape.base import files
from retape.config import Upstream
from retape.errors import RetapeError
from retape.protocols.exchange import Exchange, Identity

_PATIENCE = 60  # seconds
_CHECKPOINT_BYTES = 4_000_000
_SCHEMA = """
pragma secure_delete = on;
pragma synchronous = normal;
pragma wal_autocheckpoint = 16384;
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

    @property
    def asked(self) -> str:
        """The upstream's name."""
        return self.exchange.request.upstream


class Journal:
    def __init__(self, cassette: Path, home: Path | None = None) -> None:
        from filelock import FileLock

        self.file = files.working_file("journal", cassette, ".db", home)
        # Two processes that switch one new database to WAL at once do not wait for each other.
        with self._explained(), FileLock(self.file.with_suffix(".lock")):
            self._db = sqlite3.connect(self.file, timeout=_PATIENCE, isolation_level=None, check_same_thread=False)
            self._db.executescript(_SCHEMA)
        self._logged = 0  # bytes since the last checkpoint
        self._checkpointing: Thread | None = None

    def put(self, note: Note) -> None:
        exchange = note.exchange
        upstream = (note.asked, note.upstream.url, note.upstream.env)
        data = msgspec.msgpack.encode(exchange)
        row = (note.run, exchange.at, note.replaces, *upstream, exchange.id, data)
        with self._explained():
            self._db.execute("insert or replace into exchanges values (?, ?, ?, ?, ?, ?, ?, ?)", row)
        self._logged += len(data)
        if self._logged > _CHECKPOINT_BYTES and not (self._checkpointing and self._checkpointing.is_alive()):
            self._logged, self._checkpointing = 0, Thread(target=self._checkpoint)
            self._checkpointing.start()

    def _checkpoint(self) -> None:
        """Left to SQLite, this wait for the disk would fall within a `put`, and hold up every open stream."""
        with suppress(sqlite3.Error), closing(sqlite3.connect(self.file)) as db:
            db.execute("pragma wal_checkpoint(passive)")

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

    def __len__(self) -> int:
        with self._explained():
            return int(self._db.execute("select count(*) from exchanges").fetchone()[0])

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
        deadline = time.monotonic() + _PATIENCE
        with self._explained():
            # SQLite waits for readers and writers, but gives up at once if another checkpoint is under way.
            while self._db.execute("pragma wal_checkpoint(truncate)").fetchone()[0]:
                if time.monotonic() > deadline:
                    raise sqlite3.OperationalError("another program keeps it busy")
                time.sleep(0.005)

    def close(self) -> None:
        if self._checkpointing:
            self._checkpointing.join()
        self._db.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, msgspec.DecodeError) as error:
            damaged = type(error) is sqlite3.DatabaseError or isinstance(error, msgspec.DecodeError)
            remedy = "Move it away" if damaged else "Make its folder writable, with space to spare"
            raise RetapeError(
                f"cannot use the journal {self.file}: {error}. {remedy}, or set RETAPE_HOME to another folder."
            ) from error
