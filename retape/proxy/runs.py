"""The runs that a gateway has open."""

import asyncio
import os
from collections import deque
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit
from weakref import WeakValueDictionary

from retape.cassettes.cassette import Cassette
from retape.errors import RetapeError
from retape.proxy.doors.mitm.interceptor import Interceptor
from retape.proxy.doors.tls import certificates
from retape.proxy.doors.tls.certificates import Certificate
from retape.proxy.fetch.connections import UpstreamClient
from retape.proxy.pipeline import Pipeline
from retape.proxy.process.environment import AgentEnvironment
from retape.sandbox.refusals import unsupported
from retape.sandbox.run import Run, open_cassette
from retape.sandbox.settings import Settings
from retape.traces import history
from retape.traces.history_tables import About
from retape.traces.summary import Outcome

MAX_OPEN = 10_000
_IDLE_CASSETTES = 8  # kept in memory for the next run
_HANDSHAKE_SECONDS = 0.25  # how long the end of a run waits to hear that a client has rejected the certificate


class TooManyRunsError(RetapeError):
    pass


class Runs:
    def __init__(self) -> None:
        self.network = UpstreamClient()
        self.open: dict[str, Pipeline] = {}
        self.certificates: dict[str, Certificate] = {}  # by run
        self.handshakes: dict[asyncio.Future[None], Pipeline] = {}  # TLS connections that have brought no request yet
        # Names that stand for any of several runs, each with what tells the run by the client's port.
        self.aliases: dict[str, Callable[[int], str | None]] = {}
        self._defaults: list[Pipeline] = []  # the latest takes the requests that name no run
        self._cassettes: WeakValueDictionary[tuple[Path, str], Cassette] = WeakValueDictionary()
        self._recent: deque[Cassette] = deque(maxlen=_IDLE_CASSETTES)  # the others last while a run has them
        self._loading, self._intercepting = asyncio.Lock(), asyncio.Lock()
        self._interceptor: Interceptor | None = None
        self.url = ""  # the gateway's

    @property
    def default(self) -> Pipeline | None:
        return self.select(None)

    def select(self, run: str | None) -> Pipeline | None:
        if run is not None:
            return self.open.get(run)
        return self._defaults[-1] if self._defaults else None

    def meant(self, name: str | None, client_port: int) -> str | None:
        """The id of the run that a request names."""
        if name not in self.aliases:
            return name
        if run := self.aliases[name](client_port):
            return run
        for pipeline in self.open.values():  # it is a request of one of them, and must not go unnoticed
            pipeline.worker.soon(pipeline.run.tracer.block, unsupported.UNTRACEABLE)
        return name

    async def interceptor(self) -> Interceptor:
        """One serves every run, from when the first needs it."""
        loop = asyncio.get_running_loop()

        def distrusted(run: str, authority: str) -> None:
            if pipeline := self.open.get(run):
                refusal = unsupported.distrusted(authority)
                loop.call_soon_threadsafe(lambda: pipeline.worker.soon(pipeline.run.tracer.block, refusal))

        async with self._intercepting:
            self._interceptor = self._interceptor or await asyncio.to_thread(Interceptor, self.url, distrusted)
            return self._interceptor

    async def close(self) -> None:
        await self.network.close()
        if self._interceptor:
            await self._interceptor.stop()

    async def start(self, settings: Settings, *, default: bool = False) -> Pipeline:
        if len(self.open) >= MAX_OPEN:
            raise TooManyRunsError(f"{MAX_OPEN:,} runs are open already. End each run once it is done.")
        if settings.world:
            await asyncio.to_thread(lambda: settings.loaded_world)
        cassette = await self._cassette(settings)
        trust = (await self.interceptor()).variables(settings.environ) if settings.intercept else {}
        run = Run(settings, cassette)
        recorded = cassette.header.upstreams
        run.upstreams.include_former({name: recorded[name] for name in recorded if settings.modes.of(name).replays})
        if not settings.intercept and (certificate := await asyncio.to_thread(_certificate, run)):
            self.certificates[run.id], trust = certificate, certificate.variables
        environment = AgentEnvironment(run.id, run.providers, trust)
        pipeline = self.open[run.id] = Pipeline(run, environment)
        if default:
            self._defaults.append(pipeline)
        return pipeline

    async def end(self, pipeline: Pipeline, *, succeeded: bool, expects_traffic: bool = False) -> Outcome:
        del self.open[pipeline.run.id]
        if pipeline in self._defaults:
            self._defaults.remove(pipeline)
        self.certificates.pop(pipeline.run.id, None)
        if handshakes := [each for each, owner in self.handshakes.items() if owner is pipeline]:
            for late in (await asyncio.wait(handshakes, timeout=_HANDSHAKE_SECONDS))[1]:
                late.cancel()
        await pipeline.drain()

        def finish() -> Outcome:
            run = pipeline.run
            outcome = run.conclude(succeeded=succeeded, expects_traffic=expects_traffic)
            # An agent that fails before its first request must be found in the history too.
            matters = len(run.steps) or run.settings.trial or (expects_traffic and not succeeded)
            if matters and len(run.steps) <= history.MAX_STEPS and run.steps.body_bytes <= history.MAX_ITEM_BYTES:
                pipeline.final_trace, trial = run.trace(outcome), run.settings.trial
                about = About(*trial, succeeded=None) if trial else About(None, run.settings.seed, succeeded)
                history.keep_run(pipeline.final_trace, about)
            return outcome

        try:
            return await pipeline.worker.do(finish, slow=True)
        finally:
            pipeline.worker.close()

    async def expire(self, seconds: float, spared: Pipeline, report: Callable[[Run, Outcome], None]) -> None:
        """For ever: end the runs that nobody has used for that long. Nobody says that they succeeded."""
        while True:
            await asyncio.sleep(min(seconds / 2, 30))
            for pipeline in list(self.open.values()):
                is_owned = pipeline is spared or pipeline.stop_agent  # whoever asks its agent will end it
                if not is_owned and pipeline.run.id in self.open and pipeline.idle_for() > seconds:
                    report(pipeline.run, await asyncio.shield(self.end(pipeline, succeeded=False)))

    async def _cassette(self, settings: Settings) -> Cassette:
        """Runs that only read a cassette share one copy. One that adds to it must not show them that."""
        if settings.modes.some.stores or not settings.cassette.exists():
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


def _certificate(run: Run) -> Certificate | None:
    """None if it cannot be kept. HTTPS to an upstream is then treated like HTTPS to any other host."""
    origins = run.upstreams.origins
    hosts = [urlsplit(f"//{each}").hostname or "" for each in origins if origins[each].startswith("https:")]
    try:
        return certificates.for_hosts(hosts, run.settings.environ) if os.name == "posix" else None
    except (OSError, RetapeError):
        return None
