"""An error before any API has worded it, and how a plain JSON API words it."""

from http import HTTPStatus
from typing import Any, Literal, NamedTuple

from retape.base.json_values import to_json
from retape.protocols.exchange import Headers, Response, retry_after

Problem = Literal["overloaded", "quota", "unauthorized", "context_overflow"]
TOOL_UNAVAILABLE = "Error executing tool: the service is temporarily unavailable"


class Failure(NamedTuple):
    """An error, before a dialect words it."""

    status: int
    message: str = ""  # empty: whatever the provider would say
    retry_after: float | None = None
    problem: Problem | None = None  # a provider may have a status of its own for this

    @property
    def phrase(self) -> str:
        return next((known.phrase for known in HTTPStatus if known == self.status), "Error")


def json_response(status: int, value: Any, headers: Headers = ()) -> Response:
    return Response(status=status, headers=(("Content-Type", "application/json"), *headers), body=to_json(value))


def plain_error(failure: Failure) -> Response:
    """The failure as a JSON API with no dialect of its own would send it."""
    usual = "Quota exceeded" if failure.problem == "quota" else failure.phrase
    error = {"code": failure.status, "message": failure.message or usual}
    return json_response(failure.status, {"error": error}, retry_after(failure.retry_after))
