"""A response while it arrives: its bytes, and when each event or chunk came."""

import time
from bisect import bisect_left
from itertools import accumulate, pairwise
from operator import sub

from retape.protocols.exchange import Response
from retape.protocols.protocol import Protocol
from retape.protocols.text import deltas
from retape.protocols.wire import codings, streams

_SAME_CHUNK = 5  # milliseconds within which two reads tell of the network, not of the sender


class Capture:
    def __init__(self, head: Response, protocol: Protocol, started: float) -> None:
        self._started, self._protocol = started, protocol
        self._head = head.but(wait=self._now())
        self.body = bytearray()
        self._ends: list[int] = []
        self._times: list[int] = []
        self._event_times: list[int] = []  # of the complete events
        self._made: Response | None = None
        self._unread = 0  # where the first incomplete event starts
        self._stream = deltas.Stream(head.framing) if head.framing else None

    def add(self, chunk: bytes) -> bool:
        """Return whether the chunk holds the event after which a client may hang up, content."""
        self.body += chunk
        if len(self.body) > codings.MAX_BODY:
            raise codings.TooLargeError
        self._ends.append(len(self.body))
        self._times.append(now := self._now())
        if self._stream is None or (self._stream.framing is not streams.AWS_FRAMES and b"\n" not in chunk):
            return False
        framing, pending = self._stream.framing, bytes(self.body[self._unread :])
        last, start = False, 0
        for end in framing.ends(pending):
            event, start = pending[start:end], end
            self._event_times.append(now)
            last = last or self._protocol.is_last(framing.name(event), framing.payload(event))
            if self._made is None and len(self.body) < deltas.LARGE:  # once shared, it must not change
                self._stream.add(event)
        self._unread += start
        return last

    def response(self, *, broken: bool = False) -> Response:
        """The same object, for as long as nothing has changed."""
        if self._made is None or (len(self._made.body), self._made.broken) != (len(self.body), broken):
            self._made = self._timed(broken)
        return self._made

    def _timed(self, broken: bool) -> Response:
        response = self._head.but(body=bytes(self.body), broken=broken)
        if self._stream:
            deltas.recent.appendleft(self._stream)
            # A carriage return can end an event, and turn out to be half of a line break when the next chunk comes.
            if self._unread == len(self.body) and b"\r" not in self.body:
                return _with_gaps(response, self._event_times)
            ends = list(accumulate(map(len, response.pieces())))
        else:
            pauses = (b - a > _SAME_CHUNK for a, b in pairwise([*self._times, float("inf")]))
            ends = [end for end, pause in zip(self._ends, pauses, strict=True) if pause]
            if len(ends) > 1:
                response = response.but(sizes=tuple(b - a for a, b in pairwise([0, *ends])))
        return _with_gaps(response, [self._times[bisect_left(self._ends, end)] for end in ends])

    def _now(self) -> int:
        return round((time.monotonic() - self._started) * 1000)


def _with_gaps(response: Response, times: list[int]) -> Response:
    """`times` says when each of the response's pieces came."""
    gaps = tuple(map(sub, times, [response.wait, *times]))
    return response.but(gaps=gaps if any(gaps) else ())
