"""The code that a suite names: its `check` commands and its handlers."""

import ast
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from retape.base import files
from retape.config import Config
from retape.suites.scenario import Scenario, Task


def checks(scenario: Scenario) -> list[list[str]]:
    given = (each.check for each in (scenario, *scenario.turns) if each.check)
    return [shlex.split(check) if isinstance(check, str) else check for check in given]


def listed(tasks: Iterable[Task], config: Config) -> list[str]:
    """A line for each. Control characters are shown as escapes, so that none can hide a command."""
    lines = [
        f"check of {task.id}: {shlex.join(command)}{_variables(command, task.scenario)}"
        for task in tasks
        for command in checks(task.scenario)
    ]
    for upstream, handlers in config.handlers.items():
        lines += [f"handler of {upstream} {route}: {named}" for route, named in handlers.items()]
    return [line if line.isprintable() else ascii(line) for line in lines]


def _variables(command: list[str], scenario: Scenario) -> str:
    """A value in `vars` becomes a part of the command that mentions it."""

    def typed(source: Any) -> Any:
        return list(map(typed, source)) if isinstance(source, list) else getattr(source, "text", source)

    text = " ".join(command)
    mentioned = (name for name in scenario.vars if re.search(rf"\{{\{{\s*{re.escape(name)}\s*\}}\}}", text))
    return "".join(f", where {name} is {typed(scenario.vars[name])!r}" for name in mentioned)


def handler_files(config: Config, folder: Path) -> list[Path]:
    return [folder / named.rpartition(":")[0] for each in config.handlers.values() for named in each.values()]


def check_files(tasks: Iterable[Task], folder: Path) -> Iterator[Path]:
    """The words of the commands that name a file. One that is absolute is a program of the machine's."""
    for command in (command for task in tasks for command in checks(task.scenario)):
        modules = [f"{name.replace('.', '/')}.py" for flag, name in pairwise(command) if flag == "-m"]
        for word in (*command, *modules):
            with suppress(OSError, ValueError):
                if not Path(word).is_absolute() and (folder / word).is_file():
                    yield folder / word


def with_imports(scripts: Iterable[Path]) -> set[Path]:
    """These files, and the Python modules beside them that they import."""
    found, waiting = set[Path](), [(script, script.parent) for script in scripts]
    while waiting:
        file, top = waiting.pop()
        if file not in found:
            found.add(file)
            waiting += [(module, top) for module in _imported(file, top) if module.is_file()]
    return found


def _imported(file: Path, top: Path) -> Iterator[Path]:
    nodes: Iterable[ast.AST] = ()
    with suppress(SyntaxError, ValueError):
        nodes = ast.walk(ast.parse(files.read(file))) if file.suffix == ".py" else ()
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, module = getattr(node, "level", 0), getattr(node, "module", None) or ""
            for alias in node.names:
                path = file.absolute().parents[level - 1] if level else top
                for part in filter(None, f"{module}.{alias.name}".split(".")):
                    path /= part
                    yield from (path.with_name(f"{part}.py"), path / "__init__.py")
