"""The pipeline's stage for a call that no source answered, in a mode that lets the upstream answer."""

import asyncio
from collections import Counter
from collections.abc import Callable
from functools import partial

from retape.base import files
from retape.protocols.exchange import Response
from retape.proxy.client import Client, Nobody
from retape.proxy.fetch.fetcher import Fetcher
from retape.proxy.fetch.relay import Relay
from retape.proxy.worker import LARGE, Worker
from retape.sandbox.call import Call, Served
from retape.sandbox.recording import Fetched, Recording
from retape.sandbox.refusals.guards import Guards

_POLL_SECONDS = 0.02
NewRelay = Callable[[Call, Client, Callable[[Fetched], bool]], Relay]


class Fetching:
    def __init__(
        self,
        guards: Guards,
        recording: Recording,
        answer: Callable[[Call], Served | None],
        answered: Callable[[Call, Response], None],
        new_relay: NewRelay,
        worker: Worker,
    ) -> None:
        """`answer` asks the run's sources. They are asked again if another run may have fetched the same thing.

        `answered` is told of an answer before the client can think it whole, and so before its next request.
        """
        self._guards, self._recording, self._answer = guards, recording, answer
        self._answered, self._new_relay, self._do = answered, new_relay, worker.do
        self._under_way: Counter[str] = Counter()  # by request

    async def passing_on(self, call: Call, stale: Served | None, fetcher: Fetcher, client: Client) -> Served:
        """Fetch the answer, and send it to the client as it arrives. `stale` is the recording that it renews."""
        if refusal := await self._do(self._guards.check, call, slow=len(call.sent.body) > LARGE):
            return refusal
        if stale or not call.mode.fills_gaps:
            return await self._relay(call, stale, fetcher, client)
        self._under_way[call.id] += 1
        try:
            return await self._once_for_all_runs(call, self._under_way[call.id] - 1, fetcher, client)
        finally:
            self._under_way -= Counter([call.id])

    async def whole(self, call: Call, stale: Served | None, fetcher: Fetcher, client: Client) -> Served:
        """Fetch all of the answer and send nothing yet, so that a fault can work on it."""
        served = await self.passing_on(call, stale, fetcher, Nobody(client.left))
        if not served.sent:
            return served
        if (task := asyncio.current_task()) and task.cancelling():  # the run has ended
            client.drop()
            return served
        return served.but(sent=False, response=served.response.but(wait=0, gaps=(), sizes=()))  # that time has passed

    async def _once_for_all_runs(self, call: Call, ahead: int, fetcher: Fetcher, client: Client) -> Served:
        """Of the runs that lack this answer, in any process, one fetches it and the others wait for it."""
        lock = await self._do(self._recording.lock_for, call, ahead)
        while True:
            with files.locked(lock, wait=False) as mine:
                if mine:
                    call, served = await self._do(self._answer_again, call, slow=True)
                    return served if served and not served.stale else await self._relay(call, served, fetcher, client)
            await asyncio.sleep(_POLL_SECONDS)

    def _answer_again(self, call: Call) -> tuple[Call, Served | None]:
        call = self._recording.catch_up(call)
        return call, self._answer(call)

    async def _relay(self, call: Call, stale: Served | None, fetcher: Fetcher, client: Client) -> Served:
        recording = self._recording
        keep = partial(recording.renew, stale.entry) if stale and stale.entry else partial(recording.keep, call)

        def take(fetched: Fetched) -> bool:
            self._answered(call, fetched.response)
            return keep(fetched)

        return await self._new_relay(call, client, take).run(fetcher, await self._do(self._guards.outgoing, call))
