"""Keeps secrets out of a mock's conditions, without letting it match more requests.

A value that must be equal is replaced by a slow hash. One inside a regex or a part of a text cannot be.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import urlencode

from msgspec import UNSET, structs

from retape.base.json_values import compact, parse_json
from retape.cassettes.importers import media_types
from retape.cassettes.importers.stubs.stub import Doubts, UnsupportedError
from retape.cassettes.scrubbing import placeholders
from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.protocols.conditions import Condition, Conditions, as_condition, sealed
from retape.protocols.exchange import Request
from retape.protocols.wire import bodies

Scrub = Callable[[str], str]
_SECRET = "a secret is part of a pattern, which cannot be scrubbed"
_WILDCARD = re.compile(r"(?:\[(?:\\.|[^]\\])*\]|\\[A-Za-z]|(?<!\\)\.)(?:[*+?]|\{[\d,]*\})*")
_SPACING = re.compile(r"(?:\\s|\[(?: |\\[stnr])+\])([*+?]?)| ([*?])")
_NAME_TO_VALUE = re.compile(rf'("[\w-]+")(?:{placeholders.OWN}|[: ])+(?=")')
_SYNTAX = re.compile(r"\\(.)|\(\?[a-z-]*[:)]|[()|^$*+?]")
_SCHEMES = re.compile(rf"(?i:bearer|basic|token|digest)\b|{placeholders.OWN}")


class Sealing:
    """Scrubs each value in the place where a request would hold it."""

    def __init__(self, scrubber: Scrubber, request: Request) -> None:
        self._scrubber, self._request = scrubber, request.but(query="", headers=(), body=b"")

    def of(self, conditions: Conditions) -> tuple[Conditions, str]:
        """The conditions as they may be written, and why one is left out, if one is."""
        doubts, changes = Doubts(), dict[str, Any]()

        def seal(given: str | Condition, scrub: Scrub) -> str | Condition | None:
            found = doubts.attempt(_sealed, as_condition(given), scrub)
            return found.equals if found and found.equals is not None and found == Condition(found.equals) else found

        for key, scrub in {"url": self._url, "path": self._url, "decoded_path": self._url, "body": self._body}.items():
            if (given := getattr(conditions, key)) is not None:
                changes[key] = seal(given, scrub)
        places = {"query": self._query, "headers": self._header, "cookies": self._cookie, "form": self._form}
        for key, scrub_at in (places | {"fields": self._field}).items():
            found = {name: seal(given, partial(scrub_at, name)) for name, given in getattr(conditions, key).items()}
            changes[key] = {name: each for name, each in found.items() if each is not None}
        if conditions.prefix and self._url(conditions.prefix) != conditions.prefix:
            doubts.add(_SECRET)
            changes |= {"prefix": "", "url": None, "path": None, "decoded_path": None}
        return structs.replace(conditions, **changes), doubts.first

    def _scrubbed(self, **parts: Any) -> Request:
        return self._scrubber.scrub(self._request.but(**parts))

    def _url(self, text: str) -> str:
        path, mark, query = text.partition("?")
        clean = self._scrubbed(path=path, query=query)
        return clean.path + mark + clean.query

    def _query(self, name: str, text: str) -> str:
        return bodies.last_values(self._scrubbed(query=urlencode({name: text})).query).get(name, placeholders.OWN)

    def _header(self, name: str, text: str) -> str:
        return self._scrubbed(headers=((name, text),)).headers[0][1]

    def _cookie(self, name: str, text: str) -> str:
        return self._header("Cookie", f"{name}={text}").partition("=")[2]

    def _body(self, text: str) -> str:
        kind = media_types.of_request(text.encode()) or "text/plain"
        return self._scrubbed(headers=(("Content-Type", kind),), body=text.encode()).body.decode(errors="replace")

    def _form(self, name: str, text: str) -> str:
        clean = self._scrubbed(headers=(("Content-Type", bodies.FORM),), body=urlencode({name: text}).encode())
        return bodies.last_values(clean.body.decode()).get(name, placeholders.OWN)

    def _field(self, path: str, text: str) -> str:
        steps = re.findall(r"\.(\w+)|\['([^']+)'\]|\[[\d*]+\]", path)
        document: Any = text
        for name, quoted in reversed(steps):
            document = {name or quoted: document} if name or quoted else [document]
        document = parse_json(self._body(compact(document)))
        while document and isinstance(document, dict | list):
            document = next(iter(document.values() if isinstance(document, dict) else document))
        return document if isinstance(document, str) else placeholders.OWN


def _sealed(condition: Condition, scrub: Scrub) -> Condition:
    def text(value: str) -> str:
        return value if (clean := scrub(value)) == value else sealed(value, clean)

    if condition.contains:
        _check_part(condition.contains, scrub)
    if condition.regex:
        _check_part(_example(condition.regex), scrub)
    document = condition.json
    return structs.replace(
        condition,
        equals=condition.equals and text(condition.equals),
        values=tuple(map(text, condition.values)),
        json=UNSET if document is UNSET else _leaves(document, parse_json(scrub(compact(document)), as_written=True)),
        not_=condition.not_ and _sealed(condition.not_, scrub),
        any_=tuple(_sealed(each, scrub) for each in condition.any_),
        all_=tuple(_sealed(each, scrub) for each in condition.all_),
    )


def _example(regex: str) -> str:
    """A text that the regex might match. A name stays beside its value, since that is how a secret is recognised."""
    spaced = _SPACING.sub(lambda found: "" if (found[1] or found[2]) in ("*", "?") else " ", regex)
    return _NAME_TO_VALUE.sub(r"\1:", _SYNTAX.sub(r"\1", _WILDCARD.sub(placeholders.OWN, spaced)))


def _check_part(text: str, scrub: Scrub) -> None:
    """`Bearer sk-.*` is in a secret's place, but gives none away."""
    clean = scrub(text)
    if any(word not in clean for word in re.findall(r"\S{4,}", _SCHEMES.sub(" ", text))):
        raise UnsupportedError(_SECRET)


def _leaves(value: Any, clean: Any) -> Any:
    if value == clean:
        return value
    if isinstance(value, str) and isinstance(clean, str):
        return sealed(value, clean)
    if isinstance(value, dict) and isinstance(clean, dict) and value.keys() == clean.keys():
        return {key: _leaves(item, clean[key]) for key, item in value.items()}
    if isinstance(value, list) and isinstance(clean, list) and len(value) == len(clean):
        return list(map(_leaves, value, clean))
    raise UnsupportedError(_SECRET)
