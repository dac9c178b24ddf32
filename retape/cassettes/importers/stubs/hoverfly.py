"""Hoverfly's simulations."""

import re
from base64 import b64decode
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from msgspec import Struct, structs

from retape.base import documents
from retape.base.json_values import compact, digest, parse_json
from retape.cassettes.importers.captured import sendable
from retape.cassettes.importers.stubs import regexes
from retape.cassettes.importers.stubs.stub import (
    BODILESS_METHODS,
    NO_DELAY,
    Doubts,
    Exact,
    Stub,
    Stubs,
    UnsupportedError,
    all_of,
    body_file,
    encoded,
    refusing,
)
from retape.errors import RetapeError
from retape.protocols.conditions import Condition, Conditions
from retape.protocols.exchange import Message
from retape.protocols.wire import bodies

_SERVER = ("hoverfly", "http://localhost:8500")
_VERSIONS = ("v2", "v3", "v4", "v5", "v5.1", "v5.2", "v5.3")


class _Matcher(Struct, rename="camel"):
    matcher: str = "exact"
    value: Any = None
    config: dict[str, Any] | None = None
    do_match: Any = None

    @property
    def name(self) -> str:
        return self.matcher.lower() or "exact"


class _Request(Struct, rename="camel"):
    scheme: list[_Matcher] = []
    destination: list[_Matcher] = []
    method: list[_Matcher] = []
    path: list[_Matcher] = []
    query: dict[str, list[_Matcher]] | None = None
    deprecated_query: list[_Matcher] = []
    headers: dict[str, list[_Matcher]] = {}
    body: list[_Matcher] = []
    requires_state: dict[str, str] = {}


class _Response(Struct, rename="camel"):
    status: int
    body: str = ""
    body_file: str = ""
    encoded_body: bool = False
    headers: dict[str, Any] = {}
    templated: bool = False
    transitions_state: dict[str, str] = {}
    removes_state: list[str] = []
    fixed_delay: int = 0
    log_normal_delay: Any = None
    post_serve_action: str = ""


class _Pair(Struct):
    request: dict[str, Any]
    response: dict[str, Any]


_KNOWN = {field.encode_name for field in structs.fields(_Request)}


def in_file(path: Path, document: Any) -> Stubs | None:
    """None if the document is not Hoverfly's."""
    match document:
        case {"data": dict(data)} if "pairs" in data:
            meta = document.get("meta")
        case _:
            return None
    if (version := meta.get("schemaVersion") if isinstance(meta, dict) else None) not in _VERSIONS:
        raise RetapeError(
            f"{path}: `meta.schemaVersion` is {str(version or 'missing')[:20]}, and retape reads Hoverfly's "
            f"{_VERSIONS[0]} to {_VERSIONS[-1]}. Export the simulation from a Hoverfly that writes one of those."
        )
    with refusing(f"{path}: data.pairs"):
        pairs = documents.convert(data["pairs"] or [], list[_Pair])
        actions = documents.convert(data.get("globalActions") or {}, dict[str, Any])
    stubs, seen = [], set()
    for number, pair in enumerate(pairs, 1):
        with refusing(f"{path}: pair {number}"):
            compact([pair.request, pair.response]).encode()  # JSON can hold half a character; a cassette cannot
            written = _given(pair.request if version.startswith("v5") else _upgraded(_given(pair.request)))
            stub = _answering(_matching(number, written), documents.convert(_given(pair.response), _Response), path)
        if digest(written) in seen:  # Hoverfly does not load such a pair, so it must not outrank the first
            stub = stub.but(rank=(stub.rank[0], 1))
        seen.add(digest(written))
        stubs.append(stub.but(losses=(*stub.losses, NO_DELAY)) if any(actions.values()) else stub)
    return Stubs(path, stubs, _SERVER)


def _given(written: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in written.items() if value is not None}


def _upgraded(request: dict[str, Any]) -> dict[str, Any]:
    """Before v5, a field is like {"exactMatch": "/"}, the query is one text, and a header is a list of globs."""

    def matchers(field: Any) -> list[dict[str, Any]]:
        given = _given(documents.convert(field, dict[str, Any]))
        return [{"matcher": key.removesuffix("Match"), "value": value} for key, value in given.items()]

    def by_name(key: str) -> dict[str, list[dict[str, Any]]]:
        return {name: matchers(each) for name, each in documents.convert(request.pop(key, {}), dict[str, Any]).items()}

    headers = by_name("headersWithMatchers")
    for name, values in documents.convert(request.pop("headers", {}), dict[str, list[str]]).items():
        headers.setdefault(name, []).append({"matcher": "glob", "value": ";".join(values)})
    new: dict[str, Any] = {"headers": headers, "query": by_name("queriesWithMatchers") or None}
    new |= {"deprecatedQuery": matchers(request.pop("query", {})), "requiresState": request.pop("requiresState", None)}
    return new | {key: matchers(field) for key, field in request.items()}


def _flag(name: str, value: str) -> str:
    """A sequence starts at 1, and one of retape's flags starts empty."""
    return "" if "sequence:" in name and value == "1" else value or "(empty)"


def _matching(number: int, written: dict[str, Any]) -> Stub:
    request, doubts = documents.convert(written, _Request), Doubts()
    for key in sorted(written.keys() - _KNOWN):
        doubts.add(f"retape has nothing like `{key}`")

    def of(matchers: list[_Matcher]) -> Condition | None:
        return all_of([doubts.attempt(_condition, each) for each in matchers])

    def each_of(named: dict[str, list[_Matcher]]) -> dict[str, str | Condition]:
        found = {name: of(matchers) or Condition() for name, matchers in named.items()}
        return {
            name: structs.replace(each, joined=";", absent=None if each.equals else False)
            for name, each in found.items()
        }

    forms = [documents.convert(each.value, dict[str, list[_Matcher]]) for each in request.body if each.name == "form"]
    form = {name: matchers for each in forms for name, matchers in each.items()}
    method, query = _literal(request.method), _literal(request.deprecated_query)
    if request.method and method is None and of(request.method) != Condition(regex=".*"):
        doubts.add("its method is a pattern")
    if request.deprecated_query and query != "" and of(request.deprecated_query) != Condition(regex=".*"):
        doubts.add("retape has nothing like `deprecatedQuery`")
    conditions = Conditions(
        decoded_path=of(request.path),
        query=each_of(request.query or {}),
        headers=each_of(request.headers),
        form=each_of(form),
        body=None if forms else of(request.body),
    )
    if request.query == {} or query == "":
        conditions = structs.replace(conditions, url=Condition(regex="[^?]*"))
    # The pair with the highest score answers. A missing body or query scores as a loose one does.
    scored = [request.destination, request.method, request.path, request.deprecated_query, *request.headers.values()]
    scored += [*(request.query or {}).values(), *(form.values() if forms else [request.body])]
    score = sum(1 + (each.name in ("exact", "containsexactly")) for matchers in scored for each in matchers)
    score += len(request.requires_state) + (not request.body) + (not request.query)
    return Stub(
        number=number,
        rank=(-score, 0),
        scheme=_literal(request.scheme),
        host=of(request.destination),
        method=method and method.upper(),
        conditions=conditions,
        needs={name: _flag(name, value) for name, value in request.requires_state.items()},
        exact=_exact(request, form) if method and written.keys() <= _KNOWN else None,
        unsure=doubts.first,
    )


def _literal(matchers: list[_Matcher], *kinds: str) -> str | None:
    """The one text that the matchers ask for, if there is one."""
    match matchers:
        case [_Matcher(value=str(text), do_match=None) as only]:
            return text if only.name in ("exact", *kinds) or (only.name == "glob" and "*" not in text) else None
    return None


def _as_form(named: dict[str, list[_Matcher]]) -> str | None:
    pairs = []
    for name, matchers in named.items():
        match matchers:
            case [_Matcher(name="array", value=list(values), do_match=None) as only] if not any(
                (only.config or {}).values()
            ):
                pairs += [(name, value) for value in values]
            case _ if (text := _literal(matchers)) is not None:
                pairs.append((name, text))
            case _:
                return None
    return urlencode(pairs)


def _exact(request: _Request, form: dict[str, list[_Matcher]]) -> Exact | None:
    method, path, query = _literal(request.method) or "", _literal(request.path) or "", _as_form(request.query or {})
    if query and quote(";") in query:  # Hoverfly joins a repeated name's values with it, so two requests match
        query = None
    if request.deprecated_query:
        query = None if request.query else _literal(request.deprecated_query)
    body = _as_form(form) if form else _literal(request.body, "json", "xml")
    if method.upper() in BODILESS_METHODS:
        body = None if request.body and body != "" else ""
    if request.headers or not path.startswith("/") or query is None or body is None:
        return None
    target = encoded(path) + "?" * bool(query) + query
    return Exact(target, Message(headers=(("Content-Type", bodies.FORM),) if form else (), body=body.encode()))


def _condition(matcher: _Matcher) -> Condition:
    if matcher.do_match or any((matcher.config or {}).values()):
        raise UnsupportedError("retape has nothing like a matcher's `doMatch` or `config`")
    match matcher.name, matcher.value:
        case "exact", str(text):
            return Condition(equals=text)
        case "negate", str(text):
            return Condition(not_=Condition(equals=text))
        case "glob", str(text):
            return Condition(regex=regexes.from_glob(text)) if "*" in text else Condition(equals=text)
        case "regex", str(text):
            return Condition(regex=regexes.from_go(text))
        case "array", list(values):
            return Condition(equals=";".join(map(str, values)))
        case "json", str(text) if (value := parse_json(text, as_written=True)) is not None:
            return Condition(json=value)
        case "jsonpartial", str(text) if isinstance(value := parse_json(text), dict) and _pairs_off(value):
            return Condition(json=value, extra=True, any_order=True, nested=True)
    raise UnsupportedError(f"retape has nothing like this `{re.sub(r'[^a-z]', '', matcher.name)[:20]}` matcher")


def _pairs_off(value: Any) -> bool:
    """Hoverfly lets one item of an array satisfy several of the stub's. Whether that cannot happen here."""
    if isinstance(value, list):
        nested = [item for item in value if isinstance(item, dict | list)]
        distinct = len(set(map(compact, value))) == len(value)
        return distinct and len(nested) < 2 and all(isinstance(item, dict) and _pairs_off(item) for item in nested)
    return all(map(_pairs_off, value.values())) if isinstance(value, dict) else True


def _answering(stub: Stub, response: _Response, path: Path) -> Stub:
    sets = {name: _flag(name, value) for name, value in response.transitions_state.items()}
    sets |= dict.fromkeys(response.removes_state, "(removed)")
    body = b64decode(response.body) if response.encoded_body else response.body.encode()
    flaw = ""
    if response.body_file and not body:
        try:
            body = body_file(path.parent, response.body_file)
        except UnsupportedError as error:
            flaw = str(error)
    message = Message(headers=sendable(response.headers.items()), body=body)
    if response.templated and (message.mentions("{{") or "{{" in repr(sets)):
        flaw = "its response is a template; write it as a mock, in Jinja"
    losses = {
        NO_DELAY: response.log_normal_delay,
        "its action after the response is left out": response.post_serve_action,
    }
    return stub.but(
        status=response.status,
        response=message,
        wait=min(max(response.fixed_delay, 0), 24 * 60 * 60 * 1000),
        sets=sets,
        flaw=flaw,
        losses=tuple(loss for loss, applies in losses.items() if applies),
    )
