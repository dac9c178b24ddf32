"""The traces and suite results of recent runs, in SQLite, for `retape view` and for the user's own queries.

The history is a convenience. A run never fails because of it, and a damaged one is started afresh.
"""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import msgspec

from retape.base import files
from retape.errors import RetapeError
from retape.traces import history_bodies, history_tables
from retape.traces.history_tables import About, Score
from retape.traces.trace import Trace

MAX_BYTES = 200_000_000
MAX_ITEM_BYTES = MAX_BYTES // 4
MAX_STEPS = 5_000  # of a run that is kept

Kind = Literal["run", "suite"]
_SETTINGS = "pragma synchronous = off; pragma journal_mode = memory; pragma secure_delete = on;"


def keep_run(trace: Trace, about: About) -> None:
    manifest, counts = trace.manifest, msgspec.structs.asdict(trace.counts)
    heading = {
        "started": manifest.started,
        "seed": manifest.seed,
        "faults": manifest.faults,
        "status": trace.outcome.status,
        "title": manifest.labels.get("scenario") or manifest.cassette,
        "counts": ", ".join(f"{count} {name}" for name, count in counts.items() if count),
    }
    keep("run", trace.run, heading, trace, lambda db: history_tables.add_run(db, trace, about))


def keep_suite(id: str, heading: dict[str, Any], report: object, scores: Sequence[Score]) -> None:
    keep("suite", id, heading, report, lambda db: history_tables.add_scores(db, scores, suite=id))


def keep_score(score: Score) -> None:
    """Say how a run that is kept already was scored."""
    _write(lambda db: history_tables.add_scores(db, [score]))


def keep(
    kind: Kind, id: str, heading: dict[str, Any], body: object, also: Callable[[sqlite3.Connection], None] | None = None
) -> None:
    """`heading` is what a list shows of the item. The oldest items are dropped to make room."""
    data = msgspec.json.encode(body)
    if len(data) > MAX_ITEM_BYTES:
        return
    data = history_bodies.packed(data)

    def add(db: sqlite3.Connection) -> None:
        # `reach` is the size of this item and all before it. So finding the oldest needs no sum.
        reach = db.execute("select coalesce(max(reach), 0) from items").fetchone()[0] + len(data)
        oldest = reach - MAX_BYTES
        db.execute("delete from items where reach <= ? and reach - length(body) < ?", [oldest + MAX_ITEM_BYTES, oldest])
        row = [kind, id, reach, msgspec.json.encode(heading), data]
        db.execute("insert or replace into items (kind, id, reach, heading, body) values (?, ?, ?, ?, ?)", row)
        if also:
            also(db)

    _write(add)


def headings(kind: Kind) -> list[dict[str, Any]]:
    """Newest first."""
    with suppress(sqlite3.Error, RetapeError), _opened() as db:
        rows = db.execute("select id, heading from items where kind = ? order by number desc", [kind])
        return [{"id": id, **msgspec.json.decode(heading)} for id, heading in rows]
    return []


def verdicts() -> dict[str, dict[str, Any]]:
    """How each run ended, by its id. A history that could not be given its tables has none."""
    with suppress(sqlite3.Error, RetapeError), _opened() as db:
        return history_tables.verdicts(db)
    return {}


def bodies(ids: list[str]) -> Iterator[bytes]:
    """The JSON of those items that are still there."""
    with suppress(sqlite3.Error, RetapeError), _opened() as db:
        for id in ids:
            row = db.execute("select body from items where id = ?", [id]).fetchone()
            if row and (body := history_bodies.unpacked(row[0])):
                yield body


def run_row(id: str) -> dict[str, Any] | None:
    """The run's row of the table `runs`."""
    with suppress(sqlite3.Error, RetapeError), _opened() as db:
        db.row_factory = sqlite3.Row
        return next(map(dict, db.execute("select * from runs where id = ?", [id])), None)
    return None


def clear() -> None:
    with suppress(OSError, RetapeError):
        _file().unlink(missing_ok=True)


def _file() -> Path:
    return files.working_folder("history") / "history.db"


@contextmanager
def _opened() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(_file(), timeout=30)) as db:
        if not history_tables.are_current(db):
            # A history that cannot be written can still be read as it is.
            with suppress(sqlite3.OperationalError, RetapeError), files.locked(_file().with_suffix(".lock"), wait=True):
                history_tables.upgrade(db)
        yield db


def _write(change: Callable[[sqlite3.Connection], None]) -> None:
    try:
        with _opened() as db, db:
            db.executescript(_SETTINGS)
            db.execute("begin immediate")
            change(db)
    except (sqlite3.Error, RetapeError) as error:
        if type(error) is sqlite3.DatabaseError:  # it is damaged, as opposed to locked, full or read-only
            clear()
