"""Google's Vertex AI. Each publisher's models keep their own dialect, behind Google's paths and errors."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import quote, unquote

from retape.base.json_values import Json
from retape.protocols.dialects.dialect import Dialect
from retape.protocols.dialects.openai_chat import OpenAIChat
from retape.protocols.exchange import Request, Response
from retape.protocols.failures import Failure, json_response
from retape.protocols.providers.anthropic import AnthropicMessages
from retape.protocols.providers.gemini import GenerateContent
from retape.protocols.providers.provider import DUMMY_KEY, VERSION, Provider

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

    def call_pieces(self, call: Json, index: int) -> Iterator[Json]:
        """Each call is streamed whole, as Mistral's SDK requires."""
        yield {**call, "index": index}


_LOGIN = "/retape-login"  # vertex_login.json sends Google's libraries here for a token
_PLACE = re.compile(r"/projects/(?P<project>[\w.:-]+)/locations/(?P<location>[a-z0-9-]+)/")
_PROJECTS = ("GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID", "VERTEXAI_PROJECT")
_LOCATIONS = ("GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION", "VERTEXAI_LOCATION")
_SWITCHES = ("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_ENTERPRISE")


def _url_in(location: str) -> str | None:
    if location in ("us", "eu"):
        return f"https://aiplatform.{location}.rep.googleapis.com"
    if location == "global":
        return Vertex.url
    return f"https://{location}-aiplatform.googleapis.com" if re.fullmatch(r"[a-z0-9-]+", location) else None


class Vertex(Provider):
    name = "vertex"
    url = "https://aiplatform.googleapis.com"
    variables = {
        "GOOGLE_VERTEX_BASE_URL": "",
        "ANTHROPIC_VERTEX_BASE_URL": "/v1",
        "VERTEXAI_API_BASE": "",
        "VERTEX_API_BASE": "",
        "VERTEX_BASE_URL": "",
    }
    api = "/v1"
    whole_url = re.compile(r"/projects/.+$")
    # litellm takes a URL with a path for that of one model.
    origin_variables = ("VERTEXAI_API_BASE", "VERTEX_API_BASE")
    # google-genai reads GOOGLE_GEMINI_BASE_URL when only a variable tells it to use Vertex.
    own_paths = re.compile(r"/v1(beta1)?/(projects/[^/]+/locations|publishers)/")
    disguise = "/~aiplatform.googleapis.com"
    telemetry_paths = (_LOGIN,)
    key_files = ("~/.config/gcloud/application_default_credentials.json",)
    switches = dict.fromkeys(_SWITCHES, "gemini")
    defers = True
    dialects = (VertexGemini(), VertexClaude(), VertexChat())

    def serves(self, origin: str) -> bool:
        return bool(re.fullmatch(r"https://([a-z0-9-]+-aiplatform|aiplatform(\.\w+\.rep)?)\.googleapis\.com", origin))

    def regional_url(self, environ: Mapping[str, str]) -> str | None:
        return next((_url_in(environ[name]) for name in _LOCATIONS if name in environ), None)

    def real_url(self, base: str, sent: str, stored: str) -> str:
        """Each location has a host of its own, which a client that is given a base URL no longer chooses."""
        if self.serves(base) and (place := _PLACE.search(stored)):
            base = _url_in(place["location"]) or base
        return (VERSION.sub("", base) if re.match(r"/v1(beta1)?/", stored) else base) + stored

    def replay_variables(self, recorded: Request | None) -> dict[str, str]:
        place = _PLACE.search(recorded.path if recorded else "/projects/retape/locations/global/")
        if not place:
            return {}
        return dict.fromkeys(_PROJECTS, place["project"]) | dict.fromkeys(_LOCATIONS, place["location"])

    def client_variables(self, recorded: Request) -> dict[str, str]:
        """Claude is offered in few locations, so an agent often has another for it than for Gemini."""
        place = self.replay_variables(recorded)
        if "/publishers/anthropic/" in recorded.path:
            return {name: place[name] for name in ("ANTHROPIC_VERTEX_PROJECT_ID", "CLOUD_ML_REGION") if place}
        if "/publishers/google/" in recorded.path:
            own = {name: place[name] for name in ("GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION") if place}
            return own | {_SWITCHES[0]: "true"}
        return {}

    def disguised(self, environ: Mapping[str, str]) -> list[str]:
        """Unless its base URL ends like Google's, google-genai drops a project that came from a variable."""
        names = ["GOOGLE_VERTEX_BASE_URL", *["GOOGLE_GEMINI_BASE_URL"] * bool(self.switched_on(environ))]
        return [name for name in names if environ.get(name, ".googleapis.com").endswith(".googleapis.com")]

    def offline_variables(self) -> dict[str, str]:
        return {"GOOGLE_APPLICATION_CREDENTIALS": str(Path(__file__).with_name("vertex_login.json"))}

    def dropped_answer(self, request: Request) -> Response | None:
        return json_response(200, {"access_token": DUMMY_KEY, "token_type": "Bearer", "expires_in": 3600})
