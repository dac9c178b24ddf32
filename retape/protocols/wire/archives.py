"""Files inside a file: gzip, bzip2, xz, zstd, tar and zip. UTF-16 text counts too, as a packing of UTF-8."""

import io
import sys
import zlib
from collections.abc import Callable
from copy import copy
from typing import IO, Any

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_UNPACKED = 64 * 1024 * 1024
Change = Callable[[bytes], bytes | None]  # a file's new content, or None to leave it

_SIGNATURES = (b"\x1f\x8b\x08", b"BZh", b"\xfd7zXZ\0", b"\x28\xb5\x2f\xfd", b"PK\3\4")
_UTF16 = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}
HEAD = 262  # the bytes that `is_archive` needs


def is_archive(data: bytes) -> bool:
    return data.startswith(_SIGNATURES) or data[:2] in _UTF16 or data[257:HEAD] == b"ustar"


def repacked(data: bytes, change: Change) -> bytes | None:
    """The archive with its files changed, or None if none is.

    It has no times, so equal content gives equal bytes. Raises ValueError if it is damaged, locked or too large.
    """
    import lzma
    import tarfile
    import zipfile

    damaged = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zstd.ZstdError)
    try:
        if codec := _UTF16.get(data[:2]):
            changed = change(data[2:].decode(codec).encode())
            return None if changed is None else data[:2] + changed.decode().encode(codec)
        if data.startswith(b"PK\3\4"):
            return _zip(data, change)
        return _compressed(data, change) if data.startswith(_SIGNATURES) else _tar(data, change)
    except (*damaged, tarfile.TarError, zipfile.BadZipFile) as error:
        raise ValueError(error) from error


def _compressed(data: bytes, change: Change) -> bytes | None:
    import bz2
    import gzip
    import lzma

    coding: Any = {0x1F: gzip, 0x42: bz2, 0xFD: lzma, 0x28: zstd}[data[0]]
    with coding.open(io.BytesIO(data)) as file:
        plain = file.read(MAX_UNPACKED + 1)
    _check_size(len(plain))
    if (changed := change(plain)) is None:
        return None
    packed: bytes = gzip.compress(changed, 6, mtime=0) if coding is gzip else coding.compress(changed)
    return packed


def _zip(data: bytes, change: Change) -> bytes | None:
    import zipfile

    with zipfile.ZipFile(io.BytesIO(data)) as source:
        _check_size(sum(member.file_size for member in source.infolist()))
        files = [(member, plain := source.read(member), change(plain)) for member in source.infolist()]
    if all(changed is None for _, _, changed in files):
        return None
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as target:
        for member, plain, changed in files:
            timeless = zipfile.ZipInfo(member.filename)
            timeless.compress_type, timeless.external_attr = member.compress_type, member.external_attr
            target.writestr(timeless, plain if changed is None else changed)
    return packed.getvalue()


def _tar(data: bytes, change: Change) -> bytes | None:
    import tarfile

    def content(file: IO[bytes] | None) -> bytes:
        return file.read() if file else b""

    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as source:
        _check_size(sum(member.size for member in source))
        plains = [(member, content(source.extractfile(member) if member.isfile() else None)) for member in source]
    files = [(member, plain, change(plain)) for member, plain in plains]
    if all(changed is None for _, _, changed in files):
        return None
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as target:
        for member, plain, changed in files:
            timeless, new = copy(member), plain if changed is None else changed
            timeless.size, timeless.mtime, timeless.pax_headers = len(new), 0, {}
            target.addfile(timeless, io.BytesIO(new))
    return packed.getvalue()


def _check_size(size: int) -> None:
    if size > MAX_UNPACKED:
        raise ValueError("too large to unpack")
