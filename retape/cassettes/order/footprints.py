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
| `answered NOUN ID` | whose answer names that record. Only a read of the record's own path sees it. |
| `some NOUN` | that names a record of that kind in its arguments. A list of such records sees it. |
| `file at P`, `file within P` | by a procedure, to the file or folder P; to something in it |
| `any`, `any procedure`, `any resource` | of any kind; in the style of a procedure; in the style of REST |
| `any command`, `everything` | by a procedure that plainly changes things; and that names no record |
| `posted P` | by any other procedure at the path P. Only reads see it. |
"""

import re
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct

from retape.cassettes.order import files, paths, purpose, records
from retape.cassettes.order.records import ANY, Id
from retape.protocols import procedures
from retape.protocols.exchange import Request, Response
from retape.protocols.protocol import Procedure, Protocol

ANY_PROCEDURE, ANY_COMMAND, EVERYTHING = "any procedure", "any command", "everything"
_ANY_RESOURCE = "any resource"
SAFE_METHODS = ("GET", "HEAD", "OPTIONS", "TRACE", "PROPFIND", "REPORT", "QUERY", "SEARCH")
_OVERRIDES = ("x-http-method-override", "x-http-method", "x-method-override")

_OVERVIEW = re.compile(r"search|count|query|list|all|latest|summary|stat(istic)?s|totals?|export|recent|find|filter")
_SELF = ("me", "profile", "account")
_CREATES = re.compile(r"create|add|insert|new")
_PROMPT_FIELDS = frozenset({"messages", "message", "prompt", "input", "inputs", "texts", "query", "contents"})


class Footprint(Struct, frozen=True, array_like=True, gc=False):
    sees: frozenset[str]
    changes: frozenset[str]  # if it is a write
    writes: bool  # as far as its request shows. `reads` in the config, or an MCP hint, may still say that it does not.
    name: str = ""  # of the tool or procedure
    searches: bool = False  # if it turns out to be a read, any record may be in its answer
    record: str = ""  # the collection that holds the one record that it is about


def footprint(request: Request, response: Response, protocol: Protocol) -> Footprint | None:
    """None for a call that neither sees nor changes a service's records."""
    asks_a_model = protocol.model_call or ("model" in request.fields and _PROMPT_FIELDS & set(request.fields))
    if asks_a_model or protocol.background:
        return None
    result = records.unwrapped(protocol.result(response))
    if procedure := protocol.procedure(request) or procedures.named_in_content(request):
        return _of_procedure(procedure, result)
    method = next(filter(None, map(request.header, _OVERRIDES)), request.method).upper()
    path, passed = paths.segments(request.path), procedures.arguments(request)
    last = path[-1] if path else ""
    parent = path[:-1] if paths.names_something(path[:-1]) else None
    if method == "POST" and paths.is_service_method(path):
        return _of_procedure(Procedure(last, passed), result)
    if method not in SAFE_METHODS and paths.is_sweep(path):
        sweep = Footprint(frozenset({ANY}), frozenset({EVERYTHING, *paths.changed_at([])}), writes=True)
        return _joined(_of_procedure(Procedure(last, passed), result), sweep)
    if method in SAFE_METHODS:
        found = _of_read(path, parent, passed, result)
        return _joined(found, _of_procedure(Procedure(last, passed, True), result)) if paths.is_verb(last) else found
    if method != "POST" or paths.is_id(last) or (parent and paths.is_id(parent[-1])):
        return _of_write(method, path, parent, passed, response, result)
    if (paths.is_verb(last) or not (parent or paths.is_plural(last))) and _may_be_question(last, response, result):
        place = Footprint(frozenset(paths.seen_at(parent or path)), frozenset({f"posted {'/'.join(path)}"}), True)
        return _joined(_of_procedure(Procedure(last, passed), result), place)
    if paths.is_verb(last):
        called, scope = _of_procedure(Procedure(last, passed), result), parent or path
        sees = paths.seen_at(scope) if called.searches else set()
        return _joined(called, Footprint(frozenset(sees), frozenset(paths.changed_at(scope)), writes=True))
    found = _of_write(method, path, parent, passed, response, result)
    # POST /cart and POST /checkout look alike. The one is a resource and the other a procedure.
    return found if parent or paths.is_plural(last) else _joined(_of_procedure(Procedure(last, passed), result), found)


def _may_be_question(name: str, response: Response, result: Any) -> bool:
    return response.status not in (201, 202, 204) and not purpose.is_command(records.words(name), result)


def _joined(first: Footprint, second: Footprint) -> Footprint:
    name, searches = first.name or second.name, first.searches or second.searches
    return Footprint(first.sees | second.sees, first.changes | second.changes, first.writes, name, searches)


def _of_procedure(procedure: Procedure, result: Any) -> Footprint:
    name = records.words(procedure.name)
    named, shown = set(records.named_ids(procedure.arguments)), records.shown_ids(result, "")
    numbered = records.numbered_ids(procedure.arguments)
    named.update(each for each in numbered if each.noun == records.noun_of(name.rpartition("_")[2]))
    sees = {EVERYTHING, *records.seen_records(named), *shown, *files.seen(procedure.arguments)}
    sees.update(f"record {each.noun} {each.value}" for each in numbered)
    changes = {ANY, ANY_PROCEDURE, *records.changed_records(named)}
    new = [Id("", value) for value in records.own_ids(result) if value not in {each.value for each in named}]
    if new:
        sees.add(members := f"members {name}")
        changes |= {members, *records.changed_records(new)}
    passed = records.passed_words(procedure.arguments)
    if purpose.is_command(name, result) or purpose.passes_changing_sql(procedure.arguments):
        changes.update(files.changed(procedure.arguments))
        changes |= {ANY_COMMAND, *records.changed_records(records.mentioned_ids(procedure.arguments))}
        if not named and not (new and _CREATES.match(name)):
            sees |= {ANY_PROCEDURE, _ANY_RESOURCE}
            changes.add(EVERYTHING)
    else:
        changes.update(records.changed_records(passed))
        sees.update(records.seen_records(passed if named else passed | records.passed_words(result)))
        filters = paths.is_plural(name) and not any(records.named_ids(procedure.arguments, records.RECORD_ID_FIELD))
        if not named or filters:
            sees.add(ANY_COMMAND if records.has_text(procedure.arguments) else ANY_PROCEDURE)
    if overview := any(map(_OVERVIEW.fullmatch, name.split("_"))):
        sees |= {_ANY_RESOURCE, ANY_COMMAND}
    searches = not named or overview or records.is_listing(result)
    if procedure.reads and searches:
        sees.add(ANY)
    return Footprint(frozenset(sees), frozenset(changes), not procedure.reads, procedure.name, searches)


def _of_read(path: list[str], parent: list[str] | None, passed: Any, result: Any) -> Footprint:
    last = path[-1] if path else ""
    own = paths.path_ids(path)
    sees = {EVERYTHING, f"posted {'/'.join(path)}", *paths.seen_at(path), *_answered(own)}
    # The answer to /inventory/4 may tell that 4 is a product's id.
    same = [each for each in records.named_ids(result) if each.noun and each.value == last] if own else []
    sees.update(records.seen_records([*own, *same, *records.named_ids(passed)]))
    kind = last if paths.is_plural(last) else parent[-1] if parent else ""
    sees.update(records.shown_ids(result, records.noun_of(kind)))
    overview = _is_overview(last)
    if parent and not paths.is_id(last):
        is_part = paths.is_id(parent[-1]) and not paths.is_plural(last)  # such as /bills/1/balance
        if overview or is_part or (paths.is_plural(parent[-1]) and isinstance(result, list)):
            sees.add(f"below {'/'.join(parent)}")
    elif overview:
        sees.add(ANY)
    if paths.is_plural(last):
        sees.add(f"some {records.noun_of(last)}")
        sees.add(f"top {records.noun_of(last)}" if paths.is_nested(path) else f"nested {records.noun_of(last)}")
    return Footprint(frozenset(sees), frozenset(), writes=False, record=paths.collection(path))


def _is_overview(segment: str) -> bool:
    """Elasticsearch, CouchDB and OData mark such a segment: `_search`, `_all_docs`, `$count`."""
    word = records.words(segment).partition("_")[0] if segment[:1] in "_$" else segment.lower()
    return bool(_OVERVIEW.fullmatch(word))


def _answered(ids: list[Id]) -> set[str]:
    return {f"answered {noun} {value}" for noun, value in ids}


def _of_write(
    method: str, path: list[str], parent: list[str] | None, passed: Any, response: Response, result: Any
) -> Footprint:
    last, scope = path[-1] if path else "", path
    sees: set[str] = set()
    changes = {ANY, _ANY_RESOURCE}
    if method == "POST" and paths.is_plural(last):
        sees.add(members := f"members {'/'.join(path)}")
        changes.add(members)
        located = paths.segments(urlsplit(response.header("location")).path.replace("[", ""))
        if created := located[-1:] if located[-2:-1] == [last] else records.own_ids(result)[:1]:
            scope = [*path, *created]
    elif parent and not paths.is_id(last) and (method == "POST" or paths.is_id(parent[-1])):
        scope = parent  # an action, or one part of a record
    if method == "DELETE":
        changes.add(f"members {'/'.join(path[:-1])}")
    ids = [*paths.path_ids(scope), *records.named_ids(passed, records.RECORD_ID_FIELD)]
    sees |= {*paths.seen_at(scope), *records.seen_records(ids)}
    changes |= {*paths.changed_at(scope), *records.changed_records([*ids, *records.mentioned_ids(passed)])}
    if _is_overview(last):
        sees |= _answered(paths.path_ids(path))
    else:
        changes.update(
            f"some {each.noun}" for each in (*ids[len(paths.path_ids(scope)) :], *records.numbered_ids(passed))
        )
        kind = next(filter(paths.is_plural, reversed(path)), "users" if last in _SELF else last)
        changes |= records.answered_marks(result, records.noun_of(kind))
    for depth, segment in enumerate(path, 1):
        if paths.is_plural(segment):
            changes.add(f"{'nested' if paths.is_nested(path[:depth]) else 'top'} {records.noun_of(segment)}")
    searches = not paths.path_ids(path)
    return Footprint(
        frozenset(sees), frozenset(changes), writes=True, searches=searches, record=paths.collection(scope)
    )
