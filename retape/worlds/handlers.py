"""The user's Python for a route whose rule cannot be learned. Only retape.yaml can name a handler."""

import keyword
import re
import runpy
import traceback
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from copy import deepcopy
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import msgspec

from retape.base import files
from retape.base.json_values import compact
from retape.errors import RetapeError, suggest
from retape.worlds.answering.copies import update_references
from retape.worlds.file import Route, Table
from retape.worlds.learning.words import verb_and_noun
from retape.worlds.questions import Question, outline_of, split_name
from retape.worlds.state import UNSURE, State, key_in, key_of
from retape.worlds.values import Row, UnknownError, plain

_VARIABLE = re.compile(r"\{(\w+)\}")


class HandlerError(Exception):
    """The handler raised, or returned what is not JSON."""


class Asked(NamedTuple):
    """What a handler is given as `request`."""

    path: dict[str, str]
    query: dict[str, Any]
    body: Any


Handler = Callable[[Asked, Mapping[str, "Records"]], Any]


def load(named: str, folder: Path) -> Handler:
    """`named` is `FILE.py:FUNCTION`."""
    file, _, name = named.rpartition(":")
    if (version := files.version(path := folder / file)) is None:
        raise RetapeError(f"handlers: there is no {path}. Name a handler as FILE.py:FUNCTION, relative to retape.yaml.")
    names = _names_in(path.absolute(), version)
    if not callable(handler := names.get(name)):
        functions = [each for each in names if callable(names[each])]
        raise RetapeError(f"handlers: {path} has no function `{name}`. {suggest(name, functions)}")
    return handler  # type: ignore[no-any-return]


@lru_cache(maxsize=32)
def _names_in(path: Path, _: object) -> dict[str, Any]:
    try:
        return runpy.run_path(str(path), run_name=path.stem)
    except (Exception, SystemExit) as error:
        raise RetapeError(f"handlers: {_described(error, str(path))}") from error


def _described(error: BaseException, file: str) -> str:
    lines = [each.lineno for each in traceback.extract_tb(error.__traceback__) if each.filename == file]
    return f"{Path(file).name}:{lines[-1] if lines else getattr(error, 'lineno', 1)}: {type(error).__name__}: {error}"


class Records(MutableMapping[Any, Row]):
    """A table by key. A record may be changed in place. What the world does not know makes the call a miss."""

    def __init__(self, name: str, state: State) -> None:
        self._name, self._state, self._table = name, state, state.start[name].table
        self._lent: dict[str, Row] = {}

    def _key(self, key: Any) -> str:
        return key_of(key if isinstance(key, tuple) else [key])

    def __getitem__(self, key: Any) -> Row:
        if (text := self._key(key)) not in self._lent:
            if (row := self._state.row(self._name, text)) is None:
                raise KeyError(key)
            if not isinstance(row, dict):
                raise UnknownError(f"it does not know the record {text} of {self._name}")
            self._lent[text] = deepcopy(plain({name: value for name, value in row.items() if name[:1] != "$"}))
        return self._lent[text]

    def __setitem__(self, key: Any, record: Row) -> None:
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
            raise UnknownError(f"no recording shows every record in {self._name}")
        parts = (tuple(map(unquote, key.split("/"))) for key in list(self._state.rows(self._name)))
        return (each if each[1:] else each[0] for each in parts)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def add(self, record: Row) -> Row:
        """Add a record. One without a key gets the next number."""
        if self._table.key and self._table.key not in record:
            numbers = [
                int(key)
                for key in (*self._state.start[self._name].rows, *self._state.changed.get(self._name, ()))
                if key.isdecimal()
            ]
            record = {self._table.key: max(numbers, default=0) + 1} | record
        self[tuple(map(unquote, key_in(self._table, record).split("/")))] = record
        return record

    def commit(self) -> None:
        for key, record in self._lent.items():
            held = self._state.held(self._name, key) or {}
            hidden = {name: value for name, value in held.items() if name[:1] == "$" and name != UNSURE}
            if (row := _as_json(record) | hidden) != held:
                self._state.put(self._name, key, row)
                update_references(self._name, key, self._state, deleted=False)


def _as_json(value: Any) -> Any:
    return msgspec.json.decode(msgspec.json.encode(value))


class _Tables(dict[str, Records]):
    def __missing__(self, name: str) -> Records:
        raise LookupError(f"the world has no table `{name}`. {suggest(name, self)}")


def call(handler: Handler, question: Question, state: State) -> tuple[int, Any] | None:
    """The status and the body. None leaves the call to the learned rules. It changes `state`."""
    tables = _Tables({name: Records(name, state) for name in state.start})
    try:
        said = handler(Asked(*(deepcopy(question.parts[part]) for part in Asked._fields)), tables)
        status, body = said if isinstance(said, tuple) else (200, said)
        if said is None:
            return None
        if type(status) is not int or not 200 <= status < 600:
            raise TypeError("return a body, or a status and a body")
        body = _as_json(body)
        for each in tables.values():
            each.commit()
    except UnknownError:
        raise
    except (Exception, SystemExit) as error:
        raise HandlerError(
            _described(error, getattr(getattr(handler, "__code__", None), "co_filename", "the handler"))
        ) from error
    return status, body


def skeleton(upstream: str, name: str, route: Route | None, tables: Mapping[str, Table]) -> str:
    """How to begin a handler for this route."""
    method, _, procedure = split_name(name)
    verb = "" if procedure else route.does if route and route.does != "write" else method.lower()
    function = re.sub(r"\W+|^(?=\d)", "_", "_".join(filter(None, [verb, *verb_and_noun(name)[0]])) or "answer")
    function += "_" * keyword.iskeyword(function)
    lines = "".join(f"\n    {line}" for line in _first_lines(name, route, tables))
    return (
        f"Or answer it with a handler. In retape.yaml:\n"
        f"handlers:\n  {compact(upstream) if '/' in upstream else upstream}:\n"
        f"    {compact(name)}: handlers.py:{function}\n"
        f"In handlers.py:\ndef {function}(request, tables):{lines}"
    )


def _first_lines(name: str, route: Route | None, tables: Mapping[str, Table]) -> list[str]:
    """They run as they stand."""
    table, at = (route.table, route.at) if route and route.table else _record_in_path(name, tables)
    records, does = f"tables[{compact(table)}]", route.does if route else ""
    sources = [re.sub(r"^(path|query|body)\.(\w+)$", r'request.\1["\2"]', each) for each in at]
    if does in ("list", "create") and not tables[table].within:
        return (
            [f"records = list({records}.values())", "return 200, records"]
            if does == "list"
            else [f"record = {records}.add(dict(request.body))", "return 200, record"]
        )
    if does != "create" and sources and all(each.startswith("request") for each in sources):
        return [f"record = {records}[{', '.join(sources)}]", "return 200, record"]
    return [*[f"# The tables are {', '.join(map(compact, islice(tables, 8)))}"] * bool(tables), "return 200, {}"]


def _record_in_path(name: str, tables: Mapping[str, Table]) -> tuple[str, tuple[str, ...]]:
    """The innermost table that the route's path passes through, and the key there."""
    template = outline_of(name)[1]
    for found in reversed(list(_VARIABLE.finditer(template))):
        keys = tuple(f"path.{each}" for each in _VARIABLE.findall(template[: found.end()]))
        for each, table in tables.items():
            if table.key and _VARIABLE.sub("", f"{each}/") == _VARIABLE.sub("", template[: found.start()]):
                return each, keys[-1 - len(table.within) :]
    return "", ()
