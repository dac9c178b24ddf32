"""Cohere's v2 chat. Its requests are close to OpenAI's, and its answers are its own."""

import re
from collections.abc import Iterator
from typing import Any

from retape.base.json_paths import Place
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
    spliced,
    word_for,
)
from retape.protocols.dialects.dialect import Dialect
from retape.protocols.dialects.equivalence import within
from retape.protocols.dialects.openai_chat import calls_in, equivalent_messages, results_among, tool_parts_of
from retape.protocols.exchange import Request, Response, retry_after
from retape.protocols.failures import Failure, json_response
from retape.protocols.providers.provider import Provider
from retape.protocols.readers import chat
from retape.protocols.readers.reading import Reading
from retape.protocols.wire import streams

_ERRORS: dict[int | str | None, str] = {
    401: "invalid api token",
    429: "You are past the per minute request limit, please wait and try again later.",
    500: "internal server error, this has been reported to our developers",
    503: "service unavailable, please try again later",
    "quota": "You are using a Trial key, which is limited to 1000 API calls / month.",
    "context_overflow": "too many tokens: total number of tokens in the prompt cannot exceed 128000 - received 131072.",
}
_FINISHES: dict[str, Finish] = {
    "COMPLETE": "stop",
    "STOP_SEQUENCE": "stop",
    "TOOL_CALL": "tool_calls",
    "MAX_TOKENS": "length",
}
_TEXTS = ("text", "thinking")
_NO_ID = "00000000-0000-4000-8000-000000000000"


def _text_of(block: Json) -> str | None:
    return block.get("text") if block.get("type", "text") == "text" else None


def _message_events(message: Json) -> Iterator[tuple[str, int | None, Json | None]]:
    """Each event's type, its index, and what it adds to the message."""
    for index, block in enumerate(message.get("content") or []):
        key = "thinking" if "thinking" in block else "text"
        yield "content-start", index, {"content": {**block, key: ""}}
        yield from (("content-delta", index, {"content": {key: delta}}) for delta in deltas(block.get(key) or ""))
        yield "content-end", index, None
    yield from (("tool-plan-delta", None, {"tool_plan": delta}) for delta in deltas(message.get("tool_plan") or ""))
    for index, call in enumerate(message.get("tool_calls") or []):
        yield "tool-call-start", index, {"tool_calls": {**call, "function": {**call["function"], "arguments": ""}}}
        for delta in deltas(call["function"]["arguments"]):
            yield "tool-call-delta", index, {"tool_calls": {"function": {"arguments": delta}}}
        yield "tool-call-end", index, None
    for index, citation in enumerate(message.get("citations") or []):
        yield "citation-start", index, {"citations": citation}
        yield "citation-end", index, None


class CohereChat(Dialect):
    name = "cohere"
    conversation_path = re.compile(r"/v2/chat$")
    history = "messages"
    sampling = {"temperature": ("temperature",), "seed": ("seed",)}
    foreign_models = re.compile(r"gpt-|o\d|claude-|gemini-")
    textual_arguments = True
    other_model_calls = re.compile(r"/v2/(embed|rerank)$")
    first_equivalent = dict

    def converses(self, request: Request) -> bool:
        # A tool may have such a path too. In Cohere's own upstream, the base URL may hold the version.
        fits = self.conversation_path.search(request.path) or (request.upstream, request.path) == (self.name, "/chat")
        return bool(fits) and {"model", "messages"} <= request.fields.keys()

    def framing_for(self, request: Request) -> streams.Framing:
        """A client that accepts only JSON, as litellm does, gets one event a line."""
        return streams.NDJSON if request.header("accept") == "application/json" else streams.SSE

    def equivalent(self, body: Json) -> Json:
        return within(body, "messages", equivalent_messages)

    def error(self, failure: Failure) -> Response:
        message = failure.message or _ERRORS.get(failure.problem) or _ERRORS.get(failure.status, failure.phrase)
        return json_response(failure.status, {"id": _NO_ID, "message": message}, retry_after(failure.retry_after))

    def is_last(self, name: str, payload: bytes) -> bool:
        return name == "message-end" or bool(re.search(rb'"type":\s*"message-end"', payload))

    def error_event(self, position: int) -> Event:
        return "message-end", {"type": "message-end", "delta": {"error": _ERRORS[503], "finish_reason": "ERROR"}}

    def results(self, body: Json) -> Iterator[ToolResult]:
        for result in results_among(body["messages"]):
            documents = [at(block, "document") for block in result.content] if isinstance(result.content, list) else []
            data = [each if isinstance(each, str) else at(each, "data") for each in documents]
            yield ToolResult(data if data[1:] else data[0], result.id) if data and None not in data else result

    def tool_parts(self, item: Json) -> Iterator[ToolCall | Slot]:
        return tool_parts_of(item)

    def payloads(self, content: Any) -> list[Place]:
        blocks = enumerate(content) if isinstance(content, list) else ()
        documents = [(n, "document", "data") for n, block in blocks if at(block, "document", "data") is not None]
        return [*super().payloads(content), *documents]

    def gather(self, events: list[Event]) -> Json:
        whole: Json = {}
        message: Json = {"role": "assistant"}
        lists: dict[str, list[Json]] = {"content": [], "tool_calls": [], "citations": []}
        begun: dict[tuple[str, int], Json] = {}  # what the deltas of each index add to
        for name, event in events:
            kind, index, said = event.get("type", name), event.get("index", 0), at(event, "delta", "message") or {}
            match kind:
                case "message-start":
                    whole["id"] = event.get("id")
                case "message-end":
                    extend(whole, event.get("delta") or {})
                case "tool-plan-delta":
                    extend(message, said, "tool_plan")
                case "content-start":
                    lists["content"].append(said["content"])
                    begun["content", index] = said["content"]
                case "content-delta":
                    extend(begun["content", index], said["content"], *_TEXTS)
                case "tool-call-start":
                    lists["tool_calls"].append(said["tool_calls"])
                    begun["tool_calls", index] = said["tool_calls"]["function"]
                case "tool-call-delta":
                    extend(begun["tool_calls", index], said["tool_calls"]["function"], "arguments")
                case "citation-start":
                    lists["citations"].append(said["citations"])
                case _ if said:  # the reader says whether a field that it does not know may hold a call
                    extend(message, {f"{kind}.{key}": value for key, value in said.items()})
        return {**whole, "message": message | {key: items for key, items in lists.items() if items}}

    def events(self, whole: Json, request: Request) -> Iterator[Event]:
        opening = {"role": "assistant", "content": [], "tool_plan": "", "tool_calls": [], "citations": []}
        yield "message-start", {"id": whole.get("id"), "type": "message-start", "delta": {"message": opening}}
        for kind, index, said in _message_events(whole["message"]):
            fields = {"type": kind, "index": index, "delta": said and {"message": said}}
            yield kind, {key: value for key, value in fields.items() if value is not None}
        yield "message-end", {"type": "message-end", "delta": dropping(whole, ("id", "message", "logprobs"))}

    def read(self, whole: Json) -> Answer:
        calls, usage = calls_in(whole["message"]), chat.cohere_usage(whole.get("usage"))
        return Answer(
            text="".join(_text_of(block) or "" for block in whole["message"].get("content") or []),
            tool_calls=calls,
            finish=finish_of(whole.get("finish_reason"), _FINISHES, calls),
            input_tokens=usage.input,
            output_tokens=usage.output,
        )

    def reading(self, whole: Json, request: Json) -> Reading:
        return chat.read_cohere(whole)

    def write(self, whole: Json, answer: Answer) -> Json:
        before = whole["message"].get("content") or []
        content = spliced(
            before,
            answer.but(tool_calls=()),
            text_of=_text_of,
            is_call=lambda _: False,
            text_block=lambda _: {"type": "text", "text": answer.text},
            call_block=lambda block, _: block,
        )
        calls = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.as_text}}
            for call in answer.tool_calls
        ]
        message = {
            **whole["message"],
            "content": content,
            "tool_calls": calls,
            "tool_plan": calls and whole["message"].get("tool_plan"),
            "citations": content == before and whole["message"].get("citations"),  # they point into the text
        }
        said = {key: value for key, value in message.items() if value}
        return {**whole, "message": said, "finish_reason": word_for(answer.finish, _FINISHES)}

    def blank(self, answer: Answer, id: str) -> Json:
        counts = {"input_tokens": answer.input_tokens, "output_tokens": answer.output_tokens}
        usage = {"billed_units": counts, "tokens": counts}
        return {"id": _NO_ID[: -len(id)] + id, "message": {"role": "assistant"}, "usage": usage}


class Cohere(Provider):
    name = "cohere"
    url = "https://api.cohere.com"
    other_urls = ("https://api.cohere.ai",)
    # litellm posts a chat to COHERE_API_BASE exactly as it is.
    variables = {"CO_API_URL": "", "CO_BASE_URL": "", "COHERE_BASE_URL": "", "COHERE_API_BASE": "/v2/chat"}
    whole_url = re.compile(r"/v\d/(chat|embed|rerank)$")
    defers = True
    keys = ("CO_API_KEY", "COHERE_API_KEY")
    dialects = (CohereChat(),)

    def stored_path(self, sent: str) -> str:
        """To rerank, litellm adds a route to COHERE_API_BASE after all."""
        return re.sub(r"^/v2/chat(?=/v\d/)", "", sent)

    def real_url(self, base: str, sent: str, stored: str) -> str:
        return base + stored
