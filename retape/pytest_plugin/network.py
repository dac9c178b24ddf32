"""Notices, and can refuse, the connections that a test opens without a run.

It listens to Python's audit events. So it patches no client, and sees all that use the `socket` module.
"""

import os
import socket
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit
from weakref import WeakSet

from retape.config import Hosts
from retape.protocols.addresses import LOOPBACK, Route
from retape.sandbox.refusals import hosts

Address = tuple[str, int]
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1", "::ffff:127.0.0.1", "0.0.0.0", "::", "")
_EVENTS = frozenset(("socket.bind", "socket.connect", "socket.getaddrinfo"))
_BYTES_SENT = slice(120, 128)  # tcpi_bytes_acked, in Linux's tcp_info


def address_of(url: str) -> Address:
    parts = urlsplit(url if "://" in url else f"http://{url}")
    return _host(parts.hostname or ""), parts.port or (443 if parts.scheme == "https" else 80)


def _host(given: str | bytes) -> str:
    name = (given.decode(errors="replace") if isinstance(given, bytes) else given).lower().rstrip(".")
    return "localhost" if name in _THIS_MACHINE or name.endswith(".localhost") else name


def _is_literal(host: str) -> bool:
    with suppress(ValueError):
        return bool(ip_address(host))
    return False


@dataclass
class _Watched:
    """One test."""

    reached: list[str]
    refusal: str  # why it may not connect, or "" if it may
    looked_up: dict[int, str | None] = field(default_factory=dict)  # by port: what the name was, or None if it passes

    def note(self, place: str) -> None:
        if place not in self.reached:
            self.reached.append(place)
        if self.refusal:
            raise ConnectionRefusedError(f"retape refused the connection to {place}: {self.refusal}")


class Network:
    def __init__(self, fetching: Callable[[], bool]) -> None:
        """`fetching` says whether retape itself may be calling an upstream now."""
        self._fetching = fetching
        self._real: dict[Address, str] = {}
        self._listed = Hosts()
        self._watched: _Watched | None = None
        self._servers: WeakSet[socket.socket] = WeakSet()
        self._open: dict[tuple[int, int], str] = {}  # by descriptor and inode: where each noted connection leads
        sys.addaudithook(self._audit)

    def configure(self, urls: Iterable[tuple[str, str]], listed: Hosts) -> None:
        """The named `urls` are real services even on this machine, as Ollama is."""
        self._listed = listed
        for name, url in urls:
            with suppress(ValueError):
                self._real.setdefault(address_of(url), name)

    @contextmanager
    def watching(self, reached: list[str], refusal: str) -> Iterator[None]:
        """Add to `reached` each place that is connected to, or that is sent to over an earlier test's connection."""
        before, outer, self._watched = self._sent(), self._watched, _Watched(reached, refusal)
        try:
            yield
        finally:
            self._watched = outer
            reused = {self._open[key] for key, count in self._sent().items() if count > before.get(key, count)}
            reached += sorted(reused.difference(reached))

    def is_real(self, address: Address) -> bool:
        host, port = address
        own = host in ("localhost", socket.gethostname().lower())
        if own and ("localhost", port) not in self._real and address not in self._real:
            return False
        for server in list(self._servers):
            with suppress(OSError):  # it is closed
                bound, bound_port = server.getsockname()[:2]
                anywhere = bound in ("0.0.0.0", "::") and (own or host.startswith("127."))
                if bound_port == port and (anywhere or _host(bound) == host):
                    return False
        return True

    def real_on_loopback(self) -> list[str]:
        """Each `HOST:PORT` on this machine that is a real service."""
        return [_authority((each, port)) for host, port in self._real if host == "localhost" for each in LOOPBACK]

    def child_connects(self, address: Address) -> None:
        """Raises ConnectionRefusedError if it may not."""
        if (watched := self._watched) and self.is_real(address) and not self._passes(address):
            watched.note(self.describe(address))

    def describe(self, address: Address) -> str:
        name = self._real.get(address)
        return f"{name} ({_authority(address)})" if name else _authority(address)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS:
            return
        if event == "socket.bind":
            if isinstance(arguments[0], socket.socket) and _is_tcp(arguments[0]):
                self._servers.add(arguments[0])
        elif (watched := self._watched) and threading.current_thread().name != "retape":
            if event == "socket.getaddrinfo":
                self._looking_up(watched, arguments[0], str(arguments[1]))
            elif _is_tcp(arguments[0]):
                self._connecting(watched, arguments[0], (_host(arguments[1][0]), arguments[1][1]))

    def _looking_up(self, watched: _Watched, name: object, service: str) -> None:
        """Only here is the host's name known. A look-up without a port leads to no connection by itself."""
        port = int(service) if service.isdecimal() else {"http": 80, "https": 443}.get(service)
        if not port or not isinstance(name, str | bytes) or _is_literal(host := _host(name)) or host == "localhost":
            return
        if self._passes((host, port)) or not self.is_real((host, port)):
            watched.looked_up[port] = None
        elif not self._fetching():  # else it may be retape's own look-up, and the connection will tell
            watched.looked_up[port] = place = self.describe((host, port))
            watched.note(place)

    def _connecting(self, watched: _Watched, connection: socket.socket, address: Address) -> None:
        if not self.is_real(address) or self._passes(address):
            return
        place: str | None = self.describe(address)
        if _is_literal(address[0]) and address not in self._real:
            place = watched.looked_up.get(address[1], place)
        if place:
            watched.note(place)
            if sys.platform == "linux":
                self._open[connection.fileno(), os.fstat(connection.fileno()).st_ino] = place

    def _passes(self, address: Address) -> bool:
        spellings = ("localhost", "127.0.0.1") if address[0] == "localhost" else address[:1]
        origins = (f"http://{_authority((host, address[1]))}" for host in spellings)
        return any(hosts.passes(Route(each.replace("://", "/"), "/", each, each), self._listed) for each in origins)

    def _sent(self) -> dict[tuple[int, int], int]:
        """How much each connection that is still open has sent. A pooled one raises no event when it is used again."""
        counts = {}
        for descriptor, inode in list(self._open):
            with suppress(OSError):
                if sys.platform == "linux" and os.fstat(descriptor).st_ino == inode:
                    info = _tcp_info(descriptor)
                    counts[descriptor, inode] = int.from_bytes(info[_BYTES_SENT], sys.byteorder)
        self._open = {key: self._open[key] for key in counts}
        return counts


def _tcp_info(descriptor: int) -> bytes:
    blocking, borrowed = os.get_blocking(descriptor), socket.socket(fileno=descriptor)
    try:
        return borrowed.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _BYTES_SENT.stop)
    finally:
        borrowed.detach()
        os.set_blocking(descriptor, blocking)  # a default timeout would have changed it


def _is_tcp(connection: socket.socket) -> bool:
    return connection.family in (socket.AF_INET, socket.AF_INET6) and connection.type == socket.SOCK_STREAM


def _authority(address: Address) -> str:
    host, port = address
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
