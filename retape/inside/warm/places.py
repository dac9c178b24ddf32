"""Tells the agent's own files from Python's and from installed packages'."""

from __future__ import annotations

import os

from .. import FOLDER

_STANDARD = os.path.dirname(os.__file__) + os.sep
_PACKAGES = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}")


def is_installed(file: str | None) -> bool:
    if not file or file in ("built-in", "frozen") or file.startswith("<frozen"):
        return True
    return file.startswith((_STANDARD, FOLDER)) or is_package(file)


def is_package(file: object) -> bool:
    return isinstance(file, str) and any(part in file for part in _PACKAGES)
