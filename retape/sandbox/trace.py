"""What happened in a run, step by step."""

import sqlite3
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec

from retape.cassettes.index import Entry
from retape.protocols import bodies
from retape.protocols.exchange import Message, Request, Response, grouped
from retape.protocols.providers import Kind
from retape.sandbox.call import Source

FORMAT = 1
_BATCH_STEPS, _BATCH_BYTES = 256, 4_000_000


class Step(msgspec.Struct, array_like=True, kw_only=True):
    number: int
    kind: Kind
    source: Source
    fault: dict[str, str] | None
    started: float  # seconds into the run
    seconds: float
    latency: float  # how much of that a `latency` fault added
    request: Request
    response: Response

    def as_json(self) -> dict[str, Any]:
        request, response = self.request, self.response
        return {
            "upstream": request.upstream,
            "kind": self.kind,
            "method": request.method,
            "path": request.path,
            "query": request.query,
            "source": self.source,
            "status": response.status or None,
            "fault": self.fault,
            "timing": {name: round(getattr(self, name), 4) for name in ("started", "seconds", "latency")},
            "request": _as_json(request),
            "response": _as_json(response) | {"broken": response.broken},
        }


def _as_json(message: Message) -> dict[str, Any]:
    headers = grouped(tuple((name.lower(), value) for name, value in message.headers))
    if message.json is not None:
        return {"headers": headers, "body": bodies.parse_json(message.body, as_written=True)}
    if (text := bodies.as_text(message.body)) is not None:
        return {"headers": headers, "body": text}
    return {"headers": headers, "body": b64encode(message.body).decode(), "encoding": "base64"}


class Steps:
    """A run's scrubbed steps. They leave memory in batches, for a database with no name that ends with the run."""

    def __init__(self) -> None:
        self.sources: Counter[str] = Counter()
        self.faults = 0
        self._batch: list[tuple[int, int | None, bytes]] = []
        self._bytes = 0
        self._entries: dict[Entry, int] = {}
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.execute("create table steps (number integer primary key, entry integer, step blob)")

    def add(self, step: Step, entry: Entry | None) -> None:
        """`entry`: the recording that has this step's response body, which is then not copied."""
        self.sources[step.source] += 1
        self.faults += step.fault is not None
        reference = None
        if entry is not None:
            reference = self._entries.setdefault(entry, len(self._entries))
            step.response = step.response.but(body=b"")
        self._batch.append((step.number, reference, msgspec.msgpack.encode(step)))
        self._bytes += len(self._batch[-1][2])
        if len(self._batch) >= _BATCH_STEPS or self._bytes >= _BATCH_BYTES:
            self._flush()

    def __iter__(self) -> Iterator[Step]:
        """In order of arrival."""
        self._flush()
        entries = list(self._entries)
        for reference, data in self._db.execute("select entry, step from steps order by number"):
            step = msgspec.msgpack.decode(data, type=Step)
            if reference is not None:
                step.response = step.response.but(body=entries[reference].response.body)
            yield step

    def close(self) -> None:
        self._db.close()

    def _flush(self) -> None:
        with self._db:
            self._db.executemany("insert into steps values (?, ?, ?)", self._batch)
        self._batch, self._bytes = [], 0
