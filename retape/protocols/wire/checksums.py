"""Headers that hold a checksum of the body. SDKs reject a response whose checksum does not fit it."""

import hashlib
import re
from base64 import b64encode
from collections.abc import Callable
from functools import cache, partial
from zlib import adler32, crc32

from retape.protocols.exchange import Headers, Response

# The algorithm of each header, or "" where the value is a list such as `md5=…, crc32c=…`.
_OF_MESSAGE = {"x-amz-crc32": "crc32", "content-digest": ""}
# These also describe a stored object when none of it is sent, as in the answer to an upload.
_OF_PART = {
    "content-md5": "md5",
    "x-ms-content-crc64": "azure",
    **{f"x-amz-checksum-{name}": name for name in ("crc32", "crc32c", "crc64nvme", "md5", "sha1", "sha256", "sha512")},
    **{f"x-amz-checksum-xxhash{bits}": "xxhash" for bits in (3, 64, 128)},
}
# And these describe all of it when only a range is sent.
_OF_WHOLE = {
    **dict.fromkeys(("digest", "repr-digest", "x-goog-hash", "docker-content-digest", "oc-checksum"), ""),
    **{f"x-checksum-{name}": name for name in ("md5", "sha1", "sha256", "sha512")},
    "x-ms-blob-content-md5": "md5",
    "x-bz-content-sha1": "sha1",
    "x-amz-sha256-tree-hash": "tree",
    "x-oss-hash-crc64ecma": "crc64ecma",
    "x-cos-hash-crc64ecma": "crc64ecma",
}
_ALGORITHMS = _OF_MESSAGE | _OF_PART | _OF_WHOLE
# The object stores whose ETag is the MD5 of the object, unless it was encrypted or uploaded in parts.
_STORES = frozenset({"x-amz-request-id", "x-goog-generation", "x-oss-request-id", "x-cos-request-id", "x-trans-id"})
_SIGNS = frozenset(_ALGORITHMS) | _STORES
_MD5_ETAG = re.compile(r'("?[0-9a-fA-F]{32})("?)')
_MARKED_ETAG = re.compile(r"\b([0-9a-fA-F]{32})-0\b")
_ITEM = re.compile(r"([\w-]+)(=:?|:)([^:]*)(:?)")
_MOST_FOR_SLOW = 4 << 20  # bytes; a CRC computed in Python takes about a tenth of a second a megabyte


@cache
def _table(polynomial: int) -> list[int]:
    table = list(range(256))
    for _ in range(8):
        table = [entry >> 1 ^ polynomial * (entry & 1) for entry in table]
    return table


def _crc(polynomial: int, size: int, data: bytes) -> bytes:
    table = _table(polynomial)
    crc = ones = (1 << 8 * size) - 1
    for byte in data:
        crc = table[(crc ^ byte) & 255] ^ crc >> 8
    return (crc ^ ones).to_bytes(size)


def _hash(name: str, data: bytes) -> bytes:
    return hashlib.new(name, data, usedforsecurity=False).digest()


_FAST: dict[str, Callable[[bytes], bytes]] = {
    **{name: partial(_hash, name) for name in ("md5", "sha1", "sha256", "sha384", "sha512")},
    "sha": partial(_hash, "sha1"),
    "crc32": lambda data: crc32(data).to_bytes(4),
    "adler32": lambda data: adler32(data).to_bytes(4),
}
_SLOW = {"crc32c": partial(_crc, 0x82F63B78, 4), "crc64nvme": partial(_crc, 0x9A6C9329AC4BC9B5, 8)}


def may_have(response: Response) -> bool:
    """A quick test. If it fails, `fitted` would change nothing."""
    return bool(response.headers_among(_SIGNS))


def fitted(response: Response) -> Response:
    """The response with each checksum of its body made to fit, or left out where retape cannot compute it."""
    if not may_have(response) or not (names := _about_the_body(response)):
        return response
    sums = _Sums(response.body)
    etag = response.header("etag") if "etag" in names else ""
    wrong_etag = bool(etag) and sums.written("md5", etag.strip('"')) != etag.strip('"')

    def fit(name: str, value: str) -> str | None:
        if name == "etag":
            return _marked(value) if wrong_etag else value
        return sums.listed(value) if not _ALGORITHMS[name] else sums.written(_ALGORITHMS[name], value, name)

    def refitted() -> Headers:
        pairs = (
            (name, fit(name.lower(), value) if name.lower() in names else value) for name, value in response.headers
        )
        return tuple((name, value) for name, value in pairs if value is not None)

    refitted()
    if sums.fits == {True}:  # the body is the original, so the checksums that were not computed fit too
        return response
    sums.slow_too = len(response.body) <= _MOST_FOR_SLOW
    headers = refitted()
    return response if headers == response.headers else response.but(headers=headers)


def without_any(head: Response) -> Response:
    """For a body that is passed on decompressed: its head is sent before a new checksum could be known."""
    marks = _has_md5_etag(head)
    kept = ((name, value) for name, value in head.headers if name.lower() not in _ALGORITHMS)
    return head.but(headers=tuple((n, _marked(v) if marks and n.lower() == "etag" else v) for n, v in kept))


def original_etag(condition: str) -> str:
    """The value of a header such as If-Match, with the ETags as the upstream gave them."""
    return _MARKED_ETAG.sub(r"\1", condition) if "-0" in condition else condition


def _marked(etag: str) -> str:
    """An ETag also names a version, so it can be neither dropped nor replaced.

    Clients do not verify one that ends in a count of parts, and no real one has 0 parts.
    """
    return _MD5_ETAG.sub(r"\1-0\2", etag)


def _has_md5_etag(response: Response) -> bool:
    encrypted = "kms" in response.header("x-amz-server-side-encryption") or response.header(
        "x-amz-server-side-encryption-customer-algorithm"
    )
    return bool(response.headers_among(_STORES) and _MD5_ETAG.fullmatch(response.header("etag")) and not encrypted)


def _about_the_body(response: Response) -> set[str]:
    """The names of the headers that a client may check against the bytes of this response."""
    # Only the answer to HEAD keeps a Content-Length.
    if response.broken or response.status in (204, 304) or (not response.body and response.header("content-length")):
        return set()
    names = set(_OF_MESSAGE)
    if response.body or (response.header("accept-ranges") and response.media_type):  # a download, perhaps emptied
        names.update(_OF_PART)
        span = re.fullmatch(r"bytes 0-(\d{1,18})/(\d{1,18})", response.header("content-range"))
        if response.status == 200 or (span and int(span[1]) + 1 == int(span[2])):
            names.update(_OF_WHOLE, ["etag"] if _has_md5_etag(response) else [])
    return names


class _Sums:
    """The checksums of one body, each computed at most once."""

    def __init__(self, body: bytes) -> None:
        self._body = body
        self._known: dict[str, bytes] = {}
        self.slow_too = False
        self.fits: set[bool] = set()  # whether those that were computed equalled those given

    def written(self, algorithm: str, given: str, header: str = "") -> str | None:
        """The checksum, written in the way that the `given` one is. None if it cannot be computed."""
        if re.search(r"-\d+$|^none$", given):  # of an object's parts, which no client checks against the whole
            return given
        if not (compute := _FAST.get(algorithm) or (_SLOW.get(algorithm) if self.slow_too else None)):
            return None
        value = self._known[algorithm] = self._known.get(algorithm) or compute(self._body)
        if header == "x-amz-crc32":
            text = str(int.from_bytes(value))
        elif re.fullmatch(rf"[0-9a-fA-F]{{{2 * len(value)}}}", given):
            text = given if given.lower() == value.hex() else value.hex()
        else:
            text = b64encode(value).decode()
        self.fits.add(text == given)
        return text

    def listed(self, given: str) -> str | None:
        """A list such as `crc32c=…,md5=…`, `sha-256=:…:` or `sha256:…`."""
        items = []
        for item in given.split(","):
            found = _ITEM.fullmatch(item.strip())
            if found and (value := self.written(found[1].lower().replace("-", ""), found[3])):
                items.append(item.replace(found[0], found[1] + found[2] + value + found[4]))
        return ",".join(items).strip() or None
