"""A run from start to end, for Python callers: in this process, or on a server."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import aiohttp
import msgspec

from retape import inside
from retape.errors import RetapeError
from retape.fault_profiles import profiles
from retape.inside import children
from retape.proxy import background
from retape.proxy.doors.control import RUNS
from retape.proxy.fetch import connections
from retape.sandbox.settings import Settings
from retape.traces.summary import Outcome
from retape.traces.trace import Ending


class Session(ABC):
    """Its coroutines run on the background loop."""

    env: dict[str, str] = {}
    _joined: Any = None

    @abstractmethod
    async def start(self) -> None: ...

    @abstractmethod
    async def trace(self) -> dict[str, Any]: ...

    @abstractmethod
    async def _outcome(self) -> Outcome: ...

    @abstractmethod
    async def _end(self, *, succeeded: bool) -> None: ...

    def join(self, *, default: bool) -> None:
        """Under `--in-process`, give the run this process's tools, clock and ids. Call it on the agent's thread."""
        if described := self.env.get(inside.IN_PROCESS):
            inside.start()
            package = inside.started().load_in_process()
            try:
                self._joined = package.enter(described, default=default)
            except (ImportError, OSError) as error:
                raise RetapeError(str(error).removeprefix("retape: ")) from error
            self.choose()

    def choose(self) -> None:
        """Among the runs that this process has joined, make this the one of the calling context."""
        if self._joined:
            inside.started().load_in_process().link.chosen.set(self._joined)

    def part(self) -> None:
        if self._joined:
            inside.started().load_in_process().leave(self._joined)
            self._joined = None

    async def complaint(self) -> str:
        """The summary, if the run has failed."""
        status, lines, _ = await self._outcome()
        return "\n".join(lines) if status else ""

    async def end(self, *, succeeded: bool) -> str:
        await self._end(succeeded=succeeded)
        return await self.complaint()


class LocalSession(Session):
    def __init__(self, settings: Callable[[], Settings], *, default: bool = False) -> None:
        """A `default` run is reached at the gateway's own address, which stays the same from run to run."""
        self._settings, self._default = settings, default
        self.expects_traffic = False
        self.final: Outcome | None = None

    async def start(self) -> None:
        gateway = self._gateway = background.shared().gateway
        self._pipeline = await gateway.runs.start(self._settings(), default=self._default)
        run = self.run = self._pipeline.run
        url = gateway.url if self._default else f"{gateway.url}/_run/{run.id}"
        self.env = self._pipeline.environment.for_agent(url, run.settings.environ)
        inside.start()  # for an agent in this process, once the variables are in its environment

    async def trace(self) -> dict[str, Any]:
        trace = await self._pipeline.trace(await self._outcome())
        as_json: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(trace))
        return as_json

    async def _outcome(self) -> Outcome:
        return self.final or await self._pipeline.worker.do(
            partial(self.run.verdict, expects_traffic=self.expects_traffic)
        )

    async def _end(self, *, succeeded: bool) -> None:
        runs = self._gateway.runs
        self.final = await runs.end(self._pipeline, succeeded=succeeded, expects_traffic=self.expects_traffic)
        if self.final.error:
            raise RetapeError(self.final.error)


class RemoteSession(Session):
    def __init__(self, server: str, token: str, options: dict[str, Any]) -> None:
        self._runs, self._token, self._options = server.rstrip("/") + RUNS, token, options
        self._final: dict[str, Any] | None = None

    async def start(self) -> None:
        faults = self._options.get("faults")
        if isinstance(faults, str) and faults not in profiles.built_in():  # the file is here, not on the server
            self._options["faults"] = msgspec.to_builtins(profiles.load(faults))
        opened = await self._ask("POST", self._runs, self._options)
        self._url, self.env = f"{self._runs}/{opened['id']}", opened["env"]
        if inside.IN_PROCESS in self.env or (
            "RETAPE_SOCKETS" in self.env and Path(self.env.get("RETAPE_CA", "/")).exists()
        ):
            self.env |= children.loading(os.environ)  # the server knows only its own PYTHONPATH and NODE_OPTIONS
            inside.start()

    async def trace(self) -> dict[str, Any]:
        return self._final or await self._ask("GET", self._url)

    async def _outcome(self) -> Outcome:
        ending = msgspec.convert((await self.trace())["outcome"], Ending)
        return Outcome(ending.status, ending.summary)

    async def _end(self, *, succeeded: bool) -> None:
        self._final = await self._ask("DELETE", self._url + ("" if succeeded else "?failed=true"))

    async def _ask(self, method: str, url: str, body: object = None) -> dict[str, Any]:
        headers = {"Authorization": f"Bearer {self._token}"}
        try:
            async with aiohttp.request(method, url, json=body, headers=headers) as response:
                answer: dict[str, Any] = await response.json()
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise RetapeError(f"no `retape serve` answers at {self._runs}: {connections.reason(error)}") from error
        if not response.ok:
            raise RetapeError(f"{self._runs} answered {response.status}: {answer.get('error', {}).get('message')}")
        return answer
