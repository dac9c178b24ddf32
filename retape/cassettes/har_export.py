"""A cassette as HAR 1.2, for browsers' network panels and other tools."""

import json
from base64 import b64encode
from http.client import responses
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import msgspec

from retape import __version__
from retape.base import files
from retape.cassettes.format.cassette_format import moment
from retape.cassettes.importers.captured import Notes
from retape.cassettes.importers.har import charset
from retape.cassettes.storage import store
from retape.errors import RetapeError
from retape.protocols.addresses import Upstreams
from retape.protocols.exchange import Exchange, Headers, Message, Request, Response
from retape.protocols.wire import bodies


def export(cassette: Path, output: Path) -> int:
    """Write `output`, and return how many exchanges it holds."""
    recording = store.read(cassette)
    if output.resolve() == cassette.resolve():
        raise RetapeError(f"{output} is the cassette itself. Choose another file with -o.")
    upstreams = Upstreams(recording.upstreams)
    entries = [
        _entry(exchange, _url(cassette, exchange.request, upstreams), upstreams) for exchange in recording.exchanges
    ]
    log = {"version": "1.2", "creator": {"name": "retape", "version": __version__}, "entries": entries}
    files.write(output, json.dumps({"log": log}, ensure_ascii=False, indent=2).encode() + b"\n")
    return len(entries)


def _url(cassette: Path, request: Request, upstreams: Upstreams) -> str:
    route = upstreams.by_name(request.upstream, request.path)
    if route is None:
        raise RetapeError(
            f"{cassette}: the URL of `{request.upstream}` is unknown. "
            "Add it under `upstreams` at the top of the cassette."
        )
    return f"{route.url}?{request.query}" if request.query else route.url


def _entry(exchange: Exchange, url: str, upstreams: Upstreams) -> dict[str, Any]:
    response = exchange.response
    timings = {"send": 0, "wait": response.wait, "receive": sum(response.gaps)}
    of_exchange = {
        note: getattr(exchange, note) for note in ("abandoned", "credentials", "run", "after", "zone", "folders")
    }
    notes = msgspec.to_builtins(Notes(response.gaps, response.sizes, response.broken, **of_exchange))
    return {
        "startedDateTime": moment(exchange.at).isoformat(timespec="microseconds"),
        "time": sum(timings.values()),
        "request": _request(exchange.request, url),
        "response": _response(response.but(headers=upstreams.unlinked(response.headers))),
        "cache": {},
        "timings": timings,
        **({"_retape": notes} if notes else {}),
    }


def _request(request: Request, url: str) -> dict[str, Any]:
    return {
        "method": request.method,
        "url": url,
        **_message(request),
        "queryString": _pairs(tuple(parse_qsl(request.query, keep_blank_values=True))),
        # HAR gives `postData` no `encoding`, and a field of one's own must begin with an underscore.
        **({"postData": _body(request, "_encoding")} if request.body else {}),
    }


def _response(response: Response) -> dict[str, Any]:
    return {
        "status": response.status,
        "statusText": responses.get(response.status, ""),
        **_message(response),
        "content": {"size": len(response.body), **_body(response, "encoding")},
        "redirectURL": response.header("location"),
    }


def _message(message: Message) -> dict[str, Any]:
    return {
        "httpVersion": "HTTP/1.1",
        "cookies": [],
        "headers": _pairs(message.headers),
        "headersSize": -1,
        "bodySize": len(message.body),
    }


def _pairs(pairs: Headers) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in pairs]


def _body(message: Message, encoding_field: str) -> dict[str, str]:
    described = {"mimeType": message.header("content-type")}
    text = bodies.as_text(message.body)
    if text is None or "\0" in text or (text and charset(message) != "utf-8"):
        return described | {"text": b64encode(message.body).decode(), encoding_field: "base64"}
    return described | {"text": text}
