"""Anthropic Messages."""

import re
from typing import Any

from retape.protocols.dialect import Dialect, Failure, json_response
from retape.protocols.equivalence import CallIds, as_string, at, dropping, each, results_in_order, within
from retape.protocols.exchange import Request, Response, retry_after

_ERRORS = {
    401: ("authentication_error", "invalid x-api-key"),
    402: ("billing_error", "Your credit balance is too low."),
    403: ("permission_error", "Your API key does not have permission to use the specified resource."),
    404: ("not_found_error", "Not found"),
    413: ("request_too_large", "Request exceeds the maximum size"),
    429: ("rate_limit_error", "This request would exceed your organization's rate limit."),
    504: ("timeout_error", "Request timed out"),
    529: ("overloaded_error", "Overloaded"),
}


class Anthropic(Dialect):
    name = "anthropic"
    conversation_path = re.compile(r"(/messages|:(stream)?[rR]awPredict)$")
    history = "messages"
    other_model_calls = re.compile(r"/messages/count_tokens$")

    def converses(self, request: Request) -> bool:
        # A chat or mail tool has /messages too.
        return super().converses(request) and not {"model", "anthropic_version"}.isdisjoint(request.fields)

    def equivalent(self, body: dict[str, Any]) -> dict[str, Any]:
        ids = CallIds()

        def block(given: dict[str, Any]) -> dict[str, Any]:
            given = dropping(given, ("cache_control",))
            if given.get("type") == "tool_use":
                return ids.define(given, "id")
            return within(ids.refer(given, "tool_use_id"), "content", content)

        def call_of(given: Any) -> Any:
            return at(given, "tool_use_id") if at(given, "type") == "tool_result" else None

        def content(given: Any) -> Any:
            return as_string(results_in_order(each(given, block), call_of))

        body = within(dropping(body, ("cache_control",)), "system", content)
        body = within(body, "tools", lambda tools: each(tools, lambda tool: dropping(tool, ("cache_control",))))
        return within(body, "messages", lambda messages: each(messages, lambda m: within(m, "content", content)))

    def error(self, failure: Failure) -> Response:
        usual = "api_error" if failure.status >= 500 else "invalid_request_error"
        kind, message = _ERRORS.get(failure.status, (usual, failure.phrase))
        headers = retry_after(failure.retry_after)
        if failure.retry_after is not None:
            headers += (("anthropic-ratelimit-requests-remaining", "0"),)
        error = {"type": kind, "message": failure.message or message}
        return json_response(failure.status, {"type": "error", "error": error, "request_id": None}, headers)

    def is_last(self, name: str, payload: bytes) -> bool:
        return name in ("message_stop", "error")
