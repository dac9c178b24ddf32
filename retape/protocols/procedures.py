"""Remote procedure calls over plain HTTP: JSON-RPC, GraphQL, AWS's styles, and paths that are verbs."""

import re
from typing import Any

from retape.protocols import graphql
from retape.protocols.exchange import Request
from retape.protocols.protocol import Procedure
from retape.protocols.wire import bodies

_VERB = re.compile(
    r"(get|list|search|find|query|fetch|describe|lookup|read|check|create|add|insert|update|set|put|edit|patch|modify"
    r"|delete|remove|cancel|pay|refund|send|book|submit|approve|reject|close|assign|move|mark|save|write|make|place)"
    r"(?![a-z])"
)
_AWS_READ = re.compile(r"(Batch|Transact)?Get|List|Describe|Query|Scan")  # AWS keeps these names for reads
_GRAPHQL_ARGUMENT = re.compile(r"""(\w+)\s*:\s*(?:"([^"\\]*)"|(-?\d+)|\$(\w+))""")
_GRAPHQL_FIELD = re.compile(r"\{\s*(?:\w+\s*:\s*)?(\w+)")


def arguments(request: Request) -> list[Any]:
    """What the request passes in its query and in its body."""
    is_form = request.json is None and request.media_type == bodies.FORM
    form = bodies.parse_form(request.body.decode(errors="replace")) if is_form else None
    return [bodies.parse_form(request.query), form or request.json]


def starts_with_verb(name: str) -> bool:
    return bool(_VERB.match(name[:1].lower() + name[1:]))


def named_in_content(request: Request) -> Procedure | None:
    """The procedure of a request whose path is the same for every call."""
    fields = request.fields
    if kind := graphql.operation_type(request):
        return _graphql(request, reads=kind != "mutation")
    if target := request.header("x-amz-target") or request.header("soapaction").strip('"'):
        name = re.split(r"[./#]", target)[-1]
        return Procedure(name, arguments(request), bool(request.header("x-amz-target") and _AWS_READ.match(name)))
    calls = request.json if isinstance(request.json, list) else [fields]
    if calls and all(_is_json_rpc(call) for call in calls):
        return Procedure(",".join(call["method"] for call in calls), [call.get("params") for call in calls])
    for passed in arguments(request) if request.method == "POST" else ():
        if isinstance(passed, dict) and isinstance(action := passed.get("Action"), list) and action:
            return Procedure(str(action[0]), arguments(request))
    return None


def _is_json_rpc(call: Any) -> bool:
    return isinstance(call, dict) and isinstance(call.get("method"), str) and ("jsonrpc" in call or "params" in call)


def _graphql(request: Request, *, reads: bool) -> Procedure:
    in_query = bodies.parse_form(request.query).get("query", [""])[0]
    text = str(request.fields.get("query") or in_query or request.body.decode(errors="replace"))
    variables = given if isinstance(given := request.fields.get("variables"), dict) else {}
    passed = [
        {name: variables.get(variable) if variable else string or number}
        for name, string, number, variable in _GRAPHQL_ARGUMENT.findall(text)
    ]
    first = _GRAPHQL_FIELD.search(text)
    return Procedure(first[1] if first else "", passed, reads)
