"""Finds a model's output in any exchange, and hands it to its reader. What no reader takes is unknown."""

import re
from urllib.parse import unquote

from retape.base.json_values import Json, at, parse_json
from retape.protocols.dialects.answers import UNEXPECTED_SHAPE, tokens
from retape.protocols.dialects.dialect import Dialect, error_in_stream
from retape.protocols.dialects.openai_chat import OpenAIChat
from retape.protocols.dialects.openai_responses import OpenAIResponses
from retape.protocols.endings import ended_badly
from retape.protocols.exchange import Request, Response
from retape.protocols.model_output import cross_checks, invoked, unknown_apis
from retape.protocols.protocol import Protocol
from retape.protocols.readers import assistants, batches, chat, interactions
from retape.protocols.readers.reading import MISSHAPEN, NO_USAGE, USAGE_NOT_ASKED_FOR, Reading, Usage, call, objects

_FREE = re.compile(r"(/moderations|/count[-_]tokens(:rawPredict)?|/input_tokens|:countTokens)$")
_INPUT_ONLY = re.compile(r"(/embed(dings)?|/rerank|[eE]mbedContents?|embedding[^/]*:predict)$")
_WITHOUT_TOOLS = re.compile(r"/(audio/\w+|images/\w+|responses/compact)$")
_INVOKE = re.compile(r"/model/.+/invoke(-with-response-stream)?$")
# Where output is fetched later. Tools have such paths too, so the answer must be of the right kind as well.
_STORED = re.compile(r"/(responses|chat/completions)/[^/]+(/cancel)?$")
_ASSISTANT = re.compile(r"/threads/([^/]+/)?runs(/|$)")
_INTERACTION = re.compile(r"/v1\w*/(.+/)?interactions(/[^/]+(/cancel)?)?$")
_BATCH = re.compile(r"(/batches(/[^/]+(/cancel)?)?|:batchGenerateContent)$")
_RESULTS = re.compile(r"/(?:files|batches)/([^/:]+)(?:/content|/results|:download)$")


def read(request: Request, response: Response, protocol: Protocol) -> Reading | None:
    """None if no model had a part in this exchange."""
    if request.method == "CONNECT":
        return unknown_apis.tunnel(request)
    if protocol.names_calls:
        return None
    if response.status >= 300:
        return Reading(finished=False) if protocol.model_call else None
    try:
        dialect = protocol.dialect if protocol.model_call else None
        reading = _asked(request, response, dialect) if dialect else _fetched(request, response)
    except UNEXPECTED_SHAPE:
        reading = Reading.unknown(_why_unfinished(response) if response.broken else MISSHAPEN)
        return reading if protocol.kind == "llm" else unknown_apis.suspect(request, response)
    return _checked(reading, request, response) if reading else unknown_apis.suspect(request, response)


def _asked(request: Request, response: Response, dialect: Dialect) -> Reading:
    if _FREE.search(request.path):
        return Reading()
    if _INPUT_ONLY.search(request.path) or _WITHOUT_TOOLS.search(request.path):
        return _tokens_only(request, response)
    if _INVOKE.search(request.path):
        reading = invoked.read(request, response, _pieces(response))
        return cross_checks.with_every_event(reading, _events(response), request.fields)
    return _in_dialect(request, response, dialect)


def _in_dialect(request: Request, response: Response, dialect: Dialect) -> Reading:
    if (whole := dialect.whole(response)) is None:
        raise ValueError("not JSON")
    reading, answer = dialect.reading(whole, request.fields), dialect.answer(response)
    # A plug-in's dialect may find calls that the one it is built on does not.
    names = {each.name for each in reading.every_call}
    own = (
        (call(each.name, each.arguments, each.id) for each in answer.tool_calls if each.name not in names)
        if answer
        else ()
    )
    reading = reading.but(calls=(*reading.calls, *(each for each in own if each.name)), answer=answer)
    reading = cross_checks.with_every_event(reading, events := _events(response), request.fields)
    reading = cross_checks.with_stray_calls(cross_checks.with_foreign_events(reading, events, dialect), whole)
    return cross_checks.counted_to_the_end(reading, response, dialect)


def _tokens_only(request: Request, response: Response) -> Reading:
    last = (_pieces(response) or [{}])[-1]
    usage = last.get("usage") or last.get("usageMetadata") or last
    keys = ("prompt_tokens", "input_tokens", "promptTokenCount", "prompt_eval_count", "total_tokens")
    asked = next((usage[key] for key in keys if usage.get(key) is not None), None)
    if each := [at(one, "embeddings", "statistics", "token_count") for one in objects(last.get("predictions"))]:
        asked = None if None in each else tokens(*each)  # Vertex counts each text
    if _INPUT_ONLY.search(request.path):
        counts = Usage.of(chat.cohere_usage(last.get("meta")).input if asked is None else asked, None)
        return Reading(usage=counts, uncounted=NO_USAGE if counts.input is None else "")
    return Reading.of([], Usage.of(asked, usage.get("output_tokens"), usage.get("total_tokens")))


def _fetched(request: Request, response: Response) -> Reading | None:
    path, streamed = request.path, response.framing is not None
    if request.method not in ("GET", "POST"):
        return None
    if found := _RESULTS.search(path):
        lines = (parse_json(line, as_written=True) for line in response.body.splitlines() if line.strip())
        results = batches.read_results([each if isinstance(each, dict) else {} for each in lines], unquote(found[1]))
        return results and results.but(finished=not response.broken)
    if _STORED.search(path) and (pieces := _pieces(response)):
        if at(pieces[0], "object") == "response" or str(pieces[0].get("type")).startswith("response."):
            return _in_dialect(request, response, OpenAIResponses())
        if at(pieces[0], "object") == "chat.completion":
            return _in_dialect(request, response, OpenAIChat())
    if _ASSISTANT.search(path):
        return assistants.read(_pieces(response), streamed=streamed)
    if _INTERACTION.search(path) and (pieces := _pieces(response)):
        return interactions.read(pieces, streamed=streamed)
    if _BATCH.search(path):
        return batches.read_job(response.fields, starts=request.method == "POST" and "cancel" not in path)
    return None


def _pieces(response: Response) -> list[Json]:
    """A stream's events, or the one object of a plain answer."""
    framing = response.framing
    payloads = [framing.unwrapped(event) for event in response.pieces()] if framing else [response.body]
    return [piece for each in payloads if isinstance(piece := parse_json(each, as_written=True), dict)]


def _events(response: Response) -> list[Json]:
    return _pieces(response) if response.framing else []


def _checked(reading: Reading, request: Request, response: Response) -> Reading:
    """The reading, with what the way in which the response came leaves unknown."""
    if reading.answer and not reading.answer.well_formed:
        reading = reading.but(answer=None)
    is_stream = response.framing is not None or isinstance(response.json, list)
    payloads = [response.framing.unwrapped(event).strip() for event in response.pieces()] if response.framing else []
    # Some services that copy Chat Completions end a stream without giving a reason.
    is_done = b"[DONE]" in payloads and request.path.endswith("/completions")
    if is_stream:
        failed = ended_badly(response, model_call=True) or error_in_stream(response)
        finished = not failed and (reading.finished or is_done)
    else:
        finished = reading.finished or not (reading.awaits or response.broken)
    if not finished and not reading.awaits:
        why = _why_unfinished(response)
        return reading.but(finished=False, usage=Usage(reading.usage.input), unread=why, uncounted=why)
    if finished and any(each not in (b"", b"[DONE]") and parse_json(each) is None for each in payloads):
        reading = reading.but(unread=reading.unread or "its stream has an event that is not JSON")
    if is_done and reading.uncounted == NO_USAGE:
        reading = reading.but(uncounted=USAGE_NOT_ASKED_FOR)
    return cross_checks.with_plausible_tokens(reading).but(finished=finished)


def _why_unfinished(response: Response) -> str:
    if not response.status:
        return "the connection ended before any answer came"
    error = error_in_stream(response)
    return f"its stream ended in an error: {error[:200]}" if error else "its answer was left unfinished"
