"""The only place where retape opens a connection."""

import os
import ssl
import urllib.request
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
from yarl import URL

from retape.errors import RetapeError
from retape.protocols.exchange import CONNECTION_HEADERS, Headers, Request, without

CA_VARIABLES = (
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "AWS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
)
CONNECT_SECONDS = 30
MAX_LINE = 66 * 1024
MAX_HEADERS = 1024


def end_to_end(raw: Iterable[tuple[bytes, bytes]]) -> Headers:
    """The headers that are meant for the far end, as text."""
    headers = [(name.decode("latin-1"), value.decode(errors="replace")) for name, value in raw]
    return without(headers, hop_by_hop(value for name, value in headers if name.lower() == "connection"))


def hop_by_hop(connection: Iterable[str]) -> frozenset[str]:
    """The names of the headers that go no further, given the values of the Connection headers."""
    return CONNECTION_HEADERS.union(name.strip() for value in connection for name in value.lower().split(","))


class UpstreamClient:
    def __init__(self) -> None:
        self._session: aiohttp.ClientSession | None = None

    @asynccontextmanager
    async def request(
        self, url: str, request: Request, environ: Mapping[str, str], socket: Path | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Send exactly this request: nothing is added, followed, remembered or timed out once connected."""
        async with AsyncExitStack() as stack:
            if socket:
                session = await stack.enter_async_context(_session(aiohttp.UnixConnector(str(socket))))
            else:
                # Servers close idle connections after 5 s or more; a POST on one that just closed would fail.
                session = self._session = self._session or _session(
                    aiohttp.TCPConnector(limit=0, keepalive_timeout=2, resolver=aiohttp.ThreadedResolver())
                )
            proxy = None if socket else corporate_proxy(url, environ)
            sending = session.request(
                request.method,
                URL(f"{url}?{request.query}" if request.query else url, encoded=True),
                headers=request.headers,
                data=request.body or None,
                allow_redirects=False,
                proxy=proxy,
                ssl=self._tls if "https:" in (url[:6], (proxy or "")[:6]) else True,
            )
            yield await stack.enter_async_context(sending)

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        """The system's roots, and whatever the agent's own HTTP library has been told to trust."""
        import certifi

        context = ssl.create_default_context()
        if not context.cert_store_stats()["x509_ca"]:
            context.load_verify_locations(certifi.where())
        for file, variable in {os.environ.get(name): name for name in CA_VARIABLES}.items():
            try:
                if file:
                    context.load_verify_locations(file)
            except OSError as error:
                raise RetapeError(f"{variable} does not name a file of certificates ({error.strerror})") from error
        return context


def _session(connector: aiohttp.BaseConnector) -> aiohttp.ClientSession:
    session = aiohttp.ClientSession(
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
        skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        max_line_size=MAX_LINE,
        max_field_size=MAX_LINE,
        max_headers=MAX_HEADERS,
    )
    # aiohttp sends a GET, PUT or DELETE again if the connection drops. That is for the agent to decide.
    session._retry_connection = False
    return session


def corporate_proxy(url: str, environ: Mapping[str, str]) -> str | None:
    """From the variables as the run found them: by now this process's own may lead back to retape."""
    target = urlsplit(url)

    def variable(scheme: str) -> str:
        return environ.get(f"{scheme}_proxy") or environ.get(f"{scheme.upper()}_PROXY", "")

    proxy = variable(target.scheme) or variable("all")
    if not proxy or urllib.request.proxy_bypass_environment(target.netloc, {"no": variable("no")}):  # type: ignore[attr-defined]
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


async def chunks(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    try:
        async for chunk in response.content.iter_any():
            yield chunk
    except aiohttp.ClientError:
        # Once the connection has broken, aiohttp withholds what had arrived before the break.
        if rest := b"".join(response.content._buffer):
            yield rest
        raise


def was_reached(error: BaseException) -> bool:
    """Whether a request that failed so may have arrived."""
    unsent = aiohttp.ClientConnectorError | aiohttp.ClientHttpProxyError | aiohttp.ConnectionTimeoutError
    return not isinstance(error, unsent | ValueError | RetapeError)


def reason(error: BaseException) -> str:
    """Why an upstream gave no answer. Never the error's own text, which may quote a URL's secrets."""
    match error:
        case aiohttp.ClientConnectorCertificateError():
            problem = getattr(error.certificate_error, "verify_message", "it is invalid")
            return f"its TLS certificate is not trusted ({problem}). Name your CA's file in SSL_CERT_FILE"
        case aiohttp.ClientSSLError():
            return "the TLS handshake failed. Is it an http:// service?"
        case aiohttp.ClientProxyConnectionError():
            return "the proxy named by HTTPS_PROXY or HTTP_PROXY does not answer"
        case aiohttp.ClientHttpProxyError():
            return f"the proxy named by HTTPS_PROXY answered {error.status}"
        case aiohttp.ClientConnectorDNSError():
            return "its host name does not resolve"
        case aiohttp.ClientOSError() if error.errno and error.errno > 0:
            return os.strerror(error.errno).lower()
        case aiohttp.ServerDisconnectedError():
            return "it closed the connection without answering"
        case aiohttp.ClientResponseError():
            return "its answer is not valid HTTP, or has a header over 64 KB"
        case TimeoutError():
            return f"no connection within {CONNECT_SECONDS} s"
        case RetapeError():
            return str(error)
    return type(error).__name__
