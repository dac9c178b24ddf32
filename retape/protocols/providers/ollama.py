"""Ollama's own API."""

import re
from collections.abc import Iterator

from retape.base.json_values import Json, dropping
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
    tokens,
    word_for,
)
from retape.protocols.dialects.dialect import Dialect
from retape.protocols.dialects.equivalence import within
from retape.protocols.dialects.openai_chat import calls_in, equivalent_messages, results_among, tool_parts_of
from retape.protocols.exchange import Request, Response
from retape.protocols.failures import Failure, json_response
from retape.protocols.providers.provider import Provider
from retape.protocols.readers import chat
from retape.protocols.readers.reading import Reading
from retape.protocols.wire import streams

_PROBLEMS: dict[str | None, str] = {
    "overloaded": "server busy, please try again.  maximum pending requests exceeded",
    "quota": "you have reached your usage limit",
    "context_overflow": "the input length exceeds the context length",
}
_FINISHES: dict[str, Finish] = {"stop": "stop", "length": "length"}


class OllamaChat(Dialect):
    name = "ollama"
    conversation_path = re.compile(r"/api/chat$")
    history = "messages"
    ignored_fields = frozenset({"keep_alive"})
    sampling = {name: ("options", name) for name in ("temperature", "seed")}
    foreign_models = re.compile(r"gpt-\d|o\d|claude-|gemini-")
    framing = streams.NDJSON
    other_model_calls = re.compile(r"/api/(generate|embed|embeddings)$")

    def converses(self, request: Request) -> bool:
        return super().converses(request) and "model" in request.fields

    def equivalent(self, body: Json) -> Json:
        return within(dropping(body, self.ignored_fields), "messages", equivalent_messages)

    def error(self, failure: Failure) -> Response:
        message = failure.message or _PROBLEMS.get(failure.problem, failure.phrase.lower())
        return json_response(402 if failure.problem == "quota" else failure.status, {"error": message})

    def is_last(self, name: str, payload: bytes) -> bool:
        return bool(re.search(rb'"done":\s*true', payload))

    def error_event(self, position: int) -> Event:
        return "", self.error(Failure(503, problem="overloaded")).json

    def wants_stream(self, request: Request) -> bool:
        return request.fields.get("stream") is not False

    def results(self, body: Json) -> Iterator[ToolResult]:
        return results_among(body["messages"])

    def tool_parts(self, item: Json) -> Iterator[ToolCall | Slot]:
        return tool_parts_of(item)

    def gather(self, events: list[Event]) -> Json:
        whole: Json = {}
        message: Json = {}
        for _, line in events:
            extend(whole, line, "response", "tool_calls")
            extend(message, line.get("message") or {}, "content", "thinking", "tool_calls")
        return {**whole, "message": message}

    def events(self, whole: Json, request: Request) -> Iterator[Event]:
        message, empty = whole["message"], {"role": "assistant", "content": ""}
        parts: list[Json] = [
            {key: delta} for key in ("thinking", "content") for delta in deltas(message.get(key) or "")
        ]
        head = {key: whole[key] for key in ("model", "created_at") if key in whole}
        for part in parts + [{"tool_calls": [call]} for call in message.get("tool_calls") or []]:
            yield "", {**head, "message": empty | part, "done": False}
        yield "", {**whole, "message": empty}

    def read(self, whole: Json) -> Answer:
        message = whole.get("message") or {}
        calls = calls_in(message)
        return Answer(
            model=whole.get("model"),
            text=message.get("content") or whole.get("response") or "",
            tool_calls=calls,
            finish=finish_of(whole.get("done_reason", "stop") if whole.get("done") else None, _FINISHES, calls),
            input_tokens=tokens(whole.get("prompt_eval_count")),
            output_tokens=tokens(whole.get("eval_count")),
        )

    def reading(self, whole: Json, request: Json) -> Reading:
        return chat.read_ollama(whole, request)

    def write(self, whole: Json, answer: Answer) -> Json:
        calls = [
            {**({"id": call.id} if call.id else {}), "function": {"name": call.name, "arguments": call.as_object}}
            for call in answer.tool_calls
        ]
        message = dropping(whole["message"], ("tool_calls",)) | {"role": "assistant", "content": answer.text}
        message |= {"tool_calls": calls} if calls else {}
        return {**whole, "message": message, "done": True, "done_reason": word_for(answer.finish, _FINISHES)}

    def blank(self, answer: Answer, id: str) -> Json:
        usage = {"prompt_eval_count": answer.input_tokens, "eval_count": answer.output_tokens}
        return {"model": answer.model, "created_at": "2026-01-01T00:00:00Z", "message": {}, **usage}


class Ollama(Provider):
    name = "ollama"
    url = "http://127.0.0.1:11434"
    variables = {"OLLAMA_HOST": "", "OLLAMA_API_BASE": "", "OLLAMA_BASE_URL": ""}
    dialects = (OllamaChat(),)
    api = "/v1"
    whole_url = re.compile(r"/(api/(chat|generate|embed)|(?<=/v1/)chat/completions)$")
    local = True
    without_model = re.compile(r"/api/(show|pull|push|create|copy|blobs/.*|web_search|web_fetch)$")

    def serves(self, origin: str) -> bool:
        return origin == "http://localhost:11434"

    def base_url(self, value: str) -> str:
        if "://" in value:
            return value
        return f"http://{value}" if ":" in value else f"http://{value}:11434"

    def real_url(self, base: str, sent: str, stored: str) -> str:
        """Its own API is beside /v1, which is where it speaks OpenAI's."""
        return (base.removesuffix("/v1") if sent.startswith(("/api/", "/v1/")) else base) + sent
