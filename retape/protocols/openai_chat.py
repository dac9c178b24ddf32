"""OpenAI Chat Completions, and the many services that copy it."""

import re
from typing import Any

from retape.protocols.dialect import Dialect, Failure, json_response
from retape.protocols.equivalence import (
    CallIds,
    as_string,
    at,
    dropping,
    each,
    parsed_arguments,
    results_in_order,
    within,
)
from retape.protocols.exchange import Request, Response, retry_after

_SERVER_ERROR = ("server_error", None, "The server had an error while processing your request.")
_ERRORS = {
    401: ("invalid_request_error", "invalid_api_key", "Incorrect API key provided."),
    429: ("requests", "rate_limit_exceeded", "Rate limit reached for requests. Please try again later."),
    503: ("service_unavailable_error", "server_is_overloaded", "The server is overloaded."),
}


CANNOT_CHANGE_THE_ANSWER = ("prompt_cache_key", "prompt_cache_retention", "safety_identifier")


def equivalent_messages(messages: Any) -> Any:
    ids = CallIds()

    def call(given: dict[str, Any]) -> dict[str, Any]:
        return within(ids.define(given, "id"), "function", parsed_arguments)

    def message(given: dict[str, Any]) -> dict[str, Any]:
        plain = {key: value for key, value in given.items() if value is not None}
        if "content" in plain:
            plain["content"] = as_string(plain["content"])
        if "tool_calls" in plain:
            plain["tool_calls"] = each(plain["tool_calls"], call)
        return ids.refer(plain, "tool_call_id")

    def call_of(item: Any) -> Any:
        return item.get("tool_call_id") or item.get("tool_name") if at(item, "role") == "tool" else None

    return results_in_order(each(messages, message), call_of)


def openai_error(failure: Failure) -> Response:
    usual = _SERVER_ERROR if failure.status >= 500 else ("invalid_request_error", None, failure.phrase)
    kind, code, message = _ERRORS.get(failure.status, usual)
    error = {"message": failure.message or message, "type": kind, "param": None, "code": code}
    headers = retry_after(failure.retry_after)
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

    def equivalent(self, body: dict[str, Any]) -> dict[str, Any]:
        return within(dropping(body, CANNOT_CHANGE_THE_ANSWER), "messages", equivalent_messages)

    def error(self, failure: Failure) -> Response:
        return openai_error(failure)

    def is_last(self, name: str, payload: bytes) -> bool:
        return payload == b"[DONE]"
