"""The path of every request, whichever door it came in by."""

import asyncio
import time
from typing import Any

from retape.base import files
from retape.cassettes.scrubbing import tokens
from retape.fault_profiles.fault import Effect
from retape.fault_profiles.plans import Fired
from retape.protocols.addresses import Route
from retape.protocols.exchange import Request, without
from retape.protocols.wire import codings
from retape.proxy.client import Client, Nobody
from retape.proxy.fetch.connections import UpstreamClient
from retape.proxy.fetch.relay import relay
from retape.proxy.redirects import Redirects
from retape.sandbox.call import Call, Door
from retape.sandbox.run import Run

_GRACE_SECONDS = 5
_POLL_SECONDS = 0.02


class Pipeline:
    """One run's requests."""

    def __init__(self, run: Run, network: UpstreamClient) -> None:
        self.run, self._network = run, network
        self.trust: dict[str, str] = {}  # the variables that make clients trust the interceptor
        self.final_trace: dict[str, Any] | None = None  # if the history has had it made already
        self._redirects = Redirects()
        self._under_way: set[asyncio.Task[object]] = set()
        self.touch()

    async def handle(self, wire: Request, route: Route, door: Door, client: Client) -> None:
        """`wire` is the request as it came in, perhaps compressed."""
        plain = _decompressed(wire := self._redirects.arriving(wire))
        plain.check_depth()
        call = self.run.admit(plain, route, door)
        if call.sent is not plain:  # it was pinned
            wire = call.sent
        task = asyncio.current_task()
        assert task is not None
        self._under_way.add(task)
        try:
            if not self.run.within_limits(call):
                await client.play(call.response)
                return
            fired = self.run.draw(call)
            self.run.chaos.delay(call, fired)
            if call.latency and not await client.wait(call.latency):
                return
            strikes = [each for each in fired if each.fault.effect is not Effect.DELAYS]
            if strikes:
                await self._answer_with_faults(call, strikes, wire, client)
            elif not self.run.answer(call) and await self._fetch(call, wire, client):
                return  # it was relayed as it arrived
            slowed = call.fault is not None and call.fault.effect is Effect.SLOWS
            if slowed:  # beforehand, since the retry of a client that gives up may be handled before this wakes
                self.run.chaos.withhold(call, once=client.left.done)
            if await client.play(self.run.shown(call, call.response)) and slowed:
                self.run.chaos.delivered(call)
        finally:
            self._redirects.leaving(call, self.run.upstreams)
            self.run.finish(call)
            self._under_way.discard(task)
            self.touch()

    def touch(self) -> None:
        self._used = time.monotonic()

    def idle_for(self) -> float:
        return 0 if self._under_way else time.monotonic() - self._used

    async def _answer_with_faults(self, call: Call, strikes: list[Fired], wire: Request, client: Client) -> None:
        """The first fault that applies wins. The true answer is sought, whole, only once a fault needs it."""
        for fired in strikes:
            if fired.fault.effect is not Effect.REPLACES and call.source == "fault":
                if not self.run.answer(call) and await self._fetch(call, wire, Nobody(client.left)):
                    # The time to fetch it has passed already.
                    call.response = call.response.but(wait=0, gaps=(), sizes=())
                if call.refusal:
                    return
            if self.run.chaos.strike(call, fired):
                return

    async def _fetch(self, call: Call, wire: Request, client: Client) -> bool:
        """Return False if the client has yet to be sent `call.response`."""
        wire = tokens.without_stale_cookies(wire)
        if call.mode != "auto" or call.renews:
            return await relay(self.run, call, wire, self._network, client)
        # Of the runs that lack this answer, in any process, one fetches it and the others wait for it.
        with self.run.tape.fetching(call) as lock:
            while True:
                with files.locked(lock, wait=False) as mine:
                    if mine:
                        self.run.tape.catch_up(call)
                        return not self.run.answer(call) and await relay(self.run, call, wire, self._network, client)
                await asyncio.sleep(_POLL_SECONDS)

    async def drain(self) -> None:
        """Give what is under way a moment to finish, then stop it. What had arrived stays recorded."""
        for patient in (True, False):
            if tasks := list(self._under_way):
                for task in [] if patient else tasks:
                    task.cancel()
                await asyncio.wait(tasks, timeout=_GRACE_SECONDS)


def _decompressed(wire: Request) -> Request:
    coding = wire.header("content-encoding")
    body = codings.decompress(wire.body, coding) if coding else None
    return wire if body is None else wire.but(body=body, headers=without(wire.headers, {"content-encoding"}))
