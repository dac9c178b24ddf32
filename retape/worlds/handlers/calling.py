"""Loading a handler, and calling it."""

import inspect
import runpy
import sys
import traceback
from collections.abc import Callable
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from retape.base import files
from retape.errors import RetapeError, suggest
from retape.worlds.handlers.tables import Tables, as_json
from retape.worlds.questions import Question
from retape.worlds.state import State


class HandlerError(Exception):
    """The handler raised, or returned what is not JSON."""


class Asked(NamedTuple):
    """What a handler is given as `request`."""

    path: dict[str, str]
    query: dict[str, Any]
    body: Any


Handler = Callable[[Asked, Tables], Any]


def load(named: str, folder: Path) -> Handler:
    """`named` is `FILE.py:FUNCTION`."""
    file, _, name = named.rpartition(":")
    if (version := files.version(path := folder / file)) is None:
        raise RetapeError(f"handlers: there is no {path}. Name a handler as FILE.py:FUNCTION, relative to retape.yaml.")
    names = _names_in(path.absolute(), version)
    if not callable(handler := names.get(name)):
        functions = [each for each in names if callable(names[each])]
        raise RetapeError(f"handlers: {path} has no function `{name}`. {suggest(name, functions)}")
    try:
        inspect.signature(handler).bind("request", "tables")
        fits = not inspect.iscoroutinefunction(handler)
    except (TypeError, ValueError):
        fits = False
    if not fits:
        raise RetapeError(f"handlers: in {path}, write `def {name}(request, tables):`, with no `async`.")
    return handler  # type: ignore[no-any-return]


@lru_cache(maxsize=32)
def _names_in(path: Path, _: object) -> dict[str, Any]:
    """The file may import its neighbours, as a script may."""
    sys.path.insert(0, folder := str(path.parent))
    try:
        return runpy.run_path(str(path), run_name=path.stem)
    except (Exception, SystemExit) as error:
        raise RetapeError(f"handlers: {_described(error, str(path))}") from error
    finally:
        sys.path.remove(folder)


def _described(error: BaseException, file: str) -> str:
    lines = [each.lineno for each in traceback.extract_tb(error.__traceback__) if each.filename == file]
    return f"{Path(file).name}:{lines[-1] if lines else getattr(error, 'lineno', 1)}: {type(error).__name__}: {error}"


def call(handler: Handler, question: Question, state: State) -> tuple[int, Any] | None:
    """The status and the body. None leaves the call to the learned rules. It changes `state`."""
    tables, file = Tables(state), _file_of(handler)
    try:
        said = handler(Asked(*(deepcopy(question.parts[part]) for part in Asked._fields)), tables)
    except (Exception, SystemExit) as error:
        tables.check_known()
        raise HandlerError(_described(error, file)) from error
    tables.check_known()
    if said is None:
        return None
    try:
        answer = _answer(said)
        for each in tables.values():
            each.commit()
    except ValueError as error:
        raise HandlerError(f"{Path(file).name}: `{getattr(handler, '__name__', 'the handler')}` {error}") from error
    return answer


def _file_of(handler: Handler) -> str:
    return getattr(getattr(inspect.unwrap(handler), "__code__", None), "co_filename", "the handler")


def _answer(said: Any) -> tuple[int, Any]:
    match said if isinstance(said, tuple) else (200, said):
        case (int(status), body) if 200 <= status < 600:
            return int(status), as_json(body, "returned a body that")
    raise ValueError("must return a body, or a status from 200 to 599 and then a body")
