"""The steps of a run: one scrubbed record of each request."""

import heapq
import os
import tempfile
import threading
import weakref
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from io import FileIO

import msgspec
from msgspec import structs
from propcache.api import cached_property

from retape.cassettes.storage.index import Entry, ExactMatch
from retape.protocols import model_output
from retape.protocols.dialects.answers import Answer
from retape.protocols.exchange import Request, Response
from retape.protocols.protocol import Kind, Protocol
from retape.protocols.readers.reading import Reading
from retape.protocols.recognition import recognise
from retape.traces.step_diffs import Mismatches
from retape.traces.trace import FaultMet, Origin, ResultFault

_BATCH_STEPS, _BATCH_BYTES = 256, 1_000_000


class Step(msgspec.Struct, array_like=True, kw_only=True, dict=True):
    number: int
    kind: Kind
    source: Origin
    subject: str  # the same for identical requests
    asker: str = ""  # a tag of its credentials, once any have been rejected
    fault: FaultMet | None = None
    fault_detail: str = ""
    result_faults: tuple[ResultFault, ...] = ()  # in its request, so before its answer
    dropped: bool = False  # by `hosts.drop`
    only_reads: bool = False  # by `upstreams.NAME.reads`. It is worked out only where a fault struck.
    refusal: str = ""
    mismatches: Mismatches | None = None
    basis: str = ""
    canary: str = ""
    cut: bool = False  # its stream did not run to the end
    uncut: tuple[str, ...] = ()  # the text and tool arguments that the whole stream had
    started: float  # seconds into the run
    seconds: float = 0
    first_byte: float | None = None  # as the upstream took, now or when recorded
    upstream_seconds: float | None = None
    latency: float = 0  # how much of that a `latency` fault added
    request: Request
    response: Response
    unharmed: Response | None = None  # the true answer, if a fault then changed it
    unharmed_request: Request | None = None  # without its `result_faults`

    def __str__(self) -> str:
        return f"{self.request.method} {self.request.upstream} {self.request.path[:200]}"

    @property
    def ended(self) -> float:
        return self.started + self.seconds

    @property
    def failed(self) -> bool:
        return self.cut or self.response.broken or self.response.status >= 400

    @property
    def took_effect(self) -> bool:
        return self.source not in ("fault", "missed", "blocked") and self.response.status < 400

    @property
    def lost(self) -> bool:
        """Whether the request took effect although the agent got no answer."""
        return self.took_effect and self.response.broken

    @cached_property
    def protocol(self) -> Protocol:
        return recognise(self.request)

    @cached_property
    def answer(self) -> Answer | None:
        return self.protocol.answer(self.response)

    @cached_property
    def reading(self) -> Reading | None:
        """What a model did, if one had a part. A fault changes what the agent is asked to run, and nothing else."""
        received = model_output.read(self.request, self.response, self.protocol)
        if self.source in ("fault", "missed", "blocked"):  # no model was asked, so nothing is unknown
            made_up = received or Reading(finished=False)
            return Reading(calls=made_up.calls, finished=made_up.finished) if self.protocol.model_call else None
        if self.protocol.names_calls:
            return received
        if not self.unharmed or not (true := model_output.read(self.request, self.unharmed, self.protocol)):
            return None if self.unharmed else received
        received = received or Reading(finished=False)
        return true.but(calls=received.calls, finished=received.finished, answer=received.answer)


# A step's number, its request's `ExactMatch`, the recording that has its response's body, and the rest.
_Row = tuple[int, tuple[int, str] | None, int | None, bytes]
_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Step).decode
_decode_batch = msgspec.msgpack.Decoder(list[_Row]).decode


class Steps:
    """A run's scrubbed steps. They leave memory in batches, for a file with no name that ends with the run."""

    def __init__(self) -> None:
        self.sources: Counter[str] = Counter()
        self.faults = self.body_bytes = 0
        self._batch: list[_Row] = []
        self._bytes = 0
        self._entries: dict[Entry, int] = {}
        self._written: list[tuple[int, int, int]] = []  # each batch's lowest step number, offset and size
        self._lock = threading.Lock()  # `retape.Run` reads from another thread
        self._room = True  # on the disk; without it they stay in memory

    def __len__(self) -> int:
        return self.sources.total()

    def add(self, step: Step, asked: ExactMatch | None = None, answered: Entry | None = None) -> None:
        """Keep a step. A body that one of the given recordings already holds is not copied."""
        self.sources[step.source] += 1
        self.faults += step.fault is not None
        self.body_bytes += len(step.request.body) + len(step.response.body)
        request = response = None
        whole = step.request, step.response
        if asked:
            request = self._entries.setdefault(asked.entry, len(self._entries)), asked.ignored
            step.request = structs.replace(step.request, body=b"")
        if answered:
            response = self._entries.setdefault(answered, len(self._entries))
            step.response = structs.replace(step.response, body=b"")
        self._batch.append((step.number, request, response, data := _encode(step)))
        step.request, step.response = whole
        self._bytes += len(data)
        if self._room and (len(self._batch) >= _BATCH_STEPS or self._bytes >= _BATCH_BYTES):
            self._room = self._flush()

    def __iter__(self) -> Iterator[Step]:
        """Yield the steps in the order in which their requests arrived."""
        with self._lock:
            written, pending = sorted(self._written), sorted(self._batch)
        entries = list(self._entries)
        for _, request, response, data in self._in_order(written, pending):
            step = _decode(data)
            if request is not None:
                step.request = step.request.but(body=ExactMatch(entries[request[0]], request[1]).body())
            if response is not None:
                step.response = step.response.but(body=entries[response].response.body)
            yield step

    def _in_order(self, written: list[tuple[int, int, int]], pending: list[_Row]) -> Iterator[_Row]:
        """Steps are added as they end, so batches overlap. Each is read only once its first step is due."""
        for lowest, offset, size in written:
            while pending and pending[0][0] < lowest:
                yield heapq.heappop(pending)
            with self._lock:
                self._file.seek(offset)
                data = self._file.read(size)
            for row in _decode_batch(data):
                heapq.heappush(pending, row)
        yield from sorted(pending)

    @cached_property
    def _file(self) -> FileIO:
        """The file is opened late, because most runs never fill a batch."""
        file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def _flush(self) -> bool:
        """Return whether the disk took all of the batch."""
        data = _encode(self._batch)
        with self._lock, suppress(OSError):
            offset = self._file.seek(0, os.SEEK_END)
            if self._file.write(data) == len(data):
                self._written.append((min(self._batch)[0], offset, len(data)))
                self._batch, self._bytes = [], 0
        return not self._batch
