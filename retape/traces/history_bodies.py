"""How the history stores an item's JSON.

Each request of a conversation repeats all the earlier turns, so its trace grows with the square of its length.
Compression that looks far back stores each turn once. An item that is small, or from an older retape, is plain JSON.
"""

import sys

from retape.protocols.wire import codings

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_WORTH_COMPRESSING = 64_000  # bytes
_MAGIC = b"\x28\xb5\x2f\xfd"  # no JSON begins like this
_OPTIONS: dict[int, int] = {zstd.CompressionParameter.enable_long_distance_matching: 1}


def packed(json: bytes) -> bytes:
    return zstd.compress(json, options=_OPTIONS) if len(json) >= _WORTH_COMPRESSING else json


def unpacked(stored: bytes) -> bytes | None:
    """None if it is damaged."""
    return codings.decompress(stored, "zstd") if stored[:4] == _MAGIC else stored
