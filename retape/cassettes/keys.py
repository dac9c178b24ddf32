"""The content hash of a request: two requests share a key exactly when they ask the same thing."""

import re
from hashlib import sha256
from typing import Any
from urllib.parse import unquote

from retape import __version__
from retape.cassettes.scrubber import Scrubber
from retape.config import Config
from retape.protocols import bodies
from retape.protocols.addresses import Upstreams
from retape.protocols.exchange import Request

# The headers that change the answer.
_COUNTED_HEADERS = (
    "range",
    "if-range",
    "if-match",
    "if-none-match",
    "if-modified-since",
    "if-unmodified-since",
)

Canonical = dict[str, Any]


def digest(value: Any) -> str:
    return sha256(bodies.to_sorted_json(value)).hexdigest()


class Keys:
    """Today's matching rules."""

    def __init__(self, config: Config, upstreams: Upstreams) -> None:
        self.upstreams = upstreams
        self.fingerprint = digest([__version__, config.match, upstreams.urls])

    def canonical(self, request: Request) -> Canonical:
        """All that counts in a scrubbed request, as JSON whose key order does not."""
        parts: Canonical = {
            "upstream": request.upstream,
            "method": request.method,
            "path": _path(request.path),
        }
        parts["query"] = bodies.parse_form(request.query)
        parts["headers"] = {name: value for name in _COUNTED_HEADERS if (value := request.header(name))}
        return parts | _body(request)

    def stored(self, request: Request) -> Request:
        """A stored request as it would be stored today, so that a rule added later helps old cassettes."""
        request = self.upstreams.renamed(request)
        return Scrubber().scrub(request.but(headers=_counted_headers(request)))


def _counted_headers(request: Request) -> tuple[tuple[str, str], ...]:
    return tuple((name, request.header(name)) for name in ("content-type", *_COUNTED_HEADERS) if request.header(name))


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
