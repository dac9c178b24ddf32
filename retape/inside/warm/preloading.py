"""Imports modules ahead of the runs, and keeps what a run must have of that."""

from __future__ import annotations

import ast
import importlib
import importlib.util
import os
import sys
from functools import partial
from weakref import WeakSet

from .files import Files
from .watching import Watch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any


class Loaded:
    def __init__(self) -> None:
        self.reads: dict[str, str | None] = {}  # the variables that imports read, as retape gave them
        self.set: dict[str, str | None] = {}  # and those that they changed
        self.output = {1: b"", 2: b""}  # what the agent's first imports print
        self.unseeded: WeakSet[Any] = WeakSet()  # random generators that began from chance
        self.files = Files()
        self.path: list[str] = []  # `sys.path`, with the agent's folder and as the imports left it

    def add(self, request: dict[str, Any], give_up: Callable[[dict[str, Any]], None]) -> None:
        """Import `modules`, or else the first `statements` of the agent's `script`, `module` or `code`."""
        for number in range(3):  # one byte to read, so that it shows if an import reads
            os.dup2(file := os.memfd_create("retape"), number)
            os.pwrite(file, b"\n" * (number == 0), 0)
            os.close(file)
        before, is_first = dict(os.environ), "modules" not in request
        if not self.path and not getattr(sys.flags, "safe_path", False):
            sys.path.insert(0, request["folder"])
        steps = _first_imports(request) if is_first else (partial(_import, name) for name in request["modules"])
        with Watch(self, request["varying"], give_up) as watch:
            for step in steps:
                step()
                watch.after_step(may_print=is_first)
        self.path = list(sys.path)
        self.files.settle()
        self.set.update(
            {name: os.environ.get(name) for name in {*before, *os.environ} if before.get(name) != os.environ.get(name)}
        )
        for number in self.output if is_first else ():
            self.output[number] = os.pread(number, os.fstat(number).st_size, 0)


def _import(name: str) -> None:
    if name not in sys.modules:
        importlib.import_module(name)


def _first_imports(request: dict[str, Any]) -> Iterator[Callable[[], object]]:
    """The imports with which the agent begins. Any other statement could change what the later ones do."""
    source, scope = request.get("code"), {"__name__": "__main__"}
    if name := request.get("module"):
        if request["statements"] == 0:  # finding it imports its package
            sys.modules["__main__"].__file__ = name  # packages ask only whether there is one
            return
        spec = importlib.util.find_spec(name)
        if spec and spec.submodule_search_locations is not None:
            spec = importlib.util.find_spec(f"{name}.__main__")
        if not spec or not spec.origin or not spec.origin.endswith(".py"):
            return
        request["script"], scope["__package__"] = spec.origin, spec.parent or ""
        sys.argv[0] = spec.origin
    if source is None:
        # As Python will. python-dotenv looks for .env in another folder without it.
        sys.modules["__main__"].__file__ = os.path.join(os.getcwd(), request["script"])
        if request["statements"] == 0:
            return
        with open(request["script"], "rb") as file:
            source = file.read()
    body = [each for each in ast.parse(source).body if not _is_text(each)]
    for statement in body[: request["statements"]]:
        if not isinstance(statement, (ast.Import, ast.ImportFrom)):
            return
        yield partial(exec, compile(ast.Module([statement], []), "<frozen retape>", "exec", dont_inherit=True), scope)


def _is_text(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
