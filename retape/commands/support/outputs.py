"""Keeps a report from replacing a file that cannot be made again."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from retape import config
from retape.base import files
from retape.errors import RetapeError
from retape.suites.judging import ratings
from retape.suites.packs import archive
from retape.suites.scenario import Task

_OWN_YAML = re.compile(r"(?:\s*#.*\n)*\s*(?:---\s+)?format: *\d")


def check(given: Mapping[str, Any], tasks: Sequence[Task] = ()) -> None:
    """No output replaces an input, or another output. A baseline may be written anew."""
    inputs = [(given.get(name), f"the file of --{name}") for name in ("plan", "faults", "world")]
    inputs.append((given.get("ratings") or ratings.DEFAULT_FILE, "the ratings"))
    inputs += [(path, "the config") for path in (given.get("config_file"), *config.FILE_NAMES)]
    for task in tasks:
        inputs += [(task.file, "a file of scenarios"), (task.cassette, "a cassette"), (task.world, "a world")]
    # Path.is_file raises on an inline plan, which is too long for a name.
    taken = {os.path.realpath(path): what for path, what in inputs if path and os.path.isfile(path)}  # noqa: PTH113
    for name in ("trace", "json", "junit", "markdown", "html", "save", "output"):
        files.check_writable(path := given.get(name))
        if not path or (path.exists() and not path.is_file()):  # such as /dev/stdout
            continue
        # --save adds to its file, and reads it first.
        if what := taken.get(real := os.path.realpath(path)) or (name != "save" and _held_in(path)):
            raise RetapeError(f"--{name} {path} would replace {what}. Choose another name.")
        taken[real] = f"what --{name} writes"


def _held_in(path: Path) -> str | None:
    if not path.is_file():
        return None
    if archive.is_pack(path):
        return "a pack"
    return "a cassette, a world or plans" if _OWN_YAML.match(files.text(path, "replace")) else None
