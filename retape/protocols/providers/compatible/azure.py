"""Azure OpenAI."""

import re
from collections.abc import Mapping
from urllib.parse import parse_qsl

from retape.base.json_values import Json
from retape.protocols.exchange import Request
from retape.protocols.providers.compatible.service import Chat, Error, Errors, Responses, Service
from retape.protocols.providers.provider import DUMMY_KEY, NO_PUBLIC_URL


def _envelope(error: Error) -> Json:
    if error.code:  # from the model. The others are from the gateway in front of it.
        return {"error": {"message": error.message, "type": error.type, "param": None, "code": error.code}}
    return {"error": {"code": str(error.status), "message": error.message}}


_ERRORS = Errors(
    _envelope,
    {
        401: Error(401, "Access denied due to invalid subscription key or wrong API endpoint."),
        429: Error(429, "Requests to this deployment have exceeded the rate limit of your current pricing tier."),
        "quota": Error(429, "You exceeded your current quota.", "insufficient_quota", "insufficient_quota"),
        "context_overflow": Error(
            400,
            "This model's maximum context length is 128000 tokens. However, your messages resulted in 131072 tokens.",
            "invalid_request_error",
            "context_length_exceeded",
        ),
    },
)
_TARGET = re.compile(r"/openai/deployments/[\w.-]+/chat/completions/\?api-version=[\w.-]+")
_VERSION_FOR_MOCKS = "2024-10-21"


class AzureChat(Chat):
    # OpenAI's SDK adds the slash when its endpoint is the whole "target URI" that Azure's portal shows.
    conversation_path = re.compile(r"/chat/completions/?$")


class Azure(Service):
    name = "azure"
    url = NO_PUBLIC_URL
    api = "/openai/v1"
    whole_url = re.compile(r"/openai(/(v1|deployments|responses)(/.*)?)?$")
    variables = {"AZURE_OPENAI_ENDPOINT": "", "AZURE_API_BASE": "", "AZURE_BASE_URL": ""}
    keys = ("AZURE_OPENAI_API_KEY", "AZURE_API_KEY", "AZURE_OPENAI_AD_TOKEN", "AZURE_AD_TOKEN")
    dialects = (AzureChat(_ERRORS), Responses(_ERRORS))
    chosen_by = ("AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN")
    instead_of = "openai"

    def serves(self, origin: str) -> bool:
        return bool(re.fullmatch(r"https://[\w-]+\.openai\.azure\.(com|us|cn)", origin))

    def choice(self, name: str) -> dict[str, str]:
        return {"OPENAI_API_TYPE": name}

    def dummy_keys(self, environ: Mapping[str, str]) -> dict[str, str]:
        return dict.fromkeys(self.keys[:2], DUMMY_KEY)

    def replay_variables(self, recorded: Request | None) -> dict[str, str]:
        version = dict(parse_qsl(recorded.query)).get("api-version", "") if recorded else _VERSION_FOR_MOCKS
        usable = re.fullmatch(r"[\w.-]+", version)
        return dict.fromkeys(("OPENAI_API_VERSION", "AZURE_API_VERSION"), version) if usable else {}

    def ending(self, variable: str, recorded: Request | None) -> str:
        """A client with no API version takes the ending as the sign that it needs none."""
        if recorded and variable != "AZURE_BASE_URL" and _TARGET.fullmatch(target := recorded.target):
            return target.replace("/?", "?")
        has_none = recorded and recorded.path.startswith(self.api) and "api-version" not in recorded.query
        return self.api if has_none and variable == "AZURE_OPENAI_ENDPOINT" else ""
