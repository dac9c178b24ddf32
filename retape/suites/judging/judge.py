"""Putting a question to each judge. The calls are recorded like any other, in runs and a cassette of their own."""

import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace
from typing import Any, TypeVar

import aiohttp
from msgspec import structs

from retape.base.json_values import at, parse_json
from retape.config import JUDGE_UPSTREAM, Limits, PanelJudge, Pin
from retape.errors import RetapeError
from retape.fault_profiles.profiles import Profile
from retape.protocols.addresses import public_urls
from retape.protocols.providers.provider import DUMMY_KEY
from retape.proxy.runs import Runs
from retape.sandbox.modes import Modes
from retape.sandbox.run import Run
from retape.sandbox.settings import Settings

NAME = "judge"
V = TypeVar("V")


class NoVerdictError(Exception):
    """A judge gave no verdict, which says nothing about the agent."""


def is_judge(upstream: str) -> bool:
    return bool(JUDGE_UPSTREAM.fullmatch(upstream))


def upstreams(settings: Settings) -> set[str]:
    """The names that `--mode` may give for the judges."""
    names = {NAME, *(member.upstream for member in settings.config.judge.members)}
    for name in sorted(names):
        if settings.modes.of(name).simulates:
            raise RetapeError(f"--mode {name}=simulate would pass off old scores for those of an edited rubric")
    return names


def settings_of(agent: Settings) -> Settings:
    """The agent's settings, without anything that was meant for the agent alone."""
    config = agent.config
    mocks = tuple(mock for mock in config.mocks if is_judge(mock.when.upstream or ""))
    own_modes = {name: mode for name, mode in agent.modes.named.items() if is_judge(name)}
    return replace(
        agent,
        cassette=agent.cassette.with_suffix(".judge.yaml"),
        cassette_optional=True,
        config=structs.replace(config, mocks=mocks, state={}, pin=Pin(), limits=Limits()),
        modes=Modes(own_modes.pop(NAME, agent.modes.default), own_modes),
        unchecked_modes=True,
        faults=None,
        profile=Profile(),
        seed=0,
        trial=None,
        fail_on=frozenset(),
        on_miss=None,
        world=None,
        intercept=False,
        in_process=False,
        base_urls=True,
    )


class Judge:
    """The whole panel, which is often one model."""

    def __init__(self, runs: Runs, settings: Settings, rubric: dict[str, str], samples: int) -> None:
        self._runs, self._settings, self.rubric, self._samples = runs, settings, rubric, samples
        self.runs: list[Run] = []
        self._shared: Run | None = None

    @property
    def dimensions(self) -> str:
        return "\n".join(f"- {name}: {meaning}" for name, meaning in self.rubric.items())

    async def ask(self, instructions: str, material: str, read: Callable[[Any], V]) -> dict[str, list[V]]:
        """Each judge's verdicts, one for each sample. `read` raises ValueError, with what a reply lacks.

        The others are still asked when one gives no verdict, so that a recording keeps what they said.
        """
        messages = [{"role": "system", "content": instructions}, {"role": "user", "content": material}]
        members, verdicts, silent = self._settings.config.judge.members, {}, []
        for member in members:
            try:
                verdicts[str(member)] = await self._ask_one(member, messages, read)
            except NoVerdictError as error:
                silent.append(f"the judge {member} {error}" if members[1:] else f"the judge {error}")
        if silent:
            raise NoVerdictError("\n".join(silent))
        return verdicts

    async def _ask_one(self, member: PanelJudge, messages: list[dict[str, str]], read: Callable[[Any], V]) -> list[V]:
        async with nullcontext(self._shared) if self._shared else self._run() as run:
            environ, upstream = self._settings.environ, member.upstream
            own = environ.get(f"{upstream.upper().replace('-', '_')}_API_KEY")
            # OpenAI's key goes only where the agent would have sent it.
            usual = environ.get("OPENAI_API_KEY") if run.upstreams.urls.get(upstream) == self._openai else None
            headers = {"Authorization": f"Bearer {own or usual or DUMMY_KEY}"}
            url = f"{self._runs.url}/_run/{run.id}/{upstream}/chat/completions"
            body = {"model": member.model, "messages": messages}
            samples: list[V] = []
            try:
                for _ in range(self._samples):
                    async with aiohttp.request("POST", url, json=body, headers=headers) as response:
                        samples.append(_verdict(response.status, await response.read(), read))
            except (aiohttp.ClientError, TimeoutError) as error:
                raise NoVerdictError(f"did not answer ({type(error).__name__})") from error
            except NoVerdictError as error:
                raise NoVerdictError(run.scrubber.scrub_text(str(error))) from error
            return samples

    @asynccontextmanager
    async def in_one_run(self) -> AsyncIterator[None]:
        """For many questions that all differ. A run for each would load and save the whole cassette each time."""
        async with self._run() as self._shared:
            try:
                yield
            finally:
                self._shared = None

    @asynccontextmanager
    async def _run(self) -> AsyncIterator[Run]:
        pipeline = await self._runs.start(replace(self._settings, fallback_urls={NAME: self._openai}))
        self.runs.append(pipeline.run)
        succeeded = False
        try:
            yield pipeline.run
            succeeded = True
        finally:
            outcome = await self._runs.end(pipeline, succeeded=succeeded)
        if outcome.error:
            raise RetapeError(outcome.error)

    @property
    def _openai(self) -> str:
        return self._settings.urls.get("openai", public_urls()["openai"]).rstrip("/")


def _verdict(status: int, body: bytes, read: Callable[[Any], V]) -> V:
    reply = parse_json(body)
    if status != 200:
        raise NoVerdictError(f"answered {status}: {at(reply, 'error', 'message') or body[:200]!s}")
    text = str(at(reply, "choices", 0, "message", "content"))
    try:
        return read(parse_json(found[0]) if (found := re.search(r"\{.*\}", text, re.DOTALL)) else None)
    except ValueError as lack:
        raise NoVerdictError(f"gave no {lack}: {text[:200]!r}") from lack
