"""Calls of functions inside the agent. The arguments are the request's body, and the result is the response's."""

from typing import Any, Self
from urllib.parse import quote, unquote

from retape.base.json_values import at, compact, parse_json, to_json
from retape.inside.in_process.outcomes import JSON, RAISED, TEXT
from retape.protocols.exchange import Request, Response, without
from retape.protocols.failures import json_response
from retape.protocols.protocol import Procedure, Protocol, ResultEdit

UPSTREAM, METHOD = "functions", "CALL"
URL = "http://functions.retape.invalid"
PYTHON = "X-Retape-Python"  # which types the result had, as JSON


def request_for(name: str, arguments: str) -> Request:
    path, headers = f"/{quote(name, safe='', errors='replace')}", (("Content-Type", JSON),)
    return Request(upstream=UPSTREAM, method=METHOD, path=path, headers=headers, body=arguments.encode())


class Function(Protocol):
    names_calls = True
    has_error_format = True
    leaving_cancels = True
    cannot_resend = "a function runs only inside its agent"

    def __init__(self, name: str) -> None:
        self._name = name

    @classmethod
    def recognise(cls, request: Request) -> Self | None:
        return cls(unquote(request.path[1:])) if request.method == METHOD and request.upstream == UPSTREAM else None

    @property
    def tool(self) -> str:
        return self._name

    def describe(self, request: Request) -> str:
        return f"the function {self._name}"

    def procedure(self, request: Request) -> Procedure:
        return Procedure(self._name, request.json)

    def tool_result(self, value: Any, *, is_error: bool = False) -> Response:
        if is_error:
            return json_response(RAISED, {"error": {"message": value if isinstance(value, str) else compact(value)}})
        if isinstance(value, str):
            return Response(status=200, headers=(("Content-Type", TEXT),), body=value.encode())
        return json_response(200, value)

    def with_result_edited(self, response: Response, edit: ResultEdit) -> Response | None:
        """A result that is one number or one text is edited as the field `result`."""
        if at(parse_json(response.header(PYTHON.lower())), "runs"):
            return None
        if (edited := edit(response)) or response.status != 200 or parse_json(response.body) is not None:
            return edited
        is_text = "json" not in response.media_type
        value = to_json(response.body.decode(errors="replace")) if is_text else response.body
        wrapped = response.but(headers=(("Content-Type", JSON),), body=b'{"result":%b}' % value)
        if (edited := edit(wrapped)) is None or not isinstance(fields := edited.json, dict):
            return None
        changed = self.tool_result(fields.get("result"))
        kept = without(response.headers, {"content-type"})
        return changed.but(headers=changed.headers + kept)

    def result(self, response: Response) -> Any:
        return parse_json(response.body)
