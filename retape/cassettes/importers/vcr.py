"""vcrpy cassettes, and the variants that other projects' serializers write."""

import json
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import yaml
from msgspec import UNSET, Struct

from retape.base import documents, safe_yaml
from retape.cassettes.importers.captured import Captured, sendable
from retape.errors import RetapeError
from retape.protocols.exchange import Message
from retape.protocols.wire import bodies


class _PythonObject:
    """Stands for a value that only running Python code could rebuild."""


class _Loader(safe_yaml.Loader):
    def construct_python(self, tag: str, node: yaml.Node) -> Any:
        """The data under a `!!python/` tag. The name in the tag is never imported or called."""
        if isinstance(node, yaml.ScalarNode):
            return self.construct_yaml_binary(node) if tag == "bytes" else node.value
        if isinstance(node, yaml.SequenceNode):
            items = self.construct_sequence(node, deep=True)
            if tag in ("tuple", "list"):
                return items
            # A subclass of str or int, such as a header name or HTTPStatus, is built from its one value.
            return items[0] if len(items) == 1 else _PythonObject()
        assert isinstance(node, yaml.MappingNode)
        match tag.rpartition(".")[2], self.construct_mapping(node, deep=True):
            case "dict", mapping:
                return mapping
            case ("BytesIO", {"state": [content, *_]}) | ("iter", {"args": [content]}):
                return content
        return _PythonObject()


_Loader.add_multi_constructor("tag:yaml.org,2002:python/", _Loader.construct_python)


class _Message(Struct, kw_only=True):
    headers: dict[Any, Any] | None = None
    body: Any = UNSET
    parsed_body: Any = UNSET  # JSON kept as structure; its bytes are lost


class _Request(_Message, kw_only=True):
    method: str
    uri: str


class _Status(Struct):
    code: int | str


class _Response(_Message, kw_only=True):
    status: _Status | int | None = None
    status_code: int | None = None  # with `content`, the form in which httpx was once recorded
    content: Any = UNSET


class _Interaction(Struct):
    request: _Request
    response: _Response


def load_yaml(path: Path, data: bytes) -> Any:
    found = [value for _, value in safe_yaml.each_document(path, data, _Loader)]
    return found[0] if len(found) == 1 else None


def entries(path: Path, document: Any) -> list[Any] | None:
    """The document's interactions, or None if it is not a vcrpy cassette."""
    match document:
        case {"interactions": list(interactions)}:
            return interactions
        case {"requests": list(requests), "responses": list(responses)}:
            if len(requests) != len(responses):
                raise RetapeError(
                    f"{path}: `requests` has {len(requests)} items and `responses` has {len(responses)}, "
                    "so they cannot be paired. Restore the file, or record it again."
                )
            return [{"request": q, "response": r} for q, r in zip(requests, responses, strict=True)]
        case [{"request": _, "response": _}, *_]:
            raise RetapeError(
                f"{path}: this cassette is in the format of vcrpy before 1.0. "
                "Upgrade it with `python -m vcr.migration`, then import it."
            )
    return None


def captured(entry: Any) -> Captured:
    """Raises ValueError with the reason if `entry` is no HTTP exchange."""
    if isinstance(entry, dict) and not {"request", "response"} & entry.keys():
        keys = ", ".join(f"`{key}`" for key in list(entry)[:4]) or "nothing"
        raise ValueError(f"not HTTP: it has {keys} in place of `request` and `response`")
    interaction = documents.convert(entry, _Interaction)
    request, response = interaction.request, interaction.response
    status = response.status.code if isinstance(response.status, _Status) else response.status
    status = status or response.status_code or 0
    if not str(status).isdecimal():
        raise ValueError("its status is not a number")
    answer, flaw = _headers(response), ""
    question = _headers(request)
    try:
        question = _with_request_body(question, request)
        answer = answer.but(body=_response_body(response))
    except ValueError as error:
        flaw = str(error)
    return Captured(
        method=request.method,
        url=request.uri,
        request=question,
        status=int(status),
        response=answer,
        started=_date(answer),
        flaw=flaw,
    )


def _headers(message: _Message) -> Message:
    return Message(headers=sendable((message.headers or {}).items()))


def _date(response: Message) -> datetime | None:
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(response.header("date"))
    return None


def _with_request_body(message: Message, request: _Request) -> Message:
    """aiohttp's requests are stored before they are encoded, as the `data` or `json` that it was given."""
    body = request.body if request.parsed_body is UNSET else request.parsed_body
    if body is UNSET:
        return message
    if message.media_type.startswith("multipart/") and isinstance(body, dict):
        raise ValueError("its multipart request body was never stored")
    is_json = request.parsed_body is not UNSET or "json" in message.media_type
    if isinstance(body, dict) and message.media_type == bodies.FORM:
        return message.but(body=urlencode(body, doseq=True).encode())
    if isinstance(body, list) and body and all(isinstance(chunk, bytes) for chunk in body):
        return message.but(body=b"".join(body))
    if isinstance(body, list) and not is_json and all(_is_pair(item) for item in body):
        return message.but(body=urlencode([tuple(pair) for pair in body], doseq=True).encode())
    structured = isinstance(body, dict | list) or request.parsed_body is not UNSET
    return message.but(body=_json(body) if structured else _bytes(body))


def _is_pair(item: Any) -> bool:
    return isinstance(item, list) and len(item) == 2


def _response_body(response: _Response) -> bytes:
    if response.parsed_body is not UNSET:
        return _json(response.parsed_body)
    body = response.content if response.body is UNSET else response.body
    if isinstance(body, dict):
        body = body.get("string", UNSET)
    if body is UNSET:
        raise ValueError("its response body was never stored")
    return _bytes(body)


def _json(value: Any) -> bytes:
    try:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")
    except (TypeError, RecursionError) as error:
        raise ValueError("a body is stored as a Python object that JSON cannot hold") from error


def _bytes(body: Any) -> bytes:
    if isinstance(body, str):
        return body.encode(errors="surrogatepass")
    if body is None or isinstance(body, bytes):
        return body or b""
    raise ValueError("a body is stored as a Python object, not as text or bytes")
