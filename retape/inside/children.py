"""The variables that load retape's hooks into a new process."""

from __future__ import annotations

import os

from . import FOLDER, IN_PROCESS, WITHIN_A_TOOL, joined, variable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

_ENV_POSITION = 10  # among the arguments of Popen


def loading(environ: Mapping[str, str]) -> dict[str, str]:
    """PYTHONPATH and NODE_OPTIONS as `environ` has them, with the hooks first."""
    folder, script = os.path.join(FOLDER, "startup"), os.path.join(FOLDER, "sockets.cjs")
    path, options = environ.get("PYTHONPATH", ""), environ.get("NODE_OPTIONS", "")
    others = [each for each in path.split(os.pathsep) if each != folder] if path else []
    script = script.replace("\\", "\\\\").replace('"', '\\"')
    require = f'--require="{script}"' if " " in script or "\\" in script else f"--require={script}"
    return {
        "PYTHONPATH": os.pathsep.join([folder, *others]),
        "NODE_OPTIONS": options if require in options else f"{require} {options}".strip(),
    }


def patch_subprocess(subprocess: Any) -> None:
    """A child keeps the hooks whatever environment it is given, unless its RETAPE_SOCKETS is empty."""
    from functools import wraps

    original = subprocess.Popen.__init__

    @wraps(original)
    def init(self: Any, *arguments: Any, **options: Any) -> None:
        environ = options.get("env")
        if environ is None and len(arguments) <= _ENV_POSITION:
            environ = os.environ
        if environ is not None and (hooked := _hooked(environ, arguments[0] if arguments else options.get("args"))):
            options["env"] = hooked
        original(self, *arguments, **options)

    subprocess.Popen.__init__ = init


def _hooked(environ: Mapping[Any, Any], command: Any) -> dict[str, Any] | None:
    """None if the environment needs no change."""
    given = {os.fsdecode(name): value for name, value in environ.items()}
    hooked = dict(given)
    if "RETAPE_SOCKETS" not in given:
        hooked.update((name, variable(name)) for name in ("RETAPE_SOCKETS", "RETAPE_CA") if variable(name))
    if hooked.get("RETAPE_SOCKETS") != "" and (package := joined()):
        hooked.update(_in_process(package, IN_PROCESS in given, command))
    if hooked.get("RETAPE_SOCKETS") == "":
        hooked.pop(IN_PROCESS, None)
    if not hooked.get("RETAPE_SOCKETS") and not hooked.get(IN_PROCESS):
        return hooked if hooked != given else None
    hooked.update(loading({name: os.fsdecode(given[name]) for name in ("PYTHONPATH", "NODE_OPTIONS") if name in given}))
    return hooked if hooked != given else None


def _in_process(package: Any, has_own: bool, command: Any) -> dict[str, str]:
    if tool := package.within.recorded_tool():
        tool.run.ask({"child": True})
        return {IN_PROCESS: WITHIN_A_TOOL}
    if (run := package.link.current()) is None:
        return {}
    if isinstance(command, (list, tuple)) and skips_hooks([str(word) for word in command]):
        run.ask({"unpatched": " ".join(os.path.basename(str(word)) for word in command[:2])})
    return {} if has_own else {IN_PROCESS: run.described}


def skips_hooks(words: list[str]) -> bool:
    """Whether the command runs a script on a Python that reads no sitecustomize from PYTHONPATH."""
    if not words or not os.path.basename(words[0]).startswith("python") or "-c" in words:
        return False
    from itertools import takewhile

    flags = takewhile(lambda word: word[:1] == "-" and word[1:].isalpha(), words[1:])
    return any(letter in flag for flag in flags for letter in "ISE")
