"""Makes and checks SigV4 signatures, with botocore's algorithm, over exactly the headers that are named."""

import hmac
from collections.abc import Collection
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from botocore.auth import UNSIGNED_PAYLOAD, S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.compat import HTTPHeaders

from retape.protocols.exchange import Request, without
from retape.protocols.wire import sigv4
from retape.protocols.wire.sigv4 import Scope, Signature

CONTENT_HASH = "x-amz-content-sha256"
_UNHASHED = (UNSIGNED_PAYLOAD, "STREAMING-")
_S3 = ("s3", "s3-outposts", "s3-object-lambda", "s3express")  # these sign a path as it is, and others normalise it


class Key(NamedTuple):
    """Its fields are named as in botocore's credentials."""

    access_key: str
    secret_key: str
    token: str | None

    def __repr__(self) -> str:
        return "Key(…)"


def is_genuine(signature: Signature, url: str, request: Request, secret: str) -> bool:
    """Whether `secret` made this signature, for this request to `url`. `request` has all its headers, Host too."""
    query = "&".join(pair for pair in request.query.split("&") if not pair.startswith("X-Amz-Signature="))
    presigned, key = signature.lifetime is not None, Key(signature.access_key, secret, None)
    payload = _payload(request, signature.scope, presigned)
    expected = _value(url, request.but(query=query), signature.headers, payload, key, signature.scope, signature.at)
    return "host" in signature.headers and hmac.compare_digest(expected.encode(), signature.value.encode())


def signed(url: str, request: Request, names: Collection[str], key: Key, scope: Scope) -> Request:
    """The request with a new signature in its headers. Of the headers that it came with, that covers `names`."""
    now, payload = datetime.now(UTC), _payload(request, scope, presigned=False)
    own = {"x-amz-date": now.strftime(sigv4.DATE_FORMAT)}
    if key.token:
        own["x-amz-security-token"] = key.token
    if request.header(CONTENT_HASH) or scope.service in _S3:
        own[CONTENT_HASH] = payload
    kept = without(request.headers, {"authorization", "x-amz-security-token", *own})
    request = request.but(headers=(*kept, *own.items()))
    covered = _covered(request, {*names, *own})
    value = _value(url, _with_host(request, url), covered, payload, key, scope, now)
    fields = f"Credential={_credential(key, scope, now)}, SignedHeaders={';'.join(covered)}, Signature={value}"
    return request.but(headers=(*request.headers, ("Authorization", f"{sigv4.ALGORITHM} {fields}")))


def presigned(url: str, request: Request, names: Collection[str], key: Key, scope: Scope, lifetime: int) -> Request:
    """The request with a new signature in its query."""
    now, covered = datetime.now(UTC), _covered(request, names)
    fields = {
        "X-Amz-Algorithm": sigv4.ALGORITHM,
        "X-Amz-Credential": _credential(key, scope, now),
        "X-Amz-Date": now.strftime(sigv4.DATE_FORMAT),
        "X-Amz-Expires": str(lifetime),
        "X-Amz-SignedHeaders": ";".join(covered),
    } | ({"X-Amz-Security-Token": key.token} if key.token else {})
    query = "&".join(filter(None, [sigv4.unsigned_query(request.query), urlencode(fields, quote_via=quote)]))
    request = request.but(query=query)
    value = _value(url, _with_host(request, url), covered, _payload(request, scope, presigned=True), key, scope, now)
    return request.but(query=f"{query}&X-Amz-Signature={value}")


def _payload(request: Request, scope: Scope, presigned: bool) -> str:
    """What stands for the body in a signature. A hash that a header states is never taken on trust."""
    stated = request.header(CONTENT_HASH)
    if stated.startswith(_UNHASHED):
        return stated
    return UNSIGNED_PAYLOAD if presigned and not stated and scope.service in _S3 else sha256(request.body).hexdigest()


def _covered(request: Request, names: Collection[str]) -> list[str]:
    return sorted({name.lower() for name, _ in request.headers}.intersection(names) | {"host"})


def _with_host(request: Request, url: str) -> Request:
    return request.but(headers=(*request.headers, ("host", urlsplit(url).netloc)))


def _credential(key: Key, scope: Scope, at: datetime) -> str:
    return f"{key.access_key}/{at:%Y%m%d}/{scope.region}/{scope.service}/aws4_request"


def _value(
    url: str, request: Request, names: Collection[str], payload: str, key: Key, scope: Scope, at: datetime
) -> str:
    covered = HTTPHeaders()
    for name, value in request.headers:
        if name.lower() in names:
            covered[name.lower()] = value
    auth: Any = (S3SigV4Auth if scope.service in _S3 else SigV4Auth)(key, scope.service, scope.region)
    auth.headers_to_sign = lambda _: covered  # botocore would leave out some that other SDKs sign
    message = AWSRequest(
        request.method,
        url if urlsplit(url).path else f"{url}/",
        {"X-Amz-Content-SHA256": payload},
        params=parse_qsl(request.query, keep_blank_values=True),
    )
    message.context["timestamp"] = at.strftime(sigv4.DATE_FORMAT)
    return str(auth.signature(auth.string_to_sign(message, auth.canonical_request(message)), message))
