"""What retape needs to know of a model API. Each provider's file fills it in."""

import re
from abc import ABC, abstractmethod
from http import HTTPStatus
from typing import Any, ClassVar, NamedTuple

from retape.protocols.bodies import to_json
from retape.protocols.exchange import Headers, Request, Response, retry_after


class Failure(NamedTuple):
    """An error, before a dialect words it."""

    status: int
    message: str = ""  # empty: whatever the provider would say
    retry_after: float | None = None

    @property
    def phrase(self) -> str:
        return next((known.phrase for known in HTTPStatus if known == self.status), "Error")


class Dialect(ABC):
    name: ClassVar[str]
    conversation_path: ClassVar[re.Pattern[str]]
    history: ClassVar[str]  # the request field that holds the conversation
    other_model_calls: ClassVar[re.Pattern[str]] = re.compile(r"(?!)")  # embeddings, token counts

    def converses(self, request: Request) -> bool:
        """Whether the request asks this API for the next turn of a conversation."""
        return bool(self.conversation_path.search(request.path)) and self.history in request.fields

    def model(self, request: Request) -> str | None:
        model = request.fields.get("model")
        return model if isinstance(model, str) else None

    @abstractmethod
    def equivalent(self, body: dict[str, Any]) -> dict[str, Any]:
        """A conversation's request in the one form shared by all that must get the same answer."""

    @abstractmethod
    def error(self, failure: Failure) -> Response:
        """The failure as this provider would send it."""

    @abstractmethod
    def is_last(self, name: str, payload: bytes) -> bool:
        """Whether clients take this stream event for the end of the answer."""


def json_response(status: int, value: Any, headers: Headers = ()) -> Response:
    return Response(status=status, headers=(("Content-Type", "application/json"), *headers), body=to_json(value))


def plain_error(failure: Failure) -> Response:
    """The failure as a JSON API with no dialect of its own would send it."""
    error = {"code": failure.status, "message": failure.message or failure.phrase}
    return json_response(failure.status, {"error": error}, retry_after(failure.retry_after))
