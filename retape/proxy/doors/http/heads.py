"""What the head of an HTTP request says, and how its body is read."""

import re

from aiohttp import HttpVersion11, web
from msgspec import Struct

from retape.protocols.addresses import Route, Upstreams, with_cookie_prefixes
from retape.protocols.exchange import Headers, Request
from retape.protocols.failures import Failure, plain_error
from retape.protocols.wire import codings
from retape.proxy.fetch.connections import end_to_end
from retape.proxy.fetch.fetcher import Fetcher
from retape.sandbox.call import Door

HOST = re.compile(
    r"([A-Za-z0-9_.-]+|\[[0-9A-Fa-f:.]+\])(:([1-5]?\d{1,4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5]))?"
)


class RefusedError(Exception):
    def __init__(self, status: int, message: str, headers: Headers = ()) -> None:
        response = plain_error(Failure(status, f"retape: {message}"))
        self.response = response.but(headers=response.headers + headers)


class Head(Struct, frozen=True):
    """Where a request is bound. A client tends to send the same head again, so its connection keeps the last."""

    written: object  # the head as the client wrote it; the other fields derive from it
    named_run: str | None
    run: str  # the id of the run that takes the request
    route: Route
    door: Door
    fetcher: Fetcher
    query: str
    headers: Headers
    signed: bool  # for retape's own address, so it must be signed again for the upstream's

    def request(self, method: str, body: bytes) -> Request:
        route = self.route
        return Request(
            upstream=route.upstream, method=method, path=route.path, query=self.query, headers=self.headers, body=body
        )


def headers_of(request: web.BaseRequest) -> Headers:
    headers = end_to_end([pair for pair in request.raw_headers if pair[0][:9].lower() != b"x-retape-"])
    return with_cookie_prefixes(headers) if "cookie" in request.headers else headers


def as_written(request: web.BaseRequest, wire: Request) -> Request:
    """The request with its whole path and every header, as its client signed it."""
    headers = tuple((name.decode("latin-1"), value.decode(errors="replace")) for name, value in request.raw_headers)
    return wire.but(path=request.raw_path.partition("?")[0], headers=headers)


def route_of(path: str, upstreams: Upstreams) -> Route:
    name, slash, rest = path[1:].partition("/")
    if name not in ("http", "https"):
        return upstreams.by_name(name, slash + rest) or Route(name, "/" + rest, "", "")
    if not HOST.fullmatch(rest.partition("/")[0]):
        raise RefusedError(400, f"address an origin as /{name}/HOST[:PORT]/PATH")
    return upstreams.by_url(f"{name}://{rest}")


async def body_of(request: web.BaseRequest) -> bytes:
    if (request.content_length or 0) > codings.MAX_BODY:
        raise codings.TooLargeError
    if request.version >= HttpVersion11 and request.headers.get("expect", "").lower() == "100-continue":
        await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        request.writer.output_size = 0
    whole = bytearray()
    async for chunk in request.content.iter_any():
        whole += chunk
        if len(whole) > codings.MAX_BODY:
            raise codings.TooLargeError
    return bytes(whole)
