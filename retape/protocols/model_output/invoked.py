"""Bedrock's /invoke, where each vendor's model answers in its own dialect."""

from retape.base.json_values import Json, at, dropping
from retape.protocols.dialects.answers import Answer
from retape.protocols.dialects.dialect import Dialect
from retape.protocols.dialects.equivalence import each, within
from retape.protocols.dialects.openai_chat import OpenAIChat
from retape.protocols.exchange import Request, Response
from retape.protocols.providers.bedrock import METRICS, InvokedClaude, InvokedNova
from retape.protocols.readers import converse
from retape.protocols.readers.reading import NO_USAGE, Reading, Usage, call

_TEXT = {"generation", "generations", "outputs", "outputText", "results", "completion", "completions", "text"}
_NO_OUTPUT_TOKENS = {"embedding", "embeddings", "embeddingsByType"}
_MEDIA = {"images", "artifacts"}


def read(request: Request, response: Response, pieces: list[Json]) -> Reading:
    """`pieces` are a stream's events, or the one object of a plain answer."""
    streamed, metrics = response.framing is not None, pieces[-1].get(METRICS) or {}
    pieces = [dropping(piece, (METRICS,)) for piece in pieces]
    keys = {key for piece in pieces for key, value in piece.items() if value is not None}
    if dialect := _dialect(pieces, keys):
        whole = dialect.gather([("", _with_deltas(piece)) for piece in pieces]) if streamed else pieces[0]
        reading = dialect.reading(whole, request.fields).but(answer=dialect.read(whole))
    elif "tool_calls" in keys or "response_id" in keys or "event_type" in keys:  # Cohere's Command R
        lists = [piece.get("tool_calls") or at(piece, "response", "tool_calls") for piece in pieces]
        made: list[Json] = next(filter(None, reversed(lists)), [])
        parts = (call(one.get("name"), one.get("parameters")) for one in made)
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


def _dialect(pieces: list[Json], keys: set[str]) -> Dialect | None:
    """Go by the answer, because a request may name its model by an ARN that says nothing of it."""
    if pieces[0].get("type") in ("message", "message_start") or isinstance(pieces[0].get("content"), list):
        return InvokedClaude()
    if at(pieces[0], "output", "message") or keys & {"messageStart", "contentBlockStart", "contentBlockDelta"}:
        return InvokedNova()
    return OpenAIChat() if "choices" in keys else None


def _with_deltas(piece: Json) -> Json:
    return within(piece, "choices", lambda choices: each(choices, _as_delta))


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
