"""One warm process, as retape talks to it. `retape/inside/warm/` is the other end."""

import asyncio
import json
import os
import signal
import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO, Any

from retape.suites import agents


class GoneError(Exception):
    """The warm process has ended."""


class OutdatedError(Exception):
    """A file that its imports used has changed."""

    def __init__(self, problem: dict[str, Any]) -> None:
        self.problem = problem


class _Request:
    def __init__(self, control: socket.socket, kind: bytes, body: object, descriptors: Sequence[int]) -> None:
        self.file = agents.nameless()
        self.file.write(json.dumps(body).encode())  # json keeps the bytes of a variable that is not UTF-8
        self.file.flush()
        self._answers, theirs = socket.socketpair()
        self._answers.setblocking(False)
        self._buffer = b""
        with theirs, suppress(OSError):  # no answer will come then
            socket.send_fds(control, [kind], [self.file.fileno(), theirs.fileno(), *descriptors])

    async def answer(self) -> dict[str, Any]:
        while b"\n" not in self._buffer:
            if not (data := await asyncio.get_running_loop().sock_recv(self._answers, 1 << 20)):
                raise GoneError
            self._buffer += data
        line, _, self._buffer = self._buffer.partition(b"\n")
        answer: dict[str, Any] = json.loads(line)
        return answer

    def close(self) -> None:
        self._answers.close()
        self.file.close()


class Forked:
    """A run's process. Once it has ended, `report` says what it imported, and which variables it changed."""

    def __init__(self, request: _Request, pid: int) -> None:
        self._request, self.pid = request, pid
        self.returncode: int | None = None
        self.report: dict[str, list[str]] = {}

    async def wait(self) -> int:
        try:
            status: int = (await self._request.answer())["status"]
            self._request.file.seek(0)
            with suppress(ValueError):
                self.report = json.load(self._request.file)
        except GoneError:  # nobody is left to say how it ended
            status = 1
        finally:
            self._request.close()
        self.returncode = status
        return status


class Template:
    def __init__(self, control: socket.socket, told: Mapping[str, Any]) -> None:
        self._control = control
        self.reads: dict[str, str | None] = told.get("reads", {})  # the variables that its imports read
        self.modules = set[str](told.get("modules", ()))

    async def extended(self, body: Mapping[str, Any]) -> "Template | dict[str, Any]":
        """A copy that has imported more, or else what it says of the problem."""
        ours, theirs = socket.socketpair()
        with theirs:
            request = _Request(self._control, b"E", body, [theirs.fileno()])
        try:
            told = await request.answer()
        except BaseException:
            ours.close()
            raise
        finally:
            request.close()
        if "reads" in told:
            return Template(ours, told)
        ours.close()
        return told

    async def fork(self, environ: Mapping[str, str], streams: Sequence[IO[bytes]]) -> Forked:
        request = _Request(self._control, b"R", {"environ": dict(environ)}, [each.fileno() for each in streams])
        starting = asyncio.ensure_future(request.answer())
        try:
            told = await asyncio.shield(starting)
        except asyncio.CancelledError:
            with suppress(GoneError, KeyError, ProcessLookupError):
                os.killpg((await starting)["process"], signal.SIGKILL)
            request.close()
            raise
        if "process" not in told:
            request.close()
            raise OutdatedError(told) if "problem" in told else GoneError
        return Forked(request, told["process"])

    def close(self) -> None:
        """It ends once its runs have."""
        self._control.close()
