"""Starts each run of a sweep from a warm process, or afresh where that is not safe."""

import asyncio
import secrets
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import IO

from retape import inside
from retape.proxy.process import owners
from retape.proxy.runs import Runs
from retape.suites import agents
from retape.suites.warm import commands
from retape.suites.warm.commands import NotWarmError
from retape.suites.warm.lineage import HOOKS, Lineage
from retape.suites.warm.template import Forked, GoneError, OutdatedError

_MOST_LINEAGES = 4  # scenarios may differ in a variable that an import reads, such as a dummy key


class Forking:
    """A client that was built on import has one address in every run. That names `alias` in place of a run's id."""

    def __init__(self, command: Sequence[str], runs: Runs, seconds: float, say: Callable[[str], None]) -> None:
        self._command, self._seconds = command, seconds
        self._say = cache(lambda text: say(f"--warm: {text}"))  # so each is said once
        self._alias = secrets.token_hex(12)
        self._lineages: list[Lineage] = []
        self._starting = asyncio.Lock()
        self._is_cold = False
        self._most_imports: int | None = None  # the next one uses a file that changes
        self._running: dict[int, str] = {}  # each run, by the process that leads its session
        runs.aliases[self._alias] = lambda port: self._running.get(owners.session_of(port, list(self._running)) or 0)

    async def ask(
        self, question: agents.Question, environ: dict[str, str], run: str, seconds: float
    ) -> agents.AgentReply:
        shared = {name: value if name in HOOKS else value.replace(run, self._alias) for name, value in environ.items()}
        lineage, started = await self._lineage(shared), list[Forked]()

        async def fork(variables: Mapping[str, str], streams: Sequence[IO[bytes]]) -> Forked | None:
            if not (lineage and lineage.fits(shared) and (template := lineage.template)):
                return None
            # The agent sees one address, so that it reads the same wherever it turns up in a prompt.
            read = (value or "" for name, value in template.reads.items() if name not in HOOKS)
            own = {name: value for name, value in variables.items() if environ.get(name) != value}
            try:
                started.append(
                    await template.fork(
                        shared | own if any(self._alias in each for each in read) else variables, streams
                    )
                )
            except OutdatedError as outdated:
                lineage.retire(outdated.problem)
                self._most_imports = outdated.problem["steps"]
            except GoneError:
                self._say("the warm process has ended, so each run starts afresh")
            else:
                self._running[started[0].pid] = run
                return started[0]
            return None

        try:
            reply = await agents.ask_command(self._command, question, environ, seconds, None, fork)
        finally:
            for each in started:
                del self._running[each.pid]
        if lineage and started and "modules" in (report := started[0].report):
            lineage.learn(report["modules"], report["changed"])
        answer, problem = (text.replace(self._alias, run) for text in (reply.answer, reply.problem))
        return reply._replace(answer=answer, problem=problem)

    async def _lineage(self, environ: Mapping[str, str]) -> Lineage | None:
        in_process = inside.IN_PROCESS in environ
        async with self._starting:
            fitting = (each for each in self._lineages if each.in_process == in_process and each.fits(environ))
            if self._is_cold or (lineage := next(fitting, None)):
                return None if self._is_cold else lineage
            if sum(not each.is_retired for each in self._lineages) == _MOST_LINEAGES:
                self._say("the agent's imports read variables that differ between scenarios, so some runs start afresh")
                return None
            try:
                self._lineages.append(
                    lineage := Lineage(commands.target(self._command), in_process=in_process, note=self._say)
                )
                await lineage.start(self._command, environ, self._seconds, self._most_imports)
            except NotWarmError as why:
                self._is_cold = True
                self._say(f"each run starts afresh, because {why}")
                return None
            return lineage

    async def close(self) -> None:
        for lineage in self._lineages:
            await lineage.close()
