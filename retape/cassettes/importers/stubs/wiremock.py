"""WireMock's mappings: one, a list of them, or the root folder that holds `mappings` and `__files`."""

import re
from base64 import b64decode
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs

from retape.base import documents
from retape.cassettes.importers.captured import sendable
from retape.cassettes.importers.stubs import wiremock_requests
from retape.cassettes.importers.stubs.stub import NO_DELAY, Stub, Stubs, UnsupportedError, body_file, refusing
from retape.errors import RetapeError
from retape.protocols.exchange import Message

_SERVER = ("wiremock", "http://localhost:8080")
_TEMPLATING = "response-template"
_LITERAL = "its {{…}} is served as written; if WireMock filled it in, add the `response-template` transformer"


class _Response(Struct, frozen=True, rename="camel"):
    status: int = 200
    status_message: Any = None
    headers: dict[str, Any] | None = None
    body: str | None = None
    json_body: Any = None
    base64_body: str | None = None
    body_file_name: str | None = None
    fixed_delay_milliseconds: int | None = None
    delay_distribution: Any = None
    chunked_dribble_delay: Any = None
    fault: str | None = None
    proxy_base_url: str | None = None
    transformers: list[str] | None = None
    transformer_parameters: dict[str, Any] | None = None
    from_configured_stub: Any = None


class _Mapping(Struct, rename="camel"):
    request: dict[str, Any]
    response: _Response = _Response()
    priority: int | None = None
    scenario_name: str | None = None
    required_scenario_state: str | None = None
    new_scenario_state: str | None = None
    post_serve_actions: Any = None
    serve_event_listeners: Any = None


_RESPONSE_KEYS = {field.encode_name for field in structs.fields(_Response)}


def without_comments(text: str) -> str:
    """WireMock allows them in its JSON. What is left keeps its line and column."""
    found = re.compile(r'("(?:[^"\\]++|\\.)*+"?)|//[^\r\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
    return found.sub(lambda part: part[1] or re.sub(r"[^\r\n]", " ", part[0]), text)


def exact_number(text: str) -> float | msgspec.Raw:
    """WireMock serves the `19.90` in a `jsonBody` as it is written, with every digit."""
    return float(text) if repr(float(text)) == text else msgspec.Raw(text)


def in_file(path: Path, document: Any) -> Stubs | None:
    """None if the document is not WireMock's."""
    if (mappings := _mappings(path, document)) is None:
        return None
    folder = next((each for each in path.resolve().parents if each.name == "mappings"), None)
    # The admin API lists the newest first. Loaded from a folder, the last in a file is the newest.
    direction = 1 if "meta" in document and not folder else -1
    bodies = (folder.parent if folder else path.parent) / "__files"
    stubs = [_stub(f"{path}: mapping {n}", each, bodies, n) for n, each in enumerate(mappings, 1)]
    ranked = [each.but(rank=(each.rank[0], each.number * (direction > 0))) for each in stubs]
    return Stubs(path, ranked, _SERVER)


def in_folder(root: Path, load: Callable[[Path], Any]) -> Stubs:
    folder = root if root.resolve().name == "mappings" and not (root / "mappings").is_dir() else root / "mappings"
    if not folder.is_dir():
        raise RetapeError(f"{root}: this folder has no `mappings`, so it is not WireMock's. Name its files instead.")
    bodies, stubs = (folder.resolve().parent if folder is root else root) / "__files", list[Stub]()
    for file in sorted(each for each in folder.rglob("*.json") if each.is_file() and not each.name.startswith("._")):
        if (mappings := _mappings(file, load(file))) is None:
            raise RetapeError(f"{file}: this is no WireMock mapping, which has a `request`. Move it out of {folder}.")
        for number, mapping in enumerate(mappings, 1):
            stub = _stub(f"{file}: mapping {number}", mapping, bodies, len(stubs) + 1)
            stubs.append(stub.but(file=file.relative_to(folder).as_posix()))
    return Stubs(root, stubs, _SERVER)


def _mappings(path: Path, document: Any) -> list[Any] | None:
    match document:
        case {"mappings": list(mappings), "meta": {"total": int(total)}} if total > len(mappings):
            raise RetapeError(
                f"{path}: it is cut short: `meta.total` is {total}, and `mappings` has {len(mappings)}. "
                "Export it again without `limit` and `offset`, or remove `meta` if the rest are meant to be gone."
            )
        case {"mappings": list(mappings)}:
            return mappings
        case {"request": dict()}:
            return [document]
    return None


def _stub(place: str, written: Any, bodies: Path, number: int) -> Stub:
    with refusing(place):
        msgspec.json.encode(written)  # JSON can hold half a character; a cassette cannot
        try:
            mapping = msgspec.convert(written, _Mapping, strict=False)  # WireMock takes "200" for 200
        except msgspec.ValidationError:
            mapping = documents.convert(written, _Mapping)  # for its message
        response, name = mapping.response, mapping.scenario_name

        def flag(state: str | None) -> dict[str, str]:
            return {name: "" if state == "Started" else state} if name and state else {}

        stub = Stub(
            number=number,
            rank=(5 if mapping.priority is None else mapping.priority, 0),
            needs=flag(mapping.required_scenario_state),
            sets=flag(mapping.new_scenario_state),
            status=response.status,
            response=Message(headers=sendable((response.headers or {}).items())),
            wait=min(max(response.fixed_delay_milliseconds or 0, 0), 24 * 60 * 60 * 1000),
        )
        stub = wiremock_requests.matching(stub, mapping.request)
        try:
            stub = stub.but(response=stub.response.but(body=_body(response, bodies)))
            _check_static(response, written.get("response", {}))
        except UnsupportedError as error:
            return stub.but(flaw=str(error))
    braces = stub.response.mentions("{{") and stub.response.mentions("}}")
    templated = braces and _TEMPLATING in (response.transformers or ())
    losses = {
        NO_DELAY: response.delay_distribution or response.chunked_dribble_delay,
        "its webhook or other action after the response is left out": mapping.post_serve_actions
        or mapping.serve_event_listeners,
        _LITERAL: braces and not templated,
    }
    return stub.but(templated=templated, losses=tuple(loss for loss, applies in losses.items() if applies))


def _body(response: _Response, bodies: Path) -> bytes:
    if response.body_file_name is not None:
        if "{{" in response.body_file_name:
            raise UnsupportedError("the name of its body file is a template")
        return body_file(bodies, response.body_file_name)
    if response.body is not None:
        return response.body.encode()
    if response.json_body is not None:
        return msgspec.json.encode(response.json_body)
    return b64decode(response.base64_body or "")


def _check_static(response: _Response, written: dict[str, Any]) -> None:
    if response.proxy_base_url:
        raise UnsupportedError("it proxies to a real service; add those answers with `--mode auto`")
    if response.fault:
        raise UnsupportedError("it breaks the connection; a `reset` or `timeout` fault does that")
    if set(response.transformers or ()) - {_TEMPLATING}:
        raise UnsupportedError("its response comes from a transformer, which is Java code")
    if (response.transformer_parameters or {}).get("disableBodyFileTemplating"):
        raise UnsupportedError("retape has nothing like `disableBodyFileTemplating`")
    for key in sorted(written.keys() - _RESPONSE_KEYS):
        raise UnsupportedError(f"retape has nothing like `{key}`")
