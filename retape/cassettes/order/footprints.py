"""What one recorded call may see and change, judged from its request and its response.

A footprint is made of marks. The order of two calls matters exactly if one changes a mark that the other sees.

| Mark | Is changed by a write |
|---|---|
| `at P` | to the path P, and so to all that is below it |
| `below P` | to something below P |
| `members P` | that adds a record to the collection P, or removes one |
| `record NOUN ID`, `typed ID` | to the record of that kind with that id |
| `untyped ID` | that names the id, but not what kind of record it is |
| `top NOUN`, `nested NOUN` | to a collection of that name, at the top of the API or inside another record |
| `any`, `any procedure` | of any kind; in the style of a procedure |
| `everything` | by a procedure that names no record |
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from msgspec import Struct

from retape.base.json_paths import leaves
from retape.base.json_values import at, parse_json
from retape.protocols import procedures
from retape.protocols.exchange import Request, Response
from retape.protocols.protocol import Procedure, Protocol

ANY, ANY_PROCEDURE, EVERYTHING = "any", "any procedure", "everything"
SAFE_METHODS = ("GET", "HEAD", "OPTIONS", "TRACE", "PROPFIND", "REPORT", "QUERY", "SEARCH")
_OVERRIDES = ("x-http-method-override", "x-http-method", "x-method-override")
_MOST_IDS = 500  # an answer that holds more is taken to see everything
_LONGEST_ID = 200

_PREFIX = re.compile(r"api|rest|rpc|v\d+[\w.]*|\d+\.\d+|\d{4}-\d\d-\d\d", re.IGNORECASE)
_ID_FIELD = re.compile(
    r"(?:(\w+?)_)?(?:ids?|uuid|guid|key|pk|sku|slug|number|code|name|path|ur[il]|arn|email)|username|filename|filepath"
)
_RECORD_ID_FIELD = re.compile(r"(?:\w+_)?(?:ids?|uuid|guid|key|pk|sku|slug|number)")
_PARTY = re.compile(r"from|to|source|target|destination|src|dst|sender|recipient|parent")
_OVERVIEW = re.compile(r"search|count|query|list|all|latest|summary|stat(istic)?s|totals?|export|recent|find|filter")
_CREATES = re.compile(r"create|add|insert|new")
_PROMPT_FIELDS = frozenset({"messages", "message", "prompt", "input", "inputs", "texts", "query", "contents"})


class Footprint(Struct, frozen=True, array_like=True, gc=False):
    sees: frozenset[str]
    changes: frozenset[str]  # if it is a write
    writes: bool  # as far as its request shows. `reads` in the config, or an MCP hint, may still say that it does not.
    name: str = ""  # of the tool or procedure
    searches: bool = False  # if it turns out to be a read, any record may be in its answer
    record: str = ""  # the collection that holds the one record that it is about


class _Id(NamedTuple):
    noun: str  # "" if nothing says what kind of record it is
    value: str


def footprint(request: Request, response: Response, protocol: Protocol) -> Footprint | None:
    """None for a call that neither sees nor changes a service's records."""
    if (
        protocol.model_call
        or protocol.background
        or ("model" in request.fields and _PROMPT_FIELDS & set(request.fields))
    ):
        return None
    result = _unwrapped(protocol.result(response))
    if procedure := protocol.procedure(request) or procedures.named_in_content(request):
        return _of_procedure(procedure, result)
    method = next(filter(None, map(request.header, _OVERRIDES)), request.method).upper()
    path, passed = _segments(request.path), procedures.arguments(request)
    last = path[-1] if path else ""
    parent = path[:-1] if _names_something(path[:-1]) else None
    if method in SAFE_METHODS:
        found = _of_read(path, parent, passed, result)
        return _joined(found, _of_procedure(Procedure(last, passed, True), result)) if _is_verb(last) else found
    if method != "POST" or _is_id(last) or (parent and _is_id(parent[-1])):
        return _of_write(method, path, parent, passed, response, result)
    if _is_verb(last):
        called, scope = _of_procedure(Procedure(last, passed), result), parent or path
        sees = _seen_at(scope) if called.searches else set()
        return _joined(called, Footprint(frozenset(sees), frozenset(_changed_at(scope)), writes=True))
    found = _of_write(method, path, parent, passed, response, result)
    # POST /cart and POST /checkout look alike. The one is a resource and the other a procedure.
    return found if parent or _is_plural(last) else _joined(_of_procedure(Procedure(last, passed), result), found)


def _joined(first: Footprint, second: Footprint) -> Footprint:
    name, searches = first.name or second.name, first.searches or second.searches
    return Footprint(first.sees | second.sees, first.changes | second.changes, first.writes, name, searches)


def _of_procedure(procedure: Procedure, result: Any) -> Footprint:
    name = _words(procedure.name)
    named, shown = set(_named_ids(procedure.arguments)), _shown_ids(result, "")
    sees, changes = {EVERYTHING, *_seen_records(named), *shown}, {ANY, ANY_PROCEDURE, *_changed_records(named)}
    new = [_Id("", value) for value in _own_ids(result) if value not in {each.value for each in named}]
    if new:
        sees.add(members := f"members {name}")
        changes |= {members, *_changed_records(new)}
    if not named and not (new and _CREATES.match(name)):
        sees.add(ANY_PROCEDURE)
        changes.add(EVERYTHING)
    changes.update(_changed_records(_mentioned_ids(procedure.arguments)))
    searches = not named or any(map(_OVERVIEW.fullmatch, name.split("_"))) or _is_listing(result)
    if procedure.reads and searches:
        sees.add(ANY)
    return Footprint(frozenset(sees), frozenset(changes), not procedure.reads, procedure.name, searches)


def _of_read(path: list[str], parent: list[str] | None, passed: Any, result: Any) -> Footprint:
    last = path[-1] if path else ""
    sees = {*_seen_at(path), *_seen_records([*_path_ids(path), *_named_ids(passed)])}
    sees.update(_shown_ids(result, _noun(last) if _is_plural(last) else _noun(parent[-1]) if parent else ""))
    overview = not _is_id(last) and bool(_OVERVIEW.fullmatch(last.lower()))
    if parent and not _is_id(last):
        is_part = _is_id(parent[-1]) and not _is_plural(last)  # such as /bills/1/balance
        if overview or is_part or (_is_plural(parent[-1]) and isinstance(result, list)):
            sees.add(f"below {'/'.join(parent)}")
    elif overview:
        sees.add(ANY)
    if _is_plural(last):
        sees.add(f"top {_noun(last)}" if _is_nested(path) else f"nested {_noun(last)}")
    return Footprint(frozenset(sees), frozenset(), writes=False, record=_collection(path))


def _of_write(
    method: str, path: list[str], parent: list[str] | None, passed: Any, response: Response, result: Any
) -> Footprint:
    last, scope = path[-1] if path else "", path
    sees: set[str] = set()
    changes = {ANY}
    if method == "POST" and _is_plural(last):
        sees.add(members := f"members {'/'.join(path)}")
        changes.add(members)
        located = _segments(urlsplit(response.header("location")).path.replace("[", ""))
        if created := located[-1:] if located[-2:-1] == [last] else _own_ids(result)[:1]:
            scope = [*path, *created]
    elif parent and not _is_id(last) and (method == "POST" or _is_id(parent[-1])):
        scope = parent  # an action, or one part of a record
    if method == "DELETE":
        changes.add(f"members {'/'.join(path[:-1])}")
    ids = [*_path_ids(scope), *_named_ids(passed, _RECORD_ID_FIELD)]
    sees |= {*_seen_at(scope), *_seen_records(ids)}
    changes |= {*_changed_at(scope), *_changed_records([*ids, *_mentioned_ids(passed)])}
    for depth, segment in enumerate(path, 1):
        if _is_plural(segment):
            changes.add(f"{'nested' if _is_nested(path[:depth]) else 'top'} {_noun(segment)}")
    searches = not _path_ids(path)
    return Footprint(frozenset(sees), frozenset(changes), writes=True, searches=searches, record=_collection(scope))


# Paths


def _segments(path: str) -> list[str]:
    """Without a format's extension, and with Google's `:action` as a segment of its own."""
    plain = re.sub(r"(?<=[^/]):(?=[a-z][A-Za-z]+$)", "/", re.sub(r"\.(json|xml|csv)$", "", path))
    return [unquote(segment) for segment in plain.split("/") if segment]


def _names_something(path: list[str]) -> bool:
    return not all(map(_PREFIX.fullmatch, path))


def _is_id(segment: str) -> bool:
    return bool(re.search(r"[\d@]", segment)) and not _PREFIX.fullmatch(segment)


def _is_plural(segment: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_-]+[^\W\dsu]s|people|children", segment))


def _is_verb(segment: str) -> bool:
    """Slack's `chat.postMessage` is one too."""
    return not _is_id(segment) and (procedures.starts_with_verb(segment) or bool(re.fullmatch(r"\w+\.\w+", segment)))


def _is_nested(path: list[str]) -> bool:
    return any(map(_is_plural, path[:-1]))


def _collection(path: list[str]) -> str:
    """The path of the first collection that `path` goes into, or ""."""
    depth = next((n for n, segment in enumerate(path[:-1], 1) if _is_plural(segment) or _is_id(path[n])), 0)
    return "/".join(path[:depth])


def _path_ids(path: list[str]) -> list[_Id]:
    """The innermost record in the path. The outer ones, such as a tenant, hold much that it does not touch."""
    for noun, value in zip(path[-2::-1], path[::-1], strict=False):
        if not _is_id(noun) and (_is_id(value) or (_is_plural(noun) and not _is_verb(value))):
            return [] if any(map(_is_plural, path[path.index(value) + 1 :])) else [_Id(_noun(noun), value)]
    return []


def _seen_at(path: list[str]) -> set[str]:
    return {f"below {'/'.join(path)}", *(f"at {'/'.join(path[:depth])}" for depth in range(len(path) + 1))}


def _changed_at(path: list[str]) -> set[str]:
    return {f"at {'/'.join(path)}", *(f"below {'/'.join(path[:depth])}" for depth in range(len(path)))}


# Records


@lru_cache(maxsize=4096)
def _words(name: str) -> str:
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name)).lower().strip("_")


def _noun(name: str) -> str:
    """The same for the singular and the plural."""
    return re.sub(r"(ie|e|y)?s*$", "", _words(name))


def _scalars(value: Any) -> Iterator[tuple[list[str], str]]:
    """Each value that could be an id, with the names of the two fields that it is innermost in."""
    for place, leaf in leaves(value):
        if type(leaf) is int or (isinstance(leaf, str) and 0 < len(leaf) <= _LONGEST_ID):
            # DynamoDB wraps a value in the letter of its type.
            names = [_words(step) for step in place if isinstance(step, str) and step not in ("S", "N")]
            yield ["", "", *names][-2:], str(leaf)


def _named_ids(value: Any, field: re.Pattern[str] = _ID_FIELD) -> Iterator[_Id]:
    for (_, name), leaf in _scalars(value):
        if field.fullmatch(name) or _PARTY.fullmatch(name):
            noun = name.rpartition("_")[0]
            yield _Id("" if _PARTY.match(name) else _noun(noun.rpartition("_")[2]), leaf)


def _mentioned_ids(value: Any) -> Iterator[_Id]:
    """Any word that a write passes may be a record's id. A number is one only of what its field is named after."""
    for (_, name), leaf in _scalars(value):
        if not leaf.lstrip("-").isdigit():
            yield from [_Id("", leaf)] * (" " not in leaf)
        elif not _ID_FIELD.fullmatch(name):
            yield _Id(_noun(name), leaf)


def _shown_ids(result: Any, noun: str) -> set[str]:
    """The marks that an answer sees because it shows those records."""
    shown = {
        _Id(noun if outer in ("", "data", "items", "results", "result") else _noun(outer), leaf)
        for (outer, name), leaf in _scalars(result)
        if name in ("id", "uuid", "sku")
    }
    return {ANY} if len(shown) > _MOST_IDS else set(_seen_records(shown))


def _own_ids(result: Any) -> list[str]:
    """The id of the one record that an answer is, perhaps inside an envelope."""
    if not isinstance(result, dict):
        return []
    records = [result, *(inner for inner in result.values() if isinstance(inner, dict))]
    for wanted in (r"id|uuid|sid", r"\w+_id"):
        for record in records:
            ids = [str(v) for k, v in record.items() if type(v) in (int, str) and re.fullmatch(wanted, _words(k))]
            if len(ids) == 1:
                return ids
    return []


def _is_listing(result: Any) -> bool:
    inner = list(result.values()) if isinstance(result, dict) and not _own_ids(result) else [result]
    return any(isinstance(each, list) for each in inner)


def _seen_records(ids: Iterable[_Id]) -> Iterator[str]:
    for noun, value in ids:
        yield from (f"record {noun} {value}" if noun else f"typed {value}", f"untyped {value}")


def _changed_records(ids: Iterable[_Id]) -> Iterator[str]:
    for noun, value in ids:
        yield from (f"record {noun} {value}", f"typed {value}") if noun else (f"untyped {value}",)


def _unwrapped(result: Any) -> Any:
    """What a tool returned, without MCP's or JSON-RPC's envelope."""
    if at(result, "jsonrpc"):
        return result.get("result")
    if not isinstance(blocks := at(result, "content"), list) or not all(at(block, "type") for block in blocks):
        return result
    parsed = [parse_json(str(at(block, "text"))) for block in blocks]
    return result.get("structuredContent") or (parsed[0] if len(parsed) == 1 else parsed)
