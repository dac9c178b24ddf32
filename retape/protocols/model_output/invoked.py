"""Bedrock's /invoke, where each vendor's model answers in its own dialect."""

from retape.base.json_values import Json, at, dropping
from retape.protocols.dialects.answers import Answer, Event
from retape.protocols.dialects.dialect import Dialect
from retape.protocols.dialects.openai_chat import OpenAIChat
from retape.protocols.exchange import Request, Response
from retape.protocols.providers.anthropic import AnthropicMessages
from retape.protocols.providers.bedrock import Converse
from retape.protocols.readers import converse
from retape.protocols.readers.reading import NO_USAGE, Reading, Usage, call

_METRICS = "amazon-bedrock-invocationMetrics"
_TEXT = {"generation", "generations", "outputs", "outputText", "results", "completion", "completions", "text"}
_NO_OUTPUT_TOKENS = {"embedding", "embeddings", "embeddingsByType"}
_MEDIA = {"images", "artifacts"}


def read(request: Request, response: Response, pieces: list[Json]) -> Reading:
    """`pieces` are a stream's events, or the one object of a plain answer."""
    streamed, metrics = response.framing is not None, pieces[-1].get(_METRICS) or {}
    pieces = [dropping(piece, (_METRICS,)) for piece in pieces]
    keys = {key for piece in pieces for key, value in piece.items() if value is not None}
    if spoken := _dialect(pieces, keys):
        dialect, events = spoken
        whole = dialect.gather(events) if streamed else pieces[0]
        reading = dialect.reading(whole, request.fields).but(answer=dialect.read(whole))
    elif "tool_calls" in keys or "response_id" in keys or "event_type" in keys:  # Cohere's Command R
        lists = [piece.get("tool_calls") or at(piece, "response", "tool_calls") for piece in pieces]
        made: list[Json] = next(filter(None, reversed(lists)), [])
        parts = (call(each.get("name"), each.get("parameters")) for each in made)
        reading = Reading.of(parts, Usage(), finished=False, answer=Answer())
    elif keys & (_TEXT | _NO_OUTPUT_TOKENS | _MEDIA) and not {"tools", "toolConfig"} & request.fields.keys():
        reading = Reading.of([], Usage(), finished=False)
    else:
        return Reading.unknown("its model answers in a dialect that retape does not know")
    if reading.uncounted:
        usage = _billed(response, metrics)
        counted = usage.input is not None and (usage.output is not None or bool(keys & _NO_OUTPUT_TOKENS))
        reading = reading.but(usage=usage, uncounted="" if counted else NO_USAGE)
    return reading.but(finished=reading.finished or bool(metrics))


def _dialect(pieces: list[Json], keys: set[str]) -> tuple[Dialect, list[Event]] | None:
    if pieces[0].get("type") in ("message", "message_start") or isinstance(pieces[0].get("content"), list):
        return AnthropicMessages(), [("", piece) for piece in pieces]
    if at(pieces[0], "output", "message") or keys & {"messageStart", "contentBlockStart", "contentBlockDelta"}:
        return Converse(), [event for piece in pieces for event in piece.items() if isinstance(event[1], dict)]
    if "choices" in keys:
        return OpenAIChat(), [
            ("", {**each, "choices": list(map(_as_delta, each.get("choices") or []))}) for each in pieces
        ]
    return None


def _as_delta(choice: Json) -> Json:
    """Mistral's models stream each piece as a `message`."""
    return {
        "delta": choice.get("message"),
        "finish_reason": choice.get("stop_reason"),
        **dropping(choice, ("message",)),
    }


def _billed(response: Response, metrics: Json) -> Usage:
    """Bedrock's own count, from a stream's last event or else from the headers."""
    sides = {
        "input": "input",
        "output": "output",
        "cacheReadInput": "cache-read-input",
        "cacheWriteInput": "cache-write-input",
    }
    headers = {f"{key}TokenCount": response.header(f"x-amzn-bedrock-{name}-token-count") for key, name in sides.items()}
    counts = metrics or {key: int(value) for key, value in headers.items() if value.isdecimal()}
    return Usage.of(converse.input_tokens(counts, "inputTokenCount"), counts.get("outputTokenCount"))
