"""OpenAI Chat Completions, and the many services that copy it."""

import re

from retape.protocols.dialect import Dialect, Failure, json_response, retry_headers
from retape.protocols.exchange import Request, Response

_SERVER_ERROR = ("server_error", None, "The server had an error while processing your request.")
_ERRORS = {
    401: ("invalid_request_error", "invalid_api_key", "Incorrect API key provided."),
    429: ("requests", "rate_limit_exceeded", "Rate limit reached for requests. Please try again later."),
    503: ("service_unavailable_error", "server_is_overloaded", "The server is overloaded."),
}


def openai_error(failure: Failure) -> Response:
    usual = _SERVER_ERROR if failure.status >= 500 else ("invalid_request_error", None, failure.phrase)
    kind, code, message = _ERRORS.get(failure.status, usual)
    error = {"message": failure.message or message, "type": kind, "param": None, "code": code}
    headers = retry_headers(failure)
    if failure.retry_after is not None:
        headers += (
            ("x-ratelimit-remaining-requests", "0"),
            ("x-ratelimit-reset-requests", f"{failure.retry_after:g}s"),
        )
    return json_response(failure.status, {"error": error}, headers)


class OpenAIChat(Dialect):
    name = "openai-chat"
    conversation_path = re.compile(r"/chat/completions$")
    history = "messages"
    other_model_calls = re.compile(r"/(completions|embeddings|moderations|rerank|audio/\w+|images/\w+)$")

    def converses(self, request: Request) -> bool:
        return bool(self.conversation_path.search(request.path))

    def error(self, failure: Failure) -> Response:
        return openai_error(failure)

    def is_last(self, name: str, payload: bytes) -> bool:
        return payload == b"[DONE]"
