"""`state`: the records of one run's REST collections, in a database that ends with the run."""

import json
import sqlite3
from collections.abc import Iterator
from typing import Any

from retape.base.dice import Dice
from retape.base.fakes import Fakes
from retape.config import Collection
from retape.traces.trace import RecordChange

Record = dict[str, Any]


class Records:
    """One collection. Ids are compared as a URL spells them, so 7 and "7" are one record."""

    def __init__(self, db: sqlite3.Connection, name: str) -> None:
        self._db, self._name = db, name
        self._highest = 0  # never reused, even after a delete
        self.before: dict[str, Record | None] = {}  # by id, what the first write to each record replaced

    def __iter__(self) -> Iterator[Record]:
        rows = self._db.execute("select record from records where collection = ? order by rowid", [self._name])
        return (json.loads(record) for (record,) in rows)

    def get(self, id: object) -> Record | None:
        query = "select record from records where collection = ? and id = ?"
        row = self._db.execute(query, [self._name, str(id)]).fetchone()
        return json.loads(row[0]) if row else None

    def put(self, record: Record) -> Record:
        """Add the record, with the next id if it has none, or replace the one that has its id."""
        if record.get("id") is None:
            record = {"id": self._highest + 1} | {key: value for key, value in record.items() if key != "id"}
        self.reserve(record["id"])
        self._note(record["id"])
        self._db.execute(
            "insert into records values (?, ?, ?) on conflict (collection, id) do update set record = excluded.record",
            [self._name, str(record["id"]), json.dumps(record)],
        )
        return record

    def reserve(self, id: object) -> None:
        if str(id).isascii() and str(id).isdigit() and len(str(id)) < 100:
            self._highest = max(self._highest, int(str(id)))

    def _note(self, id: object) -> None:
        if str(id) not in self.before:
            self.before[str(id)] = self.get(id)

    def delete(self, id: object) -> None:
        self._note(id)
        self._db.execute("delete from records where collection = ? and id = ?", [self._name, str(id)])


class State:
    def __init__(self, declared: dict[str, dict[str, Collection | None]], seed: int, fakes: Fakes) -> None:
        self._db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        self._db.execute("create table records (collection text, id text, record text, unique (collection, id))")
        self.collections: dict[str, dict[str, Records]] = {}
        for upstream, paths in declared.items():
            for path, collection in paths.items():
                records = self.collections.setdefault(upstream, {})[path] = Records(self._db, upstream + path)
                if collection:
                    _populate(records, collection, Dice(seed, "state", upstream, path), fakes)
                records.before.clear()

    def changes(self) -> Iterator[RecordChange]:
        for upstream, paths in self.collections.items():
            for path, records in paths.items():
                for id, before in records.before.items():
                    if (after := records.get(id)) != before:
                        yield RecordChange(upstream, path, id, before, after)

    def as_json(self) -> dict[str, dict[str, list[Record]]]:
        return {
            name: {path: list(records) for path, records in paths.items()} for name, paths in self.collections.items()
        }


def _populate(records: Records, collection: Collection, dice: Dice, fakes: Fakes) -> None:
    for record in collection.records:
        records.reserve(record.get("id"))
    for record in collection.records:
        records.put(record)
    for number in range(collection.count):
        # Each value has its own dice, so that adding a field or a record changes no other.
        each = {name: Dice(dice.integer(f"{number} {name}")) for name in collection.fields}
        records.put({name: fake_value(source, each[name], fakes) for name, source in collection.fields.items()})


def fake_value(source: Any, dice: Dice, fakes: Fakes) -> Any:
    """From a Faker provider's name, a template, or a list to choose from. Anything else is itself."""
    from retape.sandbox.sources import templates

    if isinstance(source, list):
        return dice.choice("choice", source)
    if isinstance(source, str) and "{{" not in source:
        source = f"{{{{ fake.{source}() }}}}"
    return templates.fill(source, {"fake": fakes.lazily(dice)})
