"""The door for calls of functions inside the agent.

The real answer comes from the agent itself: it is told to run the function, and sends back the outcome.
"""

import json
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from retape.base.json_values import at, parse_json
from retape.inside.in_process.outcomes import TEXT
from retape.protocols import functions
from retape.protocols.addresses import OwnAddress, Route
from retape.protocols.exchange import Headers, Request, Response
from retape.proxy.client import Client
from retape.proxy.doors.line import Line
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


async def handle(runs: Runs, line: Line, run: str | None) -> None:
    try:
        door = Door(OwnAddress(f"{runs.url}/_run/{run}" if run else runs.url))
        while (message := await line.receive()) and (pipeline := runs.select(run)):
            answer = await _answer(message, pipeline, line, door)
            if "unanswered" not in message:
                line.send(answer)
    except (OSError, ValueError):
        pass  # the agent may leave at any time
    finally:
        line.close()


async def _answer(message: Message, pipeline: Pipeline, line: Line, door: Door) -> Message:
    if (in_process := pipeline.run.in_process) is None:
        return _NOT_IN_PROCESS
    match message:
        case {"call": str(name), "arguments": str(arguments)}:
            return await _FunctionCall(pipeline, line).perform(functions.request_for(name, arguments), door)
        case {"port": int(port), "within": bool(within)}:
            (pipeline.within.ports.add if within else pipeline.within.ports.discard)(port)
        case {"child": True}:
            pipeline.within.has_children = True
        case _:
            return await pipeline.worker.do(in_process.hear, message)
    return {}


class _FunctionCall(Client, Fetcher):
    def __init__(self, pipeline: Pipeline, line: Line) -> None:
        self._pipeline, self._line, self.left = pipeline, line, line.left
        self._response, self._body = Response(status=0), bytearray()
        self._outcome: Response | None = None  # what the function itself gave
        self._unstorable = False

    async def perform(self, request: Request, door: Door) -> Message:
        pipeline, started = self._pipeline, time.monotonic()
        route = Route(functions.UPSTREAM, request.path, functions.URL, functions.URL + request.path)
        try:
            await pipeline.handle(request, route, door, self, self)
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
            told = await line.receive()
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
        raise FetchError("the agent stopped while the function ran", reached=True)

    async def respond(self, status: int, headers: Headers, body: bytes) -> None:
        self._response, self._body = Response(status=status, headers=headers), bytearray(body)

    async def start(self, status: int, headers: Headers, length: int | None = None) -> None:
        await self.respond(status, headers, b"")

    async def write(self, chunk: bytes) -> None:
        self._body += chunk

    def drop(self) -> None:
        self._response = Response(status=0)
