"""Google Gemini."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from retape.base.json_paths import Place
from retape.base.json_values import Json, at, dropping, to_json, with_value
from retape.protocols.dialects.answers import (
    Answer,
    Event,
    Finish,
    Slot,
    ToolCall,
    ToolResult,
    deltas,
    extend,
    finish_of,
    latest,
    spliced,
    tokens,
    word_for,
)
from retape.protocols.dialects.dialect import Dialect
from retape.protocols.dialects.equivalence import CallIds, each, results_in_order, within
from retape.protocols.exchange import Request, Response
from retape.protocols.failures import Failure, json_response
from retape.protocols.providers.provider import Provider
from retape.protocols.readers import gemini
from retape.protocols.readers.reading import Reading
from retape.protocols.wire.bodies import parse_form

_ERRORS: dict[int | str | None, tuple[str, str]] = {
    400: ("INVALID_ARGUMENT", "Request contains an invalid argument."),
    401: ("UNAUTHENTICATED", "Request had invalid authentication credentials."),
    403: ("PERMISSION_DENIED", "The caller does not have permission."),
    404: ("NOT_FOUND", "Requested entity was not found."),
    429: ("RESOURCE_EXHAUSTED", "Resource has been exhausted (e.g. check quota)."),
    500: ("INTERNAL", "An internal error has occurred."),
    502: ("UNAVAILABLE", "The service is currently unavailable."),
    503: ("UNAVAILABLE", "The model is overloaded. Please try again later."),
    504: ("DEADLINE_EXCEEDED", "Deadline expired before operation could complete."),
    "quota": ("RESOURCE_EXHAUSTED", "You exceeded your current quota, please check your plan and billing details."),
    "unauthorized": ("INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."),
    "context_overflow": (
        "INVALID_ARGUMENT",
        "The input token count (1196265) exceeds the maximum number of tokens allowed (1048576).",
    ),
}
_DETAILS: dict[str | None, tuple[str, Json]] = {
    "quota": ("QuotaFailure", {"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]}),
    "unauthorized": ("ErrorInfo", {"reason": "API_KEY_INVALID", "domain": "googleapis.com"}),
}
_FINISHES: dict[str, Finish] = {"STOP": "stop", "MAX_TOKENS": "length", "SAFETY": "refusal"}
_WRAPPERS = ("output", "result", "content", "return_value")


def _text_of(part: Json) -> str | None:
    return None if part.get("thought") else part.get("text")


def _is_call(part: Json) -> bool:
    return "functionCall" in part


def _with_parts(whole: Json, candidate: Json, parts: list[Json]) -> Json:
    content = {"content": {"role": "model", "parts": parts}} if parts else {}
    return {**whole, "candidates": [dropping(candidate, ("content",)) | content]}


class GenerateContent(Dialect):
    name = "gemini"
    conversation_path = re.compile(r"(:|%3A)(streamG|g)enerateContent$")
    history = "contents"
    sampling = {name: ("generationConfig", name) for name in ("temperature", "seed")}
    foreign_models = re.compile(r"gpt-|o\d|claude-")
    other_model_calls = re.compile(r":(countTokens|embedContent|batchEmbedContents)$")

    def model(self, request: Request) -> str | None:
        found = re.search(r"/models/([^/]+?)(:|%3A)\w+$", request.path)
        return found[1] if found else None

    def equivalent(self, body: Json) -> Json:
        ids = CallIds()

        def part(given: Json) -> Json:
            for key, rename in (("functionCall", ids.define), ("functionResponse", ids.refer)):
                if isinstance(given.get(key), dict):
                    return {**given, key: rename(given[key], "id")}
            return given

        def call_of(given: Any) -> Any:
            return at(given, "functionResponse", "id") or at(given, "functionResponse", "name")

        def only_call_of(content: Any) -> Any:
            return call_of(at(content, "parts", 0)) if at(content, "parts", 1) is None else None

        def content(given: Json) -> Json:
            return within(given, "parts", lambda parts: results_in_order(each(parts, part), call_of))

        return within(body, "contents", lambda contents: results_in_order(each(contents, content), only_call_of))

    def path_with_model(self, path: str, model: str) -> str:
        return re.sub(r"(?<=/models/)[^/]+?(?=(:|%3A)\w+$)", quote(model.removeprefix("models/"), safe=""), path)

    def can_ask(self, model: str, request: Request) -> bool:
        """On Vertex, the path names the publisher too, or else an endpoint that has only one model."""
        return bool(self.model(request)) and not ("/publishers/" in request.path and self.foreign_models.match(model))

    def error(self, failure: Failure) -> Response:
        code = 400 if failure.problem == "unauthorized" else failure.status
        status, message = _ERRORS.get(failure.problem) or _ERRORS.get(code, ("UNKNOWN", failure.phrase))
        details = [_DETAILS[failure.problem]] if failure.problem in _DETAILS else []
        if failure.retry_after is not None:
            details.append(("RetryInfo", {"retryDelay": f"{failure.retry_after:g}s"}))
        typed = [{"@type": f"type.googleapis.com/google.rpc.{kind}", **fields} for kind, fields in details]
        error = {"code": code, "message": failure.message or message, "status": status, "details": typed}
        return json_response(code, {"error": error})

    def is_last(self, name: str, payload: bytes) -> bool:
        return b'"finishReason"' in payload

    def error_event(self, position: int) -> Event:
        return "", self.error(Failure(503)).json

    def wants_stream(self, request: Request) -> bool:
        return request.path.endswith("streamGenerateContent") and parse_form(request.query).get("alt") == ["sse"]

    def body(self, whole: Json, request: Request, *, streamed: bool) -> bytes:
        if streamed or not request.path.endswith("streamGenerateContent"):
            return super().body(whole, request, streamed=streamed)
        return to_json([data for _, data in self.events(whole, request)])  # without alt=sse, a stream is one array

    def results(self, body: Json) -> Iterator[ToolResult]:
        for content in latest(body["contents"], self.is_models):
            for result in filter(
                None, (part.get("functionResponse") or part.get("function_response") for part in content["parts"])
            ):
                yield ToolResult(result.get("response"), result.get("id"), result.get("name"))

    def is_models(self, item: Json) -> bool:
        return item.get("role") == "model"

    def tool_parts(self, item: Json) -> Iterator[ToolCall | Slot]:
        for n, part in enumerate(item["parts"]):
            if call := part.get("functionCall") or part.get("function_call"):
                yield ToolCall.of(call.get("name"), call.get("args"), call.get("id"))
            for key in ("functionResponse", "function_response"):
                if result := part.get(key):
                    failed = isinstance(said := result.get("response"), dict) and list(said) == ["error"]
                    yield Slot(("parts", n, key), "response", result.get("id"), result.get("name"), failed)

    def payloads(self, content: Any) -> list[Place]:
        """A response must be an object, so clients wrap what the tool returned. What is inside comes first."""
        if not isinstance(content, dict):
            return []
        wrapped = [key for key in _WRAPPERS if content.keys() <= {key, "name"}]
        return [*((key,) for key in wrapped if isinstance(content.get(key), str | dict | list)), ()]

    def with_payload(self, content: Any, place: Place, payload: Any) -> Any:
        return with_value(content, place, payload) if place or isinstance(payload, dict) else {"output": payload}

    def as_error(self, holder: Json, slot: Slot, text: str, request: Request) -> Json:
        return {**dropping(holder, ("parts",)), "response": {"error": text}}

    def gather(self, events: list[Event]) -> Json:
        whole: Json = {}
        candidates: dict[int, tuple[Json, list[Json]]] = {0: ({}, [])}
        for _, chunk in events:
            extend(whole, chunk)
            for position, piece in enumerate(chunk.get("candidates") or []):
                candidate, parts = candidates.setdefault(piece.get("index", position), ({}, []))
                extend(candidate, {key: value for key, value in piece.items() if value or not candidate.get(key)})
                for part in at(piece, "content", "parts") or []:
                    last = parts[-1] if parts else {}
                    if "text" in part and "text" in last and part.get("thought") == last.get("thought"):
                        extend(last, part, "text")
                    else:
                        parts.append(part)
        return {**whole, "candidates": [_with_parts({}, *each)["candidates"][0] for each in candidates.values()]}

    def events(self, whole: Json, request: Request) -> Iterator[Event]:
        candidate = whole["candidates"][0]
        pieces: list[Json] = []
        for part in at(candidate, "content", "parts") or []:
            *early, last = deltas(part.get("text", "")) or [""]
            pieces += [{**dropping(part, ("thoughtSignature",)), "text": text} for text in early]
            pieces.append({**part, "text": last} if last else part)
        for piece in pieces[:-1]:
            yield "", _with_parts(dropping(whole, ("usageMetadata",)), {"index": 0}, [piece])
        yield "", _with_parts(whole, candidate, pieces[-1:])

    def read(self, whole: Json) -> Answer:
        parts, usage = at(whole, "candidates", 0, "content", "parts") or [], whole.get("usageMetadata") or {}
        functions = (part["functionCall"] for part in filter(_is_call, parts))
        calls = tuple(ToolCall.of(f.get("name"), f.get("args"), f.get("id")) for f in functions)
        return Answer(
            model=whole.get("modelVersion"),
            text="".join(_text_of(part) or "" for part in parts),
            tool_calls=calls,
            finish=finish_of(at(whole, "candidates", 0, "finishReason"), _FINISHES, calls),
            input_tokens=tokens(usage.get("promptTokenCount")),
            output_tokens=tokens(usage.get("candidatesTokenCount"), usage.get("thoughtsTokenCount")),
        )

    def reading(self, whole: Json, request: Json) -> Reading:
        return gemini.read(whole, request)

    def write(self, whole: Json, answer: Answer) -> Json:
        def call_block(part: Json, call: ToolCall) -> Json:
            named = {"id": call.id} if call.id else {}
            return {**part, "functionCall": {**named, "name": call.name, "args": call.as_object}}

        candidate = {**whole["candidates"][0], "finishReason": word_for(answer.finish, _FINISHES)}
        parts = spliced(
            at(candidate, "content", "parts") or [],
            answer,
            text_of=_text_of,
            is_call=_is_call,
            text_block=lambda part: {**part, "text": answer.text},
            call_block=call_block,
        )
        return _with_parts(whole, candidate, [] if answer.finish == "refusal" else parts)  # a blocked answer is empty

    def blank(self, answer: Answer, id: str) -> Json:
        usage = {"promptTokenCount": answer.input_tokens, "candidatesTokenCount": answer.output_tokens}
        usage["totalTokenCount"] = tokens(*usage.values())
        return {"candidates": [{"index": 0}], "usageMetadata": usage, "modelVersion": answer.model, "responseId": id}


class Gemini(Provider):
    name = "gemini"
    url = "https://generativelanguage.googleapis.com"
    variables = {"GOOGLE_GEMINI_BASE_URL": "", "GEMINI_BASE_URL": "", "GEMINI_API_BASE": "/v1beta"}
    keys = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
    dialects = (GenerateContent(),)
    without_model = re.compile(r"/(files|cachedContents|fileSearchStores|batches)(/|:|$)|:computeTokens$")
