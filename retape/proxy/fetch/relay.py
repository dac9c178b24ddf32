"""Fetches a call from its upstream, and passes the response on as it arrives.

Invariant: the run has the response, and so the journal has it, before the client can think it whole.
"""

import asyncio
import time
from base64 import b64encode
from urllib.parse import unquote, urlsplit

import aiohttp

from retape.errors import RetapeError
from retape.protocols.exchange import Request, Response, without
from retape.protocols.failures import Failure
from retape.protocols.wire import codings
from retape.proxy.client import Client
from retape.proxy.fetch import connections
from retape.proxy.fetch.capture import Capture
from retape.proxy.fetch.connections import UpstreamClient
from retape.sandbox.call import Call
from retape.sandbox.refusals.misses import answer_too_large, subject
from retape.sandbox.run import Run

# How long an answer that nobody waits for any more is still recorded. An endless stream must end somewhere.
_SECONDS_AFTER_CLIENT_LEFT = 60
_UNANSWERED = Response(status=200, headers=(("Content-Type", "text/event-stream"),), open=True)


async def relay(run: Run, call: Call, wire: Request, network: UpstreamClient, client: Client) -> bool:
    """Send `wire`, the request as it came in. Return False if the client has yet to be sent `call.response`."""
    call.source, started = "live", time.monotonic()
    loop = asyncio.get_running_loop()
    try:
        async with asyncio.timeout(None) as patience:

            def lose_patience() -> None:
                patience.reschedule(loop.time() + (0 if call.api.mcp else _SECONDS_AFTER_CLIENT_LEFT))

            with client.on_leaving(lose_patience):
                async with network.request(
                    call.route.url, _with_url_password(run, call, wire), run.settings.environ, call.door.socket
                ) as response:
                    await _pass_on(run, call, response, client, started)
        return True
    except asyncio.CancelledError:
        if not call.response.status:
            run.summary.warn(f"{subject(call)} had no answer yet when the run ended, and was not recorded.")
        raise
    except (aiohttp.ClientError, OSError, ValueError, RetapeError) as error:
        if call.response.status:  # it ended part way, and is recorded so
            client.drop()
            return True
        if call.api.mcp and client.left.done():  # in MCP, leaving is how a call is cancelled
            run.fetched(call, _UNANSWERED, abandoned=True, final=True)
            return True
        failure = (
            "got no answer, though the request may have arrived, from"
            if connections.was_reached(error)
            else "cannot reach"
        )
        problem = run.scrubber.scrub_text(f"{failure} {call.route.upstream} at {call.route.base}")
        problem += (
            f": {'it did not answer before the client left' if patience.expired() else connections.reason(error)}"
        )
        run.summary.warn(f"{problem}. Such requests got a 502 and were not recorded.")
        call.refusal = problem
        call.response = call.api.error(Failure(502, f"retape: {problem}"))
        return False


def _with_url_password(run: Run, call: Call, wire: Request) -> Request:
    given = urlsplit(run.settings.urls.get(call.route.upstream, ""))
    if given.username is None or wire.header("authorization"):
        return wire
    basic = b64encode(unquote(f"{given.username}:{given.password or ''}").encode()).decode()
    wire = wire.but(headers=(*wire.headers, ("Authorization", f"Basic {basic}")))
    run.scrubber.scrub(wire.but(body=b""))
    return wire


async def _pass_on(run: Run, call: Call, response: aiohttp.ClientResponse, client: Client, started: float) -> None:
    headers = run.upstreams.linked(connections.end_to_end(response.raw_headers), call.route.url)
    length = response.content_length
    bodiless = call.sent.method == "HEAD" or response.status in (204, 304) or length == 0
    if response.headers.get("content-encoding", "").lower() in codings.SUPPORTED:
        headers, length = without(headers, {"content-encoding"}), None
    if call.sent.method == "HEAD" and length is not None:
        headers += (("Content-Length", str(length)),)
    head = Response(status=response.status, headers=headers)
    capture, abandoned = Capture(head, call.api, started), client.left.done()
    shown = run.shown(call, head).headers
    if bodiless:
        run.fetched(call, capture.response(), abandoned=abandoned, final=True)
        await client.respond(head.status, shown, b"")
        return
    whole = answered = False
    try:
        await client.start(head.status, shown, length)
        async for chunk in connections.chunks(response):
            last = capture.add(chunk)
            if response.content.at_eof() or len(capture.body) == length:
                whole = True
                run.fetched(call, capture.response(), abandoned=abandoned, final=True)
            elif last:
                answered = True
                run.fetched(call, capture.response(), abandoned=abandoned, final=False)
            await client.write(chunk)
    except asyncio.CancelledError:
        if not whole and call.api.mcp and not answered:
            run.fetched(call, capture.response().but(open=True), abandoned=not call.background, final=True)
        elif not whole:
            call.given_up = True
            run.fetched(call, capture.response(broken=not answered), abandoned=abandoned, final=True)
            if not answered and call.source == "recorded":
                run.summary.warn(f"{subject(call)} had not ended when recording stopped; it replays as broken.")
        raise
    except codings.TooLargeError as error:
        call.source, call.refusal = "blocked", str(refusal := answer_too_large(call, str(error)))
        call.response = head.but(broken=True)
        run.summary.refused(refusal)
        client.drop()
    except (aiohttp.ClientError, OSError):
        run.fetched(call, capture.response(broken=True), abandoned=abandoned, final=True)
        run.summary.warn(f"the answer to {subject(call)} is incomplete: the upstream broke off.")
        client.drop()
    else:
        if not whole:
            run.fetched(call, capture.response(), abandoned=abandoned, final=True)
