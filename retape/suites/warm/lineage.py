"""A warm process, and the copies of it that have imported more."""

import asyncio
import os
import signal
import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from subprocess import DEVNULL
from typing import Any

from retape import inside
from retape.suites.warm.commands import NotWarmError
from retape.suites.warm.template import GoneError, Template

VARYING = ("RETAPE_INPUT", "RETAPE_HISTORY", "RETAPE_SCENARIO", "RETAPE_SEED", "RETAPE_OUTPUT")
HOOKS = ("RETAPE_SOCKETS", inside.IN_PROCESS)  # read at each use, so they always name the run itself
_MOST_ATTEMPTS = 12  # to import what runs were seen to import. A failed one takes as long as the imports.
_WORTH_IT = 3  # modules


class Lineage:
    def __init__(self, target: Mapping[str, str], *, in_process: bool, note: Callable[[str], None]) -> None:
        self.in_process, self._note = in_process, note
        self._asked: dict[str, Any] = {**target, "in_process": in_process, "varying": VARYING}
        self.template: Template | None = None
        self._process: asyncio.subprocess.Process | None = None
        self._learning: asyncio.Task[None] | None = None
        self._attempts = 0
        self.is_retired = False
        self._afresh: set[str] = set()  # the packages that each run must import for itself

    async def start(self, command: Sequence[str], environ: Mapping[str, str], seconds: float, most: int | None) -> None:
        """`most` is how many of the agent's first imports may be shared."""
        ours, theirs = socket.socketpair()
        self.template = Template(ours, {})
        given = {name: value for name, value in environ.items() if name not in (*VARYING, inside.IN_PROCESS)}
        try:
            with theirs:
                self._process = await asyncio.create_subprocess_exec(
                    *command,
                    stdin=DEVNULL,
                    stdout=DEVNULL,
                    stderr=DEVNULL,
                    env=given | {inside.WARM: f"{os.getpid()},{theirs.fileno()}"},
                    start_new_session=True,
                    pass_fds=[theirs.fileno()],
                )
            async with asyncio.timeout(seconds):
                statements = most
                while (problem := await self._extend({"statements": statements})) is not None:
                    if statements == 0:
                        raise GoneError
                    steps = problem.get("steps", 0)
                    statements = steps if statements is None else min(steps, statements - 1)
        except (GoneError, OSError, TimeoutError) as error:
            raise NotWarmError("the agent's Python ended or hung before it was ready to fork") from error

    async def _extend(self, asked: Mapping[str, Any]) -> dict[str, Any] | None:
        """Return the problem, if there is one."""
        assert self.template is not None
        found = await self.template.extended(self._asked | dict(asked))
        if isinstance(found, Template):
            self.template.close()
            self.template = found
            return None
        self._leave_out(found)
        return found

    def retire(self, problem: Mapping[str, Any]) -> None:
        """Fork no more runs. Those that have begun go on."""
        self.is_retired = True
        self._leave_out(problem)

    def _leave_out(self, found: Mapping[str, Any]) -> None:
        names = found.get("importing") or [""]
        self._afresh.update(name.partition(".")[0] for name in names)
        if found.get("problem"):
            inner, outer = names[-1] or "the agent", names[0] or "it"
            self._note(f"importing {inner} {found['problem']}, so each run imports {outer} afresh")

    def fits(self, environ: Mapping[str, str]) -> bool:
        """Whether its imports would have gone the same way with these variables."""
        reads = self.template.reads.items() if self.template else ()
        return not self.is_retired and all(environ.get(name) == value for name, value in reads if name not in HOOKS)

    def learn(self, modules: Sequence[str], changed: Sequence[str]) -> None:
        """Have later runs find these modules imported. The run had `changed` these variables, perhaps first."""
        is_idle = not self.is_retired and (self._learning is None or self._learning.done())
        if is_idle and len(self._lacking(modules)) >= _WORTH_IT and self._attempts < _MOST_ATTEMPTS:
            self._asked["varying"] = [*{*self._asked["varying"], *changed}]
            self._learning = asyncio.create_task(self._learn(modules))

    def _lacking(self, modules: Sequence[str]) -> list[str]:
        has = self.template.modules if self.template else set()
        return [name for name in modules if name not in has and name.partition(".")[0] not in self._afresh]

    async def _learn(self, modules: Sequence[str]) -> None:
        with suppress(GoneError):
            while (lacking := self._lacking(modules)) and self._attempts < _MOST_ATTEMPTS:
                self._attempts += 1
                if (problem := await self._extend({"modules": lacking})) is None:
                    return
                culprit = lacking[min(problem.get("steps", 0), len(lacking) - 1)]
                self._afresh.add(culprit.partition(".")[0])

    async def close(self) -> None:
        if self._learning:
            self._learning.cancel()
            await asyncio.wait([self._learning])
        if self.template:
            self.template.close()
        if self._process:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            await self._process.wait()
