"""What the head of an HTTP request says, and how its body is read."""

import re
from functools import lru_cache
from typing import Self

from aiohttp import HttpVersion11, web
from msgspec import Struct, structs
from multidict import CIMultiDict

from retape.protocols.addresses import Route, Upstreams, with_cookie_prefixes
from retape.protocols.exchange import CONNECTION_HEADERS, Headers, Request, without
from retape.protocols.failures import Failure, plain_error
from retape.protocols.wire import codings
from retape.proxy.doors.http.responder import HttpRequest
from retape.proxy.doors.stdio.rendezvous import SOCKET_HEADER
from retape.proxy.fetch.connections import hop_by_hop
from retape.proxy.fetch.fetcher import Fetcher
from retape.sandbox.call import Door

Written = tuple[str, list[tuple[bytes, bytes]]]  # a target and headers, as the client wrote them

HOST = re.compile(
    r"([A-Za-z0-9_.-]+|\[[0-9A-Fa-f:.]+\])(:([1-5]?\d{1,4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5]))?"
)
# All the headers that decide where a request goes, or whether it is let in.
_ROUTING = frozenset(
    name.encode()
    for names in (
        ("host", "proxy-authorization", "x-retape-origin", "x-retape-run", SOCKET_HEADER),
        ("origin", "referer", "sec-fetch-site", "user-agent"),  # of a web page
        ("content-type", "upgrade"),  # of gRPC and WebSockets
        ("authorization",),  # of AWS
    )
    for name in names
)
_LENGTH = (b"Content-Length", b"content-length")


class RefusedError(Exception):
    def __init__(self, status: int, message: str, headers: Headers = ()) -> None:
        response = plain_error(Failure(status, f"retape: {message}"))
        self.response = response.but(headers=response.headers + headers)


class Head(Struct, frozen=True):
    """Where a request is bound. A client tends to send much the same head again, so its connection keeps the last."""

    written: Written
    headers: Headers
    routing: Written  # the part of `written` from which the fields below derive
    named_run: str | None
    run: str  # the id of the run that takes the request
    route: Route
    door: Door
    fetcher: Fetcher
    query: str
    signed: bool  # for retape's own address, so it must be signed again for the upstream's

    def request(self, method: str, body: bytes) -> Request:
        route = self.route
        return Request(
            upstream=route.upstream, method=method, path=route.path, query=self.query, headers=self.headers, body=body
        )

    def next(self, request: HttpRequest) -> Self | None:
        """The head of the connection's next request, unless that has to be routed anew."""
        written = written_in(request)
        if written == self.written:
            return self
        if routing_in(request) != self.routing:
            return None
        return structs.replace(self, written=written, headers=headers_of(request))


def written_in(request: HttpRequest) -> Written:
    return request.target, [pair for pair in request.raw_headers if pair[0] not in _LENGTH]


def routing_in(request: HttpRequest) -> Written:
    return request.target, [pair for pair in request.raw_headers if pair[0].lower() in _ROUTING]


def routing_headers(request: web.BaseRequest) -> CIMultiDict[str]:
    """Routing sees only these headers, so it cannot come to depend on one that `Head.routing` leaves out."""
    return CIMultiDict(pair for pair in request.headers.items() if pair[0].lower().encode(errors="replace") in _ROUTING)


def headers_of(request: web.BaseRequest) -> Headers:
    """The headers that are meant for the upstream."""
    headers = tuple(filter(None, map(_passed_on, request.raw_headers)))
    connection = request.headers.getall("connection", None)
    return without(headers, hop_by_hop(connection)) if connection and connection != ["keep-alive"] else headers


@lru_cache(maxsize=512)
def _passed_on(raw: tuple[bytes, bytes]) -> tuple[str, str] | None:
    """Most of a client's headers come again, even if one is new in each request."""
    header = raw[0].decode("latin-1"), raw[1].decode(errors="replace")
    if (name := header[0].lower()) in CONNECTION_HEADERS or name.startswith("x-retape-"):
        return None
    return with_cookie_prefixes((header,))[0] if name == "cookie" else header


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
