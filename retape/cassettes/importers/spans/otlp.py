"""OTLP JSON: one document, or one to a line as the collector's file exporter writes them."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from retape.base import files
from retape.base.json_values import is_too_deep
from retape.errors import RetapeError

Attributes = dict[str, Any]
_SIGNALS = frozenset({"resourceSpans", "resourceLogs", "resourceMetrics", "batches"})  # the last is Grafana Tempo's
_OPENING = re.compile(
    r'\s*\[?\s*\{\s*(?:"[^"]*"\s*:\s*[^,{\[]*,\s*)*'
    r'(?:"(?:resource_?(?:spans|logs|metrics)|batches)"\s*:|"context"\s*:\s*\{\s*"trace_id")',
    re.IGNORECASE,
)
_BLANK = re.compile(r"\s*")
_SCHEMA = re.compile(r"https://opentelemetry\.io/schemas/((\d+)\.[\w.-]+)")
_LAST_NANOSECOND = 2**63 - 1
_EXPORT_AGAIN = "Export the traces again as OTLP JSON, such as with the collector's `file` exporter."


class File(NamedTuple):
    path: Path
    data: bytes


class Event(NamedTuple):
    """A span's event, or a log record that names the span."""

    name: str
    attributes: Attributes
    body: Any = None


@dataclass(eq=False)
class Span:
    where: str  # its file and line
    trace: str
    id: str
    start: int  # nanoseconds since 1970
    end: int = 0
    parent: str = ""
    name: str = ""
    scope: str = ""  # the instrumentation that wrote it
    resource: Attributes = field(default_factory=dict)
    attributes: Attributes = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)
    error: str | None = None  # the status's message, if the status is an error
    lost_attributes: bool = False  # it had more than the SDK's limit

    def first(self, *names: str) -> Any:
        return next((self.attributes[name] for name in names if self.attributes.get(name) is not None), None)

    def text(self, *names: str) -> str:
        return "" if (value := self.first(*names)) is None else str(value)


class Read(NamedTuple):
    spans: list[Span]  # each once, by their start
    repeats: int  # spans that were exported more than once
    unrelated: int  # metrics, and log records that name no span


class _Pair(Struct):
    key: str
    value: dict[str, Any] | None = None


class _Described(Struct, kw_only=True, rename="camel"):
    name: str = ""
    attributes: list[_Pair] = []


class _Status(Struct):
    code: int | str = 0
    message: str = ""


class _Span(_Described, kw_only=True, rename="camel"):
    trace_id: str
    span_id: str
    start_time_unix_nano: int
    end_time_unix_nano: int = 0
    parent_span_id: str = ""
    events: list[_Described] = []
    status: _Status | None = None
    dropped_attributes_count: int = 0


class _Log(_Described, kw_only=True, rename="camel"):
    trace_id: str = ""
    span_id: str = ""
    time_unix_nano: int = 0
    observed_time_unix_nano: int = 0
    event_name: str = ""
    body: dict[str, Any] | None = None


class _Scope(Struct, rename="camel"):
    scope: _Described | None = None
    schema_url: str = ""
    spans: list[_Span] = []
    log_records: list[_Log] = []


class _Resource(Struct, rename="camel"):
    resource: _Described | None = None
    schema_url: str = ""
    scope_spans: list[_Scope] = []
    scope_logs: list[_Scope] = []


class _Batch(Struct, rename="camel"):
    resource_spans: list[_Resource] = []
    resource_logs: list[_Resource] = []
    resource_metrics: list[Any] = []
    batches: list[_Resource] = []


def is_otlp(data: bytes) -> bool:
    """By its opening, so that a file that is cut short, or is nearly OTLP, gets an error that fits."""
    return bool(_OPENING.match(files.decoded(data[:4096], "replace")))


def read(opened: Sequence[File]) -> Read:
    """The files are read as one, since a trace may go on in the next file, and its logs may be in another."""
    spans: dict[tuple[str, str], Span] = {}
    logs: dict[tuple[str, str, int, str], tuple[Span, Event]] = {}
    repeats = unrelated = 0
    for where, document in (each for file in opened for each in _documents(file)):
        try:
            batch = _batch(document)
            found = list(_contents(where, batch))
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            raise RetapeError(f"{where}: not OTLP JSON that retape can read: {error}. {_EXPORT_AGAIN}") from error
        unrelated += len(batch.resource_metrics)
        for span, log in found:
            if log and span.trace and span.id:
                logs[span.trace, span.id, span.start, repr(log)] = span, log
            elif log:
                unrelated += 1
            else:  # some exporters send a span once when it starts, and again when it ends
                other = spans.get((span.trace, span.id))
                repeats += bool(other)
                spans[span.trace, span.id] = max(other or span, span, key=lambda one: (one.end, len(one.attributes)))
    for named, log in sorted(logs.values(), key=lambda each: each[0].start):
        spans.setdefault((named.trace, named.id), named).events.append(log)
    return Read(sorted(spans.values(), key=lambda each: (each.start, each.trace, each.id)), repeats, unrelated)


def _documents(file: File) -> Iterator[tuple[str, Any]]:
    try:
        text = files.decoded(file.data)
    except UnicodeDecodeError as error:
        line = file.data.count(b"\n", 0, error.start) + 1
        raise RetapeError(f"{file.path}:{line}: cut short, or not Unicode text. Save the file as UTF-8.") from error
    decoder, line, before, end = json.JSONDecoder(object_pairs_hook=_without_nulls), 1, 0, 0
    while (blank := _BLANK.match(text, end)) and (start := blank.end()) < len(text):
        line, before = line + text.count("\n", before, start), start
        try:
            document, end = decoder.raw_decode(text, start)
        except RecursionError as error:
            raise RetapeError(f"{file.path}:{line}: it nests too deeply. {_EXPORT_AGAIN}") from error
        except ValueError as error:
            raise RetapeError(_not_json(file.path, line, text, error)) from error
        yield from ((f"{file.path}:{line}", each) for each in (document if isinstance(document, list) else [document]))


def _without_nulls(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """In protobuf's JSON, `null` stands for a field's default."""
    return {key: value for key, value in pairs if value is not None}


def _not_json(path: Path, line: int, text: str, error: ValueError) -> str:
    position, last = getattr(error, "pos", 0), text.rstrip()
    is_cut = position >= len(last) or ("\n" not in last[position:] and not last.endswith(("}", "]")))
    if is_cut or "Unterminated" in str(error):
        line = last.count("\n") + 1
        return f"{path}:{line}: the file is cut short. Copy it again once the exporter has finished writing it."
    line = getattr(error, "lineno", line)
    return f"{path}:{line}: not valid JSON: {error}. Remove the batch if it was cut short, or export the traces again."


def _batch(document: Any) -> _Batch:
    if not isinstance(document, dict) or (document and _SIGNALS.isdisjoint(document)):
        raise ValueError("it has no `resourceSpans`")
    batch = msgspec.convert(document, _Batch, strict=False)  # a 64-bit number is written as a string
    for each in (*document.get("resourceSpans", ()), *document.get("batches", ())):
        if "instrumentationLibrarySpans" in each:
            raise ValueError("`instrumentationLibrarySpans` is from a version of OTLP before 1.0")
        if "scopeSpans" not in each and each.keys() - {"resource", "schemaUrl"}:
            raise ValueError("a resource has no `scopeSpans`, so this is not OTLP 1.x")
    return batch


def _contents(where: str, batch: _Batch) -> Iterator[tuple[Span, Event | None]]:
    """Each span, and each log record with the span that it names."""
    for each in (*batch.resource_spans, *batch.batches, *batch.resource_logs):
        resource = _attributes((each.resource or _Described()).attributes)
        for scope in (*each.scope_spans, *each.scope_logs):
            for url in (each.schema_url, scope.schema_url):
                if (version := _SCHEMA.fullmatch(url)) and version[2] != "1":
                    raise ValueError(f"its conventions are version {version[1]}, and retape knows only 1.x")
            yield from ((_span(where, one, resource, scope.scope or _Described()), None) for one in scope.spans)
            for log in scope.log_records:
                attributes, at = _attributes(log.attributes), _time(log.time_unix_nano or log.observed_time_unix_nano)
                event = Event(log.event_name or str(attributes.get("event.name", "")), attributes, _value(log.body))
                yield Span(where, _id(log.trace_id), _id(log.span_id), at, resource=resource), event


def _span(where: str, span: _Span, resource: Attributes, scope: _Described) -> Span:
    if not (_id(span.trace_id) and _id(span.span_id)):
        raise ValueError("a span's `traceId` or `spanId` is empty")
    status = span.status or _Status()
    return Span(
        where,
        _id(span.trace_id),
        _id(span.span_id),
        _time(span.start_time_unix_nano),
        _time(span.end_time_unix_nano),
        _id(span.parent_span_id),
        span.name,
        scope.name,
        resource,
        _attributes(span.attributes),
        [Event(each.name, _attributes(each.attributes)) for each in span.events],
        status.message if status.code in (2, "2", "STATUS_CODE_ERROR") else None,
        span.dropped_attributes_count > 0,
    )


def _id(written: str) -> str:
    """OTLP has hex, in either case. Protobuf's own JSON has base64, which will do as it is."""
    return "" if not written.strip("0") else written if written.endswith("=") else written.lower()


def _time(nanoseconds: int) -> int:
    if not 0 <= nanoseconds <= _LAST_NANOSECOND:
        raise ValueError(f"{nanoseconds} is not a time in nanoseconds since 1970")
    return nanoseconds


def _attributes(pairs: list[_Pair]) -> Attributes:
    found = {each.key: _value(each.value) for each in pairs}
    if is_too_deep(found):
        raise ValueError("an attribute nests too deeply")
    return found


def _value(typed: Any) -> Any:
    match typed:
        case {"stringValue": str(value)} | {"bytesValue": str(value)} | {"boolValue": bool(value)}:
            return value
        case {"intValue": number}:
            return int(number)
        case {"doubleValue": number}:
            return float(number)
        case {"arrayValue": dict(array)}:
            return [_value(each) for each in array.get("values") or ()]
        case {"kvlistValue": dict(pairs)}:
            return {each.key: _value(each.value) for each in msgspec.convert(pairs.get("values") or [], list[_Pair])}
    if typed:
        raise ValueError("a value has none of OTLP's types, such as `stringValue`")
    return None
