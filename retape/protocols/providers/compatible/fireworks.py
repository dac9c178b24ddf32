"""Fireworks AI."""

from retape.base.json_values import Json
from retape.protocols.providers.compatible.service import Chat, Error, Errors, Responses, Service


def _envelope(error: Error) -> Json:
    named = {"code": error.code} if error.code else {}
    return {"error": {"object": "error", "type": error.type, "message": error.message} | named}


_ERRORS = Errors(
    _envelope,
    {
        401: Error(401, "The API key you provided is invalid.", "error", "UNAUTHORIZED"),
        429: Error(429, "rate limit exceeded, please try again later", "invalid_request_error", "RATE_LIMIT_EXCEEDED"),
        "quota": Error(402, "The account has reached its spending limit.", "error"),
        "context_overflow": Error(
            400, "The prompt is too long: 140000, model maximum context length: 131071", "invalid_request_error"
        ),
    },
    server_type="internal_server_error",
)


class Fireworks(Service):
    name = "fireworks"
    url = "https://api.fireworks.ai/inference"
    # litellm takes FIREWORKS_API_BASE to hold /v1, and langchain-fireworks adds that again.
    variables = {"FIREWORKS_BASE_URL": "", "FIREWORKS_API_BASE": "/v1", "FIREWORKS_AI_API_BASE": "/v1"}
    keys = ("FIREWORKS_API_KEY", "FIREWORKS_AI_API_KEY", "FIREWORKSAI_API_KEY", "FIREWORKS_AI_TOKEN")
    dialects = (Chat(_ERRORS), Responses(_ERRORS))

    def real_url(self, base: str, sent: str, stored: str) -> str:
        # Given a base URL, the SDK sends its account calls there too, though they live outside /inference.
        if base == self.url and stored.startswith("/v1/accounts"):
            return base.removesuffix("/inference") + stored
        return super().real_url(base, sent, stored)
