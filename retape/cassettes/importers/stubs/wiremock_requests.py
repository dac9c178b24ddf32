"""Which requests a WireMock mapping matches."""

import re
from base64 import b64decode, b64encode
from typing import Any

import msgspec
from msgspec import Struct, structs

from retape.base import documents
from retape.base.json_values import compact, parse_json
from retape.cassettes.importers.stubs import regexes
from retape.cassettes.importers.stubs.stub import (
    BODILESS_METHODS,
    Doubts,
    Exact,
    Stub,
    UnsupportedError,
    all_of,
    literal_start,
)
from retape.protocols.conditions import Condition, Conditions
from retape.protocols.exchange import Message

Matcher = dict[str, Any]
_OPTIONS = {"caseInsensitive", "ignoreArrayOrder", "ignoreExtraElements"}
_PLAIN_JSON_PATH = re.compile(r"\$(\.[A-Za-z_]\w*|\['[\w .:-]+'\]|\[(\d+|\*)\])+", re.ASCII)


class _Credentials(Struct):
    username: str
    password: str


class _Request(Struct, rename="camel"):
    method: Any = "ANY"
    scheme: str | None = None
    host: Matcher | None = None
    port: int | None = None
    url: str | None = None
    url_pattern: str | None = None
    url_path: str | None = None
    url_path_pattern: str | None = None
    url_path_template: str | None = None
    path_parameters: dict[str, Matcher] = {}
    query_parameters: dict[str, Matcher] = {}
    form_parameters: dict[str, Matcher] = {}
    headers: dict[str, Matcher] = {}
    cookies: dict[str, Matcher] = {}
    basic_auth_credentials: _Credentials | None = None
    basic_auth: _Credentials | None = None
    body_patterns: list[Matcher] = []


_KNOWN = {field.encode_name for field in structs.fields(_Request)}


def matching(stub: Stub, written: dict[str, Any]) -> Stub:
    """The stub, with the conditions of a mapping's `request`."""
    written = {key: value for key, value in written.items() if value not in (None, {}, [])}
    request, doubts = documents.convert(written, _Request), Doubts()
    for key in sorted(written.keys() - _KNOWN):
        doubts.add(f"retape has nothing like `{key}`")
    method = request.method.upper() if isinstance(request.method, str) else ""
    if method in ("", "GET_OR_HEAD"):
        doubts.add("retape has nothing like its `method`")
        method = "ANY"

    def each_of(matchers: dict[str, Matcher]) -> dict[str, str | Condition]:
        return {name: found for name, each in matchers.items() if (found := doubts.attempt(_of_values, each))}

    headers, fields, whole = each_of(request.headers), dict[str, Condition](), []
    if given := request.basic_auth_credentials or request.basic_auth:
        headers["Authorization"] = "Basic " + b64encode(f"{given.username}:{given.password}".encode()).decode()
    for pattern in request.body_patterns:
        if "matchesJsonPath" not in pattern:
            whole.append(doubts.attempt(_of_body, pattern))
        elif found := doubts.attempt(_of_field, pattern["matchesJsonPath"]):
            path = _expression(pattern["matchesJsonPath"])
            if path in fields and "*" in path:  # each pattern may hold of another of the path's values
                doubts.add("it has two patterns for one JSONPath with a wildcard")
            else:
                fields[path] = all_of([fields.get(path), found]) or found
    conditions = Conditions(
        query=each_of(request.query_parameters),
        headers=headers,
        cookies=each_of(request.cookies),
        form=each_of(request.form_parameters),
        body=all_of(whole),
        fields=dict(fields),
        **_address(request, doubts),
    )
    host = request.host and doubts.attempt(_condition, request.host)
    if host and host.equals and request.port:
        host = Condition(equals=f"{host.equals}:{request.port}")
    elif request.port or (request.scheme and not host):
        doubts.add("it matches the port or scheme at which WireMock was called")
    return stub.but(
        method=None if method == "ANY" else method,
        scheme=request.scheme,
        host=host or None,
        conditions=conditions,
        exact=_exact(request, method) if written.keys() <= {"method", "url", "bodyPatterns"} else None,
        unsure=doubts.first,
    )


def _exact(request: _Request, method: str) -> Exact | None:
    if method == "ANY" or not (request.url or "").startswith("/"):
        return None
    assert request.url
    match request.body_patterns, method in BODILESS_METHODS:
        case [], True:
            return Exact(request.url, Message())
        case [dict(only)], False if not any(_is_on(only, option) for option in _OPTIONS):
            if (
                isinstance(text := only.get("equalTo", only.get("equalToXml")), str)
                and text
                and "${xmlunit." not in text
            ):
                return Exact(request.url, Message(body=text.encode(errors="replace")))
            if isinstance(encoded := only.get("binaryEqualTo"), str):
                return Exact(request.url, Message(body=b64decode(encoded)))
            if (found := Doubts().attempt(_condition, only)) and isinstance(found.json, dict | list):
                return Exact(request.url, Message(body=compact(found.json).encode()))
    return None


def _address(request: _Request, doubts: Doubts) -> dict[str, Any]:
    def of_regex(regex: str) -> Condition:
        return doubts.attempt(_condition, {"matches": regex}) or Condition(regex=f"{literal_start(regex)}.*")

    if request.url is not None:
        return {"url": request.url}
    if request.url_pattern is not None:
        return {"url": of_regex(request.url_pattern)}
    if request.url_path is not None:
        return {"path": request.url_path}
    if request.url_path_pattern is not None:
        return {"path": of_regex(request.url_path_pattern)}
    if (template := request.url_path_template) is None:
        return {}
    narrowed = (doubts.attempt(_of_template, template, *each) for each in request.path_parameters.items())
    return {"path": all_of([doubts.attempt(_of_template, template), *narrowed])}


def _of_template(template: str, name: str = "", matcher: Matcher | None = None) -> Condition:
    """A path that fits the template, with the variable `name` as its matcher wants it."""
    parts = re.split(r"\{([\w-]+)\}", template)
    if re.search(r"[{}*]", "".join(parts[::2])) or (name and name not in parts[1::2]):
        raise UnsupportedError("its path template has more than plain variables")
    wanted = _condition(matcher) if matcher else Condition(regex="")
    if wanted.equals is None and (wanted.regex is None or re.search(r"\(\?(?!a\)|:)|\\[1-9AZ]", wanted.regex)):
        raise UnsupportedError("retape matches a path parameter only by `equalTo` or a plain `matches`")
    own = re.escape(wanted.equals) if wanted.equals else re.sub(r"^(\(\?a\))?\^?|(?<!\\)\$$", "", wanted.regex or "")
    regex = "".join(
        regexes.from_glob(part) if at % 2 == 0 else f"(?:{own})" if part == name else "[^/]+"
        for at, part in enumerate(parts)
    )
    return Condition(regex=regexes.from_java(regex))


def _of_values(matcher: Matcher) -> Condition:
    """For a name that a request may repeat."""
    match matcher:
        case {"hasExactly": [_, *_] as each}:
            values = [_condition(one).equals for one in each]
            if None not in values:
                return Condition(values=tuple(map(str, values)))
        case {"caseInsensitive": True | "true"}:  # of several values, WireMock tries only the one spelt most alike
            return structs.replace(_condition(matcher), joined=",")
    return _condition(matcher)


def _of_body(matcher: Matcher) -> Condition:
    """To WireMock, an empty body is an absent one."""
    condition, empty = _condition(matcher), Condition(equals="")
    if condition.holds([]) == condition.holds([""]):
        return condition
    if condition.absent:
        return empty
    return Condition(any_=(empty, condition)) if condition.holds([]) else Condition(not_=empty, all_=(condition,))


def _expression(given: Any) -> str:
    return str(given.get("expression") if isinstance(given, dict) else given)


def _of_field(given: Any) -> Condition:
    inner = {key: value for key, value in given.items() if key != "expression"} if isinstance(given, dict) else {}
    path = _expression(given)
    if not _PLAIN_JSON_PATH.fullmatch(path) or ("*" in path and not inner) or path.endswith(".length"):
        raise UnsupportedError("its JSONPath is more than names and indexes")
    if "'equalToJson':" in repr(inner):
        raise UnsupportedError("retape has nothing like `equalToJson` within `matchesJsonPath`")
    condition = _condition(inner) if inner else Condition(not_=Condition(equals="{}"))
    return structs.replace(condition, absent=False) if condition.holds([]) and not condition.absent else condition


def _is_on(matcher: Matcher, option: str) -> bool:
    return matcher.get(option) in (True, "true")


def _condition(matcher: Any) -> Condition:
    if not isinstance(matcher, dict) or not (named := [k for k in matcher if k not in _OPTIONS]):
        raise ValueError('a matcher must look like {"equalTo": "text"}')
    if named[1:]:
        raise UnsupportedError(f"retape has nothing like `{named[0]}` with `{named[1]}`")
    match named[0], matcher[named[0]]:
        case "equalTo", str(text):
            caseless = _is_on(matcher, "caseInsensitive") and text.lower() != text.upper()
            return Condition(regex=f"(?i){re.escape(text)}") if caseless else Condition(equals=text)
        case "contains", str(text):
            return Condition(contains=text)
        case "doesNotContain", str(text):
            return Condition(not_=Condition(contains=text))
        case "matches", str(regex):
            return Condition(regex=regexes.from_java(regex))
        case "doesNotMatch", str(regex):
            return Condition(not_=Condition(regex=regexes.from_java(regex)))
        case "absent", True:
            return Condition(absent=True)
        case "anything", _:
            return Condition()
        case "not", inner:
            return Condition(not_=_condition(inner))
        case "and", [_, *_] as each:
            return Condition(all_=tuple(map(_condition, each)))
        case "or", [_, *_] as each:
            return Condition(any_=tuple(map(_condition, each)))
        case "equalToJson", given:
            text = given if isinstance(given, str) else msgspec.json.encode(given).decode()
            if (value := parse_json(text.encode(errors="replace"), as_written=True)) is None or "json-unit." in text:
                raise UnsupportedError("its `equalToJson` has placeholders, or is no plain object or array")
            extra, any_order = _is_on(matcher, "ignoreExtraElements"), _is_on(matcher, "ignoreArrayOrder")
            return Condition(json=value, extra=extra, any_order=any_order)
    raise UnsupportedError(f"retape has nothing like this `{named[0]}`")
