"""How a streamed body divides into events.

Invariant: `b"".join(framing.split(body)) == body` for any bytes, whole or cut short.
"""

import re
import struct
from abc import ABC, abstractmethod
from base64 import b64decode, b64encode
from itertools import pairwise
from zlib import crc32


class Framing(ABC):
    media_type: str

    @abstractmethod
    def ends(self, body: bytes) -> list[int]:
        """The offset just past each complete event."""

    @abstractmethod
    def payload(self, event: bytes) -> bytes:
        """What the event carries, usually JSON."""

    @abstractmethod
    def build(self, payload: bytes, name: str = "") -> bytes:
        """One event that carries `payload`."""

    def name(self, event: bytes) -> str:
        return ""

    def unwrapped(self, event: bytes) -> bytes:
        return self.content(self.payload(event))

    def content(self, payload: bytes) -> bytes:
        """An event's payload, out of any wrapping."""
        return payload

    def split(self, body: bytes) -> list[bytes]:
        """Each complete event, then whatever follows the last."""
        return [body[a:b] for a, b in pairwise([0, *self.ends(body), len(body)]) if b > a]

    def text(self, event: bytes) -> bytes:
        """The part of the event that may be edited and handed to `with_text`."""
        return event

    def with_text(self, event: bytes, text: bytes) -> bytes:
        return text


class ServerSentEvents(Framing):
    media_type = "text/event-stream"
    _BLANK_LINE = re.compile(rb"(?>\r\n|\n|\r){2}")
    _USUAL = re.compile(rb"\n\n")  # the same where there is no \r, and many times faster

    def ends(self, body: bytes) -> list[int]:
        return [blank.end() for blank in (self._BLANK_LINE if 13 in body else self._USUAL).finditer(body)]

    def payload(self, event: bytes) -> bytes:
        return self._field(event, b"data:")

    def name(self, event: bytes) -> str:
        return self._field(event, b"event:").rpartition(b"\n")[2].decode(errors="replace")  # the last one counts

    def build(self, payload: bytes, name: str = "") -> bytes:
        return (f"event: {name}\n".encode() if name else b"") + b"data: " + payload + b"\n\n"

    @staticmethod
    def _field(event: bytes, prefix: bytes) -> bytes:
        if prefix not in event:
            return b""
        start = len(prefix)
        return b"\n".join([line[start:].removeprefix(b" ") for line in event.splitlines() if line[:start] == prefix])


class JsonLines(Framing):
    media_type = "application/x-ndjson"

    def ends(self, body: bytes) -> list[int]:
        return [newline.end() for newline in re.finditer(rb"\n", body)]

    def payload(self, event: bytes) -> bytes:
        return event.strip()

    def build(self, payload: bytes, name: str = "") -> bytes:
        return payload + b"\n"


class AwsEventStream(Framing):
    """Bedrock's frames: two lengths and their CRC, headers, payload, and a CRC of all that."""

    media_type = "application/vnd.amazon.eventstream"
    _PRELUDE = struct.Struct(">III")
    _TYPE = re.compile(rb":(?:event|exception)-type\x07\0(.)", re.DOTALL)
    # InvokeModel wraps the model's own event in base64.
    _WRAPPED = re.compile(rb'\{\s*"bytes"\s*:\s*"((?:[A-Za-z\d+/]{4})*+(?:[A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?)"')

    def ends(self, body: bytes) -> list[int]:
        ends = [0]
        while lengths := self._lengths(body, ends[-1]):
            ends.append(ends[-1] + lengths[0])
        return ends[1:]

    def payload(self, event: bytes) -> bytes:
        lengths = self._lengths(event, 0)
        return event[12 + lengths[1] : -4] if lengths else event

    def name(self, event: bytes) -> str:
        found = self._TYPE.search(event)
        return event[found.end() : found.end() + found[1][0]].decode(errors="replace") if found else ""

    def build(self, payload: bytes, name: str = "") -> bytes:
        kind = "exception" if name.endswith("Exception") else "event"
        headers = {f":{kind}-type": name, ":content-type": "application/json", ":message-type": kind}
        packed = (struct.pack(f">B{len(k)}sBH", len(k), k.encode(), 7, len(v)) + v.encode() for k, v in headers.items())
        return self._frame(b"".join(packed), payload)

    def text(self, event: bytes) -> bytes:
        return self.unwrapped(event)

    def content(self, payload: bytes) -> bytes:
        wrapped = self._WRAPPED.match(payload)
        return b64decode(wrapped[1]) if wrapped else payload

    def with_text(self, event: bytes, text: bytes) -> bytes:
        if wrapped := self._WRAPPED.match(payload := self.payload(event)):
            text = payload[: wrapped.start(1)] + b64encode(text) + payload[wrapped.end(1) :]
        lengths = self._lengths(event, 0)
        return self._frame(event[12 : 12 + lengths[1]], text) if lengths else text

    def _lengths(self, body: bytes, start: int) -> tuple[int, int] | None:
        """The total and header lengths of the frame at `start`, if a whole one is there."""
        if len(body) - start < 16:
            return None
        total, headers, check = self._PRELUDE.unpack_from(body, start)
        whole = check == crc32(body[start : start + 8]) and headers + 16 <= total <= len(body) - start
        return (total, headers) if whole else None

    @staticmethod
    def _frame(headers: bytes, payload: bytes) -> bytes:
        lengths = struct.pack(">II", len(headers) + len(payload) + 16, len(headers))
        message = lengths + struct.pack(">I", crc32(lengths)) + headers + payload
        return message + struct.pack(">I", crc32(message))


SSE = ServerSentEvents()
NDJSON = JsonLines()
AWS_FRAMES = AwsEventStream()

_BY_MEDIA_TYPE: dict[str, Framing] = {
    **{framing.media_type: framing for framing in (SSE, NDJSON, AWS_FRAMES)},
    **dict.fromkeys(
        ["application/ndjson", "application/jsonl", "application/x-jsonlines", "application/stream+json"], NDJSON
    ),
}


def framing_of(media_type: str) -> Framing | None:
    return _BY_MEDIA_TYPE.get(media_type)
