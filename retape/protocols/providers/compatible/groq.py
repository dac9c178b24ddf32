"""Groq."""

from retape.base.json_values import Json
from retape.protocols.providers.compatible.service import Chat, Error, Errors, Responses, Service


def _envelope(error: Error) -> Json:
    return {"error": {"message": error.message, "type": error.type} | ({"code": error.code} if error.code else {})}


_ERRORS = Errors(
    _envelope,
    {
        401: Error(401, "Invalid API Key", "invalid_request_error", "invalid_api_key"),
        429: Error(429, "Rate limit reached on requests per minute (RPM).", "requests", "rate_limit_exceeded"),
        "quota": Error(
            400, "The organization has reached its spend limit.", "invalid_request_error", "blocked_api_access"
        ),
        "context_overflow": Error(
            400,
            "Please reduce the length of the messages or completion.",
            "invalid_request_error",
            "context_length_exceeded",
        ),
    },
    server_type="internal_server_error",
)


class Groq(Service):
    name = "groq"
    url = "https://api.groq.com"
    api = "/openai/v1"
    # litellm takes GROQ_API_BASE to hold /openai/v1, and langchain-groq adds that again.
    variables = {"GROQ_BASE_URL": "", "GROQ_API_BASE": "/openai/v1"}
    keys = ("GROQ_API_KEY",)
    dialects = (Chat(_ERRORS), Responses(_ERRORS))
