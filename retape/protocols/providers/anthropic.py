"""Anthropic Messages."""

import re
from collections.abc import Iterator
from typing import Any

from retape.base.json_values import Json, at, compact, dropping, parse_json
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
from retape.protocols.dialects.equivalence import CallIds, as_string, each, results_in_order, within
from retape.protocols.exchange import Request, Response, retry_after
from retape.protocols.failures import Failure, json_response
from retape.protocols.providers.provider import Provider
from retape.protocols.readers import anthropic
from retape.protocols.readers.reading import Reading

_ERRORS: dict[int | str | None, tuple[str, str]] = {
    401: ("authentication_error", "invalid x-api-key"),
    402: ("billing_error", "Your credit balance is too low."),
    403: ("permission_error", "Your API key does not have permission to use the specified resource."),
    404: ("not_found_error", "Not found"),
    413: ("request_too_large", "Request exceeds the maximum size"),
    429: ("rate_limit_error", "This request would exceed your organization's rate limit."),
    504: ("timeout_error", "Request timed out"),
    529: ("overloaded_error", "Overloaded"),
    "quota": ("rate_limit_error", "You have reached your organization's spend limit."),
    "context_overflow": ("invalid_request_error", "prompt is too long: 214731 tokens > 200000 maximum"),
}
_FINISHES: dict[str, Finish] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "refusal": "refusal",
}
_STREAMED = {"text": "text_delta", "thinking": "thinking_delta", "signature": "signature_delta"}


def _text_of(block: Json) -> str | None:
    return block.get("text") if block.get("type") == "text" else None


def _is_call(block: Json) -> bool:
    return block.get("type") == "tool_use"


def _block_events(block: Json) -> Iterator[tuple[str, Json]]:
    streamed = [key for key in _STREAMED if isinstance(block.get(key), str)]
    opening: Json = block | dict.fromkeys(streamed, "") | ({"input": {}} if "input" in block else {})
    yield "start", {"content_block": opening}
    for key in streamed:
        for delta in [block[key]] if key == "signature" else deltas(block[key]):
            yield "delta", {"delta": {"type": _STREAMED[key], key: delta}}
    for delta in deltas(compact(block["input"]) if "input" in block else ""):
        yield "delta", {"delta": {"type": "input_json_delta", "partial_json": delta}}
    yield "stop", {}


class AnthropicMessages(Dialect):
    name = "anthropic"
    conversation_path = re.compile(r"/messages$")
    history = "messages"
    sampling = {"temperature": ("temperature",)}
    foreign_models = re.compile(r"gpt-|o\d|gemini-")
    other_model_calls = re.compile(r"/messages/count_tokens$")

    def converses(self, request: Request) -> bool:
        # A chat or mail tool has /messages too.
        return super().converses(request) and not {"model", "anthropic_version"}.isdisjoint(request.fields)

    def equivalent(self, body: Json) -> Json:
        ids = CallIds()

        def block(given: Json) -> Json:
            given = dropping(given, ("cache_control",))
            if given.get("type") == "tool_use":
                return ids.define(given, "id")
            return within(ids.refer(given, "tool_use_id"), "content", content)

        def call_of(given: Any) -> Any:
            return at(given, "tool_use_id") if at(given, "type") == "tool_result" else None

        def content(given: Any) -> Any:
            return as_string(results_in_order(each(given, block), call_of))

        body = within(dropping(body, ("cache_control",)), "system", content)
        body = within(body, "tools", lambda tools: each(tools, lambda tool: dropping(tool, ("cache_control",))))
        return within(body, "messages", lambda messages: each(messages, lambda m: within(m, "content", content)))

    def error(self, failure: Failure) -> Response:
        status = 529 if failure.problem == "overloaded" else failure.status
        usual = "api_error" if status >= 500 else "invalid_request_error"
        kind, message = _ERRORS.get(failure.problem) or _ERRORS.get(status, (usual, failure.phrase))
        headers = retry_after(failure.retry_after)
        if failure.retry_after is not None:
            headers += (("anthropic-ratelimit-requests-remaining", "0"),)
        error: Json = {"type": kind, "message": failure.message or message}
        if failure.problem == "quota":
            error["details"] = {"error_code": "enforced_spend_limit_reached"}
        return json_response(status, {"type": "error", "error": error, "request_id": None}, headers)

    def is_last(self, name: str, payload: bytes) -> bool:
        return name in ("message_stop", "error")

    def error_event(self, position: int) -> Event:
        return "error", self.error(Failure(529)).json

    def results(self, body: Json) -> Iterator[ToolResult]:
        for message in latest(body["messages"], self.is_models):
            for block in message["content"]:
                if at(block, "type") == "tool_result":
                    yield ToolResult(as_string(block.get("content")), block.get("tool_use_id"))

    def tool_parts(self, item: Json) -> Iterator[ToolCall | Slot]:
        for n, block in enumerate(item["content"] if isinstance(item["content"], list) else []):
            if _is_call(block):
                yield ToolCall.of(block.get("name"), block.get("input"), block.get("id"))
            elif block.get("type") == "tool_result":
                yield Slot(("content", n), "content", block.get("tool_use_id"), failed=bool(block.get("is_error")))

    def as_error(self, holder: Json, slot: Slot, text: str, request: Request) -> Json:
        return {**holder, "content": text, "is_error": True}

    def gather(self, events: list[Event]) -> Json:
        whole: Json = {}
        blocks: list[Json] = []
        begun: dict[int, Json] = {}  # some gateways give every block the same index
        for _, event in events:
            match event.get("type"):
                case "message_start":
                    whole = event["message"]
                case "content_block_start":
                    begun[event["index"]] = event["content_block"]
                    blocks.append(event["content_block"])
                case "content_block_delta" if "citation" in event["delta"]:
                    extend(begun[event["index"]], {"citations": [event["delta"]["citation"]]}, "citations")
                case "content_block_delta":
                    extend(begun[event["index"]], dropping(event["delta"], ("type",)), *_STREAMED, "partial_json")
                case "message_delta":
                    extend(whole, event["delta"])
                    extend(whole.setdefault("usage", {}), event.get("usage") or {})
        for block in blocks:
            if written := block.pop("partial_json", ""):
                parsed = parse_json(written, as_written=True)
                block["input"] = written if parsed is None else parsed
        return {**whole, "content": [*(whole.get("content") or []), *blocks]}

    def events(self, whole: Json, request: Request) -> Iterator[Event]:
        events: list[tuple[str, Json]] = [("message_start", {"message": {**whole, "content": [], "stop_reason": None}})]
        for index, block in enumerate(whole["content"]):
            events += [(f"content_block_{kind}", {"index": index, **fields}) for kind, fields in _block_events(block)]
        ending = {key: whole.get(key) for key in ("stop_reason", "stop_sequence")}
        events += [("message_delta", {"delta": ending, "usage": whole.get("usage")}), ("message_stop", {})]
        return ((kind, {"type": kind, **fields}) for kind, fields in events)

    def read(self, whole: Json) -> Answer:
        blocks, usage = whole.get("content") or [], whole.get("usage") or {}
        calls = tuple(ToolCall.of(b["name"], b.get("input"), b.get("id")) for b in filter(_is_call, blocks))
        return Answer(
            model=whole.get("model"),
            text="".join(_text_of(block) or "" for block in blocks),
            tool_calls=calls,
            finish=finish_of(whole.get("stop_reason"), _FINISHES, calls),
            # Other providers count cached tokens as input too.
            input_tokens=tokens(*(usage.get(f"{kind}input_tokens") for kind in ("", "cache_read_", "cache_creation_"))),
            output_tokens=tokens(usage.get("output_tokens")) if whole.get("stop_reason") else None,
        )

    def reading(self, whole: Json, request: Json) -> Reading:
        return anthropic.read(whole, request)

    def write(self, whole: Json, answer: Answer) -> Json:
        content = spliced(
            whole["content"],
            answer,
            text_of=_text_of,
            is_call=_is_call,
            text_block=lambda _: {"type": "text", "text": answer.text},
            call_block=lambda block, c: block | {"type": "tool_use", "id": c.id, "name": c.name, "input": c.as_object},
        )
        return {**whole, "content": content, "stop_reason": word_for(answer.finish, _FINISHES), "stop_sequence": None}

    def blank(self, answer: Answer, id: str) -> Json:
        usage = {"input_tokens": answer.input_tokens, "output_tokens": answer.output_tokens}
        message = {"id": f"msg_{id}", "type": "message", "role": "assistant", "model": answer.model}
        return {**message, "content": [], "usage": usage}


class Anthropic(Provider):
    name = "anthropic"
    url = "https://api.anthropic.com"
    variables = {"ANTHROPIC_BASE_URL": "", "ANTHROPIC_API_BASE": "", "ANTHROPIC_API_URL": ""}
    keys = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    dialects = (AnthropicMessages(),)
    optional_v1 = True
    whole_url = re.compile(r"(?<=/v1)/(messages|complete)$")
    without_model = re.compile(
        r"^/(api/|files|models|skills|organizations|messages/batches/)|^/(agents|environments)(/[^/]+)?$"
    )

    def real_url(self, base: str, sent: str, stored: str) -> str:
        return super().real_url(base, sent, stored) if base.endswith("/v1") else f"{base}/v1{stored}"
