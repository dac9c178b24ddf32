"""A result inside a model request, presented as a tool's own response. So the same faults work on both."""

import ast
from typing import Any

from retape.base.json_values import compact, parse_json
from retape.protocols.exchange import Response
from retape.protocols.protocol import Protocol

_JSON, _TEXT = (("Content-Type", "application/json"),), (("Content-Type", "text/plain"),)


class CarriedCall(Protocol):
    """The call of a tool that retape knows of only from the conversation."""

    def __init__(self, name: str) -> None:
        self._name = name or "a tool"

    @property
    def tool(self) -> str:
        return self._name

    def tool_result(self, value: Any, *, is_error: bool = False) -> Response:
        return as_response(value).but(status=500 if is_error else 200)


def as_response(payload: Any) -> Response:
    value = _from_repr(payload) or payload
    text = value if isinstance(value, str) else compact(value)
    return Response(status=200, headers=_TEXT if parse_json(text) is None else _JSON, body=text.encode())


def as_payload(response: Response, like: Any) -> Any:
    """The response's body in the form of the payload that it replaces, or as text if it does not parse."""
    text = response.body.decode(errors="replace")
    if (value := parse_json(text, as_written=True)) is None:
        return text
    if _from_repr(like):
        return repr(value)
    return text if isinstance(like, str) else value


def _from_repr(payload: Any) -> Any:
    """Many frameworks give the model `str(result)`. Return that dict or list, or None."""
    if not isinstance(payload, str) or not payload.startswith(("{", "[")) or parse_json(payload) is not None:
        return None
    try:
        value = parse_json(compact(ast.literal_eval(payload)), as_written=True)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return None
    return value if repr(value) == payload else None
