"""The door for agents whose base URLs point at retape."""

import asyncio
import logging
import re
import socket
from collections.abc import Coroutine, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit
from weakref import WeakKeyDictionary

from aiohttp import web

from retape import __version__
from retape.errors import OUT_OF_MEMORY, RetapeError
from retape.inside.in_process.link import OPENING
from retape.inside.sockets import exempt_this_thread
from retape.protocols.addresses import OwnAddress, Route
from retape.protocols.exchange import Request, Response
from retape.protocols.failures import Failure, json_response, plain_error
from retape.protocols.wire import codings
from retape.proxy.doors import connect, functions
from retape.proxy.doors.control import RUNS, Control
from retape.proxy.doors.http import browsers, heads
from retape.proxy.doors.http.connection import Connection, Destination, Doorway
from retape.proxy.doors.http.heads import Head, RefusedError
from retape.proxy.doors.http.responder import HttpRequest, HttpResponder
from retape.proxy.doors.line import Line
from retape.proxy.doors.stdio import rendezvous
from retape.proxy.fetch.aws import signing_again
from retape.proxy.fetch.over_http import HttpFetcher
from retape.proxy.pipeline import Pipeline
from retape.proxy.runs import Runs
from retape.sandbox.call import Door
from retape.sandbox.refusals import unsupported
from retape.traces.events import Refusal, WebPageRefused, WebSocketRefused

_ABSOLUTE = re.compile(r"(https?)://(.*)", re.IGNORECASE)
_own_address = lru_cache(maxsize=1024)(OwnAddress)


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
        self._signing: WeakKeyDictionary[Pipeline, signing_again.Signing] = WeakKeyDictionary()
        self._public_host = urlsplit(public_url).netloc if public_url else None

    async def __aenter__(self) -> "Gateway":
        # The hooks may be in this process too, as under pytest. What retape fetches must not come back to it.
        exempt_this_thread()
        self._loop.set_default_executor(ThreadPoolExecutor(initializer=exempt_this_thread))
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
            self._block(unsupported.GRPC)
            return None
        if first.startswith(b"CONNECT "):
            return asyncio.StreamReaderProtocol(asyncio.StreamReader(), self._tunnel)
        if first.startswith(OPENING):
            return Line(lambda line, run: self._hold(functions.handle(self.runs, line, run)))
        return Connection(self, lambda: self._block(unsupported.UNREADABLE))

    def _connection_to(self, destination: Destination) -> Connection:
        return Connection(self, lambda: self._block(unsupported.UNREADABLE, destination.run), destination)

    def _tunnel(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._hold(connect.handle(self.runs, self._connection_to, reader, writer))

    def _hold(self, conversation: Coroutine[Any, Any, None]) -> None:
        self._tunnels.add(task := asyncio.create_task(conversation))
        task.add_done_callback(self._tunnels.discard)

    def _block(self, refusal: Refusal, run: str | None = None) -> None:
        if pipeline := self.runs.select(run):
            pipeline.worker.soon(pipeline.run.tracer.block, refusal)

    def _request(self, *parts: Any) -> web.BaseRequest:
        message, payload, protocol, writer, task = parts
        return HttpRequest(message, payload, protocol, writer, task, self._loop)

    async def _handle(self, request: Any) -> web.StreamResponse:
        connection: Connection = request.protocol
        client = HttpResponder(request, connection.left)
        try:
            await self._route(request, connection, client)
        except RefusedError as refused:
            await client.play(refused.response)
        except codings.TooLargeError as error:
            await client.play(plain_error(Failure(413, f"retape: {error}")))
        except (ConnectionError, web.RequestPayloadError):
            client.drop()  # the request never arrived whole
        except (RetapeError, MemoryError) as error:
            await client.play(plain_error(Failure(500, f"retape: {str(error) or OUT_OF_MEMORY}")))
        except Exception:
            logging.getLogger("retape").exception("retape: internal error; please report it")
            client.drop()
        return web.Response() if client.response is None else client.response

    async def _route(self, request: HttpRequest, connection: Connection, client: HttpResponder) -> None:
        head = connection.head and connection.head.next(request)
        if head is None or self._pipeline(head.named_run).run.id != head.run:
            origin, to = request.headers.get("x-retape-origin", ""), connection.destination
            if to:
                origin = to.origin if request.target.startswith("/") else ""
            path, _, query = (origin + request.target).partition("?")
            if proxied := _ABSOLUTE.fullmatch(path):  # by way of the proxy variables, or of the interceptor
                path = f"/{proxied[1].lower()}/{proxied[2]}"
            if path.startswith("/_retape/"):
                await client.play(await self._ask_control(request, connection, path, query))
                return
            head = self._head(request, to, path, query, proxied=bool(proxied))
        connection.head = head
        try:
            body = request.arrived_body()
            wire = head.request(request.method, await _body(request, connection) if body is None else body)
            pipeline = self._pipeline(head.run)  # the run may have ended while the body arrived
            door = head.door
            if pipeline.within.running and await pipeline.within.has(connection.client_port):
                door = door._replace(within_tool=True)
            route, fetcher = head.route, head.fetcher
            if head.signed:
                if pipeline not in self._signing:
                    self._signing[pipeline] = signing_again.Signing(pipeline.run, pipeline.worker)
                route, fetcher = self._signing[pipeline].through(fetcher, route, heads.as_written(request, wire))
            await pipeline.handle(wire, route, door, client, fetcher)
        except (RefusedError, ConnectionError, web.RequestPayloadError):
            raise
        except Exception as error:  # the run must fail, even if the agent shrugs it off
            pipeline = self._pipeline(head.run)
            await pipeline.worker.do(pipeline.run.tracer.failed, head.request(request.method, b""), error)
            raise

    def _head(self, request: HttpRequest, to: Destination | None, path: str, query: str, *, proxied: bool) -> Head:
        headers = heads.routing_headers(request)
        if not path.startswith("/"):
            raise RefusedError(404, "address an upstream as /NAME/PATH or /https/HOST/PATH")
        prefix = found[0] if (found := re.match(r"/_run/[^/]*", path)) else ""
        run = prefix[len("/_run/") :] if prefix else headers.get("x-retape-run")
        if to:
            run = to.run
        elif run is None and proxied and "proxy-authorization" in headers:
            run = connect.run_named_by(headers["proxy-authorization"])
        if run in self.runs.aliases:
            run = self.runs.meant(run, request.protocol.client_port)  # type: ignore[attr-defined]
        pipeline = self._pipeline(run)
        route = heads.route_of(path[len(prefix) :], pipeline.run.upstreams)
        if not proxied and (objection := browsers.objection(headers, route.base, self._public_host)):
            pipeline.run.events.add(WebPageRefused(objection))
            raise RefusedError(403, f"refused: {objection}")
        _refuse_other_protocols(headers, pipeline)
        door = Door(_own_address(self._own_url(pipeline) if proxied else self._base(request) + prefix), proxied)
        stdio = None
        if name := headers.get(rendezvous.SOCKET_HEADER):
            stdio = rendezvous.socket_path(name)
            route = Route(route.upstream, "/", rendezvous.STDIO_URL, rendezvous.STDIO_URL)
        fetcher = HttpFetcher(self.runs.network, pipeline.run.settings.environ, stdio)
        passed_on = heads.headers_of(request)
        bare = Request(upstream=route.upstream, method=request.method, path=route.path, query=query, headers=passed_on)
        signed = not proxied and signing_again.applies(bare)
        written, routing = heads.written_in(request), heads.routing_in(request)
        return Head(written, passed_on, routing, run, pipeline.run.id, route, door, fetcher, query, signed)

    def _own_url(self, pipeline: Pipeline) -> str:
        return (self._public_url or self.url) + ("" if pipeline is self.runs.default else f"/_run/{pipeline.run.id}")

    async def _ask_control(self, request: web.BaseRequest, connection: Connection, path: str, query: str) -> Response:
        if path == "/_retape/health":
            return json_response(200, {"status": "ok", "retape": __version__})
        if objection := browsers.objection(request.headers, "", self._public_host):
            raise RefusedError(403, f"refused: {objection}")
        if self.control is None:
            raise RefusedError(401, "only `retape serve` has a control API")
        headers, body = heads.headers_of(request), await _body(request, connection)
        asked = Request(upstream="", method=request.method, path=path, query=query, headers=headers, body=body)
        return await self.control.handle(asked, self._public_url or self._base(request))

    def _base(self, request: web.BaseRequest) -> str:
        """retape's address, as this client knows it."""
        host = request.headers.get("host", "")
        if self._public_url and host == self._public_host:
            return self._public_url
        return f"http://{host}" if heads.HOST.fullmatch(host) else self.url

    def _pipeline(self, run: str | None) -> Pipeline:
        pipeline = self.runs.select(run)
        if pipeline is None:
            outside = "no run is open. Under pytest, give the test @pytest.mark.retape"
            if self.control:
                outside = f"this server has no default run. Use the `url` of a run that was opened at {RUNS}"
            raise RefusedError(404, outside if run is None else "there is no such run; it may have ended or expired")
        return pipeline


def _refuse_other_protocols(headers: Mapping[str, str], pipeline: Pipeline) -> None:
    if "websocket" in headers.get("upgrade", "").lower():
        pipeline.run.events.add(WebSocketRefused())
        raise RefusedError(426, "WebSockets are not supported; use HTTP")
    if re.match(r"application/grpc(?!-web)", headers.get("content-type", "")):
        pipeline.worker.soon(pipeline.run.tracer.block, unsupported.GRPC)
        message = "gRPC is not supported; use the service's REST transport"
        raise RefusedError(501, message, (("grpc-status", "12"), ("grpc-message", f"retape: {message}")))


async def _body(request: web.BaseRequest, connection: Connection) -> bytes:
    connection.reading_body = True
    body = await heads.body_of(request)
    connection.reading_body = False
    return body
