"""The door for agents whose base URLs point at retape."""

import asyncio
import logging
import re
import socket
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, cast
from urllib.parse import urlsplit

from aiohttp import HttpVersion11, web

from retape import __version__
from retape.errors import RetapeError
from retape.protocols import codings
from retape.protocols.addresses import OwnAddress, Route, Upstreams, with_cookie_prefixes
from retape.protocols.dialect import Failure, json_response, plain_error
from retape.protocols.exchange import Headers, Request, Response
from retape.proxy import browsers, tunnel
from retape.proxy.connection import Connection, Doorway
from retape.proxy.control import Control
from retape.proxy.http_client import HttpClient, HttpRequest
from retape.proxy.pipeline import Pipeline
from retape.proxy.runs import Runs
from retape.proxy.stdio import rendezvous
from retape.proxy.upstream import end_to_end
from retape.sandbox import misses
from retape.sandbox.call import Door
from retape.sandbox.misses import Refusal
from retape.sandbox.run import Run

_HOST = re.compile(
    r"([A-Za-z0-9_.-]+|\[[0-9A-Fa-f:.]+\])(:([1-5]?\d{1,4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5]))?"
)
_ABSOLUTE = re.compile(r"(https?)://(.*)", re.IGNORECASE)
_own_address = lru_cache(maxsize=1024)(OwnAddress)


class RefusedError(Exception):
    def __init__(self, status: int, message: str, headers: Headers = ()) -> None:
        response = plain_error(Failure(status, f"retape: {message}"))
        self.response = response.but(headers=response.headers + headers)


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=4096)
    except OSError as error:
        cause = (error.strerror or "").partition(" (while")[0]
        raise RetapeError(f"cannot listen on {host}:{port}: {cause}. Choose another --port or --host.") from error


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class Gateway(web.Server):
    def __init__(self, listener: socket.socket, runs: Runs, public_url: str | None = None) -> None:
        super().__init__(self._handle, request_factory=self._request)
        self.url, self.runs = url_of(listener), runs
        self._listener, self._public_url = listener, public_url
        self.control: Control | None = None
        runs.url = self.url
        self._servers: list[asyncio.Server] = []
        self._tunnels: set[asyncio.Task[None]] = set()
        self._public_host = urlsplit(public_url).netloc if public_url else None

    async def __aenter__(self) -> "Gateway":
        await self.accept(self._listener)
        return self

    async def accept(self, listener: socket.socket) -> asyncio.Server:
        server = await self._loop.create_server(lambda: Doorway(self._protocol), sock=listener, backlog=4096)
        self._servers = [each for each in self._servers if each.is_serving()] + [server]
        return server

    async def __aexit__(self, *_: object) -> None:
        for server in self._servers:
            server.close()
        self.pre_shutdown()
        await asyncio.gather(*(pipeline.drain() for pipeline in self.runs.open.values()))
        await self.shutdown(timeout=0.5)
        for task in self._tunnels:
            task.cancel()
        await self.runs.close()

    def _protocol(self, first: bytes) -> asyncio.Protocol | None:
        if first.startswith(b"PRI * HTTP/2"):
            self._block(misses.GRPC)
            return None
        if first.startswith(b"CONNECT "):
            return asyncio.StreamReaderProtocol(asyncio.StreamReader(), self._tunnel)
        return Connection(self, lambda: self._block(misses.UNREADABLE))

    def _tunnel(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._tunnels.add(task := asyncio.create_task(tunnel.handle(self.runs, reader, writer)))
        task.add_done_callback(self._tunnels.discard)

    def _block(self, refusal: Refusal) -> None:
        if self.runs.default:
            self.runs.default.run.block(refusal)

    def _request(self, *parts: Any) -> web.BaseRequest:
        message, payload, protocol, writer, task = parts
        return HttpRequest(message, payload, protocol, writer, task, self._loop)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        client = HttpClient(cast(HttpRequest, request), cast(Connection, request.protocol).left)
        try:
            await self._route(request, client)
        except RefusedError as refused:
            await client.play(refused.response)
        except codings.TooLargeError as error:
            await client.play(plain_error(Failure(413, f"retape: {error}")))
        except (ConnectionError, web.RequestPayloadError):
            client.drop()  # the request never arrived whole
        except RetapeError as error:
            await client.play(plain_error(Failure(500, f"retape: {error}")))
        except Exception:
            logging.getLogger("retape").exception("retape: internal error; please report it")
            client.drop()
        return web.Response() if client.response is None else client.response

    async def _route(self, request: web.BaseRequest, client: HttpClient) -> None:
        headers = request.headers
        path, _, query = (headers.get("x-retape-origin", "") + cast(HttpRequest, request).target).partition("?")
        if proxied := _ABSOLUTE.fullmatch(path):  # by way of the proxy variables, or of the interceptor
            path = f"/{proxied[1].lower()}/{proxied[2]}"
        if path == "/_retape/health":
            await client.play(json_response(200, {"status": "ok", "retape": __version__}))
            return
        if not path.startswith("/"):
            raise RefusedError(404, "address an upstream as /NAME/PATH or /https/HOST/PATH")
        if path.startswith("/_retape/"):
            await client.play(await self._ask_control(request, path, query))
            return
        prefix = found[0] if (found := re.match(r"/_run/[^/]*", path)) else ""
        run = prefix[len("/_run/") :] if prefix else headers.get("x-retape-run")
        if run is None and proxied and "proxy-authorization" in headers:
            run = tunnel.run_named_by(headers["proxy-authorization"])
        pipeline = self._pipeline(run)
        route = _upstream(path[len(prefix) :], pipeline.run.upstreams)
        if not proxied and (objection := browsers.objection(headers, route.base, self._public_host)):
            pipeline.run.summary.warn(f"a request was refused: {objection}.")
            raise RefusedError(403, f"refused: {objection}")
        _refuse_other_protocols(headers, pipeline.run)
        door = Door(
            _own_address(self._own_url(pipeline.run) if proxied else self._base(request) + prefix), bool(proxied)
        )
        if name := headers.get(rendezvous.SOCKET_HEADER):
            door = door._replace(socket=rendezvous.socket_path(name))
            route = Route(route.upstream, "/", rendezvous.STDIO_URL, rendezvous.STDIO_URL)
        wire = await _read(request, route.upstream, route.path, query)
        self._pipeline(pipeline.run.id)  # it may have ended while the body arrived
        await pipeline.handle(wire, route, door, client)

    def _own_url(self, run: Run) -> str:
        default = self.runs.default is not None and self.runs.default.run is run
        return (self._public_url or self.url) + ("" if default else f"/_run/{run.id}")

    async def _ask_control(self, request: web.BaseRequest, path: str, query: str) -> Response:
        if objection := browsers.objection(request.headers, "", self._public_host):
            raise RefusedError(403, f"refused: {objection}")
        if self.control is None:
            raise RefusedError(401, "only `retape serve` has a control API")
        return await self.control.handle(await _read(request, "", path, query), self._public_url or self._base(request))

    def _base(self, request: web.BaseRequest) -> str:
        """retape's address, as this client knows it."""
        host = request.headers.get("host", "")
        if self._public_url and host == self._public_host:
            return self._public_url
        return f"http://{host}" if _HOST.fullmatch(host) else self.url

    def _pipeline(self, run: str | None) -> Pipeline:
        pipeline = self.runs.select(run)
        if pipeline is None:
            outside = "no run is open. Under pytest, give the test @pytest.mark.retape"
            raise RefusedError(404, outside if run is None else "there is no such run; it may have ended or expired")
        return pipeline


def _refuse_other_protocols(headers: Mapping[str, str], run: Run) -> None:
    if "websocket" in headers.get("upgrade", "").lower():
        run.summary.warn("a WebSocket was refused with 426. Clients that can fall back to HTTP will have.")
        raise RefusedError(426, "WebSockets are not supported; use HTTP")
    if re.match(r"application/grpc(?!-web)", headers.get("content-type", "")):
        run.block(misses.GRPC)
        message = "gRPC is not supported; use the service's REST transport"
        raise RefusedError(501, message, (("grpc-status", "12"), ("grpc-message", f"retape: {message}")))


async def _read(request: web.BaseRequest, upstream: str, path: str, query: str) -> Request:
    headers = end_to_end(pair for pair in request.raw_headers if not pair[0].lower().startswith(b"x-retape-"))
    connection = cast(Connection, request.protocol)
    connection.reading_body = True
    body = await _body(request)
    connection.reading_body = False
    return Request(
        upstream=upstream,
        method=request.method,
        path=path,
        query=query,
        headers=with_cookie_prefixes(headers),
        body=body,
    )


def _upstream(path: str, upstreams: Upstreams) -> Route:
    name, slash, rest = path[1:].partition("/")
    if name not in ("http", "https"):
        return upstreams.by_name(name, slash + rest) or Route(name, "/" + rest, "", "")
    if not _HOST.fullmatch(rest.partition("/")[0]):
        raise RefusedError(400, f"address an origin as /{name}/HOST[:PORT]/PATH")
    return upstreams.by_url(f"{name}://{rest}")


async def _body(request: web.BaseRequest) -> bytes:
    if not request.body_exists:
        return b""
    if (request.content_length or 0) > codings.MAX_BODY:
        raise codings.TooLargeError
    if request.version >= HttpVersion11 and request.headers.get("expect", "").lower() == "100-continue":
        await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        request.writer.output_size = 0
    body = await request.content.readany()
    if request.content.at_eof():
        return body
    whole = bytearray(body)
    async for chunk in request.content.iter_any():
        whole += chunk
        if len(whole) > codings.MAX_BODY:
            raise codings.TooLargeError
    return bytes(whole)
