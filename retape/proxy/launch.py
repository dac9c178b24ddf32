"""Runs COMMAND as if retape were not there: same streams, same signals, same status."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from retape.errors import RetapeError
from retape.proxy import process_tree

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


class Command:
    def __init__(self, arguments: Sequence[str]) -> None:
        self._arguments = arguments
        self._process: subprocess.Popen[bytes] | None = None
        self._early: list[signal.Signals] = []

    @contextmanager
    def receiving_signals(self) -> Iterator[None]:
        """While this lasts no signal stops retape, so a cassette that is being saved gets saved."""
        with catching(_PASSED_ON, self._pass_on):
            yield

    async def run(self, environ: dict[str, str], seconds: float | None = None) -> int | None:
        """Return COMMAND's exit status, as a shell would report it; None if it was stopped after `seconds`."""
        if seconds:
            process_tree.adopt_orphans()
        try:
            self._process = subprocess.Popen(self._arguments, env=environ, close_fds=False)
        except OSError as error:
            raise RetapeError(f"cannot run {self._arguments[0]}: {error.strerror}") from error
        for number in self._early:
            self._process.send_signal(number)
        ending = asyncio.ensure_future(asyncio.to_thread(self._process.wait))
        if not (await asyncio.wait([ending], timeout=seconds))[0]:
            await asyncio.to_thread(process_tree.stop_descendants, os.getpid())
            await ending
            return None
        status = ending.result()
        return status if status >= 0 else 128 - status

    def _pass_on(self, number: signal.Signals) -> None:
        if self._process is None:
            self._early.append(number)
        elif number.name not in _FROM_KEYBOARD or not _in_foreground(self._process.pid):
            self._process.send_signal(number)


def _in_foreground(pid: int) -> bool:
    """Then the terminal has sent Ctrl-C to COMMAND already, and many programs take a second one as "force"."""
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:  # noqa: PTH123
        return os.tcgetpgrp(terminal.fileno()) == os.getpgid(pid)
    return False
