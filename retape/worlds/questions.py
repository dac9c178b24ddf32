"""A request as a route and its inputs, whether it is REST, RPC, MCP or a function.

A route's name is `METHOD /path/{id}`, with a procedure's name after it if the request has one. A tool's is its name.
"""

import keyword
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote

from retape.base.json_values import at, parse_json
from retape.cassettes.matching import selecting_headers
from retape.cassettes.scrubbing import placeholders
from retape.protocols import graphql, mcp, procedures
from retape.protocols.exchange import Request
from retape.protocols.protocol import Protocol
from retape.protocols.wire import bodies

DISPATCHERS = ("action", "method", "op", "operation", "tool", "function", "command", "cmd", "name")
_CONDITIONS = frozenset({"range", "if-match", "if-none-match", "if-modified-since", "if-unmodified-since"})
_DEEPEST = 5


class Question(NamedTuple):
    method: str  # empty for a tool
    path: str
    procedure: str
    parts: dict[str, Any]  # `query`, `body` and `header`. `path` joins them once the route is known.
    reads: bool  # its protocol promises that it changes nothing

    def dispatched(self, field: str) -> "Question | None":
        """The question as the procedure that this field of its body or query names."""
        for part in ("body", "query"):
            if isinstance(name := at(self.parts[part], field), str) and re.fullmatch(r"[A-Za-z][\w.-]*", name):
                rest = {key: value for key, value in self.parts[part].items() if key != field}
                return self._replace(procedure=name, parts=self.parts | {part: rest})
        return None


def question_of(request: Request, protocol: Protocol) -> Question:
    """`request` is scrubbed, so the caller's own credentials can be told from its inputs."""
    if isinstance(protocol, mcp.Mcp):
        params = at(protocol.equivalent(request.json), "params") if request.json else None
        if protocol.tool:
            return _of_tool(protocol.tool, at(params, "arguments") or {})
        own = {} if protocol.background else params or {}  # any client gets the one handshake and list of tools
        cursor = {"cursor": at(params, "cursor")} if at(params, "cursor") else {}
        return _of_tool(f"mcp:{protocol.method}", {k: v for k, v in own.items() if k != "_meta"} | cursor)._replace(
            reads=True
        )
    body = parse_json(request.body, as_written=True) if bodies.may_be_json(request.media_type) else None
    if protocol.tool:
        return _of_tool(protocol.tool, body or {})
    if body is None:
        text = request.body.decode(errors="backslashreplace")
        body = _form(text) if request.media_type == bodies.FORM else text or {}
    named, reads = procedures.named_in_content(request), request.method in ("GET", "HEAD", "OPTIONS")
    header = selecting_headers.of(request) | request.headers_among(_CONDITIONS)
    if named:
        header = {name: value for name, value in header.items() if name not in ("x-amz-target", "soapaction")}
        reads = named.reads or (reads and not graphql.operation_type(request))
        if isinstance(body, dict) and body.get("method") == named.name:
            body = body.get("params") or {}
    if isinstance(body, dict):
        body = {name: value for name, value in body.items() if value != placeholders.OWN}
    parts = {"query": _form(request.query), "body": body, "header": header}
    return Question(request.method, request.path, named.name if named else "", parts, reads)


def _of_tool(name: str, arguments: Any) -> Question:
    return Question("", "", name, {"query": {}, "body": arguments, "header": {}}, False)


def _form(text: str) -> dict[str, Any]:
    pairs = bodies.parse_form(text).items() if text else ()
    return {
        name: [v or "" for v in values] if values[1:] else values[0] or ""
        for name, values in pairs
        if values != [placeholders.OWN]
    }


def route_name(method: str, template: str, procedure: str) -> str:
    return " ".join(filter(None, (method, template, procedure)))


class Routes:
    """Finds the route of a question. A literal segment beats a variable."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_shape: dict[tuple[str, int, str], list[tuple[list[str], str]]] = {}
        for name in names:
            method, template, procedure = split_name(name)
            segments = template.split("/")
            self._by_shape.setdefault((method, len(segments), procedure), []).append((segments, name))
        self._dispatching = {method for method, _, procedure in self._by_shape if procedure}
        for each in self._by_shape.values():
            each.sort(key=lambda pair: ["{" in segment for segment in pair[0]])

    def find(self, question: Question) -> tuple[str, Question] | None:
        """The route's name, and the question with the values of its path."""
        may_dispatch = not question.procedure and question.method in self._dispatching
        variants = filter(None, map(question.dispatched, DISPATCHERS)) if may_dispatch else ()
        segments = question.path.split("/")
        for each in (*variants, question):
            for template, name in self._by_shape.get((each.method, len(segments), each.procedure), ()):
                if (values := _values(template, segments)) is not None:
                    return name, each._replace(parts=each.parts | {"path": values})
        return None


@lru_cache(maxsize=4096)
def split_name(name: str) -> tuple[str, str, str]:
    found = re.fullmatch(r"([A-Z]+) (/\S*)(?: (.*))?", name)
    return (found[1], found[2], found[3] or "") if found else ("", "", name)


def outline_of(name: str) -> tuple[str, str, str]:
    """As `split_name`, but with each key in a segment of its own: `/Items({id})` is `/Items/{id}`."""
    method, template, procedure = split_name(name)
    return method, re.sub(r"\('?(\{\w+\})'?\)", r"/\1", template), procedure


def _values(template: list[str], segments: list[str]) -> dict[str, str] | None:
    values = {}
    for wanted, segment in zip(template, segments, strict=True):
        opening, _, rest = wanted.partition("{")
        name, brace, ending = rest.partition("}")
        if brace and len(segment) > len(opening + ending) and segment.startswith(opening) and segment.endswith(ending):
            values[name] = unquote(segment[len(opening) : len(segment) - len(ending)])
        elif wanted != segment:
            return None
    return values


@lru_cache(maxsize=4096, typed=True)
def step(source: str, name: str | int) -> str:
    """The expression for a field of what `source` gives."""
    plain = isinstance(name, str) and name.isidentifier() and name.isascii() and not keyword.iskeyword(name)
    return f"{source}.{name}" if plain else f"{source}[{name!r}]"


def last_name(source: str) -> str:
    """`title`, of `body.data.title`."""
    return source.rpartition("['")[2][:-2] if source.endswith("']") else source.rpartition(".")[2]


def inputs_of(parts: dict[str, Any]) -> dict[str, Any]:
    """Every value that the request passes, by its expression."""
    return {source: value for part, given in parts.items() if given != {} for source, value in _leaves(part, given, 0)}


def _leaves(source: str, value: Any, depth: int) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and value and depth < _DEEPEST:
        for name, item in value.items():
            yield from _leaves(step(source, name), item, depth + 1)
    else:
        yield source, value
