"""Together AI."""

from retape.protocols.providers.compatible.service import Chat, Error, Errors, Service, like_openai

_ERRORS = Errors(
    like_openai,
    {
        401: Error(401, "Invalid API key provided.", "invalid_request_error", "invalid_api_key"),
        429: Error(429, "You have reached the rate limit specific to this model.", "model_rate_limit"),
        "quota": Error(402, "Credit limit exceeded.", "credit_limit"),
        "context_overflow": Error(
            400,
            "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 131073.",
            "invalid_request_error",
        ),
    },
)


class Together(Service):
    name = "together"
    url = "https://api.together.ai"
    other_urls = ("https://api.together.xyz",)
    variables = {"TOGETHER_BASE_URL": "", "TOGETHER_API_BASE": "/v1", "TOGETHER_AI_API_BASE": "/v1"}
    keys = ("TOGETHER_API_KEY", "TOGETHERAI_API_KEY", "TOGETHER_AI_API_KEY")
    dialects = (Chat(_ERRORS),)
