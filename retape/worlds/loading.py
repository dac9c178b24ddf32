"""Reading a world file. Only the first run parses the YAML. Later ones take the records they need from an index."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import lru_cache, partial
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import structs

from retape import __version__
from retape.base import documents, files, safe_yaml
from retape.base.json_values import to_json
from retape.errors import RetapeError
from retape.worlds import validation
from retape.worlds.file import FORMAT, WorldFile
from retape.worlds.questions import Routes
from retape.worlds.state import StartTable, from_file, key_in
from retape.worlds.values import Row


class World(NamedTuple):
    """Any number of runs can share one."""

    path: Path
    sha256: str
    file: WorldFile  # its tables have no `records`; `start` has those
    start: dict[str, dict[str, StartTable]]  # by upstream and name
    routes: dict[str, Routes]


def read(path: Path) -> WorldFile:
    """The whole file. Raises RetapeError, with the line, at any mistake."""
    if not path.exists():
        raise RetapeError(f"there is no world at {path}. Make it with `retape world learn CASSETTE... -o {path}`.")
    with safe_yaml.in_bulk():
        found = [each for each in safe_yaml.each_document(path, files.text(path).encode()) if each[1] is not None]
        node, value = found[0] if found else (None, None)
        if len(found) != 1 or not isinstance(value, dict) or "format" not in value:
            what = "it is a cassette. Learn a world from it" if found[1:] else "it has no `format`. Make one"
            raise RetapeError(f"{path}:1: not a world: {what} with `retape world learn`.")
        with documents.located(path, node):
            if isinstance(value["format"], int) and value["format"] > FORMAT:
                raise documents.InvalidError(("format",), "it is newer than this retape reads. Upgrade retape.")
            validation.check(world := documents.convert(value, WorldFile))
    return world


def load(path: Path) -> World:
    return _load(path, path.absolute(), files.version(path))


@lru_cache(maxsize=4)
def _load(path: Path, _: Path, version: object) -> World:
    stamp = f"{__version__} {Path(validation.__file__).with_name('file.py').stat().st_size} {version}"
    with suppress(RetapeError, sqlite3.Error, msgspec.DecodeError, OSError):
        if version and (indexed := _from_index(path, stamp)):
            return indexed
    file, digest = read(path), sha256(files.read(path)).hexdigest()
    start = {
        name: {each: StartTable.of(table) for each, table in service.tables.items()}
        for name, service in file.upstreams.items()
    }
    with suppress(RetapeError, sqlite3.Error, TypeError, OverflowError):
        _write_index(path, stamp, digest, file)
    return World(path, digest, _without_records(file), start, _routes(file))


def _routes(file: WorldFile) -> dict[str, Routes]:
    return {name: Routes(service.routes) for name, service in file.upstreams.items()}


def _without_records(file: WorldFile) -> WorldFile:
    services = {
        name: structs.replace(
            service, tables={each: structs.replace(table, records=()) for each, table in service.tables.items()}
        )
        for name, service in file.upstreams.items()
    }
    return structs.replace(file, upstreams=services)


def _index(path: Path) -> Path:
    return files.working_file("index", path, ".world.db")


def _rows(file: WorldFile) -> Iterator[tuple[str, str, bytes]]:
    for upstream, service in file.upstreams.items():
        for name, table in service.tables.items():
            yield from ((f"{upstream} {name}", key_in(table, record), to_json(record)) for record in table.records)


def _write_index(path: Path, stamp: str, digest: str, file: WorldFile) -> None:
    with files.replacing(_index(path), durably=False) as scratch, closing(sqlite3.connect(scratch)) as db:
        db.executescript(
            """
            pragma journal_mode = off;
            create table world (stamp text, sha256 text, rules blob);
            create table records (name text, key text, record blob, unique (name, key));
            """
        )
        db.execute("insert into world values (?, ?, ?)", [stamp, digest, to_json(_without_records(file))])
        db.executemany("insert into records values (?, ?, ?)", _rows(file))
        db.commit()


def _from_index(path: Path, stamp: str) -> World | None:
    # It stays open, so a run keeps its own world even if the file is learned anew meanwhile.
    db = sqlite3.connect(f"{_index(path).as_uri()}?mode=ro", uri=True, check_same_thread=False)
    if (found := db.execute("select sha256, rules from world where stamp = ?", [stamp]).fetchone()) is None:
        db.close()
        return None

    def every(name: str) -> dict[str, Row]:
        rows = db.execute("select key, record from records where name = ? order by rowid", [name])
        with safe_yaml.in_bulk():
            return {key: from_file(msgspec.json.decode(record)) for key, record in rows}

    def one(name: str, key: str) -> Row | None:
        row = db.execute(
            "select record from records where name = ? and key = ?", [name, key.encode(errors="replace").decode()]
        ).fetchone()
        return from_file(msgspec.json.decode(row[0])) if row else None

    file = msgspec.json.decode(found[1], type=WorldFile)
    start = {
        upstream: {
            name: StartTable(table, partial(every, f"{upstream} {name}"), partial(one, f"{upstream} {name}"))
            for name, table in service.tables.items()
        }
        for upstream, service in file.upstreams.items()
    }
    return World(path, found[0], file, start, _routes(file))
