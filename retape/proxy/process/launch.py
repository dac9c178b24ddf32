"""Runs COMMAND as if retape were not there: same streams, same signals, same status."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO

from retape.errors import RetapeError
from retape.proxy.process import process_tree

_PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
_FROM_KEYBOARD = ("SIGINT", "SIGQUIT")


@contextmanager
def catching(names: Sequence[str], handler: Callable[[signal.Signals], None]) -> Iterator[None]:
    """Hand these signals to `handler` instead of dying of them. Under `nohup`, SIGHUP stays ignored."""
    numbers = [signal.Signals[name] for name in names if name in signal.Signals.__members__]
    before = {
        number: signal.signal(number, lambda caught, _: handler(signal.Signals(caught)))
        for number in numbers
        if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


def stopping(stop: Callable[[], object]) -> AbstractContextManager[None]:
    """Call `stop`, on the running loop, at each signal that asks this process to end."""
    loop = asyncio.get_running_loop()

    def interrupt(_: object) -> None:
        loop.call_soon_threadsafe(stop)

    return catching(("SIGINT", "SIGTERM", "SIGHUP"), interrupt)


class Isolation:
    """Start `command`, letting it inherit `descriptor`, then take the `listener`."""

    def __init__(self, arguments: Sequence[str], port: int) -> None:
        if sys.platform != "linux":
            raise RetapeError("--isolate needs Linux's network namespaces. Elsewhere, use a container with no network.")
        self._ours, self._theirs = socket.socketpair()
        self.descriptor = self._theirs.fileno()
        script = [sys.executable, "-I", "-S", str(Path(__file__).with_name("isolation.py"))]
        self.command = [*script, str(self.descriptor), str(port), *arguments]

    def __enter__(self) -> "Isolation":
        self._theirs.set_inheritable(True)
        return self

    def __exit__(self, *_: object) -> None:
        self._ours.close()
        self._theirs.close()

    def listener(self) -> socket.socket:
        """The socket that listens inside the namespace."""
        self._theirs.close()
        first, descriptors, _, _ = socket.recv_fds(self._ours, 1, 1)
        with self._ours.makefile("rb") as rest:
            problem = (first + rest.read()).lstrip(b"\0").decode()
        if problem or not descriptors:
            raise RetapeError(problem or "--isolate was interrupted before COMMAND started")
        return socket.socket(fileno=descriptors[0])


class Command:
    def __init__(
        self,
        arguments: Sequence[str],
        seconds: float | None,
        stdin: IO[bytes] | None = None,
        output: IO[bytes] | None = None,
        *,
        stoppable: bool = False,
    ) -> None:
        """Without `stdin` and `output`, it has retape's own streams. If `stoppable`, `stop` also finds orphans."""
        self._arguments, self._seconds, self._stdin, self._output = arguments, seconds, stdin, output
        self.stopped_by = 0  # the last signal that asked it to end
        self._stoppable = stoppable
        self._stopping: asyncio.Future[None] | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._early: list[signal.Signals] = []

    @contextmanager
    def receiving_signals(self) -> Iterator[None]:
        """While this lasts no signal stops retape, so a cassette that is being saved gets saved."""
        with catching(_PASSED_ON, self._pass_on):
            yield

    def start(self, environ: dict[str, str]) -> None:
        self._spawn(self._arguments, environ)

    def start_isolated(self, environ: dict[str, str], port: int) -> socket.socket:
        """Start it where only this port can be reached. Return the socket that listens there."""
        with Isolation(self._arguments, port) as isolation:
            self._spawn(isolation.command, environ)
            return isolation.listener()

    def _spawn(self, arguments: Sequence[str], environ: dict[str, str]) -> None:
        if self._seconds or self._stoppable:
            process_tree.adopt_orphans()
        try:
            self._process = subprocess.Popen(
                arguments, env=environ, close_fds=False, stdin=self._stdin, stdout=self._output, stderr=self._output
            )
        except OSError as error:
            raise RetapeError(f"cannot run {arguments[0]}: {error.strerror}") from error

    async def wait(self) -> int | None:
        """COMMAND's exit status, as a shell would report it; None if it ran out of time and was stopped."""
        assert self._process is not None
        for number in self._early:
            self._process.send_signal(number)
        ending = asyncio.ensure_future(asyncio.to_thread(self._process.wait))
        if not (await asyncio.wait([ending], timeout=self._seconds))[0]:
            await self.stop()
            await ending
            return None
        if self._stopping:
            await self._stopping
        status = ending.result()
        return status if status >= 0 else 128 - status

    async def stop(self) -> None:
        """End COMMAND, and everything that it started."""
        self._stopping = self._stopping or asyncio.ensure_future(
            asyncio.to_thread(process_tree.stop_descendants, os.getpid())
        )
        await asyncio.shield(self._stopping)

    def _pass_on(self, number: signal.Signals) -> None:
        if not number.name.startswith("SIGUSR"):
            self.stopped_by = number
        if self._process is None:
            self._early.append(number)
        elif number.name not in _FROM_KEYBOARD or not _in_foreground(self._process.pid):
            self._process.send_signal(number)


def _in_foreground(pid: int) -> bool:
    """Then the terminal has sent Ctrl-C to COMMAND already, and many programs take a second one as "force"."""
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:  # noqa: PTH123
        return os.tcgetpgrp(terminal.fileno()) == os.getpgid(pid)
    return False
