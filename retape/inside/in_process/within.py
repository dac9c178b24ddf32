"""Whether code runs on behalf of a tool. What a recorded tool does is part of its call, and is not recorded again.

retape is told which sockets such a tool speaks on. No HTTP client is patched, and no byte is changed.
"""

from __future__ import annotations

from contextlib import suppress
from contextvars import ContextVar
from functools import wraps

from . import link

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Running:
    """A tool whose body is running."""

    def __init__(self, name: str, run: link.Link, *, recorded: bool) -> None:
        self.name, self.run, self.recorded, self.done = name, run, recorded, False

    def __enter__(self) -> None:
        self._token = _running.set(self)

    def __exit__(self, *_: object) -> None:
        self.done = True
        _running.reset(self._token)
        for port in [port for port, tool in list(_ports.items()) if tool is self]:
            _release(port)


_running: ContextVar[Running | None] = ContextVar("retape_tool", default=None)
_CARRIED: tuple[ContextVar[Any], ...] = (_running, link.chosen)
_ports: dict[int, Running] = {}


def tool() -> Running | None:
    running = _running.get()
    return None if running is None or running.done else running


def recorded_tool() -> Running | None:
    running = _running.get()
    return running if running and running.recorded and not running.done else None


def about_to_send(sock: Any) -> None:
    running = recorded_tool()
    if running is None and not _ports:
        return
    with suppress(OSError):
        if not isinstance(address := sock.getsockname(), tuple) or _ports.get(address[1]) is running:
            return
        if running:
            _ports[address[1]] = running
            running.run.ask({"port": address[1], "within": True})
        else:
            _release(address[1])


def _release(port: int) -> None:
    if running := _ports.pop(port, None):
        with suppress(OSError):
            running.run.ask({"port": port, "within": False})


def patch_socket(socket: Any) -> None:
    _watch(socket.socket, "send", "sendall", "sendmsg")


def patch_ssl(ssl: Any) -> None:
    _watch(ssl.SSLSocket, "send")


def _watch(cls: type, *names: str) -> None:
    def watching(original: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(original)
        def send(sock: Any, *arguments: Any, **options: Any) -> Any:
            about_to_send(sock)
            return original(sock, *arguments, **options)

        return send

    for name in names:
        setattr(cls, name, watching(getattr(cls, name)))


def _carrying(work: Callable[..., Any]) -> Callable[..., Any]:
    """`work`, which on any thread belongs to the tool and the run that hand it over now."""
    values = [each.get() for each in _CARRIED]

    def carried(*arguments: Any, **options: Any) -> Any:
        tokens = [each.set(value) for each, value in zip(_CARRIED, values)]
        try:
            return work(*arguments, **options)
        finally:
            for token in tokens:
                token.var.reset(token)

    return carried


def patch_threads(threading: Any) -> None:
    original = threading.Thread.start

    @wraps(original)
    def start(thread: Any) -> None:
        if any(each.get() for each in _CARRIED):
            thread.run = _carrying(thread.run)
        original(thread)

    threading.Thread.start = start


def patch_pool(module: Any) -> None:
    original = module.ThreadPoolExecutor.submit

    @wraps(original)
    def submit(pool: Any, work: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        return original(pool, _carrying(work) if link.latest() else work, *arguments, **options)

    module.ThreadPoolExecutor.submit = submit
