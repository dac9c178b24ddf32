"""Google's Vertex AI. Each publisher's models keep their own dialect, behind Google's paths and errors."""

import re
from urllib.parse import quote, unquote

from retape.base.json_values import Json
from retape.protocols.dialects.dialect import Dialect
from retape.protocols.dialects.openai_chat import OpenAIChat
from retape.protocols.exchange import Request, Response
from retape.protocols.failures import Failure
from retape.protocols.providers.anthropic import AnthropicMessages
from retape.protocols.providers.gemini import GenerateContent
from retape.protocols.providers.provider import Provider

_MODEL = re.compile(r"(?<=/models/)[^/]+?(?=(:|%3A)\w+$)")
_RAW = r"(:|%3A)(streamR|r)awPredict$"
_EXHAUSTED = "Resource exhausted. Please try again later."
_QUOTA = "Quota exceeded for aiplatform.googleapis.com/online_prediction_requests_per_base_model."


class VertexGemini(GenerateContent):
    other_model_calls = re.compile(rf"{GenerateContent.other_model_calls.pattern}|embedding[^/]*:predict$")

    def error(self, failure: Failure) -> Response:
        """Vertex takes tokens and not keys, and its quotas are not those of the Gemini API."""
        if failure.status not in (401, 429):
            return super().error(failure)
        usual = "" if failure.status == 401 else _QUOTA if failure.problem == "quota" else _EXHAUSTED
        return super().error(Failure(failure.status, failure.message or usual, failure.retry_after))


class _RawPredict(Dialect):
    """Vertex hands the body to the publisher's own server. The path says which model."""

    def model(self, request: Request) -> str | None:
        found = _MODEL.search(request.path)
        return unquote(found[0]) if found and found[0] != "count-tokens" else super().model(request)

    def can_ask(self, model: str, request: Request) -> bool:
        return bool(_MODEL.search(request.path)) and not self.foreign_models.match(model)

    def path_with_model(self, path: str, model: str) -> str:
        return _MODEL.sub(quote(model, safe="@"), path)


class VertexClaude(_RawPredict, AnthropicMessages):
    conversation_path = re.compile(rf"(?<!/count-tokens){_RAW}")
    other_model_calls = re.compile(r"/count-tokens:rawPredict$")
    foreign_models = re.compile(r"(?!claude)")

    def converses(self, request: Request) -> bool:
        is_claude = "anthropic_version" in request.fields or "/publishers/anthropic/" in request.path
        return is_claude and super().converses(request)

    def other_equivalent(self, body: Json) -> Json:
        return self.equivalent(body)

    def error(self, failure: Failure) -> Response:
        """Google turns a request away in its own words. Past that point, the words are Anthropic's."""
        return VertexGemini().error(failure) if failure.status in (401, 403, 404, 429) else super().error(failure)


class VertexChat(_RawPredict, OpenAIChat):
    """The models of Mistral and AI21, and a user's own endpoints."""

    conversation_path = re.compile(rf"(?<!/count-tokens){_RAW}")
    other_model_calls = Dialect.other_model_calls
    foreign_models = re.compile(r"gpt-(?!oss)|o\d|claude-|gemini-")
    first_equivalent = AnthropicMessages().equivalent

    def converses(self, request: Request) -> bool:
        return super().converses(request) and {"model", "messages"} <= request.fields.keys()

    def error(self, failure: Failure) -> Response:
        return VertexGemini().error(failure)


class Vertex(Provider):
    name = "vertex"
    url = "https://aiplatform.googleapis.com"
    variables = {"GOOGLE_VERTEX_BASE_URL": ""}
    dialects = (VertexGemini(), VertexClaude(), VertexChat())
    without_model = re.compile(r"/(cachedContents|ragCorpora|batchPredictionJobs)(/|:|$)|:computeTokens$")
