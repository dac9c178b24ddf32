"""DeepSeek."""

from retape.protocols.providers.compatible.service import Chat, Error, Errors, Service, like_openai

_INVALID = "invalid_request_error"
_ERRORS = Errors(
    like_openai,
    {
        401: Error(401, "Authentication Fails, Your api key is invalid", "authentication_error", _INVALID),
        429: Error(429, "Rate Limit Reached", "rate_limit_error", _INVALID),
        "quota": Error(402, "Insufficient Balance", "unknown_error", _INVALID),
        "context_overflow": Error(
            400,
            "This model's maximum context length is 131072 tokens. However, you requested 140000 tokens.",
            _INVALID,
            _INVALID,
        ),
    },
)


class DeepSeek(Service):
    name = "deepseek"
    url = "https://api.deepseek.com"
    # Left alone, litellm uses /beta and LangChain /v1. /beta takes all that /v1 does.
    variables = {"DEEPSEEK_BASE_URL": "", "DEEPSEEK_API_BASE": "/beta", "DEEPSEEK_ANTHROPIC_API_BASE": "/anthropic"}
    keys = ("DEEPSEEK_API_KEY",)
    dialects = (Chat(_ERRORS),)

    def real_url(self, base: str, sent: str, stored: str) -> str:
        if base == self.url:  # it needs no version
            return base + stored
        return super().real_url(base, sent, stored)
