"""Fetches a request that an AWS SDK signed for retape's address, by signing it again for the upstream's.

retape signs only what the agent has just signed itself, and with the same key. So it never acts as another identity,
and whoever reaches it without that key's secret gains nothing.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from retape.protocols import aws
from retape.protocols.addresses import Route, is_origin
from retape.protocols.exchange import Request
from retape.protocols.providers.provider import DUMMY_KEY
from retape.protocols.wire import sigv4
from retape.proxy.fetch.aws import CannotSignError, require_botocore
from retape.proxy.fetch.fetcher import Arriving, Fetcher, UnrecordableError
from retape.proxy.fetch.over_http import with_original_etags
from retape.proxy.worker import Worker
from retape.sandbox.run import Run
from retape.traces.events import NotSignedAgain

if TYPE_CHECKING:
    from retape.proxy.fetch.aws.credentials import Credentials

_INTERCEPT = "Record with --intercept, where the client signs for the real host."
_SAME_KEYS = (
    "Give both the same keys: for a role or SSO, first run "
    '`eval "$(aws configure export-credentials --format env)"`. Or record with --intercept.'
)


def applies(request: Request) -> bool:
    """Of a request that came by a base URL. A presigned URL of an unnamed origin is a link that a service gave."""
    return sigv4.in_header(request) or (sigv4.in_query(request) and not is_origin(request.upstream))


class Signing:
    """One run's signing."""

    def __init__(self, run: Run, worker: Worker) -> None:
        self._settings, self._in_process = run.settings, run.in_process
        self._loop, self._worker, self._events = asyncio.get_running_loop(), worker, run.events
        self._credentials: Credentials | None = None

    def through(self, fetcher: Fetcher, route: Route, written: Request) -> tuple[Route, Fetcher]:
        """Where the request goes, and how. `written` has its whole path and every header, as the agent wrote them."""
        # A bucket has one region, whatever the upstream's URL says. Another URL that the user gave is kept.
        if (signature := sigv4.read(written)) and (
            signature.scope.service == "s3" or route.upstream not in self._settings.urls
        ):
            route = aws.in_region(route, signature.scope.region)
        return route, _SigningFetcher(fetcher, lambda url, request: self._outgoing(url, request, written))

    def _outgoing(self, url: str, request: Request, written: Request) -> Request:
        """This runs in a thread, because finding credentials and hashing a body both take time."""
        try:
            return self._signed(url, request, written)
        except CannotSignError as error:
            if aws.is_aws(url) and sigv4.in_header(written):
                raise UnrecordableError(f"was not sent: {error.cause}.", error.remedy) from None
            # An emulator may take any signature, and a presigned URL may be the service's own.
            if sigv4.in_header(written) or request.upstream == "s3":
                notice = NotSignedAgain(request.upstream, str(error))
                self._loop.call_soon_threadsafe(lambda: self._worker.soon(self._events.add, notice))
            return request

    def _signed(self, url: str, request: Request, written: Request) -> Request:
        if (signature := sigv4.read(written)) is None:
            raise CannotSignError(f"retape can renew only a well-formed {sigv4.ALGORITHM} signature", _INTERCEPT)
        if written.header("x-amz-content-sha256").startswith("STREAMING-AWS4-"):
            raise CannotSignError("each chunk of its body has a signature of its own", _INTERCEPT)
        if (region := aws.region_of(url)) and region != signature.scope.region:
            cause = f"it is signed for {signature.scope.region}, but its upstream is in {region}"
            raise CannotSignError(cause, f"Give that region's URL with -u {request.upstream}=URL.")
        if signature.access_key == DUMMY_KEY:
            remedy = "Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
            raise CannotSignError("it is signed with the dummy key that is meant for replay", remedy)
        require_botocore()
        from retape.proxy.fetch.aws import credentials, signer

        self._credentials = self._credentials or credentials.Credentials(self._settings.environ)
        secret = self._credentials.secret_of(signature.access_key, temporary=bool(signature.token))
        if secret is None:
            raise CannotSignError("retape finds no AWS credentials with the access key that signed it", _SAME_KEYS)
        # A signature for the service itself must not be turned into one for a shorter path there.
        host = written.header("host").lower()
        for_retape = host != urlsplit(url).netloc and not aws.HOST.fullmatch(host.partition(":")[0])
        if not for_retape or not signer.is_genuine(signature, f"http://retape{written.path}", written, secret):
            raise CannotSignError(
                "its signature does not fit this request and the secret that retape has for its access key", _SAME_KEYS
            )
        shift = self._in_process.draws.offset / 1e6 if self._in_process else 0  # of the agent's clock
        if not any(signature.is_current(time.time() + seconds) for seconds in (0, shift)):
            raise CannotSignError("its signature has expired, or is dated in the future", "Check the agent's clock.")
        key, request = signer.Key(signature.access_key, secret, signature.token), with_original_etags(request)
        if signature.lifetime is None:
            return signer.signed(url, request, signature.headers, key, signature.scope)
        return signer.presigned(url, request, signature.headers, key, signature.scope, signature.lifetime)


class _SigningFetcher(Fetcher):
    def __init__(self, fetcher: Fetcher, sign: Callable[[str, Request], Request]) -> None:
        self._fetcher, self._sign = fetcher, sign

    @asynccontextmanager
    async def fetch(self, url: str, request: Request) -> AsyncIterator[Arriving]:
        async with self._fetcher.fetch(url, await asyncio.to_thread(self._sign, url, request)) as arriving:
            yield arriving
