"""Turns a fork of the warm process into one run of the agent."""

from __future__ import annotations

import atexit
import json
import os
import sys
from contextlib import suppress
from functools import partial

from .. import IN_PROCESS, join_at_start, note_variables
from .places import is_installed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .preloading import Loaded

_PATCH_BEFORE_IMPORT = ("gevent.monkey", "eventlet")


def become(request: dict[str, Any], report: int, streams: list[int], loaded: Loaded) -> None:
    """`report` is a file in which the run tells, as it ends, what else it imported."""
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    for number, output in loaded.output.items():
        os.write(number, output)
    environ = {name: value for name, value in {**request["environ"], **loaded.set}.items() if value is not None}
    for name in os.environ.keys() - environ.keys():
        del os.environ[name]
    os.environ.update(environ)
    note_variables()
    for generator in list(loaded.unseeded):
        generator.seed()
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    sys.addaudithook(partial(_keep_path, loaded.path))
    os.set_inheritable(report, False)
    sys.meta_path.insert(0, asked := _Asked())
    atexit.register(_report, report, os.getpid(), os.fstat(report), asked.names, environ)
    join_at_start(environ.get(IN_PROCESS, ""))


def _keep_path(path: list[str], event: str, _: object) -> None:
    """Python has just put the agent's folder first. The imports had that already, and may have put others before it."""
    if path and event.startswith("cpython.run_"):
        sys.path[:] = path
        path.clear()


class _Asked:
    """Notes the order in which imports begin. `sys.modules` has that in which they end."""

    def __init__(self) -> None:
        self.names: list[str] = []

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        self.names.append(name)


def _report(file: int, process: int, was: os.stat_result, names: list[str], environ: dict[str, str]) -> None:
    modules = [(name, getattr(sys.modules.get(name), "__spec__", None)) for name in dict.fromkeys(names)]
    installed = [name for name, spec in modules if spec and spec.name == name and is_installed(spec.origin)]
    # What the agent swaps or patches first would come too late for a module that is imported already.
    specs = ((name, getattr(sys.modules[name], "__spec__", None)) for name in list(sys.modules) if "." not in name)
    standard = getattr(sys, "stdlib_module_names", ("sqlite3",))
    swaps = any(spec and name in standard and spec.name.startswith("py") and spec.name != name for name, spec in specs)
    if swaps or any(name in sys.modules for name in _PATCH_BEFORE_IMPORT):
        installed = []
    changed = [name for name in {*environ, *os.environ} if environ.get(name) != os.environ.get(name)]
    with suppress(OSError):
        if os.getpid() == process and os.path.samestat(was, os.fstat(file)):  # the agent may have closed it
            os.ftruncate(file, 0)
            os.pwrite(file, json.dumps({"modules": installed, "changed": changed}).encode(), 0)
