"""The path of every request, whichever door it came in by."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from retape.fault_profiles.fault import Retry
from retape.fault_profiles.plans import Fired
from retape.protocols.addresses import Route
from retape.protocols.exchange import Request
from retape.proxy.client import Client
from retape.proxy.fetch.fetcher import Fetcher
from retape.proxy.fetch.fetching import Fetching
from retape.proxy.fetch.relay import Relay
from retape.proxy.process.environment import AgentEnvironment
from retape.proxy.turns import Turns
from retape.proxy.within import Within
from retape.proxy.worker import LARGE, Worker
from retape.sandbox.call import UNANSWERED, Call, Door, Served
from retape.sandbox.faults import NO_FAULTS, Draw
from retape.sandbox.run import Run
from retape.sandbox.tracing import is_as_recorded
from retape.traces.summary import Outcome
from retape.traces.trace import Trace

_GRACE_SECONDS = 5


class Pipeline:
    """One run's requests. The run decides, and the pipeline waits and sends.

    While a run is open, everything that uses it goes through `worker`.
    """

    def __init__(self, run: Run, environment: AgentEnvironment) -> None:
        self.run, self.environment = run, environment
        self.final_trace: Trace | None = None  # once the run has ended, if the history needed it
        self.stop_agent: Callable[[], Awaitable[None]] | None = None  # for whoever started the agent to set
        self.worker, self._explainer = Worker(), Worker()
        new_relay = partial(
            Relay, worker=self.worker, upstreams=run.upstreams, events=run.events, scrub=run.scrubber.scrub_text
        )
        self._fetching = Fetching(run.guards, run.recording, run.answer, run.admission.answered, new_relay, self.worker)
        self._turns = Turns(run.recordings, self.worker)
        self.within = Within()
        self._loop = asyncio.get_running_loop()
        self._under_way: set[asyncio.Task[object]] = set()
        self.touch()

    async def _serve(self, wire: Request, route: Route, door: Door, client: Client, fetcher: Fetcher) -> None:
        run, do = self.run, self.worker.do
        call = await self._admit(wire, route, door)
        draw, served = NO_FAULTS, None
        try:
            if not (served := await do(run.refuse, call)):
                draw = await do(run.faults.draw, call)
            if not served and (draw.latency or call.ordered) and not await self._turns.wait(call, draw.latency, client):
                return
            if draw.instead:
                served = await self._strike(call, draw.instead, UNANSWERED)
            if not served:
                served = await do(run.answer, call, slow=len(call.sent.body) > LARGE or call.mode.simulates)
            if not served and not call.mode.fetches:
                served = await self._explainer.do(run.misses.explain, call, slow=True)
            if not served or served.stale:
                fetch = self._fetching.whole if draw.afterwards else self._fetching.passing_on
                stale, served = served, None
                served = await fetch(call, stale, fetcher, client)
            if draw.afterwards and not served.strike:
                served = await self._strike(call, draw.afterwards, served) or served
            if served.refusal:
                served = await do(run.on_miss.apply, call, served)
            if not served.sent:
                await self._send(call, served, client)
        finally:
            await self._finish(call, draw, served or UNANSWERED)

    async def _admit(self, wire: Request, route: Route, door: Door) -> Call:
        admit, do = self.run.admission.admit, self.worker.do
        slow = len(wire.body) > LARGE or bool(wire.header("content-encoding"))
        call = await do(admit, wire, route, door, slow, slow=slow) or await do(
            admit, wire, route, door, True, slow=True
        )
        assert call is not None
        if self.run.recording.holds_secret:
            await do(self.run.recording.purge, slow=True)
        return call

    async def _strike(self, call: Call, candidates: Sequence[Fired], served: Served) -> Served | None:
        # Work on a true answer can be slow even if it is small: the first fake value has to load Faker.
        return await self.worker.do(self.run.faults.strike, call, candidates, served, slow=served is not UNANSWERED)

    async def _send(self, call: Call, served: Served, client: Client) -> None:
        if self.run.on_miss.stopped and self.stop_agent:
            await self.stop_agent()  # first, so that it does not act on the error
        shown, strike = call.shown(served.response, self.run.upstreams), served.strike
        if not strike or strike.fault.effect.retry is not Retry.IF_CLIENT_LEFT:
            await client.play(shown)
            return
        # It is held first, because the retry of a client that gives up may be handled before `play` returns.
        await self.worker.do(self.run.withheld.hold, call, strike.unharmed, client.left.done)
        if await client.play(shown):
            await self.worker.do(self.run.withheld.delivered, call)

    async def _finish(self, call: Call, draw: Draw, served: Served) -> None:
        response = served.strike.unharmed.response if served.strike else served.response
        to_scrub = (len(response.body) > LARGE or (served.fetched and response.framing)) and not is_as_recorded(served)
        await self.worker.do(self.run.finish, call, draw, served, slow=bool(to_scrub) or len(call.sent.body) > LARGE)
        if self.run.recording.holds_secret:
            await self.worker.do(self.run.recording.purge, slow=True)

    async def handle(self, wire: Request, route: Route, door: Door, client: Client, fetcher: Fetcher) -> None:
        """`wire` is the request as it came in, perhaps compressed."""
        task = asyncio.current_task(self._loop)
        assert task is not None
        self._under_way.add(task)
        try:
            await self._serve(wire, route, door, client, fetcher)
        finally:
            self._under_way.discard(task)
            self.touch()

    async def trace(self, outcome: Outcome | None = None) -> Trace:
        """The trace of a run that has ended with this `outcome`, or else of the run so far."""
        if outcome and self.final_trace:
            return self.final_trace
        return await self.worker.do(lambda: self.run.trace(outcome or self.run.verdict()), slow=True)

    def touch(self) -> None:
        self._used = time.monotonic()

    def idle_for(self) -> float:
        return 0 if self._under_way else time.monotonic() - self._used

    async def drain(self) -> None:
        """Give the calls under way a moment to finish, then stop them. What had arrived stays recorded."""
        if self._under_way:
            await asyncio.wait(self._under_way, timeout=_GRACE_SECONDS)
        await self._work_done()  # only a call that waits for the network or a timer is stopped
        if tasks := list(self._under_way):
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        await self._work_done()
        self._explainer.close()

    async def _work_done(self) -> None:
        while self.worker.pending or self._explainer.pending:
            await asyncio.sleep(0.005)
