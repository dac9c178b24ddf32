"""The files that the agent's own imports looked at. Once one has changed, those imports would go another way."""

from __future__ import annotations

import os
import stat

from .places import is_installed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Files:
    def __init__(self) -> None:
        self._readers: dict[tuple[str, bool], dict[str, Any]] = {}  # by path, and whether it was listed
        self._states: dict[tuple[str, bool], object] = {}

    def add(self, path: object, reader: dict[str, Any], *, listed: bool = False) -> None:
        if isinstance(path, (str, bytes, os.PathLike)):
            whole = os.path.abspath(os.fsdecode(path))
            if not is_installed(whole) and not whole.startswith(("/proc/", "/sys/")):
                self._readers.setdefault((whole, listed), reader)

    def settle(self) -> None:
        """Note them as the imports have left them."""
        self._states.update({key: _state(*key) for key in self._readers if key not in self._states})

    def change(self) -> dict[str, Any] | None:
        """The first import that is out of date, as a problem."""
        for key, was in self._states.items():
            if _state(*key) != was:
                return {**self._readers[key], "problem": f"uses {os.path.relpath(key[0])}, which has changed"}
        return None


def _state(path: str, listed: bool) -> object:
    try:
        status = os.stat(path)
        if listed:
            return sorted(set(os.listdir(path)) - {"__pycache__"})
    except (OSError, ValueError):
        return None
    if stat.S_ISREG(status.st_mode):
        return status.st_ino, status.st_size, status.st_mtime_ns
    return stat.S_IFMT(status.st_mode)
