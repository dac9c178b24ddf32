"""What runs in the agent's process.

The agent's Python may be 3.9, and need not have retape installed. So this package uses only the standard library,
and its modules import each other relatively: `startup/sitecustomize.py` loads it under another name.
"""

from __future__ import annotations

import os
import sys

from .imports import when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

IN_PROCESS = "RETAPE_IN_PROCESS"
WARM = "RETAPE_WARM"
WITHIN_A_TOOL = "within-a-tool"  # its value for the children of a tool that is being recorded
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
    sys._retape_inside = sys.modules[__name__]  # type: ignore[attr-defined]
    for module, file, function in _PATCHES:
        _patch_later(module, file, function)
    if __name__.startswith("_"):
        join_at_start(os.environ.get(IN_PROCESS, ""))


def join_at_start(described: str) -> None:
    try:
        _join(described)
    except OSError as error:  # Python would print an exception and go on, and the tools would run for real
        sys.stderr.write(f"{error}\n")
        os._exit(3)


def wait_if_warm() -> None:
    """Under `--warm`, return once in each run. WARM holds retape's process id and a descriptor."""
    parent, _, descriptor = os.environ.pop(WARM, "").partition(",")
    if parent == str(os.getppid()):
        __import__("warm", globals(), level=1).serve(int(descriptor))


def note_variables() -> None:
    _AT_START.update({name: os.environ.get(name, "") for name in _VARIABLES})


def started() -> Any:
    """This package as the process uses it. A process that also imports retape has two copies."""
    return getattr(sys, "_retape_inside", sys.modules[__name__])


def load_in_process() -> Any:
    return __import__("in_process", globals(), level=1)


def joined() -> Any:
    """That package, if this process has ever joined a run with it."""
    return load_in_process() if hasattr(sys, "_retape_in_process") else None


def tool_calls(described: str) -> Any:
    """The module that makes tool calls, or None outside a run. The run `described` is joined if there is no other."""
    if not ((package := joined()) and package.link.latest()) and not _join(described):
        return None
    return __import__("in_process.calls", globals(), level=1, fromlist=["Call"])


def _join(described: str) -> bool:
    if described in ("", WITHIN_A_TOOL):
        return False
    try:
        load_in_process().enter(described, default=True)
    except OSError as error:
        gateway = described.partition(",")[0]
        raise ConnectionError(
            f"retape does not answer at {gateway}. If its run has ended, unset {IN_PROCESS}."
        ) from error
    return True


def variable(name: str) -> str:
    """One of the variables that the hooks read. Empty if there is no run."""
    return os.environ.get(name, _AT_START.get(name, ""))


def _patch_later(module: str, file: str, function: str) -> None:
    when_imported(module, lambda loaded: getattr(__import__(file, globals(), level=1), function)(loaded))
