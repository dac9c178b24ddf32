"""Reads AWS's Signature Version 4 from a request's Authorization header, or from a presigned URL's query."""

import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import NamedTuple
from urllib.parse import parse_qsl

from retape.protocols.exchange import Request

ALGORITHM = "AWS4-HMAC-SHA256"
DATE_FORMAT = "%Y%m%dT%H%M%SZ"
_SKEW = 15 * 60  # the seconds by which AWS lets a signature's time differ from its own
_HEADER = re.compile(rf"{ALGORITHM} Credential=([^,\s]+), *SignedHeaders=([^,\s]+), *Signature=(\S+)")
_CREDENTIAL = re.compile(r"([!-~]{1,128})/\d{8}/([\w-]{1,64})/([\w.-]{1,64})/aws4_request", re.ASCII)
_PRESIGNING = re.compile(r"X-Amz-(Algorithm|Credential|Date|Expires|SignedHeaders|Security-Token|Signature)=")
_PRESIGNING_V2 = re.compile(r"(AWSAccessKeyId|Expires|x-amz-security-token|Signature)=")


class Scope(NamedTuple):
    region: str
    service: str


class Signature(NamedTuple):
    access_key: str
    scope: Scope
    at: datetime
    headers: tuple[str, ...]  # the names of those that it covers
    value: str
    token: str  # the session's, if the credentials are temporary
    lifetime: int | None  # the seconds for which a presigned URL works. None in a header.

    def is_current(self, now: float) -> bool:
        return -_SKEW <= now - self.at.timestamp() <= (_SKEW if self.lifetime is None else self.lifetime)


def in_header(request: Request) -> bool:
    return request.header("authorization").startswith("AWS4-")


def in_query(request: Request) -> bool:
    return f"X-Amz-Algorithm={ALGORITHM}" in request.query


def read(request: Request) -> Signature | None:
    """None if the request has no signature, a malformed one, or one by another algorithm."""
    try:
        if found := _HEADER.fullmatch(request.header("authorization")):
            credential, names, value = found.groups()
            stamp, token, lifetime = request.header("x-amz-date"), request.header("x-amz-security-token"), None
        else:
            query = dict(parse_qsl(request.query))
            fields = ("Credential", "SignedHeaders", "Signature", "Date")
            credential, names, value, stamp = (query[f"X-Amz-{field}"] for field in fields)
            token, lifetime = query.get("X-Amz-Security-Token", ""), int(query["X-Amz-Expires"])
        at = datetime.strptime(stamp, DATE_FORMAT) if stamp else parsedate_to_datetime(request.header("date"))
    except (KeyError, ValueError):
        return None
    if not (parts := _CREDENTIAL.fullmatch(credential)):
        return None
    scope = Scope(parts[2], parts[3])
    return Signature(parts[1], scope, at.replace(tzinfo=UTC), tuple(names.split(";")), value, token, lifetime)


def unsigned_query(query: str) -> str:
    """The query without what presigning added, which says who asks and when, but not what."""
    if "X-Amz-Signature=" in query:
        added = _PRESIGNING
    elif "AWSAccessKeyId=" in query and "Signature=" in query:  # boto3 still presigns so for S3's older regions
        added = _PRESIGNING_V2
    else:
        return query
    return "&".join(pair for pair in query.split("&") if not added.match(pair))
