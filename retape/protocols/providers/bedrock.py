"""Amazon Bedrock: Converse, and /invoke, where each vendor's models keep their own dialect."""

import re
from base64 import b64encode
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar
from urllib.parse import quote, unquote

from retape.base.json_paths import Place
from retape.base.json_values import Json, at, compact, dropping, parse_json, to_json, with_value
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
from retape.protocols.exchange import Request, Response
from retape.protocols.failures import Failure, json_response
from retape.protocols.providers.anthropic import AnthropicMessages
from retape.protocols.providers.provider import DUMMY_KEY, Provider
from retape.protocols.readers import converse
from retape.protocols.readers.reading import Reading
from retape.protocols.wire import streams

_ERRORS: dict[int | str | None, tuple[str, str]] = {
    403: ("AccessDeniedException", "You don't have access to the model with the specified model ID."),
    404: ("ResourceNotFoundException", "Could not resolve the model from the provided identifier."),
    408: ("ModelTimeoutException", "The model took too long to respond."),
    424: ("ModelErrorException", "The model encountered an error."),
    429: ("ThrottlingException", "Too many requests, please wait before trying again."),
    503: ("ServiceUnavailableException", "Bedrock is unable to process your request."),
    "quota": ("ThrottlingException", "Too many tokens per day, please wait before trying again."),
    "context_overflow": ("ValidationException", "Input is too long for requested model."),
}
_FINISHES: dict[str, Finish] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "content_filtered": "refusal",
    "guardrail_intervened": "refusal",
}
METRICS = "amazon-bedrock-invocationMetrics"  # in the last event of a stream from /invoke
# Only Anthropic's and Amazon's models are documented to take a result's `status`.
_WITHOUT_STATUS = re.compile(r"\b(ai21|cohere|deepseek|meta|mistral|openai|qwen|writer)\.")


def _is_call(block: Json) -> bool:
    return "toolUse" in block


def _kind(block: Json) -> str:
    """Of a block or a delta. Citations and the like belong to the text."""
    return next((kind for kind in ("toolUse", "reasoningContent") if kind in block), "text")


def _block_events(block: Json) -> Iterator[tuple[str, Json]]:
    parts: list[Json] = [{"text": delta} for delta in deltas(block.get("text", ""))]
    if use := block.get("toolUse"):
        yield "Start", {"start": {"toolUse": dropping(use, ("input",))}}
        parts = [{"toolUse": {"input": delta}} for delta in deltas(compact(use["input"]))]
    if reasoning := at(block, "reasoningContent", "reasoningText"):
        parts = [{"reasoningContent": {key: value}} for key, value in reasoning.items()]
    yield from (("Delta", {"delta": part}) for part in parts)
    yield "Stop", {}


class _OnBedrock(Dialect):
    """What all its APIs share. The path names the model and asks for a stream, and the errors are Amazon's."""

    name = "bedrock"
    foreign_models = re.compile(r"gpt-|o\d|claude-|gemini-")  # its own names begin with the vendor
    framing = streams.AWS_FRAMES
    other_model_calls = re.compile(r"/model/.+/(invoke|invoke-with-response-stream|count-tokens)$")

    def model(self, request: Request) -> str | None:
        found = re.search(r"/model/(.+)/[\w-]+$", request.path)
        return unquote(found[1]) if found else None

    def path_with_model(self, path: str, model: str) -> str:
        return re.sub(r"(?<=/model/).+(?=/[\w-]+$)", quote(model, safe=""), path)

    def wants_stream(self, request: Request) -> bool:
        return request.path.endswith("-stream")

    def error(self, failure: Failure) -> Response:
        status = 403 if failure.problem == "unauthorized" else failure.status
        usual = "InternalServerException" if status >= 500 else "ValidationException"
        name, message = _ERRORS.get(failure.problem) or _ERRORS.get(status, (usual, failure.phrase))
        body = {"message": failure.message or message}
        return json_response(status, body, (("x-amzn-ErrorType", name),))

    def is_last(self, name: str, payload: bytes) -> bool:
        return name == "metadata" or METRICS.encode() in self.framing.content(payload)

    def error_event(self, position: int) -> Event:
        return "throttlingException", self.error(Failure(429)).json


class Converse(_OnBedrock):
    conversation_path = re.compile(r"/model/.+/converse(-stream)?$")
    history = "messages"
    sampling = {"temperature": ("inferenceConfig", "temperature")}
    ignored_fields = frozenset({"requestMetadata"})

    def equivalent(self, body: Json) -> Json:
        ids = CallIds()

        def block(given: Json) -> Json:
            for key, rename in (("toolUse", ids.define), ("toolResult", ids.refer)):
                if isinstance(given.get(key), dict):
                    return {**given, key: rename(given[key], "toolUseId")}
            return given

        def content(blocks: Any) -> Any:
            if isinstance(blocks, list):
                blocks = [given for given in blocks if at(given, "cachePoint") is None]
            return results_in_order(each(blocks, block), lambda given: at(given, "toolResult", "toolUseId"))

        body = within(dropping(body, self.ignored_fields), "system", content)
        return within(body, "messages", lambda messages: each(messages, lambda m: within(m, "content", content)))

    def results(self, body: Json) -> Iterator[ToolResult]:
        for message in latest(body["messages"], self.is_models):
            for result in filter(None, (block.get("toolResult") for block in message["content"])):
                blocks = result.get("content")
                only_json = at(blocks, 0, "json") if at(blocks, 1) is None else None
                yield ToolResult(as_string(blocks) if only_json is None else only_json, result.get("toolUseId"))

    def tool_parts(self, item: Json) -> Iterator[ToolCall | Slot]:
        for n, block in enumerate(item["content"]):
            if use := block.get("toolUse"):
                yield ToolCall.of(use.get("name"), use.get("input"), use.get("toolUseId"))
            elif result := block.get("toolResult"):
                failed = result.get("status") == "error"
                yield Slot(("content", n, "toolResult"), "content", result.get("toolUseId"), failed=failed)

    def with_payload(self, content: Any, place: Place, payload: Any) -> Any:
        return with_value(content, place[:1], {"text" if isinstance(payload, str) else "json": payload})

    def as_error(self, holder: Json, slot: Slot, text: str, request: Request) -> Json:
        takes_status = "status" in holder or not _WITHOUT_STATUS.search(self.model(request) or "")
        return {**holder, "content": [{"text": text}], **({"status": "error"} if takes_status else {})}

    def gather(self, events: list[Event]) -> Json:
        whole: Json = {}
        blocks: list[Json] = []
        begun: dict[int, Json] = {}  # some gateways give every block the same index
        for name, event in events:
            if name in ("messageStop", "metadata"):
                extend(whole, dropping(event, ("p",)))  # "p" is padding
            elif part := event.get("start") or event.get("delta"):
                index = event["contentBlockIndex"]
                # Only some blocks have a start. Text and reasoning begin with a delta of their kind.
                if event.get("start") or index not in begun or _kind(begun[index]) != _kind(part):
                    begun[index] = {}
                    blocks.append(begun[index])
                block = begun[index]
                if "toolUse" in part:
                    extend(block.setdefault("toolUse", {}), part["toolUse"], "input")
                elif "reasoningContent" in part:
                    reasoning = block.setdefault("reasoningContent", {"reasoningText": {}})["reasoningText"]
                    extend(reasoning, part["reasoningContent"], "text", "signature")
                else:
                    extend(block, part, "text")
        for use in (block["toolUse"] for block in filter(_is_call, blocks)):
            parsed = parse_json(use.get("input") or "{}", as_written=True)
            use["input"] = use["input"] if parsed is None else parsed
        return {**whole, "output": {"message": {"role": "assistant", "content": blocks}}}

    def events(self, whole: Json, request: Request) -> Iterator[Event]:
        yield "messageStart", {"role": "assistant"}
        for index, block in enumerate(whole["output"]["message"]["content"]):
            for kind, fields in _block_events(block):
                yield f"contentBlock{kind}", {"contentBlockIndex": index, **fields}
        yield "messageStop", {"stopReason": whole["stopReason"]}
        yield "metadata", dropping(whole, ("output", "stopReason"))

    def read(self, whole: Json) -> Answer:
        blocks, usage = at(whole, "output", "message", "content") or [], whole.get("usage") or {}
        uses = (block["toolUse"] for block in filter(_is_call, blocks))
        calls = tuple(ToolCall.of(use.get("name"), use.get("input"), use.get("toolUseId")) for use in uses)
        return Answer(
            text="".join(block.get("text", "") for block in blocks),
            tool_calls=calls,
            finish=finish_of(whole.get("stopReason"), _FINISHES, calls),
            input_tokens=tokens(*map(usage.get, ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"))),
            output_tokens=tokens(usage.get("outputTokens")),
        )

    def reading(self, whole: Json, request: Json) -> Reading:
        return converse.read(whole, request)

    def write(self, whole: Json, answer: Answer) -> Json:
        content = spliced(
            at(whole, "output", "message", "content") or [],
            answer,
            text_of=lambda block: block.get("text"),
            is_call=_is_call,
            text_block=lambda _: {"text": answer.text},
            call_block=lambda _, c: {"toolUse": {"toolUseId": c.id, "name": c.name, "input": c.as_object}},
        )
        output = {"message": {"role": "assistant", "content": content}}
        return {**whole, "output": output, "stopReason": word_for(answer.finish, _FINISHES)}

    def blank(self, answer: Answer, id: str) -> Json:
        usage = {"inputTokens": answer.input_tokens, "outputTokens": answer.output_tokens}
        return {"usage": {**usage, "totalTokens": tokens(*usage.values())}, "metrics": {"latencyMs": 0}}


class _Invoked(_OnBedrock):
    """A vendor's dialect at /invoke. A stream wraps each of its events in base64."""

    conversation_path = re.compile(r"/model/.+/invoke(-with-response-stream)?$")
    first_equivalent = dict
    vendor: ClassVar[str]  # as its models' names have it

    def can_ask(self, model: str, request: Request) -> bool:
        return f"{self.vendor}." in model or model.startswith("arn:")

    def _chunks(self, pieces: list[Json], whole: Json) -> Iterator[Event]:
        answer = self.read(whole)
        counts = {"inputTokenCount": answer.input_tokens, "outputTokenCount": answer.output_tokens}
        last = {**pieces[-1], METRICS: {**counts, "invocationLatency": 0, "firstByteLatency": 0}}
        return (("chunk", {"bytes": b64encode(to_json(piece)).decode()}) for piece in [*pieces[:-1], last])

    def respond(self, answer: Answer, request: Request, id: str) -> Response:
        """LangChain reads a plain answer's tokens from its headers."""
        response = super().respond(answer, request, id)
        counts = {"Input": answer.input_tokens, "Output": answer.output_tokens}
        headers = ((f"X-Amzn-Bedrock-{side}-Token-Count", str(count)) for side, count in counts.items())
        return response if response.framing else response.but(headers=(*response.headers, *headers))


class InvokedClaude(_Invoked, AnthropicMessages):
    vendor = "anthropic"

    def converses(self, request: Request) -> bool:
        return super().converses(request) and "anthropic_version" in request.fields

    def is_last(self, name: str, payload: bytes) -> bool:
        return bool(at(parse_json(self.framing.content(payload)), "type") == "message_stop")

    def events(self, whole: Json, request: Request) -> Iterator[Event]:
        return self._chunks([data for _, data in super().events(whole, request)], whole)


class InvokedNova(_Invoked, Converse):
    """Amazon's own models take and give what Converse does."""

    vendor = "amazon"

    def converses(self, request: Request) -> bool:
        return super().converses(request) and ("schemaVersion" in request.fields or "amazon.nova" in request.path)

    def gather(self, events: list[Event]) -> Json:
        return super().gather([event for _, piece in events for event in piece.items() if isinstance(event[1], dict)])

    def events(self, whole: Json, request: Request) -> Iterator[Event]:
        return self._chunks([{name: data} for name, data in super().events(whole, request)], whole)


def _region(environ: Mapping[str, str]) -> str:
    return environ.get("AWS_DEFAULT_REGION") or environ.get("AWS_REGION", "")


class Bedrock(Provider):
    name = "bedrock"
    url = "https://bedrock-runtime.us-east-1.amazonaws.com"
    variables = {
        "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": "",
        "AWS_BEDROCK_RUNTIME_ENDPOINT": "",
        "BEDROCK_BASE_URL": "",
        "ANTHROPIC_BEDROCK_BASE_URL": "",
    }
    fallbacks = {"AWS_ENDPOINT_URL_BEDROCK_RUNTIME": "AWS_ENDPOINT_URL"}
    keys = ("AWS_SECRET_ACCESS_KEY", "AWS_BEARER_TOKEN_BEDROCK")
    dialects = (Converse(), InvokedClaude(), InvokedNova())
    signing_keys = ("AWS_SECRET_ACCESS_KEY",)
    key_files = ("~/.aws/credentials",)
    signs_host = True
    without_model = re.compile(r"^/guardrail")

    def serves(self, origin: str) -> bool:
        return bool(re.fullmatch(r"https://bedrock-runtime(-fips)?\.[a-z0-9-]+\.amazonaws\.com", origin))

    def regional_url(self, environ: Mapping[str, str]) -> str | None:
        fips = "-fips" if environ.get("AWS_USE_FIPS_ENDPOINT", "").lower() == "true" else ""
        region = _region(environ) or ("us-east-1" if fips else "")
        return f"https://bedrock-runtime{fips}.{region}.amazonaws.com" if re.fullmatch(r"[a-z0-9-]+", region) else None

    def dummy_keys(self, environ: Mapping[str, str]) -> dict[str, str]:
        # Other AWS services use these keys too. Dummies must not hide real keys that the agent gets in another way.
        ways = ("AWS_PROFILE", "AWS_ACCESS_KEY_ID", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_SHARED_CREDENTIALS_FILE")
        if not environ.keys().isdisjoint(ways):
            return {}
        region = _region(environ) or "us-east-1"
        keys = dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), DUMMY_KEY)
        return keys | {name: environ.get(name, region) for name in ("AWS_DEFAULT_REGION", "AWS_REGION")}
