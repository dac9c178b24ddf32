"""The traces and suite results of recent runs, in SQLite, for `retape view`.

It is a convenience: a run never fails because of it, and a damaged one is started afresh.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import msgspec

from retape.base import files
from retape.errors import RetapeError

MAX_BYTES = 200_000_000
MAX_ITEM_BYTES = MAX_BYTES // 4
MAX_STEPS = 5_000  # of a run that is kept
Kind = Literal["run", "suite"]
_SCHEMA = """
pragma synchronous = off;
pragma journal_mode = memory;
pragma secure_delete = on;
create table if not exists items (
    number integer primary key, kind text, id text unique, reach integer, heading blob, body blob
);
create index if not exists items_by_reach on items (reach);
"""


def _file() -> Path:
    return files.working_folder("history") / "history.db"


@contextmanager
def _opened() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(_file(), timeout=30)) as db, db:
        db.executescript(_SCHEMA)
        yield db


def keep(kind: Kind, id: str, heading: dict[str, Any], body: object) -> None:
    """`heading` is what a list shows of it. The oldest items make room."""
    data = msgspec.json.encode(body)
    if len(data) > MAX_ITEM_BYTES:
        return
    try:
        with _opened() as db:
            db.execute("begin immediate")
            # `reach` is the bytes of this item and all before it, so nothing need be summed to find the oldest.
            reach = db.execute("select coalesce(max(reach), 0) from items").fetchone()[0] + len(data)
            oldest = reach - MAX_BYTES
            db.execute(
                "delete from items where reach <= ? and reach - length(body) < ?", [oldest + MAX_ITEM_BYTES, oldest]
            )
            row = [kind, id, reach, msgspec.json.encode(heading), data]
            db.execute("insert or replace into items (kind, id, reach, heading, body) values (?, ?, ?, ?, ?)", row)
    except (sqlite3.OperationalError, RetapeError):
        pass  # locked, full or read-only
    except sqlite3.DatabaseError:
        clear()


def headings(kind: Kind) -> list[dict[str, Any]]:
    """Newest first."""
    with suppress(sqlite3.Error, RetapeError), _opened() as db:
        rows = db.execute("select id, heading from items where kind = ? order by number desc", [kind])
        return [{"id": id, **msgspec.json.decode(heading)} for id, heading in rows]
    return []


def bodies(ids: list[str]) -> Iterator[Any]:
    """Those that are still there."""
    with suppress(sqlite3.Error, RetapeError), _opened() as db:
        for id in ids:
            if row := db.execute("select body from items where id = ?", [id]).fetchone():
                yield msgspec.json.decode(row[0])


def clear() -> None:
    with suppress(OSError, RetapeError):
        _file().unlink(missing_ok=True)
