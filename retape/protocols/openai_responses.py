"""OpenAI Responses."""

import re
from typing import Any

from retape.protocols.dialect import Dialect, Failure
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
from retape.protocols.exchange import Request, Response
from retape.protocols.openai_chat import CANNOT_CHANGE_THE_ANSWER, openai_error


class OpenAIResponses(Dialect):
    name = "openai-responses"
    conversation_path = re.compile(r"/responses$")
    history = "input"
    other_model_calls = re.compile(r"/responses/(input_tokens|compact)$")

    def converses(self, request: Request) -> bool:
        # A survey tool has /responses too.
        named = request.upstream == "openai" or "model" in request.fields
        return named and bool(self.conversation_path.search(request.path))

    def equivalent(self, body: dict[str, Any]) -> dict[str, Any]:
        ids = CallIds()

        def item(given: dict[str, Any]) -> Any:
            kind = str(given.get("type", "message"))
            if kind == "message":
                return within(dropping(given, ("type",)), "content", as_string)
            if kind.endswith("_call") and "call_id" in given:  # its `id` only names the same call again
                return parsed_arguments(ids.define(dropping(given, ("id",)), "call_id"))
            return within(ids.refer(given, "call_id"), "output", as_string)

        def call_of(given: Any) -> Any:
            return at(given, "call_id") if str(at(given, "type")).endswith("_output") else None

        def items(given: Any) -> Any:
            ordered, text = results_in_order(each(given, item), call_of), as_string(at(given, 0, "content"))
            return text if isinstance(text, str) and ordered == [{"role": "user", "content": text}] else ordered

        return within(dropping(body, CANNOT_CHANGE_THE_ANSWER), "input", items)

    def error(self, failure: Failure) -> Response:
        return openai_error(failure)

    def is_last(self, name: str, payload: bytes) -> bool:
        return bool(re.search(rb'"type":\s*"response\.(completed|incomplete|failed)"', payload))
