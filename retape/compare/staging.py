"""The network, for `retape world probe`: one request at a time, with today's credentials."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

import aiohttp

from retape.compare.signing import signed_for, with_credentials
from retape.protocols import functions
from retape.protocols.addresses import Upstreams
from retape.protocols.exchange import Request, Response, without
from retape.protocols.text.edits import occurrences, through_escapes
from retape.protocols.text.rewriting import edit_message
from retape.proxy import loop
from retape.proxy.doors.stdio.rendezvous import STDIO_URL
from retape.proxy.fetch import connections
from retape.proxy.fetch.connections import UpstreamClient
from retape.worlds.file import WorldFile
from retape.worlds.probing.asking import UnreachableError

SECONDS = 60


class Staging:
    def __init__(self, world: WorldFile, urls: Mapping[str, str], environ: Mapping[str, str]) -> None:
        recorded = {name: each.url for name, each in world.upstreams.items() if each.url}
        self._recorded, self._today, self._environ = Upstreams(recorded), Upstreams(recorded | dict(urls)), environ
        self.urls: dict[str, str] = {}
        self.skipped: dict[str, str] = {}  # with the reason
        for name in world.upstreams:
            route = self._today.by_name(name, "")
            if recorded.get(name) == functions.URL:
                self.skipped[name] = "function tools run inside the agent and cannot be probed. Record more runs"
            elif route is None or route.base == STDIO_URL:
                what = "an MCP server over stdio cannot be probed" if route else "it has no URL"
                self.skipped[name] = f"{what}. Name an HTTP address with -u {name}=URL"
            else:
                self.urls[name] = route.base

    @contextmanager
    def connected(self) -> Iterator[None]:
        self._network = UpstreamClient()
        with asyncio.Runner(loop_factory=loop.new) as self._runner:
            try:
                yield
            finally:
                self._runner.run(self._network.close())

    def send(self, request: Request) -> tuple[Request, Response]:
        signed = with_credentials(request.but(headers=without(request.headers, {"accept-encoding"})), self._environ)
        if route := self._today.by_name(signed.upstream, signed.path):
            signed = signed_for(route.url, signed, self._environ)
        return signed, self._runner.run(self._fetch(signed))

    async def _fetch(self, request: Request) -> Response:
        route, recorded = (each.by_name(request.upstream, request.path) for each in (self._today, self._recorded))
        assert route is not None
        try:
            async with asyncio.timeout(SECONDS), self._network.request(route.url, request, self._environ) as arriving:
                headers = self._today.linked(connections.end_to_end(arriving.raw_headers), route.url)
                response = Response(
                    status=arriving.status, headers=without(headers, {"content-encoding"}), body=await arriving.read()
                )
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise UnreachableError(
                connections.reason(error), may_have_arrived=connections.was_reached(error)
            ) from error
        if recorded is None or recorded.base == route.base:
            return response
        # Links in the answers must read as the recorded ones do, or every record would contradict its recording.
        moved = partial(occurrences, value=route.base, replacement=recorded.base)
        return edit_message(response, lambda text: through_escapes(text, moved))
