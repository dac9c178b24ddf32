"""The door for CONNECT: HTTPS by way of the proxy variables, and the sockets that `inside/` offers."""

import asyncio
import re
import socket
import ssl
from base64 import b64decode
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from functools import partial

from retape.proxy.doors import tunnels
from retape.proxy.doors.http.connection import Connection, Destination, port_of
from retape.proxy.doors.tunnels import Streams
from retape.proxy.fetch.connections import CONNECT_SECONDS, corporate_proxy
from retape.proxy.pipeline import Pipeline
from retape.proxy.runs import Runs

_CONNECT = re.compile(r"CONNECT ((?:[\w.-]+|\[[0-9a-fA-F:.]+\]):(\d{1,5})) HTTP/1\.[01]\r\n", re.ASCII)
_CREDENTIALS = re.compile(r"\r\nproxy-authorization:([^\r]*)", re.IGNORECASE)
_OFFERED = "\r\nx-retape-socket:"
_HTTP = re.compile(rb"(?!PRI )[A-Z]{3,12} (/|https?://)(?!.*\r\n(?i:upgrade: *websocket))", re.DOTALL)
_TLS = b"\x16\x03"
_ESTABLISHED, _DIRECT = "200 Connection established", "421 Connect by yourself"
_OFFER_SECONDS = 3  # an agent's thread waits while retape tries the host
_SILENT_SECONDS = 2  # after this, a client is taken to be waiting for a server that speaks first


def run_named_by(proxy_authorization: str) -> str | None:
    """The user of the proxy's URL is the run's id."""
    with suppress(ValueError):
        return b64decode(proxy_authorization.strip().partition(" ")[2]).decode().partition(":")[0] or None
    return ""


async def handle(
    runs: Runs, serve: Callable[[Destination], Connection], reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    try:
        head = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1")
        run = run_named_by(credentials[1]) if (credentials := _CREDENTIALS.search(head)) else None
        run = runs.meant(run, port_of(writer.transport))
        if not (target := _CONNECT.match(head)) or not 0 < int(target[2]) < 65536:
            writer.write(_answer("400 retape: CONNECT takes HOST:PORT"))
        elif (pipeline := runs.select(run)) is None:
            writer.write(_answer("404 retape: there is no such run"))
        else:
            pipeline.touch()
            with _Tunnel(runs, pipeline, run, serve, target[1].lower(), (reader, writer)) as tunnel:
                await tunnel.carry(offered=_OFFERED in head.lower())
    except (OSError, EOFError, asyncio.LimitOverrunError):
        pass  # either side may leave at any time
    finally:
        writer.close()


def _answer(status: str) -> bytes:
    """The reason in the status line is all that most clients show."""
    length = "" if status == _ESTABLISHED else "Content-Length: 0\r\n"
    return f"HTTP/1.1 {status}\r\n{length}\r\n".encode()


class _Tunnel(ExitStack):
    """One CONNECT. Leaving the block closes whatever it opened."""

    def __init__(
        self,
        runs: Runs,
        pipeline: Pipeline,
        named_run: str | None,
        serve: Callable[[Destination], Connection],
        authority: str,
        near: Streams,
    ) -> None:
        super().__init__()
        self._runs, self._pipeline, self._named_run, self._serve = runs, pipeline, named_run, serve
        self._authority, self._near = authority, near
        self._escapes, self._do = pipeline.run.escapes, pipeline.worker.do
        self._origin = pipeline.run.upstreams.origin_at(authority) or ""
        self._replied = False
        self._first = b""  # what has been read from the client already
        self._far: Streams | None = None

    async def carry(self, *, offered: bool) -> None:
        if self._origin.startswith("http:"):
            await self._answer_requests(self._origin)
        elif not self._origin and await self._is_within_tool():
            proxy = corporate_proxy(f"https://{self._authority}", self._pipeline.run.settings.environ)
            self._reply(_DIRECT) if offered else await self._join(await self._reach(proxy))
        elif offered:
            await self._carry_socket()
        else:
            await self._carry_tls()

    async def _is_within_tool(self) -> bool:
        """A function that is being recorded may reach any host. Its call holds all that comes of that."""
        settings, port = self._pipeline.run.settings, port_of(self._near[1].transport)
        return settings.modes.default.fetches and not settings.exposed and await self._pipeline.within.has(port)

    async def _carry_tls(self) -> None:
        run, certificate = self._pipeline.run, self._runs.certificates.get(self._pipeline.run.id)
        match await self._do(partial(self._escapes.way_for, self._authority, can_open=bool(certificate))):
            case "refuse":
                self._reply(f"403 retape blocked {self._authority}; see --intercept")
            case "open" if certificate:
                await self._answer_requests(self._origin, certificate.context())
            case "intercept":
                self._leave_host()
                interceptor = await self._runs.interceptor()
                await self._join(await self._reach(f"http://{run.id}:@127.0.0.1:{interceptor.port}"))
            case "tunnel":
                proxy = corporate_proxy(f"https://{self._authority}", run.settings.environ)
                await self._join(self._far or await self._reach(proxy))

    async def _carry_socket(self) -> None:
        recorded = self._pipeline.run.playback.cassette.by_upstream
        way = await self._do(self._escapes.way_for_socket, self._authority, recorded)
        if way == "reach":
            self._far = await self._reach(None, _OFFER_SECONDS)
            if not self._far:  # let the agent meet the real error, or wait for as long as it likes
                way = "direct" if await self._do(self._escapes.way_for_other, self._authority) == "tunnel" else "refuse"
        if way in ("direct", "refuse"):
            self._reply(_DIRECT if way == "direct" else f"403 retape blocked a connection to {self._authority}")
            return
        self._reply(_ESTABLISHED)
        may_idle = bool(self._far) or self._escapes.is_known(self._authority, recorded)
        greeting = await self._first_bytes(None if may_idle else _SILENT_SECONDS)
        if _HTTP.match(self._first):
            self._leave_host()
            await self._answer_requests(f"http://{self._authority}")
        elif self._first.startswith(_TLS):
            await self._carry_tls()
        elif may_idle and not self._first and not greeting:
            return  # a spare connection that was never used
        elif await self._do(self._escapes.way_for_other, self._authority) == "tunnel":
            self._near[1].write(greeting)
            await self._join(self._far or await self._reach(None), half_close=True)

    async def _first_bytes(self, seconds: float | None) -> bytes:
        """Wait until either side speaks or leaves. Return what the host said."""
        reads = [asyncio.create_task(side[0].read(65536)) for side in (self._near, self._far) if side]
        try:
            await asyncio.wait(reads, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for read in reads:
                read.cancel()
        results = await asyncio.gather(*reads, return_exceptions=True)
        self._first, *greeting = (each if isinstance(each, bytes) else b"" for each in results)
        return b"".join(greeting)

    async def _answer_requests(self, origin: str, tls: ssl.SSLContext | None = None) -> None:
        """Be the host. A pair of sockets leads to the gateway, which takes each request like any other."""
        ours, theirs = socket.socketpair()
        connection = self._serve(Destination(origin, self._named_run, port_of(self._near[1].transport)))
        inner = await asyncio.open_connection(sock=ours)
        self.callback(inner[1].close)
        accepting = asyncio.get_running_loop().connect_accepted_socket(lambda: connection, theirs, ssl=tls)
        await asyncio.gather(self._watch_handshake(accepting, connection) if tls else accepting, self._join(inner))

    async def _watch_handshake(self, accepting: Awaitable[object], connection: Connection) -> None:
        """Fail the run if the client rejects the certificate. Many clients say so only by leaving."""
        settled: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._runs.handshakes[settled], alerted = self._pipeline, False
        try:
            try:
                await accepting
                await asyncio.wait([connection.used, connection.left], return_when=asyncio.FIRST_COMPLETED)
            except OSError as error:
                alerted = isinstance(error, ssl.SSLError) and not isinstance(error, ssl.SSLEOFError)
            if connection.used.done():
                self._escapes.answered.add(self._authority)
            elif not settled.cancelled() and (alerted or self._authority not in self._escapes.answered):
                await self._do(self._escapes.distrusted, self._authority)
        finally:
            del self._runs.handshakes[settled]
            settled.cancel()

    async def _reach(self, proxy: str | None, seconds: float = CONNECT_SECONDS) -> Streams | None:
        if far := await tunnels.reach(self._authority, proxy, seconds):
            self.callback(far[1].close)
        return far

    def _leave_host(self) -> None:
        if self._far:
            self._far[1].close()

    async def _join(self, far: Streams | None, *, half_close: bool = False) -> None:
        self._reply(_ESTABLISHED if far else f"502 retape cannot reach {self._authority}")
        if far:
            far[1].write(self._first)
            await tunnels.join(self._near, far, half_close=half_close)

    def _reply(self, status: str) -> None:
        """Only the first counts. A socket that was taken and is then refused is simply closed."""
        if not self._replied:
            self._replied = True
            self._near[1].write(_answer(status))
