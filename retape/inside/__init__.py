"""What runs in the agent's process.

The agent's Python may be 3.9, and need not have retape installed. So this package uses only the standard library,
and its modules import each other relatively: `startup/sitecustomize.py` loads it under another name.
"""

from __future__ import annotations

import os
import sys

from .imports import when_imported

FOLDER = os.path.dirname(os.path.abspath(__file__))
_VARIABLES = ("RETAPE_SOCKETS", "RETAPE_CA")
# An agent may clear its environment. Where retape itself loads this package, the run lasts as long as the variables.
_AT_START = {name: os.environ.get(name, "") for name in _VARIABLES} if __name__.startswith("_") else {}

# For each module that the agent may import, the file and the function here that patch it.
# Neither is loaded until the agent imports that module.
_PATCHES = (
    ("socket", "sockets", "patch_socket"),
    ("gevent._socket3", "sockets", "patch_connect"),
    ("uvloop", "sockets", "patch_uvloop"),
    ("aiohttp.connector", "sockets", "patch_resolver"),
    ("ssl", "trust", "patch_ssl"),
    ("subprocess", "children", "patch_subprocess"),
)


def start() -> None:
    """Install the patches, once in a process. They do nothing while the environment names no run."""
    if os.name != "posix" or hasattr(sys, "_retape_inside"):
        return
    sys._retape_inside = True  # type: ignore[attr-defined]
    for module, file, function in _PATCHES:
        _patch_later(module, file, function)


def variable(name: str) -> str:
    """One of the variables that the hooks read. Empty if there is no run."""
    return os.environ.get(name, _AT_START.get(name, ""))


def _patch_later(module: str, file: str, function: str) -> None:
    when_imported(module, lambda loaded: getattr(__import__(file, globals(), level=1), function)(loaded))
