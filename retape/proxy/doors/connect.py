"""The door for CONNECT: HTTPS that an agent sends by way of its proxy variables."""

import asyncio
import re
from base64 import b64decode, b64encode
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from retape.proxy.fetch.connections import CONNECT_SECONDS, corporate_proxy
from retape.proxy.runs import Runs

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
_CONNECT = re.compile(r"CONNECT ((?:[\w.-]+|\[[0-9a-fA-F:.]+\]):(\d{1,5})) HTTP/1\.[01]\r\n", re.ASCII)
_CREDENTIALS = re.compile(r"\r\nproxy-authorization:([^\r]*)", re.IGNORECASE)


def run_named_by(proxy_authorization: str) -> str | None:
    """The user of the proxy's URL is the run's id."""
    with suppress(ValueError):
        return b64decode(proxy_authorization.strip().partition(" ")[2]).decode().partition(":")[0] or None
    return ""


async def handle(runs: Runs, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        head = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1")
        status, far = await _open(runs, head)
        writer.write("\r\n".join([f"HTTP/1.1 {status}", *([] if far else ["Content-Length: 0"]), "", ""]).encode())
        if far:
            await _join((reader, writer), far)
    except (OSError, EOFError, asyncio.LimitOverrunError):
        pass  # either side may leave at any time
    finally:
        writer.close()


async def _open(runs: Runs, head: str) -> tuple[str, Streams | None]:
    """A status line, whose reason is all that most clients show, and the far end if there is one."""
    if not (target := _CONNECT.match(head)) or not 0 < int(target[2]) < 65536:
        return "400 retape: CONNECT takes HOST:PORT", None
    credentials, authority = _CREDENTIALS.search(head), target[1].lower()
    if (pipeline := runs.select(run_named_by(credentials[1]) if credentials else None)) is None:
        return "404 retape: there is no such run", None
    pipeline.touch()
    run = pipeline.run
    match await pipeline.worker.do(run.escapes.way_for, authority):
        case "refuse":
            return f"403 retape blocked {authority}; see --intercept", None
        case "intercept":
            proxy: str | None = f"http://{run.id}:@127.0.0.1:{(await runs.interceptor()).port}"
        case "tunnel":
            proxy = corporate_proxy(f"https://{authority}", run.settings.environ)
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            return "200 Connection established", await _connect(authority, proxy)
    except (OSError, EOFError, ValueError, asyncio.LimitOverrunError):
        return f"502 retape cannot reach {authority}", None


async def _connect(authority: str, proxy: str | None) -> Streams:
    first = urlsplit(proxy or f"//{authority}")
    secure = first.scheme == "https"
    reader, writer = await asyncio.open_connection(
        first.hostname, first.port or (443 if secure else 80), ssl=secure or None
    )
    if proxy:
        lines = [f"CONNECT {authority} HTTP/1.1", f"Host: {authority}"]
        if first.username:
            basic = b64encode(unquote(f"{first.username}:{first.password or ''}").encode()).decode()
            lines.append(f"Proxy-Authorization: Basic {basic}")
        writer.write("\r\n".join([*lines, "", ""]).encode())
        if (await reader.readuntil(b"\r\n\r\n")).split()[1:2] != [b"200"]:
            writer.close()
            raise ConnectionRefusedError
    return reader, writer


async def _join(near: Streams, far: Streams) -> None:
    async def copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        try:
            with suppress(OSError, RuntimeError):  # uvloop's word for a closed transport
                while chunk := await source.read(65536):
                    sink.write(chunk)
                    await sink.drain()
        finally:
            sink.close()

    await asyncio.gather(copy(near[0], far[1]), copy(far[0], near[1]))
