"""Mistral."""

from collections.abc import Iterator

from retape.base.json_values import Json
from retape.protocols.providers.compatible.service import Chat, Error, Errors, Service


def _envelope(error: Error) -> Json:
    if error.status == 401:
        return {"detail": error.message}
    return {"object": "error", "message": error.message, "type": error.type, "param": None, "code": error.code}


_ERRORS = Errors(
    _envelope,
    {
        401: Error(401, "Invalid API Key"),
        429: Error(429, "Rate limit exceeded", "rate_limited", "1300"),
        "quota": Error(429, "Service tier capacity exceeded for this model.", "service_tier_capacity_exceeded", "3505"),
        "context_overflow": Error(
            400,
            "Prompt contains 140000 tokens, too large for model with 131072 maximum context length",
            "invalid_request_invalid_args",
            "3051",
        ),
    },
    server_type="internal_server_error",
)


class MistralChat(Chat):
    def call_pieces(self, call: Json, index: int) -> Iterator[Json]:
        """Mistral streams each call whole, and its SDK refuses a piece that has no name."""
        yield {**call, "index": index}


class Mistral(Service):
    name = "mistral"
    url = "https://api.mistral.ai"
    # For a chat, litellm reads MISTRAL_AZURE_API_BASE, wherever the model is hosted.
    variables = {"MISTRAL_BASE_URL": "", "MISTRAL_API_BASE": "/v1", "MISTRAL_AZURE_API_BASE": "/v1"}
    keys = ("MISTRAL_API_KEY", "MISTRAL_AZURE_API_KEY")
    dialects = (MistralChat(_ERRORS),)
