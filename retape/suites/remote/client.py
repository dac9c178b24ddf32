"""The agent's side: it starts the agent whenever the server has a question."""

import asyncio
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import aiohttp
import msgspec

from retape import inside
from retape.base import files
from retape.base.json_values import at, parse_json
from retape.cassettes.scrubbing.scrubber import SALT_VARIABLE
from retape.errors import RetapeError
from retape.inside import children
from retape.proxy.fetch import connections
from retape.sandbox import provider_env
from retape.suites import agents, finding, loading
from retape.suites.packs import archive, code
from retape.suites.remote import messages
from retape.suites.remote.messages import SWEEPS, TRIALS
from retape.suites.remote.own_secrets import OwnSecrets
from retape.suites.remote.relay import Relay
from retape.suites.trial import Plan, TrialOutput, scenario_seed
from retape.traces import history
from retape.traces.events import IdleRules, Notice
from retape.traces.history_tables import About
from retape.traces.shared_warnings import Warned


class FromServer(Notice, frozen=True):
    wording = "{text}"
    text: str


def scenario_texts(paths: Iterable[Path]) -> dict[str, str]:
    """The scenarios that are on this machine, under the names that they would have in the server's folder."""
    texts: dict[str, str] = {}
    for path in filter(is_here, paths):
        whole = path.resolve()
        top = Path.cwd() if whole.is_relative_to(Path.cwd()) else whole.parent
        found = {file.relative_to(top).as_posix(): files.text(file) for file in finding.scenario_files(whole)}
        if not found:
            raise RetapeError(f"there is no scenario in {path}")
        texts |= found
    return texts


def is_here(path: Path) -> bool:
    return path.exists() and not archive.is_pack(path)


class Client:
    def __init__(self, server: str, token: str, plan: Plan, paths: Sequence[Path]) -> None:
        self._server, self._plan, self._paths = server.rstrip("/"), plan, paths
        self._headers = {"Authorization": f"Bearer {token}"}
        self._relay = Relay(server) if plan.isolate else None
        self._secrets = OwnSecrets(provider_env.environment())
        self._sweep = ""

    async def open(self, asked: messages.NewSweep) -> messages.Sweep:
        opened: messages.Sweep = await self._send("POST", SWEEPS, asked, messages.Sweep)
        self._sweep, self._seeds = opened.id, asked.seeds
        return opened

    async def perform(self, listed: messages.Listed) -> TrialOutput:
        new = messages.NewTrial(self._sweep, listed.number, self._relay.url if self._relay else None)
        step = await self._send("POST", TRIALS, new, messages.Step)
        while not isinstance(step, messages.Done):
            path = f"{TRIALS}/{step.trial}"
            try:
                reply = await (self._ask(step) if isinstance(step, messages.Ask) else self._check(step))
            except (asyncio.CancelledError, RetapeError):
                with suppress(RetapeError, TimeoutError):
                    await asyncio.wait_for(self._send("DELETE", path, None, Any), 10)
                raise
            step = await self._send("POST", path, self._secrets.reply(reply), messages.Step)
        step = self._secrets.removed_from(step)
        result = step.result
        await asyncio.to_thread(history.keep_run, step.trace, About(result.id, result.seed, succeeded=None))
        notices: list[Notice] = [*map(FromServer, step.warnings), IdleRules(tuple(step.idle_rules))]
        return TrialOutput(result, step.trace, [], {}, Warned(notices, set(step.busy_rules)), [])

    async def _ask(self, step: messages.Ask) -> agents.AgentReply:
        plan, question = self._plan, agents.Question(step.id, step.input, step.history)
        if plan.agent_url:
            return await agents.ask_url(plan.agent_url, question, step.env, step.seconds)
        withheld = ("RETAPE_TOKEN", SALT_VARIABLE, inside.IN_PROCESS)
        own = {name: value for name, value in os.environ.items() if name not in withheld}
        # The server knows only its own PYTHONPATH and NODE_OPTIONS.
        environ = own | step.env | children.loading(own)
        return await agents.ask_command(plan.command, question, environ, step.seconds, self._relay)

    async def _check(self, step: messages.Check) -> agents.AgentReply:
        if step.command not in self._own_checks(step.id):
            raise RetapeError(f"{self._server} asked for a check that {step.id} does not have here. It was not run.")
        return await agents.run_check(step.command, step.trace, step.answer, self._plan.timeout, Path())

    def _own_checks(self, id: str) -> list[list[str]]:
        found = (file for path in filter(is_here, self._paths) for file in finding.scenario_files(path))
        scenarios = (loading.scenario_of(entry) for file in found for entry in finding.entries(file))
        own = [each for each in scenarios if str(each.id) == id]
        return [
            check
            for each in own
            for seed in self._seeds
            for check in code.checks(each.variant(scenario_seed(id, seed)))
        ]

    async def _send(self, method: str, path: str, body: object, kind: Any) -> Any:
        data, unlimited = msgspec.json.encode(body), aiohttp.ClientTimeout(sock_connect=30)
        try:
            request = aiohttp.request(method, self._server + path, data=data, headers=self._headers, timeout=unlimited)
            async with request as response:
                answer = await response.read()
            if response.ok:
                return msgspec.json.decode(answer, type=kind)
        except (aiohttp.ClientError, TimeoutError, ValueError, msgspec.DecodeError) as error:
            raise RetapeError(f"no `retape serve` answers at {self._server}: {connections.reason(error)}") from error
        if response.status == 401:
            raise RetapeError(f"{self._server} does not take this token. Set RETAPE_TOKEN to the server's.")
        message = at(parse_json(answer), "error", "message") or f"it answered {response.status}"
        raise RetapeError(f"{self._server}: {message}" + " Upgrade its retape." * (response.status == 404))
