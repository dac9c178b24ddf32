"""A stdio MCP server, presented to the gateway as a Streamable HTTP one. It starts when it is first asked."""

import asyncio
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from aiohttp import web

from retape.base.json_values import Json, at, compact, parse_json, to_json
from retape.protocols import mcp
from retape.protocols.wire import codings
from retape.protocols.wire.streams import SSE

_SECONDS_AFTER_GARBAGE = 5  # many servers print a banner, and then work
_GARBAGE = "the MCP server printed something that is not JSON-RPC, and no answer. Logs belong on stderr"
_SECONDS_TO_EXIT = 1


class _Pending(NamedTuple):
    request: Json
    messages: asyncio.Queue[Json | None]  # None: there will be no answer


class StdioServer:
    def __init__(self, command: Sequence[str], unasked: Callable[[Json], None]) -> None:
        """`unasked` takes what the server says while no request is open to carry it."""
        self._command, self._unasked = command, unasked
        self.problem = ""  # why it last failed to answer
        self._starting = asyncio.Lock()
        self._process: asyncio.subprocess.Process | None = None
        self._reading: asyncio.Task[None] | None = None
        self._pending: dict[str, _Pending] = {}

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        body = await request.content.read()
        message = parse_json(body, as_written=True)
        asks = "method" in message and "id" in message
        pending = _Pending(message, asyncio.Queue())
        try:
            if asks:
                self._pending[compact(message["id"])] = pending
            if await self._send(body):
                if not asks:
                    return web.Response(status=202)
                if response := await _answer(request, pending.messages):
                    return response
        finally:
            if asks:
                self._pending.pop(compact(message["id"]), None)
        if request.transport:  # to the gateway it is an upstream that cannot be reached, and nothing is recorded
            request.transport.close()
        return web.Response()

    async def _send(self, line: bytes) -> bool:
        async with self._starting:
            if self._process is None:
                try:
                    pipe = asyncio.subprocess.PIPE
                    environ = os.environ | {"RETAPE_SOCKETS": ""}  # it is an upstream: its calls are not the agent's
                    self._process = await asyncio.create_subprocess_exec(
                        *self._command, stdin=pipe, stdout=pipe, env=environ, limit=codings.MAX_BODY
                    )
                except OSError as error:
                    self._fail(f"cannot run {self._command[0]}: {error.strerror}")
                    return False
                self._reading = asyncio.create_task(self._read(self._process))
        assert self._process.stdin is not None and self._reading is not None
        if self._reading.done():
            return False
        with suppress(OSError, RuntimeError):  # if it has died, its reader is about to say so
            self._process.stdin.write(line + b"\n")
            await self._process.stdin.drain()
        return True

    async def _read(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdout is not None
        patience: asyncio.TimerHandle | None = None
        with suppress(ValueError):  # the line is too long to read
            async for line in process.stdout:
                if at(message := parse_json(line, as_written=True), "jsonrpc") == "2.0":
                    if patience:
                        patience.cancel()
                    patience = None
                    self._deliver(message)
                elif line.strip():
                    sys.stderr.buffer.write(line)
                    sys.stderr.flush()
                    if self._pending and (patience is None or patience.when() < asyncio.get_running_loop().time()):
                        problem = _GARBAGE
                        patience = asyncio.get_running_loop().call_later(_SECONDS_AFTER_GARBAGE, self._fail, problem)
        with suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), _SECONDS_TO_EXIT)
        status = "closed its output" if process.returncode is None else f"exited with status {process.returncode}"
        self._fail(f"the MCP server {status}")

    def _deliver(self, message: Json) -> None:
        pending = list(self._pending.values())
        if mcp.is_response(message):
            chosen = [each for each in pending if each.request["id"] == message.get("id")]
        elif (subscription := at(message, "params", "_meta", mcp.SUBSCRIPTION)) is not None:
            chosen = [each for each in pending if each.request["id"] == subscription]
        elif (token := at(message, "params", "progressToken")) is not None:
            chosen = [each for each in pending if at(each.request, "params", "_meta", "progressToken") == token]
        else:  # nothing says which request led to it
            chosen = [each for each in pending if each.request["method"] != "subscriptions/listen"]
        if chosen:
            chosen[0].messages.put_nowait(message)
        elif not mcp.is_response(message):
            self._unasked(message)

    def _fail(self, problem: str) -> None:
        self.problem = problem
        for pending in self._pending.values():
            pending.messages.put_nowait(None)

    async def stop(self) -> None:
        """Stop it as a client would: close its input, then terminate it, then kill it."""
        if (process := self._process) is None or process.stdin is None:
            return
        steps: list[Callable[[], Any]] = [process.stdin.close, process.terminate, process.kill]
        for step in steps:
            with suppress(ProcessLookupError, TimeoutError):
                step()
                await asyncio.wait_for(process.wait(), _SECONDS_TO_EXIT)
                return


async def _answer(request: web.BaseRequest, messages: asyncio.Queue[Json | None]) -> web.StreamResponse | None:
    message = await messages.get()
    if mcp.is_response(message):
        return web.Response(body=to_json(message), content_type="application/json")
    response = web.StreamResponse(headers={"Content-Type": SSE.media_type})
    while message is not None:
        await response.prepare(request)
        await response.write(SSE.build(to_json(message)))
        if mcp.is_response(message):
            return response
        message = await messages.get()
    return None
