"""Passes one response on to the client as it arrives.

The journal always has the response before the client can think that it is whole.
"""

import asyncio
import time
from collections.abc import Callable

from retape.fault_profiles.fault import NO_RESPONSE
from retape.protocols.addresses import Upstreams
from retape.protocols.exchange import Request, Response
from retape.protocols.failures import Failure
from retape.protocols.wire import codings
from retape.proxy.client import Client
from retape.proxy.fetch.capture import Capture
from retape.proxy.fetch.fetcher import Arriving, Fetcher, FetchError, UnrecordableError
from retape.proxy.worker import LARGE, Worker
from retape.sandbox.call import Call, Served, refused
from retape.sandbox.recording import Fetched
from retape.sandbox.refusals.unsupported import answer_too_large
from retape.traces.events import BrokeOff, Events, NeverAnswered, RecordedUnfinished, Refusal, Unreachable

# How long an answer is still recorded after its client has left. An endless stream must end somewhere.
_SECONDS_AFTER_CLIENT_LEFT = 60
_STILL_OPEN = Response(status=200, headers=(("Content-Type", "text/event-stream"),), open=True)


class Relay:
    def __init__(
        self,
        call: Call,
        client: Client,
        keep: Callable[[Fetched], bool],
        worker: Worker,
        upstreams: Upstreams,
        events: Events,
        scrub: Callable[[str], str],
    ) -> None:
        """`keep` takes the response, and says whether it recorded it."""
        self._call, self._client, self._keep, self._worker = call, client, keep, worker
        self._upstreams, self._events, self._scrub = upstreams, events, scrub
        self._so_far = Served("live", NO_RESPONSE, sent=True)

    async def run(self, fetcher: Fetcher, request: Request) -> Served:
        """If the run ends meanwhile, this returns what had arrived, so that the step can still be traced."""
        loop, started = asyncio.get_running_loop(), time.monotonic()
        seconds = 0 if self._call.protocol.leaving_cancels else _SECONDS_AFTER_CLIENT_LEFT
        try:
            async with asyncio.timeout(None) as patience:
                with self._client.on_leaving(lambda: patience.reschedule(loop.time() + seconds)):
                    async with fetcher.fetch(self._call.route.url, request) as arriving:
                        await self._pass_on(arriving, started)
        except asyncio.CancelledError:
            if not self._so_far.response.status:
                self._events.add(NeverAnswered(str(self._call)))
            self._client.drop()
        except TimeoutError:
            return await self._failed(FetchError("it did not answer before the client left", reached=True))
        except UnrecordableError as error:
            return refused(self._call, Refusal("blocked", str(self._call), str(error), error.remedy))
        except FetchError as error:
            return await self._failed(error)
        return self._so_far

    async def _pass_on(self, arriving: Arriving, started: float) -> None:
        call, client = self._call, self._client
        head = arriving.head.but(headers=self._upstreams.linked(arriving.head.headers, call.route.url))
        capture, abandoned = Capture(head, call.protocol, started), client.left.done()
        shown = call.shown(head, self._upstreams).headers

        async def take(*, final: bool = True, broken: bool = False, given_up: bool = False) -> None:
            slow = (call.mode.stores and bool(head.framing)) or len(call.sent.body) + len(capture.body) > LARGE
            await self._worker.do(
                lambda: self._take(Fetched(capture.response(broken=broken), final, abandoned, given_up)), slow=slow
            )

        if arriving.chunks is None:
            await take()
            await client.respond(head.status, shown, b"")
            return

        whole = answered = False
        try:
            await client.start(head.status, shown, arriving.length)
            async for chunk in arriving.chunks:
                last_event = capture.add(chunk)
                whole = arriving.at_end() or len(capture.body) == arriving.length
                answered |= last_event
                if whole or last_event:
                    await take(final=whole)
                await client.write(chunk)
        except asyncio.CancelledError:
            if not whole and not answered and call.protocol.leaving_cancels:
                left_open = Fetched(capture.response().but(open=True), final=True, abandoned=not call.background)
                await self._worker.do(self._take, left_open, slow=call.mode.stores)
            elif not whole:
                await take(broken=not answered, given_up=True)
                if not answered and self._so_far.source == "recorded":
                    self._events.add(RecordedUnfinished(str(call)))
            raise
        except codings.TooLargeError as error:
            refusal = answer_too_large(call, str(error))
            self._so_far = Served(
                "blocked", head.but(broken=True), sent=True, explanation=str(refusal), refusal=refusal
            )
            client.drop()
        except FetchError:
            await take(broken=True)
            self._events.add(BrokeOff(str(call)))
            client.drop()
        else:
            if not whole:
                await take()

    def _take(self, fetched: Fetched) -> None:
        source = "recorded" if self._keep(fetched) else self._so_far.source
        self._so_far = Served(source, fetched.response, fetched=fetched.response, sent=True)

    async def _failed(self, error: FetchError) -> Served:
        call = self._call
        if self._so_far.response.status:  # it ended part way, and is recorded like that
            self._client.drop()
            return self._so_far
        if call.protocol.leaving_cancels and self._client.left.done():
            await self._worker.do(self._take, Fetched(_STILL_OPEN, final=True, abandoned=True), slow=call.mode.stores)
            return self._so_far
        failure = "got no answer, though the request may have arrived, from" if error.reached else "cannot reach"
        where = await self._worker.do(self._scrub, f"{call.route.upstream} at {call.route.base}")
        self._events.add(Unreachable(problem := f"{failure} {where}: {error}"))
        return Served("live", call.protocol.error(Failure(502, f"retape: {problem}")), explanation=problem)
