"""OpenAI Chat Completions, and the many services that copy it."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, unquote

from retape.base.json_values import Json, at, dropping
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
    tokens,
    word_for,
)
from retape.protocols.dialects.dialect import Dialect
from retape.protocols.dialects.equivalence import CallIds, as_string, each, parsed_arguments, results_in_order, within
from retape.protocols.exchange import Request, Response, retry_after
from retape.protocols.failures import Failure, json_response
from retape.protocols.readers import chat
from retape.protocols.readers.reading import Reading

_SERVER_ERROR = ("server_error", None, "The server had an error while processing your request.")
_ERRORS: dict[int | str | None, tuple[str, str | None, str]] = {
    401: ("invalid_request_error", "invalid_api_key", "Incorrect API key provided."),
    429: ("requests", "rate_limit_exceeded", "Rate limit reached for requests. Please try again later."),
    503: ("service_unavailable_error", "server_is_overloaded", "The server is overloaded."),
    "quota": ("insufficient_quota", "insufficient_quota", "You exceeded your current quota."),
    "context_overflow": (
        "invalid_request_error",
        "context_length_exceeded",
        "This model's maximum context length is 128000 tokens. However, your messages resulted in 131072 tokens.",
    ),
}
_FINISHES: dict[str, Finish] = {
    "stop": "stop",
    "tool_calls": "tool_calls",
    "length": "length",
    "content_filter": "refusal",
}
CREATED = 1767225600  # when every mocked answer says it was made: 1 January 2026
_DEPLOYMENT = re.compile(r"(?<=/deployments/)[^/]+(?=/chat/completions/?$)")  # at Azure
_TEXTS = ("reasoning", "reasoning_content", "content", "refusal")
CANNOT_CHANGE_THE_ANSWER = frozenset({"prompt_cache_key", "prompt_cache_retention", "safety_identifier"})


def equivalent_messages(messages: Any) -> Any:
    ids = CallIds()

    def call(given: Json) -> Json:
        return within(ids.define(given, "id"), "function", parsed_arguments)

    def message(given: Json) -> Json:
        plain = dict(given) if None not in given.values() else {k: v for k, v in given.items() if v is not None}
        if isinstance(plain.get("content"), list):
            plain["content"] = as_string(plain["content"])
        if "tool_calls" in plain:
            plain["tool_calls"] = each(plain["tool_calls"], call)
        return ids.refer(plain, "tool_call_id") if "tool_call_id" in plain else plain

    def call_of(item: Any) -> Any:
        is_result = isinstance(item, dict) and item.get("role") == "tool"
        return item.get("tool_call_id") or item.get("tool_name") if is_result else None

    return results_in_order(each(messages, message), call_of)


def openai_error(failure: Failure) -> Response:
    usual = _SERVER_ERROR if failure.status >= 500 else ("invalid_request_error", None, failure.phrase)
    kind, code, message = _ERRORS.get(failure.problem) or _ERRORS.get(failure.status, usual)
    error = {"message": failure.message or message, "type": kind, "param": None, "code": code}
    headers = retry_after(failure.retry_after)
    if failure.retry_after is not None:
        headers += (
            ("x-ratelimit-remaining-requests", "0"),
            ("x-ratelimit-reset-requests", f"{failure.retry_after:g}s"),
        )
    return json_response(failure.status, {"error": error}, headers)


def results_among(messages: Any) -> Iterator[ToolResult]:
    for message in latest(messages, lambda message: message.get("role") == "assistant"):
        if message.get("role") == "tool":
            name = message.get("tool_name") or message.get("name")
            yield ToolResult(as_string(message.get("content")), message.get("tool_call_id"), name)


def calls_in(message: Json) -> tuple[ToolCall, ...]:
    calls = message.get("tool_calls") or []
    return tuple(ToolCall.of(at(c, "function", "name"), at(c, "function", "arguments"), c.get("id")) for c in calls)


def tool_parts_of(message: Json) -> Iterator[ToolCall | Slot]:
    yield from calls_in(message)
    if legacy := message.get("function_call"):
        yield ToolCall.of(legacy.get("name"), legacy.get("arguments"))
    if message.get("role") in ("tool", "function"):
        yield Slot((), "content", message.get("tool_call_id"), message.get("tool_name") or message.get("name"))


def _add_to_calls(calls: list[Json], piece: Json) -> None:
    """Some compatible services give every call the same `index`, or none."""
    call = next((each for each in reversed(calls) if each.get("index") == piece.get("index")), None)
    named = at(piece, "function", "name") or at(piece, "custom", "name")
    if call is None or (named and _begins_another(call, piece, named)):
        calls.append(call := {"function": {}})
    extend(call, {key: value for key, value in piece.items() if key not in ("function", "custom") and value != ""})
    for kind in ("function", "custom"):
        if piece.get(kind):
            call[kind] = _continued(call.get(kind), piece[kind])


def _begins_another(call: Json, piece: Json, name: str) -> bool:
    if "index" not in piece:
        return True
    if piece.get("id") and call.get("id"):
        return bool(piece["id"] != call["id"])
    return bool(at(call, "function", "arguments")) and name != at(call, "function", "name")


def _continued(so_far: Json | None, piece: Json | None) -> Json | None:
    """A name may come in pieces, or whole in every piece."""
    if piece:
        so_far = so_far or {}
        repeated = ("name",) if piece.get("name") and piece["name"] == so_far.get("name") else ()
        extend(so_far, dropping(piece, repeated), "name", "arguments", "input")
    return so_far


class OpenAIChat(Dialect):
    name = "openai-chat"
    conversation_path = re.compile(r"/chat/completions$")
    history = "messages"
    ignored_fields = CANNOT_CHANGE_THE_ANSWER
    sampling = {"temperature": ("temperature",), "seed": ("seed",)}
    textual_arguments = True
    other_model_calls = re.compile(r"/(completions|embeddings|moderations|rerank|audio/\w+|images/\w+)$")

    def converses(self, request: Request) -> bool:
        return bool(self.conversation_path.search(request.path))

    def equivalent(self, body: Json) -> Json:
        return within(dropping(body, self.ignored_fields), "messages", equivalent_messages)

    def deployment(self, path: str) -> str | None:
        found = _DEPLOYMENT.search(path)
        return unquote(found[0]) if found else None

    def path_with_model(self, path: str, model: str) -> str | None:
        return _DEPLOYMENT.sub(quote(model, safe=""), path) if self.deployment(path) else None

    def error(self, failure: Failure) -> Response:
        return openai_error(failure)

    def is_last(self, name: str, payload: bytes) -> bool:
        return payload == b"[DONE]"

    def error_event(self, position: int) -> Event:
        return "", self.error(Failure(503)).json

    def results(self, body: Json) -> Iterator[ToolResult]:
        return results_among(body["messages"])

    def tool_parts(self, item: Json) -> Iterator[ToolCall | Slot]:
        return tool_parts_of(item)

    def gather(self, events: list[Event]) -> Json:
        whole: Json = {}
        choices: dict[int, Json] = {}
        for _, chunk in events:
            extend(whole, dropping(chunk, ("choices", "obfuscation")))
            for part in chunk.get("choices") or []:
                choice = choices.setdefault(part.get("index", 0), {"message": {}})
                delta, message = part.get("delta") or {}, choice["message"]
                extend(choice, dropping(part, ("delta", "logprobs")))
                extend(message, dropping(delta, ("tool_calls", "function_call")), *_TEXTS, "reasoning_details")
                if "function_call" in delta:
                    message["function_call"] = _continued(message.get("function_call"), delta["function_call"])
                for piece in delta.get("tool_calls") or []:
                    _add_to_calls(message.setdefault("tool_calls", []), piece)
        return {**whole, "object": "chat.completion", "choices": list(choices.values())}

    def call_pieces(self, call: Json, index: int) -> Iterator[Json]:
        """A tool call as a stream has it."""
        yield {**call, "index": index, "function": {**call["function"], "arguments": ""}}
        yield from ({"index": index, "function": {"arguments": d}} for d in deltas(call["function"]["arguments"]))

    def events(self, whole: Json, request: Request) -> Iterator[Event]:
        head = {**dropping(whole, ("choices", "usage", "x_groq")), "object": "chat.completion.chunk"}
        from_groq = "x_groq" in whole or request.upstream == "groq"
        for number, choice in enumerate(whole["choices"]):
            message = choice["message"]
            parts: list[Json] = [{"role": "assistant", **dropping(message, (*_TEXTS, "tool_calls"))}]
            parts += [{key: delta} for key in _TEXTS for delta in deltas(message.get(key) or "")]
            for index, call in enumerate(message.get("tool_calls") or []):
                parts += [{"tool_calls": [piece]} for piece in self.call_pieces(call, index)]
            for delta in [*parts, {}]:
                finish = None if delta else choice.get("finish_reason")
                chunk = {**head, "choices": [{"index": number, "delta": delta, "finish_reason": finish}]}
                if from_groq and not delta and choice is whole["choices"][-1]:  # it gives its usage unasked
                    chunk["x_groq"] = {**(whole.get("x_groq") or {}), "usage": chat.usage_in(whole)}
                yield "", chunk
        if whole.get("usage") and at(request.json, "stream_options", "include_usage"):
            yield "", {**head, "choices": [], "usage": whole["usage"]}
        yield "", "[DONE]"

    def read(self, whole: Json) -> Answer:
        message = at(whole, "choices", 0, "message") or {}
        calls, text = calls_in(message), as_string(message.get("content")) or message.get("refusal")
        word = "content_filter" if message.get("refusal") else at(whole, "choices", 0, "finish_reason")
        return Answer(
            model=whole.get("model"),
            text=text if isinstance(text, str) else "",
            tool_calls=calls,
            finish=finish_of(word, _FINISHES, calls),
            input_tokens=tokens(at(chat.usage_in(whole), "prompt_tokens")),
            output_tokens=tokens(at(chat.usage_in(whole), "completion_tokens")),
        )

    def reading(self, whole: Json, request: Json) -> Reading:
        return chat.read(whole, request)

    def write(self, whole: Json, answer: Answer) -> Json:
        choice, *others = whole["choices"]
        earlier, refused = choice["message"].get("tool_calls") or [], answer.finish == "refusal"
        calls = [
            (at(earlier, n) or {})
            | {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.as_text}}
            for n, c in enumerate(answer.tool_calls)
        ]
        message = dropping(choice["message"], ("tool_calls",)) | ({"tool_calls": calls} if calls else {})
        message["content"] = None if refused or (calls and not answer.text) else answer.text
        message["refusal"] = answer.text if refused else None
        finish = word_for("stop" if refused else answer.finish, _FINISHES)
        return {**whole, "choices": [{**choice, "message": message, "finish_reason": finish}, *others]}

    def blank(self, answer: Answer, id: str) -> Json:
        usage = {"prompt_tokens": answer.input_tokens, "completion_tokens": answer.output_tokens}
        return {
            "id": f"chatcmpl-{id}",
            "object": "chat.completion",
            "created": CREATED,
            "model": answer.model,
            "choices": [{"index": 0, "message": {"role": "assistant"}}],
            "usage": {**usage, "total_tokens": tokens(*usage.values())},
        }
