"""What the services that copy OpenAI's API have in common."""

import re
from collections.abc import Callable, Mapping
from typing import ClassVar, NamedTuple

from retape.base.json_values import Json
from retape.protocols.dialects.answers import Answer
from retape.protocols.dialects.openai_chat import OpenAIChat
from retape.protocols.dialects.openai_responses import OpenAIResponses
from retape.protocols.exchange import Response, retry_after
from retape.protocols.failures import Failure, json_response
from retape.protocols.providers.provider import Provider


class Error(NamedTuple):
    status: int
    message: str
    type: str | None = None
    code: str | None = None


class Errors(NamedTuple):
    """How one service words its errors."""

    envelope: Callable[[Error], Json]
    usual: Mapping[int | str, Error]  # by a failure's problem or status
    client_type: str = "invalid_request_error"  # of the errors that are not among those
    server_type: str = "server_error"

    def response(self, failure: Failure) -> Response:
        plain = Error(failure.status, failure.phrase, self.server_type if failure.status >= 500 else self.client_type)
        error = self.usual.get(failure.problem or "") or self.usual.get(failure.status, plain)
        error = error._replace(message=failure.message or error.message)
        return json_response(error.status, self.envelope(error), retry_after(failure.retry_after))


def like_openai(error: Error) -> Json:
    return {"error": {"message": error.message, "type": error.type, "param": None, "code": error.code}}


class Chat(OpenAIChat):
    def __init__(self, errors: Errors) -> None:
        self._errors = errors

    def blank(self, answer: Answer, id: str) -> Json:
        return super().blank(answer, id) | {"system_fingerprint": None}  # OpenRouter's SDK requires the field

    def error(self, failure: Failure) -> Response:
        return self._errors.response(failure)


class Responses(OpenAIResponses):
    def __init__(self, errors: Errors) -> None:
        self._errors = errors

    def error(self, failure: Failure) -> Response:
        return self._errors.response(failure)


class Service(Provider):
    defers = True
    api: ClassVar[str] = "/v1"
    whole_url = re.compile(r"/(chat/completions|completions|responses|embeddings)$")
