"""`--warm`: a Python that has imported the agent's modules, and forks a run whenever retape asks.

It waits inside `sitecustomize`. A forked run returns from there, and Python then starts the agent as it always does.
Each request is one byte with descriptors: a file that holds its JSON, a socket for the answers, and then its own.
`retape/suites/warm/` is the other end.
"""

from __future__ import annotations

import atexit
import gc
import json
import os
import select
import socket
import sys
from contextlib import suppress

from .. import load_in_process
from ..imports import when_imported
from . import becoming, preloading, shortcuts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

RUN, EXTEND = b"R", b"E"
_POLL_SECONDS = 0.002


def _tell(descriptor: int, **message: Any) -> None:
    with suppress(OSError):  # retape has given up on it
        os.write(descriptor, json.dumps(message).encode() + b"\n")


def _request(descriptor: int) -> dict[str, Any]:
    request: dict[str, Any] = json.loads(os.pread(descriptor, os.fstat(descriptor).st_size, 0))
    return request


def serve(descriptor: int) -> None:
    """Return only in a forked run."""
    control, loaded = socket.socket(fileno=descriptor), preloading.Loaded()
    control.set_inheritable(False)
    atexit.register(shortcuts.leave_libraries)  # first, so that it runs last
    when_imported("ssl", shortcuts.put_off_roots)
    running: dict[int, int] = {}  # by process: where to say that it has ended
    while True:
        _reap(running)
        if not select.select([control], [], [], _POLL_SECONDS if running else None)[0]:
            continue
        kind, descriptors, _, _ = socket.recv_fds(control, 1, 5)
        if not kind:
            _retire(running)
        file, answers, *own = descriptors
        if process := os.fork():
            running[process] = answers
            for each in (file, *own):
                os.close(each)
            continue
        for each in (*running.values(), control.detach()):
            os.close(each)
        if kind == RUN:
            if change := loaded.files.change():
                _tell(answers, **change)
                os._exit(0)
            os.setsid()
            _tell(answers, process=os.getpid())
            os.close(answers)
            becoming.become(_request(file), file, own, loaded)
            return
        control, running = socket.socket(fileno=own[0]), {}
        control.set_inheritable(False)
        _extend(_request(file), answers, loaded)
        os.close(file)
        os.close(answers)


def _extend(request: dict[str, Any], answers: int, loaded: preloading.Loaded) -> None:
    """Import more, in a copy. If that is not safe, the copy says why and ends, and the original goes on."""

    def give_up(problem: dict[str, Any]) -> None:
        _tell(answers, **problem)
        os._exit(0)

    if request["in_process"]:
        load_in_process().install()
    loaded.add(request, give_up)
    gc.collect()
    gc.freeze()  # a run's collections would touch every page, and so copy it
    _tell(answers, reads=loaded.reads, modules=list(sys.modules))


def _reap(running: dict[int, int], options: int = os.WNOHANG) -> None:
    for process in list(running):
        ended, status = os.waitpid(process, options)
        if ended:
            _tell(running[process], status=os.waitstatus_to_exitcode(status))
            os.close(running.pop(process))


def _retire(running: dict[int, int]) -> None:
    while running:
        select.select([], [], [], _POLL_SECONDS * 10)
        _reap(running)
    os._exit(0)
