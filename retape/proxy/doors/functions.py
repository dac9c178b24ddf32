"""The door for calls of functions inside the agent. `inside/in_process/link.py` is its other end.

The real answer comes from the agent itself: it is told to run the function, and sends back the outcome.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from retape.base.json_values import at, parse_json
from retape.inside.in_process.link import OPENING
from retape.inside.in_process.outcomes import TEXT
from retape.protocols import functions
from retape.protocols.addresses import OwnAddress, Route
from retape.protocols.exchange import Headers, Request, Response
from retape.proxy.client import Client
from retape.proxy.fetch.fetcher import Arriving, Fetcher, FetchError, UnrecordableError
from retape.proxy.pipeline import Pipeline
from retape.proxy.runs import Runs
from retape.sandbox.call import Door
from retape.sandbox.in_process import Message

_NOT_IN_PROCESS = {"pass": True, "offset": 0, "zone": "", "sites": [], "recording": False, "run": []}
_WAY_OUT = (
    "Return plain data, a dataclass or a pydantic model, or list the tool under `in_process.run` in retape.yaml, "
    "so that it runs in replay too."
)


async def handle(runs: Runs, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    line = _Line(reader, writer)
    try:
        run = (await reader.readline()).removeprefix(OPENING).strip().decode(errors="replace") or None
        listening = asyncio.create_task(line.listen())
        try:
            while (message := await line.messages.get()) and (pipeline := runs.select(run)):
                line.send(await _answer(message, pipeline, line, f"{runs.url}/_run/{run}" if run else runs.url))
        finally:
            listening.cancel()
    except (OSError, ValueError):
        pass  # the agent may leave at any time
    finally:
        writer.close()


async def _answer(message: Message, pipeline: Pipeline, line: "_Line", url: str) -> Message:
    if (in_process := pipeline.run.in_process) is None:
        return _NOT_IN_PROCESS
    match message:
        case {"call": str(name), "arguments": str(arguments)}:
            return await _FunctionCall(pipeline, line).perform(functions.request_for(name, arguments), url)
        case {"port": int(port), "within": bool(within)}:
            (pipeline.within.ports.add if within else pipeline.within.ports.discard)(port)
        case {"child": True}:
            pipeline.within.has_children = True
        case _:
            return await pipeline.worker.do(in_process.hear, message)
    return {}


class _Line:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self.messages: asyncio.Queue[Message | None] = asyncio.Queue()  # None: there will be no more
        self.left: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.body_is_running = False

    async def listen(self) -> None:
        cancelled = False
        with suppress(OSError, ValueError):
            while isinstance(message := json.loads(await self._reader.readline()), dict):
                if cancelled := "cancelled" in message:
                    break
                self.messages.put_nowait(message)
        # A call that the agent cancels is recorded as one that never ends. One during which it dies is not recorded.
        if cancelled or not self.body_is_running:
            self.left.set_result(None)
        self.messages.put_nowait(None)

    def send(self, message: Message) -> None:
        if not self._writer.is_closing():
            self._writer.write(json.dumps(message).encode() + b"\n")


class _FunctionCall(Client, Fetcher):
    def __init__(self, pipeline: Pipeline, line: _Line) -> None:
        self._pipeline, self._line, self.left = pipeline, line, line.left
        self._response, self._body = Response(status=0), bytearray()
        self._outcome: Response | None = None  # what the function itself gave
        self._unstorable = False

    async def perform(self, request: Request, url: str) -> Message:
        pipeline, started = self._pipeline, time.monotonic()
        route = Route(functions.UPSTREAM, request.path, functions.URL, functions.URL + request.path)
        try:
            await pipeline.handle(request, route, Door(OwnAddress(url)), self, self)
        except Exception as error:  # the run must fail, even if the agent shrugs it off
            await pipeline.worker.do(pipeline.run.tracer.failed, request.bodiless, error)
            return {"refused": f"retape: {error}"}
        response, own = self._response.but(body=bytes(self._body)), self._outcome
        if self._unstorable or (own and (own.status, own.body) == (response.status, response.body)):
            return {"same": True}
        if response.header("x-should-retry"):
            return {"refused": str(at(response.json, "error", "message"))}
        if not response.status:
            waited = time.monotonic() - started > 0.05
            return {"status": 0, "waited": waited, "body": "timed out" if waited else "the connection was reset"}
        python = parse_json(response.header(functions.PYTHON.lower()), as_written=True)
        python = python if isinstance(python, dict) else {}
        if python.get("runs") and pipeline.run.in_process:
            await pipeline.worker.do(pipeline.run.in_process.ran_for_real, request.path[1:])
        body = response.body.decode(errors="replace")
        return {"status": response.status, "type": response.media_type, "body": body, "python": python}

    @asynccontextmanager
    async def fetch(self, url: str, request: Request) -> AsyncIterator[Arriving]:
        outcome = self._outcome = await self._run_body()

        async def chunks() -> AsyncIterator[bytes]:
            yield outcome.body

        yield Arriving(outcome.bodiless, len(outcome.body), chunks(), lambda: True)

    async def _run_body(self) -> Response:
        line, within = self._line, self._pipeline.within
        line.send({"run": True})
        line.body_is_running, within.running = True, within.running + 1
        try:
            told = await line.messages.get()
        finally:
            line.body_is_running, within.running = False, within.running - 1
        match told:
            case {"status": int(status), "type": str(kind), "body": str(body), "python": dict(python)}:
                described = ((functions.PYTHON, json.dumps(python)),) if python else ()
                return Response(status=status, headers=(("Content-Type", kind), *described), body=body.encode())
            case {"unstorable": str(what)}:
                self._unstorable = True
                if self._pipeline.run.settings.modes.of(functions.UPSTREAM).stores:
                    raise UnrecordableError(f"returned {what}, which cannot be stored.", _WAY_OUT)
                return Response(status=200, headers=(("Content-Type", TEXT),), body=f"({what})".encode())
        line.messages.put_nowait(None)
        raise FetchError("the agent stopped while the function ran", reached=True)

    async def respond(self, status: int, headers: Headers, body: bytes) -> None:
        self._response, self._body = Response(status=status, headers=headers), bytearray(body)

    async def start(self, status: int, headers: Headers, length: int | None = None) -> None:
        await self.respond(status, headers, b"")

    async def write(self, chunk: bytes) -> None:
        self._body += chunk

    def drop(self) -> None:
        self._response = Response(status=0)
