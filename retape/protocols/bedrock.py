"""Amazon Bedrock Converse."""

import re
from typing import Any
from urllib.parse import unquote

from retape.protocols.dialect import Dialect, Failure, json_response
from retape.protocols.equivalence import CallIds, at, dropping, each, results_in_order, within
from retape.protocols.exchange import Request, Response

_ERRORS = {
    403: ("AccessDeniedException", "You don't have access to the model with the specified model ID."),
    404: ("ResourceNotFoundException", "Could not resolve the model from the provided identifier."),
    408: ("ModelTimeoutException", "The model took too long to respond."),
    424: ("ModelErrorException", "The model encountered an error."),
    429: ("ThrottlingException", "Too many requests, please wait before trying again."),
    503: ("ServiceUnavailableException", "Bedrock is unable to process your request."),
}


class Bedrock(Dialect):
    name = "bedrock"
    conversation_path = re.compile(r"/model/.+/converse(-stream)?$")
    history = "messages"
    other_model_calls = re.compile(r"/model/.+/(invoke|invoke-with-response-stream|count-tokens)$")

    def model(self, request: Request) -> str | None:
        found = re.search(r"/model/(.+)/[\w-]+$", request.path)
        return unquote(found[1]) if found else None

    def equivalent(self, body: dict[str, Any]) -> dict[str, Any]:
        ids = CallIds()

        def block(given: dict[str, Any]) -> dict[str, Any]:
            for key, rename in (("toolUse", ids.define), ("toolResult", ids.refer)):
                if isinstance(given.get(key), dict):
                    return {**given, key: rename(given[key], "toolUseId")}
            return given

        def content(blocks: Any) -> Any:
            if isinstance(blocks, list):
                blocks = [given for given in blocks if at(given, "cachePoint") is None]
            return results_in_order(each(blocks, block), lambda given: at(given, "toolResult", "toolUseId"))

        body = within(dropping(body, ("requestMetadata",)), "system", content)
        return within(body, "messages", lambda messages: each(messages, lambda m: within(m, "content", content)))

    def error(self, failure: Failure) -> Response:
        usual = "InternalServerException" if failure.status >= 500 else "ValidationException"
        name, message = _ERRORS.get(failure.status, (usual, failure.phrase))
        body = {"message": failure.message or message}
        return json_response(failure.status, body, (("x-amzn-ErrorType", name),))

    def is_last(self, name: str, payload: bytes) -> bool:
        return name == "metadata" or b"invocationMetrics" in payload
