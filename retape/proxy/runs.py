"""The runs that a gateway has open."""

import asyncio
from collections import deque
from collections.abc import Callable
from pathlib import Path
from weakref import WeakValueDictionary

from retape.cassettes.cassette import Cassette
from retape.errors import RetapeError
from retape.proxy.doors.mitm.interceptor import Interceptor
from retape.proxy.fetch.connections import UpstreamClient
from retape.proxy.pipeline import Pipeline
from retape.sandbox import tracing
from retape.sandbox.outcome import Outcome, conclude
from retape.sandbox.refusals import misses
from retape.sandbox.run import Run, open_cassette
from retape.sandbox.settings import Settings

MAX_OPEN = 10_000
_IDLE_CASSETTES = 8  # kept in memory for the next run


class TooManyRunsError(RetapeError):
    pass


class Runs:
    def __init__(self) -> None:
        self.network = UpstreamClient()
        self.open: dict[str, Pipeline] = {}
        self._defaults: list[Pipeline] = []  # the latest takes the requests that name no run
        self._cassettes: WeakValueDictionary[tuple[Path, str], Cassette] = WeakValueDictionary()
        self._recent: deque[Cassette] = deque(maxlen=_IDLE_CASSETTES)  # the others last while a run has them
        self._loading, self._intercepting = asyncio.Lock(), asyncio.Lock()
        self._interceptor: Interceptor | None = None
        self.url = ""  # the gateway's

    @property
    def default(self) -> Pipeline | None:
        return self._defaults[-1] if self._defaults else None

    def select(self, run: str | None) -> Pipeline | None:
        return self.default if run is None else self.open.get(run)

    async def interceptor(self) -> Interceptor:
        """One serves every run, from when the first needs it."""
        loop = asyncio.get_running_loop()

        def distrusted(run: str, authority: str) -> None:
            if pipeline := self.open.get(run):
                loop.call_soon_threadsafe(pipeline.run.block, misses.distrusted(authority))

        async with self._intercepting:
            self._interceptor = self._interceptor or await asyncio.to_thread(Interceptor, self.url, distrusted)
            return self._interceptor

    async def close(self) -> None:
        await self.network.close()
        if self._interceptor:
            await self._interceptor.stop()

    def _add(self, run: Run, *, default: bool = False) -> Pipeline:
        pipeline = self.open[run.id] = Pipeline(run, self.network)
        if default:
            self._defaults.append(pipeline)
        return pipeline

    async def start(self, settings: Settings, *, default: bool = False) -> Pipeline:
        if len(self.open) >= MAX_OPEN:
            raise TooManyRunsError(f"{MAX_OPEN:,} runs are open already. End each run once it is done.")
        cassette = await self._cassette(settings)
        trust = (await self.interceptor()).variables(settings.environ) if settings.intercept else {}
        pipeline = self._add(Run(settings, cassette), default=default)
        pipeline.trust = trust
        return pipeline

    async def end(self, pipeline: Pipeline, *, succeeded: bool, expects_traffic: bool = False) -> Outcome:
        del self.open[pipeline.run.id]
        if pipeline in self._defaults:
            self._defaults.remove(pipeline)
        await pipeline.drain()

        def finish() -> Outcome:
            outcome = conclude(pipeline.run, succeeded=succeeded, expects_traffic=expects_traffic)
            pipeline.final_trace = tracing.remember(pipeline.run, outcome)
            return outcome

        return await asyncio.to_thread(finish)  # saving a large cassette must not stall the other runs

    async def expire(self, seconds: float, spared: Pipeline, report: Callable[[Run, Outcome], None]) -> None:
        """For ever: end the runs that nobody has used for that long. Nobody says that they succeeded."""
        while True:
            await asyncio.sleep(min(seconds / 2, 30))
            for pipeline in list(self.open.values()):
                if pipeline is not spared and pipeline.run.id in self.open and pipeline.idle_for() > seconds:
                    report(pipeline.run, await asyncio.shield(self.end(pipeline, succeeded=False)))

    async def _cassette(self, settings: Settings) -> Cassette:
        """Runs that only read a cassette share one copy. One that adds to it must not show them that."""
        if settings.modes.any("auto", "record") or not settings.cassette.exists():
            return await asyncio.to_thread(open_cassette, settings)
        key = (settings.cassette.absolute(), settings.keys.fingerprint)
        async with self._loading:
            cassette = self._cassettes.get(key)
            if cassette is None or cassette.outdated:
                cassette = await asyncio.to_thread(open_cassette, settings)
            self._cassettes[key] = cassette
            if cassette not in self._recent:
                self._recent.append(cassette)
        return cassette
