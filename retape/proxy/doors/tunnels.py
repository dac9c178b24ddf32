"""Connections whose bytes retape only carries."""

import asyncio
from base64 import b64encode
from contextlib import suppress
from urllib.parse import unquote, urlsplit

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def reach(authority: str, proxy: str | None, seconds: float) -> Streams | None:
    try:
        async with asyncio.timeout(seconds):
            return await _connect(authority, proxy)
    except (OSError, EOFError, ValueError, asyncio.LimitOverrunError):
        return None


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


async def join(near: Streams, far: Streams, *, half_close: bool = False) -> None:
    """With `half_close`, a client that has finished sending still gets its answer."""

    async def copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        try:
            with suppress(OSError, RuntimeError):  # uvloop's word for a closed transport
                while chunk := await source.read(65536):
                    sink.write(chunk)
                    await sink.drain()
                if half_close and sink is far[1]:
                    sink.write_eof()
                    await near[1].wait_closed()
        finally:
            sink.close()

    await asyncio.gather(copy(near[0], far[1]), copy(far[0], near[1]))
