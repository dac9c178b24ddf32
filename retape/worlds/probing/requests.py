"""A new request on a route: a recorded one with other inputs."""

import ast
import re
import uuid
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from retape.base.json_values import at, to_json, with_value
from retape.protocols import mcp
from retape.protocols.exchange import Request, without
from retape.protocols.recognition import recognise
from retape.protocols.wire import bodies
from retape.worlds.episodes import PROBE_AGENT, Seen
from retape.worlds.questions import split_name
from retape.worlds.values import text_of

_PARTS = ("path", "query", "body", "header")


class Example(NamedTuple):
    seen: Seen
    request: Request


@lru_cache(maxsize=4096)
def place_of(source: str) -> tuple[str, ...]:
    """`("body", "data", "title")`, of `body.data.title`. Empty if the expression is no input."""
    node, steps = ast.parse(source, mode="eval").body, list[str]()
    while True:
        match node:
            case ast.Attribute(inner, name) | ast.Subscript(inner, ast.Constant(str(name))):
                node, steps = inner, [name, *steps]
            case ast.Name(part) if part in _PARTS:
                return (part, *steps)
            case _:
                return ()


def parts_of(inputs: Mapping[str, Any]) -> dict[str, Any]:
    """The opposite of `inputs_of`."""
    parts: dict[str, Any] = {part: {} for part in _PARTS}
    for source, value in inputs.items():
        *outer, last = place_of(source)
        holder = parts
        for name in outer:
            holder[name] = dict(inner) if isinstance(inner := holder.get(name), dict) else {}
            holder = holder[name]
        holder[last] = value
    return parts


def request_for(route: str, inputs: Mapping[str, Any], example: Example) -> Request:
    """What the example passes beside its inputs stays: credentials, the procedure's name, the envelope."""
    parts, old, passed = parts_of(inputs), example.request, example.seen.question.parts
    method, template, _ = split_name(route)
    path = re.sub(r"\{(\w+)\}", lambda name: quote(text_of(parts["path"].get(name[1], "")), safe="@"), template)
    dropped = {"user-agent", "content-length", "mcp-session-id", *passed["header"]}
    headers = [
        (name, str(uuid.uuid4()) if "idempotency" in name.lower() else value)
        for name, value in without(old.headers, dropped)
    ]
    return old.but(
        method=method or old.method,
        path=path or old.path,
        query=_form(old.query, passed["query"], parts["query"]),
        headers=(*headers, *parts["header"].items(), ("User-Agent", PROBE_AGENT)),
        body=b"" if method == "GET" and old.method != "GET" else _body(example, parts["body"]),
    )


def _form(recorded: str, passed: Mapping[str, Any], given: Mapping[str, Any]) -> str:
    kept = [pair for pair in recorded.split("&") if pair and bodies.parse_form(pair).keys().isdisjoint(passed)]
    pairs = [
        (name, text_of(each)) for name, value in given.items() for each in (value if type(value) is list else [value])
    ]
    return "&".join(filter(None, [*kept, urlencode(pairs)]))


def _body(example: Example, given: Any) -> bytes:
    request, question = example.request, example.seen.question
    passed = question.parts["body"]
    if isinstance(given, str):
        return given.encode()
    if request.json is None:
        if request.media_type == bodies.FORM:
            return _form(request.body.decode(errors="replace"), passed, given).encode()
        return to_json(given) if given else b""
    in_params = question.procedure and request.fields.get("method") == question.procedure
    is_rpc = in_params and ("jsonrpc" in request.fields or "params" in request.fields)
    place = ("params", "arguments") if isinstance(recognise(request), mcp.Mcp) else ("params",) if is_rpc else ()
    if isinstance(old := at(request.json, *place), dict) and isinstance(given, dict):
        given = {name: value for name, value in old.items() if name not in passed} | given
    return to_json(with_value(request.json, place, given))
