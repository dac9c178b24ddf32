"""Offers retape each TCP connection that would leave the run. `sockets.cjs` does the same for Node.

No HTTP client is patched. The offer is a CONNECT with the header X-Retape-Socket. On 200, the connection to retape
takes the place of the agent's socket. On 421, the agent connects by itself. Any other answer refuses the connection.

RETAPE_SOCKETS holds, between commas: retape's HOST:PORT, the run's id if it needs one, `offline` or `online`,
and the HOST:PORT of each upstream.
"""

from __future__ import annotations

import _socket
import errno
import os
import sys
from binascii import b2a_base64
from functools import partial, wraps
from itertools import count

from . import joined, variable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

VARIABLE = "RETAPE_SOCKETS"
LOOPBACK = ("127.0.0.1", "localhost", "::1")
_LOCAL = (*LOOPBACK, "", "0.0.0.0", "::", "::ffff:127.0.0.1")
_ANSWER_SECONDS = 60

_names: dict[tuple[str, int], str] = {}  # by address and port, since `connect` is told only those
_stand_ins: dict[str, str] = {}
_numbers = count(1)


def exempt_this_thread() -> None:
    """For retape's own threads, which fetch from the real upstreams."""
    import threading

    threading.current_thread()._retape_exempt = True  # type: ignore[attr-defined]


def children_only() -> str:
    """In place of a run's id, this leaves the present process's own connections alone."""
    return f"children-of-{os.getpid()}"


class _Run:
    def __init__(self, described: str) -> None:
        self.gateway, self.id, network, *self.upstreams = described.split(",")
        self.offline = network == "offline"

    def offer(self, address: str, port: int) -> Any:
        """A socket that is connected to retape, or None if the agent is to connect by itself."""
        name = _names.get((address, port)) or _plain(address)
        target = _authority(name, port)
        if self.gateway in (target, _authority(address, port)):
            return None
        if target not in self.upstreams and (_is_local(name) or _leads_to_loopback(address)):
            return None
        host, _, gateway_port = self.gateway.rpartition(":")
        connection = _socket.socket(_socket.AF_INET6 if ":" in host else _socket.AF_INET)
        user = b2a_base64(f"{self.id}:".encode(), newline=False).decode()
        head = f"CONNECT {target} HTTP/1.1\r\nX-Retape-Socket: 1\r\nProxy-Authorization: Basic {user}\r\n\r\n"
        answer = b""
        try:
            connection.settimeout(_ANSWER_SECONDS)
            connection.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
            connection.connect((host.strip("[]"), int(gateway_port)))
            if package := joined():
                package.within.about_to_send(connection)
            connection.sendall(head.encode())
            while not answer.endswith(b"\r\n\r\n") and (byte := connection.recv(1)):  # what follows is the agent's
                answer += byte
        except OSError:
            answer = b""
        status, _, reason = answer.decode("latin-1").partition("\r\n")[0].partition(" ")[2].partition(" ")
        if status == "200":
            return connection
        connection.close()
        if status == "421":
            return None
        gone = f"retape does not answer at {self.gateway}. If its run has ended, unset {VARIABLE}"
        raise ConnectionRefusedError(errno.ECONNREFUSED, reason or gone)


def _current() -> _Run | None:
    described, threading = variable(VARIABLE), sys.modules.get("threading")
    if not described or (threading and hasattr(threading.current_thread(), "_retape_exempt")):
        return None
    run = _Run(described)
    return None if run.id == children_only() else run


def _plain(host: str | bytes) -> str:
    name = host if isinstance(host, str) else host.decode("latin-1")
    return (name if name.isascii() else name.encode("idna").decode()).lower().rstrip(".").partition("%")[0]


def _authority(host: str, port: object) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _is_local(name: str) -> bool:
    return name in _LOCAL or name == _socket.gethostname().lower()


def _leads_to_loopback(host: str) -> bool:
    try:
        return _socket.getaddrinfo(host, None)[0][4][0] in _LOCAL
    except OSError:
        return False


def _stand_in(name: str) -> str:
    """An address for this name alone, from a reserved block that no network routes."""
    if name not in _stand_ins:
        _stand_ins.setdefault(name, _socket.inet_ntoa((240 << 24 | next(_numbers)).to_bytes(4, "big")))
    return _stand_ins[name]


def patch_socket(socket: Any) -> None:
    patch_connect(socket)
    original = socket.getaddrinfo

    @wraps(original)
    def getaddrinfo(host: Any, port: Any, family: int = 0, type: int = 0, proto: int = 0, flags: int = 0) -> Any:
        look_up = partial(original, port=port, family=family, type=type, proto=proto, flags=flags)
        unusual = flags & (socket.AI_PASSIVE | socket.AI_NUMERICHOST) or type not in (0, socket.SOCK_STREAM)
        if not host or not port or unusual or not (run := _current()) or (name := _plain(host)) in _LOCAL:
            return look_up(host)
        upstream = _authority(name, port) in run.upstreams
        try:
            found = look_up(host)
        except socket.gaierror:  # replay needs no DNS, and a call must not go unnoticed for the lack of it
            if not (run.offline or upstream):
                raise
        else:
            addresses = [each[4][:2] for each in found]
            if any(address == name or (address in _LOCAL and not upstream) for address, _ in addresses):
                return found
            # Names that share an address could not be told apart in `connect`.
            if all(each[0] not in _LOCAL and _names.setdefault(each, name) == name for each in addresses):
                return found
        found = look_up(_stand_in(name), family=socket.AF_INET, flags=socket.AI_NUMERICHOST)
        _names[found[0][4]] = name
        return found

    socket.getaddrinfo = getaddrinfo


def patch_connect(module: Any) -> None:
    original, original_ex = module.socket.connect, module.socket.connect_ex

    @wraps(original)
    def connect(self: Any, address: Any) -> None:
        if (address := _divert(self, address)) is not None:
            original(self, address)

    @wraps(original_ex)
    def connect_ex(self: Any, address: Any) -> Any:
        try:
            address = _divert(self, address)
        except ConnectionRefusedError:
            return errno.ECONNREFUSED
        return 0 if address is None else original_ex(self, address)

    module.socket.connect, module.socket.connect_ex = connect, connect_ex


def _divert(sock: Any, address: Any) -> Any:
    """The address that the socket must still connect to. None if retape has taken the connection."""
    tcp = sock.family in (_socket.AF_INET, _socket.AF_INET6) and sock.type == _socket.SOCK_STREAM
    valid = isinstance(address, tuple) and len(address) > 1 and isinstance(address[0], (str, bytes))
    if not (tcp and valid and isinstance(address[1], int) and (run := _current())):
        return address
    host, port = _plain(address[0]), address[1]
    if (connection := run.offer(host, port)) is None:
        return (_names.get((host, port), host), port) if host in _stand_ins.values() else address
    try:
        descriptor = sock.fileno()
        os.set_blocking(connection.fileno(), os.get_blocking(descriptor))
        os.dup2(connection.fileno(), descriptor, os.get_inheritable(descriptor))
    finally:
        connection.close()
    return None


def patch_uvloop(uvloop: Any) -> None:
    """It resolves and connects in C, so during a run both are sent through the `socket` module."""
    import socket

    loop = uvloop.Loop
    resolve, connect = loop.getaddrinfo, loop.create_connection

    async def getaddrinfo(self: Any, host: Any, port: Any, **options: Any) -> Any:
        if not _current():
            return await resolve(self, host, port, **options)
        return await self.run_in_executor(None, partial(socket.getaddrinfo, host, port, **options))

    async def create_connection(self: Any, factory: Any, host: Any = None, port: Any = None, **options: Any) -> Any:
        run = _current()
        if run and host and str(port).isdigit():
            host = _plain(host)
            name = _names.get((host, int(port)), host)
            if taken := await self.run_in_executor(None, run.offer, host, int(port)):
                if options.get("ssl") and options.get("server_hostname") is None:
                    options["server_hostname"] = name
                options.update(sock=socket.socket(fileno=taken.detach()), local_addr=None)
                return await connect(self, factory, **options)
            host = name if host in _stand_ins.values() else host
        return await connect(self, factory, host, port, **options)

    loop.getaddrinfo, loop.create_connection = getaddrinfo, create_connection


def patch_resolver(connector: Any) -> None:
    """Where aiodns is installed, aiohttp would resolve names without the `socket` module."""
    usual, threaded = connector.DefaultResolver, sys.modules["aiohttp.resolver"].ThreadedResolver
    if usual is not threaded:
        connector.DefaultResolver = lambda *given, **named: (threaded if _current() else usual)(*given, **named)
