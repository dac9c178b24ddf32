"""Google Gemini."""

import re
from typing import Any

from retape.protocols.dialect import Dialect, Failure, json_response
from retape.protocols.equivalence import CallIds, at, each, results_in_order, within
from retape.protocols.exchange import Request, Response

_ERRORS = {
    400: ("INVALID_ARGUMENT", "Request contains an invalid argument."),
    401: ("UNAUTHENTICATED", "Request had invalid authentication credentials."),
    403: ("PERMISSION_DENIED", "The caller does not have permission."),
    404: ("NOT_FOUND", "Requested entity was not found."),
    429: ("RESOURCE_EXHAUSTED", "Resource has been exhausted (e.g. check quota)."),
    500: ("INTERNAL", "An internal error has occurred."),
    502: ("UNAVAILABLE", "The service is currently unavailable."),
    503: ("UNAVAILABLE", "The model is overloaded. Please try again later."),
    504: ("DEADLINE_EXCEEDED", "Deadline expired before operation could complete."),
}


class Gemini(Dialect):
    name = "gemini"
    conversation_path = re.compile(r"(:|%3A)(streamG|g)enerateContent$")
    history = "contents"
    other_model_calls = re.compile(r":(countTokens|embedContent|batchEmbedContents)$")

    def model(self, request: Request) -> str | None:
        found = re.search(r"/models/([^/]+?)(:|%3A)\w+$", request.path)
        return found[1] if found else None

    def equivalent(self, body: dict[str, Any]) -> dict[str, Any]:
        ids = CallIds()

        def part(given: dict[str, Any]) -> dict[str, Any]:
            for key, rename in (("functionCall", ids.define), ("functionResponse", ids.refer)):
                if isinstance(given.get(key), dict):
                    return {**given, key: rename(given[key], "id")}
            return given

        def call_of(given: Any) -> Any:
            return at(given, "functionResponse", "id") or at(given, "functionResponse", "name")

        def only_call_of(content: Any) -> Any:
            return call_of(at(content, "parts", 0)) if at(content, "parts", 1) is None else None

        def content(given: dict[str, Any]) -> dict[str, Any]:
            return within(given, "parts", lambda parts: results_in_order(each(parts, part), call_of))

        return within(body, "contents", lambda contents: results_in_order(each(contents, content), only_call_of))

    def error(self, failure: Failure) -> Response:
        status, message = _ERRORS.get(failure.status, ("UNKNOWN", failure.phrase))
        details: list[dict[str, Any]] = []
        if failure.retry_after is not None:
            delay = f"{failure.retry_after:g}s"
            details.append({"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay})
        error = {"code": failure.status, "message": failure.message or message, "status": status}
        return json_response(failure.status, {"error": {**error, "details": details}})

    def is_last(self, name: str, payload: bytes) -> bool:
        return b'"finishReason"' in payload
