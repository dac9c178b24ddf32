"""A stream as text to search and edit, in which one value may be spread over the deltas of many events."""

import re
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import accumulate

from retape.protocols.text.edits import Edit, Finder, apply, disjoint, to_bytes, to_text
from retape.protocols.wire.streams import Framing

_DELTA = re.compile(
    r'"(content|text|arguments|partial_json|delta|input|thinking|reasoning|reasoning_content|refusal'
    r'|response|transcript|outputText|generation|completion)"\s*:\s*"((?:[^"\\]++|\\.)++)"'
)
_POSITION = re.compile(r'ndex"\s*:\s*(\d+)')  # "index", "output_index", "contentBlockIndex"
Span = tuple[int, int, int]  # an event's number, and a start and an end in it
LARGE = 1_000_000  # bytes; such a stream is not kept ready for searching


class Deltas:
    """Events as text, with the deltas that continue one another gathered into channels."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self.texts: list[str] = []
        self._channels: dict[tuple[object, ...], tuple[list[Span], list[str]]] = defaultdict(lambda: ([], []))
        for text in texts:
            self.add(text)

    def add(self, event: str) -> None:
        position = tuple(_POSITION.findall(event))
        seen: list[str] = []
        for delta in _DELTA.finditer(event):
            spans, pieces = self._channels[name := delta[1], position, seen.count(name)]
            spans.append((len(self.texts), *delta.span(2)))
            pieces.append(delta[2])
            seen.append(name)
        self.texts.append(event)

    def edited(self, find: Finder) -> list[str]:
        """Edit each event, also where a value is spread over the deltas of several. `texts` itself if none is found.

        The replacement goes where the value began, and the rest of the value is removed from later events.
        """
        edits: dict[int, list[Edit]] = defaultdict(list)
        for spans, pieces in self._channels.values():
            for number, edit in across(spans, list(find("".join(pieces)))) if len(spans) > 1 else ():
                edits[number].append(edit)
        # One search of the whole stream costs far less than one per event, and rarely finds anything.
        if any(True for _ in find("\n".join(self.texts))):
            for number, event in enumerate(self.texts):
                spread = edits[number]
                spread += [e for e in find(event) if all(e.end <= s.start or s.end <= e.start for s in spread)]
        return [apply(event, edits[number]) for number, event in enumerate(self.texts)] if edits else self.texts


class Stream:
    """A framed body. Reading it event by event, as it arrives, spares other streams a wait when it ends."""

    def __init__(self, framing: Framing, events: Iterable[bytes] = ()) -> None:
        self.framing, self._deltas = framing, Deltas()
        self._events: list[bytes] = []
        self.size = 0
        for event in events:
            self.add(event)

    def add(self, event: bytes) -> None:
        self._events.append(event)
        self.size += len(event)
        self._deltas.add(to_text(self.framing.text(event)))

    def is_of(self, framing: Framing, body: bytes) -> bool:
        return framing is self.framing and self.size == len(body) and b"".join(self._events) == body

    def edited(self, find: Finder) -> bytes | None:
        if (after := self._deltas.edited(find)) is self._deltas.texts:
            return None
        pairs = zip(self._events, self._deltas.texts, after, strict=True)
        return b"".join(
            event if old == new else self.framing.with_text(event, to_bytes(new)) for event, old, new in pairs
        )


recent: deque[Stream] = deque(maxlen=8)  # one stream is searched several times as it ends


def stream_of(framing: Framing, body: bytes) -> Stream:
    for stream in tuple(recent):
        if stream.is_of(framing, body):
            return stream
    stream = Stream(framing, framing.split(body))
    if len(body) < LARGE:
        recent.appendleft(stream)
    return stream


def across(deltas: list[Span], found: list[Edit]) -> Iterator[tuple[int, Edit]]:
    """Edits of the spans' joined text, as edits of each event."""
    offsets = [0, *accumulate(end - start for _, start, end in deltas)] if found else []
    for edit in disjoint(found):
        index, text = bisect_right(offsets, edit.start) - 1, edit.text
        while index < len(deltas) and offsets[index] < edit.end:
            number, start, end = deltas[index]
            shift = start - offsets[index]
            yield number, Edit(max(start, edit.start + shift), min(end, edit.end + shift), text)
            index, text = index + 1, ""
