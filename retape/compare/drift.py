"""Asks the real services what a cassette recorded, and reports what no longer holds. It never writes."""

import asyncio
import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote

import aiohttp

from retape.cassettes.scrubbing import credentials, placeholders
from retape.cassettes.scrubbing.credentials import Name
from retape.cassettes.store import Recording
from retape.compare import shapes
from retape.compare.shapes import Change
from retape.errors import RetapeError
from retape.protocols import edits
from retape.protocols.addresses import Upstreams
from retape.protocols.answers import compact
from retape.protocols.exchange import Exchange, Request, Response
from retape.protocols.providers import recognise
from retape.proxy import upstream
from retape.proxy.upstream import UpstreamClient
from retape.sandbox.settings import Settings
from retape.sandbox.upstreams import PROVIDERS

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


def plan(recording: Recording, settings: Settings, *, writes: bool) -> tuple[list[Probe], list[Skip]]:
    """One call for each distinct request, to be compared with its last good answer."""
    upstreams, declared = Upstreams(recording.upstreams | settings.urls), settings.config.declared_upstreams()
    latest = {
        each.id: (number, each) for number, each in enumerate(recording.exchanges, 1) if not each.response.transient
    }
    probes, skips = [], []
    for number, exchange in latest.values():
        request, api = exchange.request, recognise(exchange.request)
        route = upstreams.by_name(request.upstream, request.path)
        writing = request.method not in ("GET", "HEAD", "OPTIONS") and not api.model_call
        reasons = {
            "MCP needs a session": api.mcp,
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
        elif signed := _with_credentials(request, settings.environ):
            today = upstreams.by_name(signed.upstream, signed.path)
            probes.append(Probe(number, exchange, today.url if today else "", signed))
    return probes, skips


def _with_credentials(request: Request, environ: Mapping[str, str]) -> Request:
    prefix = re.sub(r"\W", "_", request.upstream.rpartition("/")[2]).upper()
    usual = PROVIDERS[request.upstream].keys if request.upstream in PROVIDERS else ()
    names = [
        name for name in dict.fromkeys([*usual, f"{prefix}_API_KEY", f"{prefix}_TOKEN"]) if "SECRET_ACCESS" not in name
    ]

    def value(placeholder: str) -> str:
        own = placeholder == placeholders.OWN or placeholders.TAGGED.fullmatch(placeholder)
        wanted = names if own else [placeholder.partition("-")[2]]
        if not (found := next((environ[name] for name in wanted if name in environ), None)):
            raise RetapeError(f"{str(request)[:100]} needs a credential: set {' or '.join(wanted)}")
        return found

    def filled(text: str, *, in_url: bool) -> str:
        """Credential fields and declared variables only: a key must never be pasted into a prompt."""
        fields = {
            (f.start, f.end) for f in credentials.fields(text) if not f.quoted and not recognise(request).model_call
        }
        spots = [
            m
            for m in placeholders.ANY.finditer(text)
            if m.span() in fields
            or (in_url and m[0] == placeholders.OWN)
            or (m[0][9:] in environ and not recognise(request).model_call)
        ]
        return edits.apply(
            text,
            [
                edits.Edit(*m.span(), quote(value(m[0]), safe="") if in_url else compact(value(m[0]))[1:-1])
                for m in spots
            ],
        )

    headers = []
    for name, given in request.headers:
        if credentials.header_name(name) is Name.CREDENTIAL or given.startswith("Bearer "):
            given = re.sub(r"^AWS4-\S+", "Bearer", given)
            headers.append((name, placeholders.ANY.sub(lambda found: value(found[0]), given)))
        elif placeholders.OWN not in given:  # a scrubbed cookie is of no use
            headers.append((name, given))
    body = request.body
    if request.mentions(placeholders.OWN):
        body = filled(body.decode(errors="surrogateescape"), in_url=request.json is None).encode(
            errors="surrogateescape"
        )
    return request.but(
        headers=tuple(headers),
        path=filled(request.path, in_url=True),
        query=filled(request.query, in_url=True),
        body=body,
    )


async def ask(probe: Probe, network: UpstreamClient, environ: Mapping[str, str]) -> list[Change]:
    try:
        async with asyncio.timeout(SECONDS), network.request(probe.url, probe.request, environ) as response:
            today = Response(
                status=response.status, headers=upstream.end_to_end(response.raw_headers), body=await response.read()
            )
    except (aiohttp.ClientError, OSError, ValueError) as error:
        return [Change("unreachable", upstream.reason(error))]
    return list(shapes.changes(probe.exchange.response, today, recognise(probe.exchange.request)))
