"""xAI's REST API. Its own SDK speaks gRPC, which retape does not."""

from retape.base.json_values import Json
from retape.protocols.providers.compatible.service import Chat, Error, Errors, Responses, Service


def _envelope(error: Error) -> Json:
    return {"code": error.type, "error": error.message}


_INVALID, _EXHAUSTED = "Client specified an invalid argument", "Some resource has been exhausted"
_ERRORS = Errors(
    _envelope,
    {
        401: Error(401, "No or an invalid authentication header was provided.", "Unauthenticated"),
        429: Error(429, "Too many requests for this team and model.", _EXHAUSTED),
        "quota": Error(
            429, "Your team has either used all available credits or reached its monthly spending limit.", _EXHAUSTED
        ),
        "context_overflow": Error(
            400, "This model's maximum prompt length is 131072 but the request contains 140000 tokens.", _INVALID
        ),
    },
    client_type=_INVALID,
    server_type="Internal error",
)


class XAI(Service):
    name = "xai"
    url = "https://api.x.ai"
    variables = {"XAI_BASE_URL": "", "XAI_API_BASE": "/v1"}
    keys = ("XAI_API_KEY",)
    dialects = (Chat(_ERRORS), Responses(_ERRORS))
