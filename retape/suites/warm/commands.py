"""What a command has Python run."""

import os
import re
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from retape.inside import children

_PYTHON = re.compile(r"python[\d.]*")
_WITH_VALUE = ("-W", "-X", "--check-hash-based-pycs")


class NotWarmError(Exception):
    """Why no run of this agent can be forked."""


def target(command: Sequence[str]) -> dict[str, str]:
    """Its `script`, `module` or `code`, and the `folder` that Python puts first on its path."""
    if sys.platform != "linux":
        raise NotWarmError("forking is safe only on Linux")
    words = list(command)
    if not _PYTHON.fullmatch(Path(words[0]).name):
        if not _is_python_script(script := shutil.which(words[0]) or ""):
            raise NotWarmError(
                f"`{words[0]}` is not Python. Name the interpreter itself, as in `.venv/bin/python agent.py`"
            )
        words = ["python", script]
    if children.skips_hooks(words):
        raise NotWarmError("with -I, -S or -E, Python loads none of retape's hooks")
    rest = iter(words[1:])
    for word in rest:
        if word in _WITH_VALUE:
            next(rest, None)
        elif found := re.fullmatch(r"-[bBdOPqsuv]*([cm])(.*)", word, re.DOTALL):
            value = found[2] or next(rest, "")
            return {"code": value, "folder": ""} if found[1] == "c" else {"module": value, "folder": str(Path.cwd())}
        elif not word.startswith("-"):
            return {"script": word, "folder": str(Path(os.path.realpath(word)).parent)}
    raise NotWarmError("the command names no script, and no module")


def _is_python_script(path: str) -> bool:
    with suppress(OSError), Path(path).open("rb") as file:
        return bool(re.match(rb"#!(\S*env +)?\S*\bpython[\d.]*\s", file.readline(1000)))
    return False
