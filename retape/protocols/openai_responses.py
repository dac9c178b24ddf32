"""OpenAI Responses."""

import re

from retape.protocols.dialect import Dialect, Failure
from retape.protocols.exchange import Request, Response
from retape.protocols.openai_chat import openai_error


class OpenAIResponses(Dialect):
    name = "openai-responses"
    conversation_path = re.compile(r"/responses$")
    history = "input"
    other_model_calls = re.compile(r"/responses/(input_tokens|compact)$")

    def converses(self, request: Request) -> bool:
        # A survey tool has /responses too.
        named = request.upstream == "openai" or "model" in request.fields
        return named and bool(self.conversation_path.search(request.path))

    def error(self, failure: Failure) -> Response:
        return openai_error(failure)

    def is_last(self, name: str, payload: bytes) -> bool:
        return bool(re.search(rb'"type":\s*"response\.(completed|incomplete|failed)"', payload))
