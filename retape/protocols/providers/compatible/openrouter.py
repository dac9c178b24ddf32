"""OpenRouter."""

from retape.base.json_values import Json
from retape.protocols.providers.compatible.service import Chat, Error, Errors, Responses, Service


def _envelope(error: Error) -> Json:
    return {"error": {"message": error.message, "code": error.status}}


_ERRORS = Errors(
    _envelope,
    {
        401: Error(401, "No auth credentials found"),
        429: Error(429, "Rate limit exceeded"),
        "quota": Error(402, "This request requires more credits, or fewer max_tokens."),
        "context_overflow": Error(
            400, "This endpoint's maximum context length is 128000 tokens. However, you requested about 131072 tokens."
        ),
    },
)


class OpenRouter(Service):
    name = "openrouter"
    url = "https://openrouter.ai"
    api = "/api/v1"
    variables = {"OPENROUTER_BASE_URL": "", "OPENROUTER_API_BASE": "/api/v1"}
    keys = ("OPENROUTER_API_KEY", "OR_API_KEY")
    dialects = (Chat(_ERRORS), Responses(_ERRORS))
