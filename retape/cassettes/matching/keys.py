"""The content hash of a request: two requests share a key exactly when they ask the same thing."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from msgspec import Struct

from retape import __version__
from retape.base import json_paths
from retape.base.json_values import digest, dropping, to_sorted_json
from retape.cassettes.matching import masks, selecting_headers
from retape.cassettes.matching.layout import Layout
from retape.cassettes.matching.selecting_headers import Selects
from retape.cassettes.matching.volatile import MOMENTS, Value, Volatile
from retape.cassettes.scrubbing.scrubber import SALT_VARIABLE, Scrubber
from retape.config import Config
from retape.protocols.addresses import Upstreams, is_origin
from retape.protocols.dialects.equivalence import tools_in_order
from retape.protocols.exchange import Request
from retape.protocols.protocol import Protocol
from retape.protocols.providers import PROVIDERS
from retape.protocols.providers.provider import below
from retape.protocols.recognition import recognise
from retape.protocols.wire import bodies, checksums, sigv4

# The headers that change the answer of any HTTP server. Those of particular APIs are in selecting_headers.py.
_COUNTED_HEADERS = (
    "range",
    "if-range",
    "if-match",
    "if-none-match",
    "if-modified-since",
    "if-unmodified-since",
)

Canonical = dict[str, Any]


class Keyed(Struct, frozen=True):
    key: str
    loose: str  # the key with marks in place of `values`
    values: list[Value]
    blanked: Canonical  # what `loose` is the key of; empty for an exact match, since only a miss needs it
    work_out_id: Callable[[], str] | None = None  # where `id` is not `loose`

    @property
    def id(self) -> str:
        """What faults and fake data are drawn from: the loose key under the rules of the first release.

        A seed must keep what it yields, so no rule that is added to matching may change this.
        """
        return self.work_out_id() if self.work_out_id else self.loose

    @property
    def subject(self) -> str:
        """Identical requests share this. They may differ in the time of asking, and in nothing else."""
        if not self.values:
            return self.loose
        return "\n".join([self.loose, *(value.text for value in self.values if value.kind not in MOMENTS)])


class Keys:
    """Today's matching rules."""

    def __init__(
        self, config: Config, upstreams: Upstreams, environ: Mapping[str, str], in_process: bool = False
    ) -> None:
        self.config, self.upstreams = config, upstreams
        implied = [kind for kind in ("uuid", "now") if in_process and kind not in config.match.volatile]
        self.only_drawn_ids = "uuid" in implied  # any other UUID counts
        self.volatile = Volatile([*config.match.volatile, *implied])
        self._layout = Layout(self.volatile)
        named = [name.lower() for name in config.match.headers]
        self.headers = (*_COUNTED_HEADERS, *(name for name in named if not name.startswith("-")))
        self._ruled_by_user = frozenset(name.removeprefix("-") for name in named)
        self._counted = frozenset(self.headers)
        self._salt = {SALT_VARIABLE: environ.get(SALT_VARIABLE, "")}
        salted = Scrubber(config, self._salt).known.tag("")
        self.fingerprint = digest([_code_version(), config.match, config.redact, salted, upstreams.urls, in_process])

    def of(self, request: Request) -> Keyed:
        """The keys of a scrubbed request."""
        protocol = recognise(request)
        basic = self._canonical(request, protocol.equivalent)
        refined = self._refinements(basic, request, protocol)
        canonical = basic | refined
        blanked, values = self.volatile.blanked(canonical)
        key = digest(canonical)
        first = protocol.first_equivalent

        def first_id() -> str:
            return digest(self.volatile.blanked(self._canonical(request, first) if first else basic)[0])

        return Keyed(key, digest(blanked) if values else key, values, blanked, first_id if refined or first else None)

    def verbatim(self, request: Request, protocol: Protocol) -> tuple[str, str]:
        """A stricter key that costs far less, and the JSON of any `ignored_fields`, which the key leaves out.

        Requests that share the key are exact matches. They have the same keys under any rules, and outside those
        fields they hold the same secrets. The key is "" unless the body is JSON or empty.
        """
        if (body := request.json) is None and request.body:
            return "", ""
        ignored = ""
        if type(body) is dict and not protocol.ignored_fields.isdisjoint(body):
            body = body.copy()
            ignored = to_sorted_json(
                {name: body.pop(name) for name in protocol.ignored_fields if name in body}
            ).decode()
        counted = request.headers_among(self._counted) | self._selecting(request)
        return digest((request.upstream, request.method, request.path, request.query, counted, body)), ignored

    def _selecting(self, request: Request) -> dict[str, str]:
        found = selecting_headers.of(request)
        return dropping(found, self._ruled_by_user) if found else found

    def _refinements(self, basic: Canonical, request: Request, protocol: Protocol) -> Canonical:
        """The parts of the request that the rules added since the first release change or add."""
        parts = self._layout.removed(basic, request)
        body = parts.get("json", basic.get("json"))
        if protocol.model_call and isinstance(body, dict) and (ordered := tools_in_order(body)) is not body:
            parts["json"] = ordered
        given = request.query
        if given and not is_origin(request.upstream) and (unsigned := sigv4.unsigned_query(given)) != given:
            query = (basic | parts)["query"]
            parts["query"] = dropping(query, query.keys() - bodies.parse_form(unsigned).keys())
        provider = PROVIDERS.all().get(request.upstream)
        if provider and provider.api and (rest := below(basic["path"], provider.api)) and protocol.model_call:
            parts["path"] = rest
        headers = {name: checksums.original_etag(value) for name, value in basic["headers"].items()}
        for name, value in self._selecting(request).items():
            if selecting_headers.selects(name) is Selects.VERSION:
                parts[f"headers{json_paths.written((name,))}"] = value  # apart, since its date is never volatile
            else:
                headers[name] = value
        return parts if headers == basic["headers"] else parts | {"headers": headers}

    def canonical(self, request: Request) -> Canonical:
        """The request as JSON whose key order does not count. `Keyed.id` rests on it: new rules are `_refinements`."""
        return self._canonical(request, recognise(request).equivalent)

    def _canonical(self, request: Request, equivalent: Callable[[Any], Any]) -> Canonical:
        match = self.config.match
        parts: Canonical = {
            "upstream": request.upstream,
            "method": request.method,
            "path": _path(request.path),
            "query": dropping(bodies.parse_form(request.query), match.ignore_query) if request.query else {},
            "headers": request.headers_among(self._counted),
            **_body(request),
        }
        for part in ("json", "form", "multipart") if match.ignore else ():
            if part in parts:
                parts[part] = json_paths.without(parts[part], json_paths.places(match.ignore, parts[part]))
        if body := parts.get("json"):
            parts["json"] = equivalent(body)
        return masks.masked(match.mask, parts) if match.mask else parts

    def stored(self, request: Request) -> Request:
        """A stored request as it would be stored today, so that a rule added later helps old cassettes."""
        counted = tuple(
            (n, v) for n, v in request.headers if n.lower() in self._counted or selecting_headers.selects(n)
        )
        return Scrubber(self.config, self._salt).scrub(self.upstreams.renamed(request).but(headers=counted))


@cache
def _code_version() -> list[object]:
    """Installing from git changes the code that computes keys without changing the version number."""
    package = Path(__file__).parents[2]
    sources = (file for part in ("base", "protocols", "cassettes") for file in sorted((package / part).rglob("*.py")))
    return [__version__, *(file.stat().st_size for file in sources)]


def _path(path: str) -> str:
    """Escapes do not count, except those that tell a slash or percent sign in a name from a real one."""
    if "%" not in path:
        return path
    try:
        return "".join(
            part.upper() if index % 2 else unquote(part, errors="strict")
            for index, part in enumerate(re.split(r"(%2[fF5])", path))
        )
    except UnicodeDecodeError:
        return path


def _body(request: Request) -> Canonical:
    if not request.body:
        return {}
    if request.json is not None:
        return {"json": request.json}
    if request.media_type.startswith("multipart/"):
        parts = bodies.parse_multipart(request.header("content-type"), request.body)
        if parts is not None:
            return {"multipart": _multipart(parts)}
    content = _content(request.body)
    if request.media_type == bodies.FORM and re.fullmatch(r"[^\s={\[&]+=\S*", content.get("text", "")):
        return {"form": bodies.parse_form(content["text"])}
    return content


def _content(data: bytes) -> Canonical:
    text = bodies.as_text(data)
    return {"sha256": sha256(data).hexdigest()} if text is None else {"text": text}


def _multipart(parts: list[tuple[dict[str, str], bytes]]) -> Canonical:
    by_name: dict[str, list[Canonical]] = {}
    for headers, data in parts:
        name = re.search(r'\bname="?([^";]*)', headers.get("content-disposition", ""))
        by_name.setdefault(name[1] if name else "", []).append({"headers": headers, **_content(data)})
    return by_name
