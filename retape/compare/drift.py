"""Asks the real services what a cassette recorded, and reports what no longer holds. It never writes."""

import asyncio
from collections.abc import Mapping
from typing import NamedTuple

import aiohttp

from retape.cassettes.scrubbing import placeholders
from retape.cassettes.storage.store import Recording
from retape.compare import shapes
from retape.compare.shapes import Change
from retape.compare.signing import signed_for, with_credentials
from retape.protocols.addresses import Upstreams
from retape.protocols.exchange import Exchange, Request, Response
from retape.protocols.recognition import recognise
from retape.proxy.fetch import connections
from retape.proxy.fetch.connections import UpstreamClient
from retape.sandbox.settings import Settings

SECONDS = 600


class Probe(NamedTuple):
    number: int  # of the exchange, as `retape show` counts
    exchange: Exchange
    url: str
    request: Request  # with today's credentials


class Skip(NamedTuple):
    number: int
    request: str
    reason: str


def plan(recording: Recording, settings: Settings, *, writes: bool, dry: bool) -> tuple[list[Probe], list[Skip]]:
    """One call for each distinct request, to be compared with its last good answer."""
    upstreams, declared = Upstreams(recording.upstreams | settings.urls), settings.config.declared_upstreams()
    numbered = sorted(enumerate(recording.exchanges, 1), key=lambda pair: not pair[1].response.transient)
    latest = {exchange.id: (number, exchange) for number, exchange in numbered}
    probes, skips = [], []
    for number, exchange in sorted(latest.values(), key=lambda pair: pair[0]):
        request, protocol = exchange.request, recognise(exchange.request)
        route = upstreams.by_name(request.upstream, request.path)
        writing = request.method not in ("GET", "HEAD", "OPTIONS") and not protocol.model_call
        reasons = {
            protocol.cannot_resend: protocol.cannot_resend,
            "it was only ever recorded failing": exchange.response.transient,
            "its recorded answer is incomplete": exchange.response.broken,
            "its upstream has `writes: block`": writing
            and request.upstream in declared
            and declared[request.upstream].writes == "block",
            "it is a write; --writes sends those too": writing and not writes,
            "its upstream has no URL": route is None,
            "its path has a scrubbed secret": placeholders.TAGGED.search(request.path),
        }
        if reason := next((reason for reason, holds in reasons.items() if holds), None):
            skips.append(Skip(number, str(request), reason))
        else:
            signed = request if dry else with_credentials(request, settings.environ)
            today = upstreams.by_name(signed.upstream, signed.path)
            probes.append(Probe(number, exchange, today.url if today else "", signed))
    return probes, skips


async def ask(probe: Probe, network: UpstreamClient, environ: Mapping[str, str]) -> list[Change]:
    request = await asyncio.to_thread(signed_for, probe.url, probe.request, environ)
    try:
        async with asyncio.timeout(SECONDS), network.request(probe.url, request, environ) as response:
            today = Response(
                status=response.status, headers=connections.end_to_end(response.raw_headers), body=await response.read()
            )
    except (aiohttp.ClientError, OSError, ValueError) as error:
        return [Change("unreachable", connections.reason(error))]
    return list(shapes.changes(probe.exchange.response, today, recognise(probe.exchange.request)))
