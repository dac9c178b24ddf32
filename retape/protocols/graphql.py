"""GraphQL over HTTP: which requests hold it, what kind of operation they run, and their text without its layout."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from retape.protocols.exchange import Request
from retape.protocols.wire import bodies

OperationType = Literal["query", "mutation", "subscription"]
MEDIA_TYPE = "application/graphql"

_LONGEST = 100_000  # characters; parsing takes about a second a megabyte
_OPENING = re.compile(r"(?:[\s,\ufeff]|#[^\n\r]*+)*+(?:\{|(?:query|mutation|subscription|fragment)\b[^{]*+\{)")
_ENDPOINT = re.compile(r"graphql|\bgql\b", re.IGNORECASE)
_FIELDS = frozenset({"query", "variables", "operationName", "extensions"})


class _Document(NamedTuple):
    text: str  # its tokens, with one space between them
    operations: tuple[tuple[str | None, OperationType], ...]  # with the name of each


def operation_type(request: Request) -> OperationType | None:
    """What the request runs. A batch is a mutation if any part of it is.

    None if it is not GraphQL, or does not say: a persisted query, or several operations with none chosen.
    """
    types = {_chosen(fields, request) for fields in _envelopes(request)}
    if "mutation" in types:
        return "mutation"
    if not types or None in types:
        return None
    return "subscription" if "subscription" in types else "query"


def without_layout(fields: dict[str, Any], request: Request) -> str | None:
    """The `query` among these fields of the request, in the one form that all its layouts share, if it is GraphQL.

    Spaces, commas, comments and the way a string is quoted are layout. The order of fields and arguments is not.
    """
    document = _document(fields, request)
    return document.text if document else None


def _envelopes(request: Request) -> Iterator[Any]:
    """Each place that may hold a query, with the fields beside it."""
    in_url = bodies.last_values(request.query) if request.query else {}
    if "query" in in_url:
        yield in_url
    if request.json is not None:
        yield from request.json if isinstance(request.json, list) else [request.json]
    elif request.media_type == MEDIA_TYPE:
        yield {**in_url, "query": bodies.as_text(request.body)}
    elif request.media_type == bodies.FORM and request.body:
        yield bodies.last_values(bodies.as_text(request.body) or "")
    elif request.body:
        yield None


def _chosen(fields: Any, request: Request) -> OperationType | None:
    if not isinstance(fields, dict) or not (document := _document(fields, request)):
        return None
    wanted = fields.get("operationName")
    types = [kind for name, kind in document.operations if not wanted or name == wanted]
    return types[0] if len(types) == 1 else None


def _document(fields: dict[str, Any], request: Request) -> _Document | None:
    text = fields.get("query")
    if not isinstance(text, str) or len(text) > _LONGEST or not _OPENING.match(text):
        return None
    return _parsed(text) if _is_meant(text, fields, request) else None


def _is_meant(text: str, fields: dict[str, Any], request: Request) -> bool:
    """Search APIs take a `query` too. To them, the glob `{a,b}` is not `{a b}`, though both parse as GraphQL."""
    if request.media_type == MEDIA_TYPE or _ENDPOINT.search(f"{request.upstream} {request.path}"):
        return True
    if not _FIELDS.issuperset(fields) or "search" in request.path.lower():
        return False
    return len(fields) > 1 or not re.fullmatch(r"\s*\{[^{(]*", text)


@lru_cache(maxsize=256)
def _parsed(text: str) -> _Document | None:
    from graphql import FragmentDefinitionNode, GraphQLError, OperationDefinitionNode, TokenKind, parse

    try:
        document = parse(text)
    except (GraphQLError, RecursionError):
        return None
    operations: list[Any] = [each for each in document.definitions if isinstance(each, OperationDefinitionNode)]
    if not all(isinstance(each, OperationDefinitionNode | FragmentDefinitionNode) for each in document.definitions):
        return None
    words, token = [], document.loc and document.loc.start_token
    while token:
        if token.kind in (TokenKind.STRING, TokenKind.BLOCK_STRING):
            words.append(json.dumps(token.value, ensure_ascii=False))
        elif token.kind not in (TokenKind.SOF, TokenKind.EOF, TokenKind.COMMENT):
            words.append(token.value or token.kind.value)
        token = token.next
    if words[:2] == ["query", "{"]:  # `{ … }` is short for that
        del words[0]
    return _Document(
        " ".join(words), tuple((each.name and each.name.value, each.operation.value) for each in operations)
    )
