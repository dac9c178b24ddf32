"""The line to a run: JSON messages, one to a line, on the gateway's port. `proxy/doors/line.py` is its other end.

RETAPE_IN_PROCESS holds retape's HOST:PORT, a comma, and the run's id if it needs one.
"""

from __future__ import annotations

import _socket
import os
import sys
import time
from contextlib import suppress
from contextvars import ContextVar
from json import dumps, loads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

OPENING = b"RETAPE/1 "
_PROMPT_SECONDS = 0.001  # most answers come sooner, and it costs more to wait for those on the agent's event loop
real_time_ns, real_localtime = time.time_ns, time.localtime
chosen: ContextVar[Link | None] = ContextVar("retape_run", default=None)
_entered: list[Link] = []


class RunError(RuntimeError):
    """retape has no answer to a tool call, or cannot be reached. Either fails the run."""


class Line:
    """One connection. It carries one conversation at a time."""

    def __init__(self, gateway: str, run: str) -> None:
        host, _, port = gateway.rpartition(":")
        self._socket: Any = _socket.socket(_socket.AF_INET6 if ":" in host else _socket.AF_INET)
        try:
            self._socket.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
            self._socket.connect((host.strip("[]"), int(port)))
            self._socket.settimeout(None)
            self._socket.sendall(OPENING + run.encode() + b"\n")
        except OSError:
            self.close()
            raise

    def send(self, message: dict[str, Any]) -> None:
        self._socket.sendall(dumps(message).encode() + b"\n")

    def receive(self) -> dict[str, Any]:
        chunks = [self._socket.recv(65536)]
        while chunks[-1] and not chunks[-1].endswith(b"\n"):
            chunks.append(self._socket.recv(1 << 20))
        return _parsed(chunks)

    async def receive_later(self) -> dict[str, Any]:
        try:
            loop = sys.modules["asyncio"].get_running_loop()
        except (KeyError, RuntimeError):  # another kind of event loop, which has to wait
            return self.receive()
        await sys.modules["asyncio"].sleep(0)  # the agent's other tasks get their turn, however soon the answer comes
        chunks: list[bytes] = []
        try:
            self._socket.settimeout(_PROMPT_SECONDS)
            with suppress(_socket.timeout):
                chunks.append(self._socket.recv(65536))
            self._socket.setblocking(False)
            while not chunks or (chunks[-1] and not chunks[-1].endswith(b"\n")):
                chunks.append(await loop.sock_recv(self._socket, 65536))
        finally:
            self._socket.setblocking(True)
        return _parsed(chunks)

    def close(self) -> None:
        self._socket.close()


def _parsed(chunks: list[bytes]) -> dict[str, Any]:
    if not chunks[-1]:
        raise ConnectionResetError("the run has ended")
    message: dict[str, Any] = loads(b"".join(chunks))
    return message


class Link:
    def __init__(self, described: str, *, default: bool) -> None:
        self.described, self.default = described, default
        self.gateway, _, self._run = described.partition(",")
        self._idle: list[Line] = []
        self._process = os.getpid()

    def greet(self) -> None:
        here = real_localtime()
        told = self.ask({"hello": real_time_ns() // 1000, "zone": here.tm_gmtoff, "zone_name": here.tm_zone})
        self.offset: int = told["offset"]  # microseconds from the real clock to the agent's
        self.zone: str = told["zone"]  # a value for TZ, or empty to leave it alone
        self.recording: bool = told["recording"]  # every draw is wanted
        self.sites: set[str] = set(told["sites"])  # the places whose draws were recorded
        self.spent: set[str] = set()  # those of which retape wants to hear no more
        # While nothing is replayed, a fresh id needs no answer. This many from each place are only reported.
        self.ids_to_report: int = told.get("ids_to_report", 0)
        self._reported: dict[str, int] = {}
        self.still_run: list[str] = told["run"]

    def take(self) -> Line:
        if self._process != os.getpid():  # a forked child must not speak on its parent's connections
            self._idle, self._process = [], os.getpid()
        try:
            return self._idle.pop()
        except IndexError:
            return Line(self.gateway, self._run)

    def give_back(self, line: Line) -> None:
        self._idle.append(line)

    def ask(self, message: dict[str, Any]) -> dict[str, Any]:
        """Raises OSError if retape does not answer."""
        line = self.take()
        try:
            line.send(message)
            answer = {} if "unanswered" in message else line.receive()
        except BaseException:
            line.close()
            raise
        self.give_back(line)
        return answer

    def draw(self, site: str, **what: object) -> dict[str, Any]:
        """What the run makes of a reading of the clock, or of a fresh id. Empty if it has nothing to say."""
        threading = sys.modules.get("threading")
        if site in self.spent or not (self.recording or site in self.sites):
            return {}
        if threading and hasattr(threading.current_thread(), "_retape_exempt"):
            return {}  # it would wait for itself
        if self.ids_to_report and "id" in what:
            what["unanswered"], self._reported[site] = True, self._reported.get(site, 0) + 1
            if self._reported[site] >= self.ids_to_report:
                self.spent.add(site)
        try:
            told = self.ask({"draw": site, **what})
        except OSError:
            told = {"enough": True}
        if told.get("enough"):
            self.spent.add(site)
        return told

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()


def enter(link: Link) -> None:
    _entered.append(link)


def leave(link: Link) -> None:
    _entered.remove(link)
    link.close()


def latest() -> Link | None:
    return _entered[-1] if _entered else None


def current() -> Link | None:
    """The run that the calling code belongs to."""
    if len(_entered) < 2:
        return _entered[0] if _entered else None
    link = chosen.get()
    return link if link in _entered else latest()


def is_ambiguous() -> bool:
    """Whether several runs are open side by side, and nothing says which of them is calling."""
    return sum(not each.default for each in _entered) > 1 and chosen.get() not in _entered
