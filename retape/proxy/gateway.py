"""The door for agents whose base URLs point at retape."""

import asyncio
import logging
import re
import socket
from functools import lru_cache
from typing import Any, cast
from urllib.parse import urlsplit

from aiohttp import HttpVersion11, web

from retape import __version__
from retape.errors import RetapeError
from retape.protocols import codings
from retape.protocols.addresses import OwnAddress, Route, Upstreams, with_cookie_prefixes
from retape.protocols.dialect import Failure, json_response, plain_error
from retape.protocols.exchange import Request, Response
from retape.proxy import browsers
from retape.proxy.connection import Connection
from retape.proxy.control import Control
from retape.proxy.http_client import HttpClient, HttpRequest
from retape.proxy.pipeline import Pipeline
from retape.proxy.runs import Runs
from retape.proxy.upstream import end_to_end

_HOST = re.compile(
    r"([A-Za-z0-9_.-]+|\[[0-9A-Fa-f:.]+\])(:([1-5]?\d{1,4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5]))?"
)
_own_address = lru_cache(maxsize=1024)(OwnAddress)


class RefusedError(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.response = plain_error(Failure(status, f"retape: {message}"))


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
    def __init__(
        self, listener: socket.socket, runs: Runs, control: Control | None = None, public_url: str | None = None
    ) -> None:
        super().__init__(self._handle, request_factory=self._request)
        self.url, self.runs = url_of(listener), runs
        self._listener, self._control, self._public_url = listener, control, public_url
        self._public_host = urlsplit(public_url).netloc if public_url else None

    async def __aenter__(self) -> "Gateway":
        self._server = await self._loop.create_server(self, sock=self._listener, backlog=4096)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        self.pre_shutdown()
        await asyncio.gather(*(pipeline.drain() for pipeline in self.runs.open.values()))
        await self.shutdown(timeout=0.5)
        await self.runs.network.close()

    def __call__(self) -> Connection:
        return Connection(self, self._unreadable)

    def _unreadable(self) -> None:
        if self.runs.default:
            self.runs.default.run.unreadable()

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
        path, _, query = request.raw_path.partition("?")
        if path == "/_retape/health":
            await client.play(json_response(200, {"status": "ok", "retape": __version__}))
            return
        if not path.startswith("/"):
            raise RefusedError(404, "address an upstream as /NAME/PATH or /https/HOST/PATH")
        if path.startswith("/_retape/"):
            await client.play(await self._ask_control(request, path, query))
            return
        prefix = found[0] if (found := re.match(r"/_run/[^/]*", path)) else ""
        pipeline = self._pipeline(prefix[len("/_run/") :] if prefix else request.headers.get("x-retape-run"))
        route = _upstream(path[len(prefix) :], pipeline.run.upstreams)
        if objection := browsers.objection(request.headers, route.base, self._public_host):
            pipeline.run.summary.warn(f"a request was refused: {objection}.")
            raise RefusedError(403, f"refused: {objection}")
        wire = await _read(request, route.upstream, route.path, query)
        self._pipeline(pipeline.run.id)  # it may have ended while the body arrived
        await pipeline.handle(wire, route, _own_address(self._base(request) + prefix), client)

    async def _ask_control(self, request: web.BaseRequest, path: str, query: str) -> Response:
        if objection := browsers.objection(request.headers, "", self._public_host):
            raise RefusedError(403, f"refused: {objection}")
        if self._control is None:
            raise RefusedError(401, "only `retape serve` has a control API")
        return await self._control.handle(
            await _read(request, "", path, query), self._public_url or self._base(request)
        )

    def _base(self, request: web.BaseRequest) -> str:
        """retape's address, as this client knows it."""
        host = request.headers.get("host", "")
        if self._public_url and host == self._public_host:
            return self._public_url
        return f"http://{host}" if _HOST.fullmatch(host) else self.url

    def _pipeline(self, run: str | None) -> Pipeline:
        pipeline = self.runs.default if run is None else self.runs.open.get(run)
        if pipeline is None:
            outside = "no run is open. Under pytest, give the test @pytest.mark.retape"
            raise RefusedError(404, outside if run is None else "there is no such run; it may have ended or expired")
        return pipeline


async def _read(request: web.BaseRequest, upstream: str, path: str, query: str) -> Request:
    headers = end_to_end(pair for pair in request.raw_headers if pair[0].lower() != b"x-retape-run")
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
