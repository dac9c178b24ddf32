"""Which process is at the other end of a connection on loopback. Linux only."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import psutil


def session_of(port: int, leaders: Sequence[int]) -> int | None:
    """The one of `leaders` that has the connection from this port, or that started a process which has."""
    # psutil would parse the whole table for each process, and a sweep leaves thousands of closed connections in it.
    row = re.compile(rf"0100007F:{port:04X} \w+:\w+ 0[145](?: +\S+){{5}} (\d+)")
    for table in filter(Path.exists, map(Path, ("/proc/net/tcp", "/proc/net/tcp6"))):
        sockets = {f"socket:[{inode}]" for inode in row.findall(table.read_text())}
        for processes in (lambda leader: [leader], _descendants, _in_session) if sockets else ():
            if found := next((leader for leader in leaders if _holds(processes(leader), sockets)), None):
                return found
    return None


def _descendants(leader: int) -> list[int]:
    with suppress(psutil.Error):
        return [each.pid for each in psutil.Process(leader).children(recursive=True)]
    return []


def _in_session(leader: int) -> Iterator[int]:
    """These include a background process whose parent has ended."""
    for process in psutil.pids():
        with suppress(OSError):
            if os.getsid(process) == leader:
                yield process


def _holds(processes: Iterable[int], sockets: set[str]) -> bool:
    for process in processes:
        with suppress(OSError):
            for descriptor in Path(f"/proc/{process}/fd").iterdir():
                with suppress(OSError):
                    if os.fspath(descriptor.readlink()) in sockets:
                        return True
    return False
