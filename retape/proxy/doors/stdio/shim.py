"""Stands where the MCP server stood: each line from the client becomes a request to the run.

Invariant: every request that the client has not cancelled gets a response, if only an error.
"""

import asyncio
import os
import secrets
import ssl
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import aiohttp
from aiohttp import web

from retape.base.json_values import Json, at, compact, parse_json, to_json
from retape.protocols import mcp
from retape.protocols.exchange import Response
from retape.proxy.doors.stdio import rendezvous
from retape.proxy.doors.stdio.server import StdioServer
from retape.proxy.fetch import connections

_PARSE_ERROR = -32700


class Shim:
    def __init__(self, url: str, command: Sequence[str]) -> None:
        """`url` is the upstream's address in its run."""
        self._url, self._server = url, StdioServer(command, _write)
        self._socket = secrets.token_hex(12)
        self._session = secrets.token_hex(4)  # each client has a server of its own
        self._lines: asyncio.Queue[bytes] = asyncio.Queue()
        self._asking: dict[str, asyncio.Task[None]] = {}
        self._stopped = asyncio.Event()

    def stop(self) -> None:
        self._stopped.set()

    async def run(self) -> None:
        """Serve until the client closes stdin, or `stop` is called."""
        loop, path = asyncio.get_running_loop(), rendezvous.socket_path(self._socket)
        threading.Thread(target=self._read_stdin, args=[loop], daemon=True).start()
        listener = await loop.create_unix_server(web.Server(self._server.handle, handler_cancellation=True), path)
        tls = ssl.create_default_context() if self._url.startswith("https:") else True
        connector, timeout = aiohttp.TCPConnector(limit=0, ssl=tls), aiohttp.ClientTimeout()
        try:
            async with aiohttp.ClientSession(
                connector=connector, timeout=timeout, skip_auto_headers=["User-Agent"]
            ) as http:
                work = [asyncio.create_task(self._converse(http)), asyncio.create_task(self._stopped.wait())]
                await asyncio.wait(work, return_when=asyncio.FIRST_COMPLETED)
                for task in [*work, *self._asking.values()]:
                    task.cancel()
        finally:
            listener.close()
            path.unlink(missing_ok=True)
            await self._server.stop()

    def _read_stdin(self, loop: asyncio.AbstractEventLoop) -> None:
        # Not sys.stdin: Python cannot shut down while a thread holds that one's lock.
        with suppress(RuntimeError), os.fdopen(0, "rb", closefd=False) as stdin:
            for line in stdin:
                loop.call_soon_threadsafe(self._lines.put_nowait, line)
            loop.call_soon_threadsafe(self._lines.put_nowait, b"")

    async def _converse(self, http: aiohttp.ClientSession) -> None:
        finite: set[asyncio.Task[None]] = set()
        while line := await self._lines.get():
            if (parsed := parse_json(line, as_written=True)) is None and line.strip():
                _write(mcp.error_message(None, "Parse error", _PARSE_ERROR))
            for message in parsed if isinstance(parsed, list) else [parsed]:
                if not isinstance(message, dict):
                    continue
                if "method" in message and "id" in message and message["method"] != "initialize":
                    task = self._asking[compact(message["id"])] = asyncio.create_task(self._ask(http, message))
                    if message["method"] != "subscriptions/listen":
                        finite.add(task)
                        task.add_done_callback(finite.discard)
                    continue
                await self._ask(http, message)  # what follows may depend on it
                if message.get("method") == "notifications/cancelled" and (
                    cancelled := self._asking.get(compact(at(message, "params", "requestId")))
                ):
                    cancelled.cancel()
        await asyncio.gather(*finite, return_exceptions=True)

    async def _ask(self, http: aiohttp.ClientSession, message: Json) -> None:
        headers = {
            "Content-Type": "application/json",
            "Mcp-Session-Id": f"stdio-{self._session}",
            rendezvous.SOCKET_HEADER: self._socket,
        }
        problem, answered = "the connection closed before the server answered", False
        try:
            async with http.post(self._url, data=to_json(message), headers=headers) as response:
                if response.status == 502 and self._server.problem:
                    problem = f"retape: {self._server.problem}"
                    return
                head, pending = Response(status=200, headers=(("Content-Type", response.content_type),)), b""
                async for chunk in connections.chunks(response):
                    pending += chunk
                    if head.framing and (ends := head.framing.ends(pending)):
                        answered |= _pass_on(head.but(body=pending[: ends[-1]]))
                        pending = pending[ends[-1] :]
                answered |= _pass_on(last := head.but(body=pending))
                if not response.ok:
                    problem = str(at(last.json, "error", "message") or f"{response.status} {response.reason}")
        except aiohttp.ClientConnectorError:
            problem = "retape: the run that this server belongs to has ended"
        except (aiohttp.ClientError, OSError):
            problem = f"retape: {self._server.problem}" if self._server.problem else problem
        except asyncio.CancelledError:
            answered = True  # nobody is waiting
            raise
        finally:
            if "method" in message and "id" in message:
                self._asking.pop(compact(message["id"]), None)
                if not answered:
                    _write(mcp.error_message(message["id"], problem))


def _pass_on(response: Response) -> bool:
    """Return whether it holds the response."""
    messages = [m for m in mcp.messages_in(response) if "method" in m or m.get("id") is not None]
    for message in messages:
        _write(message)
    return any(map(mcp.is_response, messages))


def _write(message: Any) -> None:
    with suppress(BrokenPipeError), os.fdopen(1, "wb", closefd=False) as stdout:
        stdout.write(to_json(message) + b"\n")
