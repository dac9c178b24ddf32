"""Text inside base64: finding it, and putting it back changed."""

import binascii
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from retape.protocols.text.edits import Edit
from retape.protocols.wire import archives

_SHORTEST = b"a" * 16  # twelve bytes, encoded
_IN_TOKEN = bytes(ord("a" if re.match(rb"[\w+/-]", bytes([byte])) else " ") for byte in range(256))
_STANDARD = bytes.maketrans(b"-_", b"+/")
_URL_SAFE = bytes.maketrans(b"+/", b"-_")
_NEXT_LINE = re.compile(r"\r?\n[ \t]*([\w+/-]+)", re.ASCII)
_WIDTHS = (60, 64, 72, 76)  # at which encoders wrap
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x1a\x1c-\x1f]")


class Encoded(NamedTuple):
    start: int
    end: int
    data: bytes


def long_runs(text: str) -> list[tuple[int, int]]:
    """Where `text` has 16 or more of base64's characters in a row. This is many times faster than a pattern."""
    kinds, runs, end = text.encode("ascii", "replace").translate(_IN_TOKEN), [], 0
    while (start := kinds.find(_SHORTEST, end)) >= 0:
        if (end := kinds.find(b" ", start)) < 0:
            end = len(kinds)
        runs.append((start, end))
    return runs


def base64_in(text: str, runs: Iterable[tuple[int, int]]) -> Iterator[Encoded]:
    """The base64 in unescaped `text` that holds text or an archive. Images and signatures are not decoded."""
    done = 0
    for start, end in runs:
        if start < done:
            continue
        head = _decoded(text[start : start + 16])
        if not (archives.is_archive(head) or _is_text(head) or _is_tar(text, start, end)):
            continue
        lines = [(start, end)]
        while end - start in _WIDTHS and lines[-1][1] - lines[-1][0] == end - start:
            if not (line := _NEXT_LINE.match(text, lines[-1][1])) or len(line[1]) > end - start:
                break
            lines.append(line.span(1))
        # What follows a full last line may be an ordinary word.
        for some in (lines, lines[:-1]) if len(lines) > 1 else (lines,):
            data = _decoded("".join(text[a:b] for a, b in some))
            if archives.is_archive(data) or _is_text(data):
                last = some[-1][1]
                done = last + (2 if text.startswith("==", last) else text.startswith("=", last))
                yield Encoded(start, done, data)
                break


def encoded_again(text: str, old: Encoded, data: bytes, *, canonical: bool) -> Edit:
    """`data` in place of `old`, on one line. It keeps the old alphabet and padding unless it is to be `canonical`."""
    written, new = text[old.start : old.end], binascii.b2a_base64(data, newline=False)
    if not canonical and ("-" in written or "_" in written):
        new = new.translate(_URL_SAFE)
    if not canonical and len(old.data) % 3 and not written.endswith("="):
        new = new.rstrip(b"=")
    return Edit(old.start, old.end, new.decode())


def _decoded(written: str) -> bytes:
    try:
        return binascii.a2b_base64(written.encode().translate(_STANDARD) + b"==")
    except binascii.Error:
        return b""


def _is_tar(text: str, start: int, end: int) -> bool:
    return end - start > 1000 and archives.is_archive(_decoded(text[start : start + 352]))


def _is_text(data: bytes) -> bool:
    """Text may have been cut within its last character."""
    if not data or _CONTROL.search(data):
        return False
    try:
        data.decode()
    except UnicodeDecodeError as error:
        return error.reason == "unexpected end of data"
    return True
