"""Fetches from a real service over HTTP, or from a stdio server by way of its socket."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp

from retape.errors import RetapeError
from retape.protocols.exchange import Request, Response, without
from retape.protocols.wire import checksums, codings
from retape.proxy.fetch import connections
from retape.proxy.fetch.connections import UpstreamClient
from retape.proxy.fetch.fetcher import Arriving, Fetcher, FetchError


class HttpFetcher(Fetcher):
    def __init__(self, network: UpstreamClient, environ: Mapping[str, str], socket: Path | None = None) -> None:
        self._network, self._environ, self._socket = network, environ, socket

    @asynccontextmanager
    async def fetch(self, url: str, request: Request) -> AsyncIterator[Arriving]:
        try:
            async with self._network.request(
                url, with_original_etags(request), self._environ, self._socket
            ) as response:
                yield _arriving(request, response)
        except (aiohttp.ClientError, OSError, ValueError, RetapeError) as error:
            raise FetchError(connections.reason(error), reached=connections.was_reached(error)) from error


def with_original_etags(request: Request) -> Request:
    headers = tuple((n, checksums.original_etag(v) if "if-" in n.lower() else v) for n, v in request.headers)
    return request if headers == request.headers else request.but(headers=headers)


def _arriving(request: Request, response: aiohttp.ClientResponse) -> Arriving:
    headers, length = connections.end_to_end(response.raw_headers), response.content_length
    bodiless = request.method == "HEAD" or response.status in (204, 304) or length == 0
    if decompressed := response.headers.get("content-encoding", "").lower() in codings.SUPPORTED:
        headers, length = without(headers, {"content-encoding"}), None
    if request.method == "HEAD" and length is not None:
        headers += (("Content-Length", str(length)),)
    head = Response(status=response.status, headers=headers)
    if decompressed:
        head = checksums.without_any(head)
    return Arriving(head, length, None if bodiless else _chunks(response), response.content.at_eof)


async def _chunks(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    try:
        async for chunk in connections.chunks(response):
            yield chunk
    except (aiohttp.ClientError, OSError) as error:
        raise FetchError(connections.reason(error), reached=True) from error
