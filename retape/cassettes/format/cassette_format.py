"""The cassette file: a header, a document per exchange or shared value, and an end mark."""

import re
from base64 import b64decode, encodebytes
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta

from retape.base import documents, files, safe_yaml
from retape.base.documents import InvalidError, Strict
from retape.base.json_values import count_values, parse_json, to_json, to_sorted_json
from retape.cassettes.format import drawn, readable
from retape.cassettes.format.sharing import HISTORY_FIELDS, Packer, Unpacker
from retape.cassettes.scrubbing.scrubber import SLOW_ASKER
from retape.config import Count, Upstream, check_upstream
from retape.errors import RetapeError
from retape.protocols.addresses import is_origin
from retape.protocols.exchange import Exchange, Headers, Message, Request, Response, grouped, ungrouped
from retape.protocols.wire import bodies

FORMAT = 2  # the newest that can be read. A file that needs nothing of it says 1.
_MOST_VALUES = 100_000  # in a request that is stored as structure: each takes 500 bytes to read or write as YAML
_IN_PROCESS = re.compile(r"(?:(?:#.*|\s*|---\s*)\n)*+(?:(?!---).*\n)*?in_process: *true\b")
_LONGEST_HEADER = 1 << 14
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NOT_IN_HEADER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


class Header(Strict, frozen=True):
    format: int
    upstreams: dict[str, str] = {}
    variables: dict[str, str] = {}  # so that replay needs no retape.yaml for an upstream's `env`
    in_process: bool = False

    def __post_init__(self) -> None:
        for name, url in self.upstreams.items():
            check_upstream("origin" if is_origin(name) else name, url)
        for variable in self.variables.values():
            Upstream(env=variable)


class _Shared(Strict, frozen=True):
    shared: str
    value: Any


class _Message(Strict, frozen=True, kw_only=True):
    headers: dict[str, Any] = {}
    json: Any = UNSET
    text: Any = UNSET
    base64: Any = ""


class _Request(_Message, frozen=True, kw_only=True):
    upstream: str
    method: str
    path: str
    query: str = ""


class _Timing(Strict, frozen=True):
    wait: Count = 0
    gaps: tuple[Count, ...] = ()
    sizes: tuple[Count, ...] = ()


class _Response(_Message, frozen=True, kw_only=True):
    status: Annotated[int, Meta(ge=100, le=999)]
    broken: bool = False
    open: bool = False
    timing: _Timing = _Timing()


class Packed(Strict, frozen=True, kw_only=True):
    """An exchange as the file has it, references and all."""

    id: str
    at: Annotated[datetime, Meta(tz=True)]
    abandoned: bool = False
    credentials: tuple[str, ...] = ()
    asker: str = ""
    faker: str = ""
    under: str = ""
    run: str = ""
    after: tuple[Annotated[datetime, Meta(tz=True)], ...] = ()
    zone: Annotated[int, Meta(ge=-1440, le=1440)] = 0
    folders: tuple[str, ...] = ()
    dialect: str = ""
    clock: str = ""
    drawn: dict[str, str] = {}
    request: _Request
    response: _Response

    def __post_init__(self) -> None:
        if self.clock:
            drawn.check(self.clock, self.drawn)

    def unpack(self, unpacker: Unpacker) -> Exchange:
        return Exchange(
            id=self.id,
            at=_microseconds(self.at),
            after=tuple(map(_microseconds, self.after)),
            request=self.unpack_request(unpacker),
            response=self.unpack_response(unpacker),
            **{note: getattr(self, note) for note in _NOTES},
        )

    def unpack_request(self, unpacker: Unpacker) -> Request:
        request = self.request
        line = {part: getattr(request, part) for part in _REQUEST_LINE}
        return Request(**line, headers=_headers(request, unpacker), body=_body(request, unpacker))

    def unpack_response(self, unpacker: Unpacker) -> Response:
        return _response(self.response, unpacker)


class _OnlyResponse(msgspec.Struct):
    response: _Response


_decode_response = msgspec.json.Decoder(_OnlyResponse).decode


def response_in(packed: bytes, unpacker: Unpacker) -> Response:
    """The response of a `Packed` that has been read once and written as JSON. Its request is passed over."""
    return _response(_decode_response(packed).response, unpacker)


def _response(response: _Response, unpacker: Unpacker) -> Response:
    timing = response.timing
    return Response(
        status=response.status,
        headers=_headers(response, unpacker),
        body=_body(response, unpacker),
        broken=response.broken,
        open=response.open,
        wait=timing.wait,
        gaps=timing.gaps,
        sizes=timing.sizes,
    )


_NOTES = ("abandoned", "credentials", "asker", "faker", "under", "run", "zone", "folders", "dialect", "clock", "drawn")
_GROUPED = dict[str, str | list[str]]
_REQUEST_LINE = ("upstream", "method", "path", "query")


def _headers(message: _Message, unpacker: Unpacker) -> Headers:
    given = unpacker.value(message.headers)
    if type(given) is dict and set(map(type, given.values())) <= {str}:  # no name is repeated, as is usual
        return _checked(tuple(given.items()))
    return _checked(ungrouped(documents.convert(given, _GROUPED)))


@lru_cache(maxsize=256)
def _checked(headers: Headers) -> Headers:
    """Recordings with equal headers get the same object, so that a large cassette touches less memory."""
    for name, value in () if "".join(map("".join, headers)).isprintable() else headers:
        if _NOT_IN_HEADER.search(name + value):
            raise ValueError(f"the header {name!r} holds a control character")
    return headers


def _body(message: _Message, unpacker: Unpacker) -> bytes:
    if message.json is not UNSET:
        return to_json(unpacker.body(message.json))
    if message.text is not UNSET:
        text = message.text
        return (text if type(text) is str else documents.convert(unpacker.value(text), str)).encode()
    encoded = documents.convert(unpacker.value(message.base64), str).encode().translate(None, b" \t\r\n")
    return b64decode(encoded, validate=True)


def moment(at: int) -> datetime:
    return _EPOCH + timedelta(microseconds=at)


def _microseconds(when: datetime) -> int:
    return (when - _EPOCH) // timedelta(microseconds=1)


def _written(at: int) -> str:
    return moment(at).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def needed_by(exchanges: Iterable[Exchange]) -> int:
    """The oldest format that can hold these."""
    notes = (
        each.run or each.zone or each.folders or each.dialect or each.clock or each.asker.startswith(SLOW_ASKER)
        for each in exchanges
    )
    return 2 if any(notes) else 1


def is_in_process(path: Path) -> bool:
    """What the header says, without reading the rest."""
    with suppress(OSError), path.open("rb") as file:
        return bool(_IN_PROCESS.match(files.decoded(file.read(_LONGEST_HEADER), "replace")))
    return False


def read(path: Path, data: bytes, unpacker: Unpacker) -> tuple[Header, Iterator[tuple[Packed, Exchange]]]:
    """The header, then each exchange as it is reached. Raises RetapeError at anything amiss."""
    each = safe_yaml.each_document(path, data)
    node, value = next(each, (None, None))
    if not isinstance(value, dict) or "format" not in value:
        foreign = isinstance(value, dict) and not {"interactions", "log"}.isdisjoint(value)
        advice = "Convert it with `retape import`." if foreign else "Restore it, or delete it to start afresh."
        raise RetapeError(f"{path}:1: not a retape cassette: it does not begin with `format: 1`. {advice}")
    if "learned_from" in value:
        raise RetapeError(f"{path}:1: not a cassette: it is a world. Read it in an editor, or pass it with --world.")
    if isinstance(value["format"], int) and value["format"] > FORMAT:
        raise RetapeError(f"{path}:1: format {value['format']} is newer than this retape reads. Upgrade retape.")
    with documents.located(path, node):
        return documents.convert(value, Header), _exchanges(path, each, unpacker)


def _exchanges(path: Path, each: Iterator[tuple[Any, Any]], unpacker: Unpacker) -> Iterator[tuple[Packed, Exchange]]:
    ended, line = False, 1
    moments: set[datetime] = set()
    for node, value in each:
        if value is None:
            continue
        ended, line = value == {"end": True}, node.end_mark.line
        with documents.located(path, node):
            if isinstance(value, dict) and "shared" in value:
                shared = documents.convert(value, _Shared)
                with documents.invalid_at("value"):
                    unpacker.share(shared.shared, shared.value)
            elif not ended:
                packed = documents.convert(value, Packed)
                while packed.at in moments:  # copied by hand: the copy comes next
                    packed = msgspec.structs.replace(packed, at=packed.at + timedelta(microseconds=1))
                moments.add(packed.at)
                try:
                    exchange = packed.unpack(unpacker)
                except (ValueError, msgspec.ValidationError, RecursionError) as error:
                    raise InvalidError((), f"this exchange is damaged: {error}") from error
                yield packed, exchange
    if not ended:
        raise RetapeError(
            f"{path}:{line}: the cassette is cut short: its last line should be `end: true`. "
            "Restore it, or delete it and record again."
        )


def write(header: Header, exchanges: Iterable[Exchange]) -> Iterator[bytes]:
    packer = Packer()
    plans = [(exchange, _plan(exchange.request, packer)) for exchange in sorted(exchanges, key=_file_order)]
    yield readable.dump(msgspec.to_builtins(header))
    for exchange, plan in plans:
        document = _document(exchange, {part: packer.write(planned) for part, planned in plan.items()})
        yield from map(readable.dump, packer.new_documents())
        yield readable.dump(document)
    yield readable.dump({"end": True})


def write_alone(exchange: Exchange) -> bytes:
    """One exchange with nothing shared, for people to read."""
    request = exchange.request
    parts = {"headers": grouped(request.headers), **_request_body(request)}
    return readable.dump(_document(exchange, readable.encode(parts)))


def _file_order(exchange: Exchange) -> tuple[object, ...]:
    """By content, never by timing, so that concurrent requests cannot reshuffle the file.

    Conversations come first, each turn after the one it continues. `at` keeps the order of events.
    """
    request = exchange.request
    fields = (parse_json(request.body) if request.body[:1] == b"{" else None) or {}
    history: list[Any] = next((fields[name] for name in HISTORY_FIELDS if isinstance(fields.get(name), list)), [])
    opening = next((item for item in history if isinstance(item, dict) and item.get("role") == "user"), None)
    topic = re.sub(rb',?"cache_control":\{[^}]*\}', b"", to_sorted_json(opening))[:400]
    return (
        not history,
        request.upstream,
        request.path,
        topic,
        len(history),
        request.query,
        exchange.id,
        exchange.at,
    )


def _plan(request: Request, packer: Packer) -> dict[str, Any]:
    plan: dict[str, Any] = {"headers": packer.plan(grouped(request.headers))} if request.headers else {}
    return plan | {kind: packer.plan_body(body) for kind, body in _request_body(request).items()}


def _request_body(request: Request) -> dict[str, Any]:
    structure = parse_json(request.body, as_written=True) if bodies.may_be_json(request.media_type) else None
    if structure is None:
        return _raw_body(request)
    bulk = len(request.body) > _MOST_VALUES and count_values(structure) > _MOST_VALUES
    return {"text": to_json(structure).decode()} if bulk else {"json": structure}


def _raw_body(message: Message) -> dict[str, Any]:
    if not message.body:
        return {}
    text = bodies.as_text(message.body)
    return {"base64": encodebytes(message.body).decode()} if text is None else {"text": text}


def _document(exchange: Exchange, request_parts: dict[str, Any]) -> dict[str, Any]:
    response = exchange.response
    timing = _Timing(response.wait, response.gaps, response.sizes)
    return {
        "id": exchange.id,
        "at": _written(exchange.at),
        **{note: msgspec.to_builtins(value) for note in _NOTES if (value := getattr(exchange, note))},
        **({"after": list(map(_written, exchange.after))} if exchange.after else {}),
        "request": {part: v for part in _REQUEST_LINE if (v := getattr(exchange.request, part))} | request_parts,
        "response": {
            "status": response.status,
            **readable.encode({"headers": grouped(response.headers), **_raw_body(response)}),
            **{ending: True for ending in ("broken", "open") if getattr(response, ending)},
            # Last, so that an editor that trims blank lines cannot change a body that ends in one.
            "timing": readable.OneLine(msgspec.to_builtins(timing)),
        },
    }
