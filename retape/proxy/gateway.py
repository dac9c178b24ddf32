"""The door for agents whose base URLs point at retape."""

import logging
import re
import socket
from functools import lru_cache
from typing import Any, cast

from aiohttp import HttpVersion11, web

from retape import __version__
from retape.errors import RetapeError
from retape.protocols import codings
from retape.protocols.addresses import OwnAddress, Route, Upstreams, with_cookie_prefixes
from retape.protocols.dialect import Failure, json_response, plain_error
from retape.protocols.exchange import Request
from retape.proxy.connection import Connection
from retape.proxy.http_client import HttpClient, HttpRequest
from retape.proxy.pipeline import Pipeline
from retape.proxy.upstream import UpstreamClient, end_to_end
from retape.sandbox.run import Run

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
    def __init__(self, listener: socket.socket, run: Run) -> None:
        super().__init__(self._handle, request_factory=self._request)
        self.url = url_of(listener)
        self._listener, self._network = listener, UpstreamClient()
        self._default = Pipeline(run, self._network)

    async def __aenter__(self) -> "Gateway":
        self._server = await self._loop.create_server(self, sock=self._listener, backlog=4096)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        self.pre_shutdown()
        await self._default.drain()
        await self.shutdown(timeout=0.5)
        await self._network.close()

    def __call__(self) -> Connection:
        return Connection(self, self._default.run.unreadable)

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
            self._default.run.summary.warn(str(error))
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
        if not path.startswith("/") or path.startswith("/_retape/"):
            raise RefusedError(404, "address an upstream as /NAME/PATH or /https/HOST/PATH")
        prefix = found[0] if (found := re.match(r"/_run/[^/]*", path)) else ""
        pipeline = self._pipeline(prefix[len("/_run/") :] or request.headers.get("x-retape-run"))
        route = _upstream(path[len(prefix) :], pipeline.run.upstreams)
        host = request.headers.get("host", "")
        address = _own_address((f"http://{host}" if _HOST.fullmatch(host) else self.url) + prefix)
        headers = end_to_end(pair for pair in request.raw_headers if pair[0].lower() != b"x-retape-run")
        connection = cast(Connection, request.protocol)
        connection.reading_body = True
        body = await _body(request)
        connection.reading_body = False
        wire = Request(
            upstream=route.upstream,
            method=request.method,
            path=route.path,
            query=query,
            headers=with_cookie_prefixes(headers),
            body=body,
        )
        await pipeline.handle(wire, route, address, client)

    def _pipeline(self, run: str | None) -> Pipeline:
        if run and run != self._default.run.id:
            raise RefusedError(404, "there is no such run; it may have ended")
        return self._default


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
