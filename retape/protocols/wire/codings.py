"""Content-Encoding: gzip, deflate, brotli and zstd."""

import gzip
import io
import sys
import zlib
from collections.abc import Callable

import brotli

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_BODY = 256 * 1024 * 1024


class TooLargeError(Exception):
    def __init__(self, cause: str = f"the body is larger than {MAX_BODY >> 20} MB, the most that retape holds") -> None:
        super().__init__(cause)


def _deflate(data: bytes) -> bytes:
    wrapped = data[0] & 0x0F == 8  # many senders leave out zlib's header
    stream = zlib.decompressobj(zlib.MAX_WBITS if wrapped else -zlib.MAX_WBITS)
    plain = stream.decompress(data, MAX_BODY + 1)
    if not stream.eof and len(plain) <= MAX_BODY:
        raise EOFError
    return plain


def _brotli(data: bytes) -> bytes:
    stream = brotli.Decompressor()
    plain: bytes = stream.process(data, output_buffer_limit=MAX_BODY + 1)
    if not stream.is_finished() and len(plain) <= MAX_BODY:
        raise EOFError
    return plain


_DECODERS: dict[str, Callable[[bytes], bytes]] = {
    "gzip": lambda data: gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BODY + 1),
    "deflate": _deflate,
    "br": _brotli,
    "zstd": lambda data: zstd.ZstdFile(io.BytesIO(data)).read(MAX_BODY + 1),
}
SUPPORTED = frozenset(_DECODERS)


def decompress(data: bytes, content_encoding: str) -> bytes | None:
    """`data` with its codings undone, or None if it is not what `content_encoding` says."""
    for coding in reversed(content_encoding.lower().replace("x-gzip", "gzip").split(",")):
        if not data or coding.strip() in ("", "identity"):
            continue
        try:
            data = _DECODERS[coding.strip()](data)
        except (KeyError, OSError, EOFError, zlib.error, brotli.error, zstd.ZstdError):
            return None
        if len(data) > MAX_BODY:
            raise TooLargeError
    return data
