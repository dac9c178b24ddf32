"""Ollama's own API."""

import re
from typing import Any

from retape.protocols.dialect import Dialect, Failure, json_response
from retape.protocols.equivalence import dropping, within
from retape.protocols.exchange import Request, Response
from retape.protocols.openai_chat import equivalent_messages


class Ollama(Dialect):
    name = "ollama"
    conversation_path = re.compile(r"/api/chat$")
    history = "messages"
    other_model_calls = re.compile(r"/api/(generate|embed|embeddings)$")

    def converses(self, request: Request) -> bool:
        return super().converses(request) and "model" in request.fields

    def equivalent(self, body: dict[str, Any]) -> dict[str, Any]:
        return within(dropping(body, ("keep_alive",)), "messages", equivalent_messages)

    def error(self, failure: Failure) -> Response:
        return json_response(failure.status, {"error": failure.message or failure.phrase.lower()})

    def is_last(self, name: str, payload: bytes) -> bool:
        return bool(re.search(rb'"done":\s*true', payload))
