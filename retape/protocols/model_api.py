"""Requests to a model provider, in any dialect."""

from collections.abc import Callable
from typing import Any, Self

from retape.protocols.dialects.answers import Answer
from retape.protocols.dialects.dialect import Dialect, error_in_stream
from retape.protocols.exchange import Request, Response
from retape.protocols.failures import Failure
from retape.protocols.protocol import Protocol
from retape.protocols.providers import PROVIDERS
from retape.protocols.providers.compatible.service import Chat, Responses


def dialects() -> list[Dialect]:
    """Without those that differ from an earlier one only in how they word errors."""
    every = (dialect for provider in PROVIDERS.all().values() for dialect in provider.dialects)
    return [dialect for dialect in every if not isinstance(dialect, Chat | Responses)]


class ModelApi(Protocol):
    kind = "llm"
    dialect: Dialect
    has_error_format = True
    may_issue_tokens = False

    def __init__(self, dialect: Dialect, *, model_call: bool = False, conversation: bool = False) -> None:
        self.dialect, self.model_call, self.conversation = dialect, model_call, conversation
        if conversation:
            self.ignored_fields = dialect.ignored_fields

    @classmethod
    def recognise(cls, request: Request) -> Self | None:
        """Go by the request, so that a compatible service under any name gets its dialect."""
        provider = PROVIDERS.all().get(request.upstream)
        own = provider.dialects if provider else ()
        only_a_model = provider is not None and not provider.defers
        if request.method == "POST":
            for dialect in own:
                if dialect.converses(request):
                    return cls(dialect, model_call=True, conversation=True)
            for dialect in (known := dialects()):
                if dialect.converses(request):
                    return cls(dialect, model_call=True, conversation=True)
            fitting = [
                (found.start(), dialect)
                for dialect in (*own, *known)
                if (found := dialect.other_model_calls.search(request.path))
                and (only_a_model or dialect.model(request))
            ]
            if fitting:  # the longest match wins: Ollama's /api/embeddings also ends like OpenAI's /embeddings
                return cls(min(fitting, key=lambda pair: pair[0])[1], model_call=True)
        return cls(own[0]) if only_a_model else None

    def equivalent(self, body: Any) -> Any:
        if not self.model_call or not isinstance(body, dict):
            return body
        return self.dialect.equivalent(body) if self.conversation else self.dialect.other_equivalent(body)

    @property
    def first_equivalent(self) -> Callable[[Any], Any] | None:
        return self.dialect.first_equivalent if self.conversation else None

    def repeatable(self, request: Request) -> bool:
        return self.model_call or super().repeatable(request)

    def error(self, failure: Failure) -> Response:
        return self.dialect.error(failure)

    def unavailable(self) -> Response:
        """SDKs would answer a 503 with pauses and retries, none of which could succeed."""
        return self.error(Failure(400))

    def is_last(self, name: str, payload: bytes) -> bool:
        return super().is_last(name, payload) or self.dialect.is_last(name, payload)

    def failed(self, response: Response) -> bool:
        if super().failed(response) or error_in_stream(response):
            return True
        answer = (
            self.answer(response) if self.conversation and (response.framing or response.body[:1] == b"[") else None
        )
        if answer is None or answer.finish:
            return False
        framing = response.framing  # some compatible servers end a stream without giving a reason
        return not (framing and any(self.is_last(framing.name(e), framing.payload(e)) for e in response.pieces()))

    def answer(self, response: Response) -> Answer | None:
        return self.dialect.answer(response) if self.model_call else None
