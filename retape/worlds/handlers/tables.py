"""A run's tables, as a handler is given them."""

import json
import re
from collections.abc import Iterator, MutableMapping
from copy import deepcopy
from itertools import chain
from typing import Any
from urllib.parse import unquote

import msgspec

from retape.errors import suggest
from retape.worlds.answering.copies import update_references
from retape.worlds.rules.builtins import FUNCTIONS
from retape.worlds.state import UNSURE, State, key_in, key_of
from retape.worlds.values import Row, UnknownError, plain

_NUMBERED = re.compile(r"(\D*)(\d+)")


class Records(MutableMapping[Any, Row]):
    """A table by key. A record may be changed in place. What the world does not know makes the call a miss."""

    def __init__(self, name: str, state: State, lacked: list[UnknownError]) -> None:
        self._name, self._state, self._table = name, state, state.start[name].table
        self._lent: dict[str, Row] = {}
        self._lacked = lacked

    def _lacks(self, reason: str) -> UnknownError:
        self._lacked.append(error := UnknownError(reason))
        return error

    def _key(self, key: Any) -> str:
        return key_of(key if isinstance(key, tuple) else [key])

    def __getitem__(self, key: Any) -> Row:
        if (text := self._key(key)) not in self._lent:
            if (row := self._state.row(self._name, text)) is None:
                raise KeyError(key)
            if not isinstance(row, dict):
                raise self._lacks(f"it does not know the record {text} of {self._name}")
            try:
                self._lent[text] = deepcopy(plain({name: value for name, value in row.items() if name[:1] != "$"}))
            except UnknownError as error:
                raise self._lacks(f"{error} of the record {text} of {self._name}") from error
        return self._lent[text]

    def __setitem__(self, key: Any, record: Row) -> None:
        if not isinstance(record, dict):
            raise TypeError(f"a record is a dict, not {type(record).__name__}")
        text = self._key(key)
        if self._state.held(self._name, text) is None:
            self._state.created[self._name, text] = len(self._state.created)
            self._state.put(
                self._name, text, dict(zip(self._table.within, map(unquote, text.split("/")), strict=False))
            )
        self._lent[text] = record

    def __delitem__(self, key: Any) -> None:
        self[key]
        del self._lent[text := self._key(key)]
        self._state.put(self._name, text, None)
        update_references(self._name, text, self._state, deleted=True)

    def __iter__(self) -> Iterator[Any]:
        if not self._state.knows_all(self._name, {}):
            raise self._lacks(f"no recording shows every record in {self._name}")
        parts = (tuple(map(unquote, key.split("/"))) for key in list(self._state.rows(self._name)))
        return (each if each[1:] else each[0] for each in parts)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def add(self, record: Row) -> Row:
        """Add a record. One without a key gets a new one, of the form that the others have."""
        if self._table.key and self._table.key not in record:
            record = {self._table.key: self._new_key()} | record
        key = key_in(self._table, record)
        if self._table.key and self._state.held(self._name, key) is not None:
            raise ValueError(f"{self._name} already has the record {key}")
        self[tuple(map(unquote, key.split("/")))] = record
        return record

    def _new_key(self) -> Any:
        start = self._state.start[self._name].rows
        keys = [unquote(key.rpartition("/")[2]) for key in (*start, *self._state.changed.get(self._name, ()))]
        if self._keys_are_numbers():
            return max((int(key) for key in keys if key.isdecimal()), default=0) + 1
        parts = [_NUMBERED.fullmatch(key) for key in keys]
        if all(parts) and len({each[1] for each in parts if each}) == 1:
            prefix, digits = max((each.groups() for each in parts if each), key=lambda pair: int(pair[1]))
            return f"{prefix}{int(digits) + 1:0{len(digits)}}"
        prefix = "".join(keys[0].rpartition("_")[:2])
        return plain(
            FUNCTIONS["fresh"]({"$state": self._state, "$field": (self._name,)}, prefix, keys[0][len(prefix) :])
        )

    def _keys_are_numbers(self) -> bool:
        rows = chain(self._state.start[self._name].rows.values(), self._state.changed.get(self._name, {}).values())
        return not isinstance(next((row.get(self._table.key) for row in rows if row), None), str)

    def commit(self) -> None:
        """Raises ValueError, which says what the handler did wrong."""
        for key, record in self._lent.items():
            held = self._state.held(self._name, key) or {}
            hidden = {name: value for name, value in held.items() if name[:1] == "$" and name != UNSURE}
            row = as_json(record, f"left a record in {self._name} that") | hidden
            if self._table.key and key_of([row.get(self._table.key)]) != key.rpartition("/")[2]:
                raise ValueError(
                    f"left the record {key} of {self._name} with another `{self._table.key}`, or none. "
                    "To move a record, `del` it and `.add` it"
                )
            if row != held:
                self._state.put(self._name, key, row)
                update_references(self._name, key, self._state, deleted=False)


def as_json(value: Any, what: str) -> Any:
    """Dates, UUIDs and dataclasses are converted. Bytes and NaN have no one spelling, so they are refused."""
    try:
        simple = msgspec.to_builtins(value, builtin_types=(bytes, bytearray), str_keys=True)
        return json.loads(json.dumps(simple, allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"{what} is not JSON: {error}") from error


class Tables(dict[str, Records]):
    def __init__(self, state: State) -> None:
        self._lacked: list[UnknownError] = []
        super().__init__({name: Records(name, state, self._lacked) for name in state.start})

    def __missing__(self, name: str) -> Records:
        raise LookupError(f"the world has no table `{name}`. {suggest(name, self)}")

    def check_known(self) -> None:
        """Raise what the world lacked, even if the handler caught it: its answer would be a guess."""
        if self._lacked:
            raise self._lacked[0]
