"""`when.request`: conditions on a request's URL, headers and body."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from hashlib import scrypt
from typing import Annotated, Any
from urllib.parse import unquote

from msgspec import UNSET, Meta, Struct, field

from retape.base import json_paths
from retape.base.json_values import compact, parse_json
from retape.protocols.exchange import Request
from retape.protocols.wire import bodies

_SEALED = re.compile(r"(.*) \(scrypt:[0-9a-f]{16}\)", re.DOTALL)


class Condition(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Every key that is given must hold of one value."""

    equals: Annotated[str | None, Meta(description="The value is this text.")] = None
    contains: Annotated[str | None, Meta(description="The value has this text in it.")] = None
    regex: Annotated[str | None, Meta(description="It must match the whole value. `.` matches a line break.")] = None
    absent: Annotated[bool | None, Meta(description="Whether there is no such value.")] = None
    json: Annotated[Any, Meta(description="An object or array that the value must equal as JSON.")] = UNSET
    extra: Annotated[bool, Meta(description="With `json`: the value may have more keys and items.")] = False
    any_order: Annotated[bool, Meta(description="With `json`: the order of items does not count.")] = False
    nested: Annotated[bool, Meta(description="With `json`: it may be found at any depth.")] = False
    not_: Annotated["Condition | None", Meta(description="This condition does not hold.")] = field(
        name="not", default=None
    )
    any_: Annotated["tuple[Condition, ...]", Meta(description="One of these holds.")] = field(name="any", default=())
    all_: Annotated["tuple[Condition, ...]", Meta(description="All of these hold.")] = field(name="all", default=())
    joined: Annotated[str | None, Meta(description="Test a repeated name's values as one, with this between.")] = None
    values: Annotated[tuple[str, ...], Meta(description="All of a repeated name's values, in any order.")] = ()

    def __post_init__(self) -> None:
        try:
            re.compile(self.regex or "")
        except (re.error, OverflowError) as error:
            raise ValueError(f"`{self.regex}` is not a regex: {error}") from error
        if self.json is not UNSET and not isinstance(self.json, dict | list):
            raise ValueError("`json` takes an object or an array")

    def holds(self, values: Sequence[str]) -> bool:
        """Whether it holds of one of the values that a name has."""
        if self.values and not (len(values) == len(self.values) and _paired(self.values, values, self)):
            return False
        if values and self.joined is not None:
            return self._holds(self.joined.join(values))
        return any(map(self._holds, values)) if values else self._holds(None)

    def _holds(self, value: str | None) -> bool:
        return (
            self.absent in (None, value is None)
            and (self.contains is None or (value is not None and self.contains in value))
            and (self.regex is None or (value is not None and bool(re.fullmatch(self.regex, value, re.DOTALL))))
            and (self.equals is None or _same_text(self.equals, value))
            and (self.json is UNSET or self._holds_json(parse_json(value or "")))
            and not (self.not_ and self.not_._holds(value))
            and (not self.any_ or any(each._holds(value) for each in self.any_))
            and all(each._holds(value) for each in self.all_)
        )

    def _holds_json(self, value: Any) -> bool:
        return any(_same(self.json, each, self) for each in (_descendants(value) if self.nested else [value]))


def as_condition(given: str | Condition) -> Condition:
    return Condition(equals=given) if isinstance(given, str) else given


class Conditions(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Every key that is given must hold. Plain text stands for `equals`."""

    prefix: Annotated[str, Meta(description="Put before the path below the upstream's URL, for the next three.")] = ""
    url: Annotated[str | Condition | None, Meta(description="The path and query, as they were sent.")] = None
    path: Annotated[str | Condition | None, Meta(description="The path, as it was sent.")] = None
    decoded_path: Annotated[str | Condition | None, Meta(description="The path, with no escape but %2F.")] = None
    query: Annotated[dict[str, str | Condition], Meta(description="Query parameters, by name.")] = {}
    headers: Annotated[dict[str, str | Condition], Meta(description="Headers, by name.")] = {}
    cookies: Annotated[dict[str, str | Condition], Meta(description="Cookies, by name.")] = {}
    form: Annotated[dict[str, str | Condition], Meta(description="The fields of a form body, by name.")] = {}
    body: Annotated[str | Condition | None, Meta(description="The whole body.")] = None
    fields: Annotated[dict[str, str | Condition], Meta(description="Values in a JSON body, by JSONPath.")] = {}

    def __post_init__(self) -> None:
        for path in self.fields:
            json_paths.compiled(path)

    def hold(self, request: Request) -> bool:
        return all(as_condition(given).holds(values) for given, values in self._subjects(request) if given is not None)

    def _subjects(self, request: Request) -> Iterator[tuple[str | Condition | None, Sequence[str]]]:
        """Each condition with the values that it is about. The cheapest come first."""
        yield self.url, [self.prefix + request.target]
        yield self.path, [self.prefix + request.path]
        yield self.decoded_path, [decoded(self.prefix + request.path)]
        yield from _by_name(self.query, request.query)
        for name, given in self.headers.items():
            yield given, [value for sent, value in request.headers if sent.lower() == name.lower()]
        for name, given in self.cookies.items():
            pairs = (pair.strip().partition("=") for pair in request.header("cookie").split(";"))
            yield given, [value.strip('"') for sent, _, value in pairs if sent == name]
        if self.form or self.fields or self.body is not None:
            text = request.body.decode(errors="replace")
            yield from _by_name(self.form, text if request.media_type == bodies.FORM else "")
            yield self.body, [text]
            for path, given in self.fields.items():
                yield given, _field_values(path, parse_json(text, as_written=True))


def decoded(path: str) -> str:
    return "%2F".join(map(unquote, re.split("%2[fF]", path)))


def _by_name(given: Mapping[str, str | Condition], text: str) -> Iterator[tuple[str | Condition, list[str]]]:
    sent = bodies.parse_form(text) if given else {}
    return ((each, [value or "" for value in sent.get(name, ())]) for name, each in given.items())


def _field_values(path: str, document: Any) -> list[str]:
    """An array stands for its items. Null counts as absent."""
    found = json_paths.compiled(path).findall(document) if document else []
    values = [item for each in found for item in (each if isinstance(each, list) else [each])]
    return [each if isinstance(each, str) else compact(each) for each in values if each is not None]


def sealed(secret: str, scrubbed: str) -> str:
    """A text that equals `secret` in a condition, and does not give it away."""
    return f"{scrubbed} (scrypt:{_slow_hash(secret)})"


@lru_cache(maxsize=1024)
def _slow_hash(text: str) -> str:
    return scrypt(json.dumps(text).encode(), salt=b"retape", n=2**14, r=8, p=1, dklen=8).hex()


def _same_text(wanted: str, value: Any) -> bool:
    if wanted == value or not isinstance(value, str) or not (seal := _SEALED.fullmatch(wanted)):
        return bool(wanted == value)
    # An agent that was handed the scrubbed token sends that. A bare REDACTED could have been any secret.
    return (value == seal[1] and not re.search("REDACTED(?!-)", value)) or sealed(value, seal[1]) == wanted


def _descendants(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        yield value
        for item in value.values() if isinstance(value, dict) else value:
            yield from _descendants(item)


def _same(wanted: Any, value: Any, rules: Condition) -> bool:
    if isinstance(wanted, str):
        return _same_text(wanted, value)
    if not isinstance(wanted, dict | list):
        return bool(wanted == value) and isinstance(wanted, bool) == isinstance(value, bool)
    if type(value) is not type(wanted) or len(value) < len(wanted) or (len(value) > len(wanted) and not rules.extra):
        return False
    if isinstance(wanted, dict):
        return all(key in value and _same(item, value[key], rules) for key, item in wanted.items())
    if all(_same(item, other, rules) for item, other in zip(wanted, value, strict=False)):
        return True
    return rules.any_order and _paired(wanted, list(value), rules)


def _paired(wanted: Sequence[Any], values: Sequence[Any], rules: Condition) -> bool:
    """Whether each wanted item can have a value of its own. An earlier item gives way if it can take another."""
    fits = [[at for at, value in enumerate(values) if _same(item, value, rules)] for item in wanted]
    taken: dict[int, int] = {}

    def place(item: int, tried: set[int]) -> bool:
        for at in sorted(fits[item], key=taken.__contains__):
            if at not in tried:
                tried.add(at)
                if at not in taken or place(taken[at], tried):
                    taken[at] = item
                    return True
        return False

    return all(place(item, set()) for item in range(len(wanted)))
