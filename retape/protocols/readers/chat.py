"""OpenAI's Chat Completions and legacy Completions, and Ollama's and Cohere's messages, which are like them."""

import re
from collections.abc import Iterator
from typing import Any

from retape.base.json_values import Json, at
from retape.protocols.readers.offers import always_searches
from retape.protocols.readers.reading import (
    CALL_NOT_SHOWN,
    Hosted,
    Part,
    Reading,
    Unread,
    Usage,
    call,
    in_any,
    objects,
    unknown_kind,
)

_ARGUMENTS = {"function": "arguments", "custom": "input"}  # by the kind of call
_TEXTS = ("text", "refusal", "thinking", "reference", "image_url")  # some services give `content` in parts
# Compatible services add fields of their own, such as `executed_tools`.
_MAY_HOLD_CALLS = re.compile(
    r"(?!(tool_calls|function_call|tool_call_id|tool_name|tool_plan)$).*(tool|call|function)", re.I
)


def read(whole: Json, request: Json) -> Reading:
    choices, usage = whole["choices"], usage_in(whole)
    if not choices:
        raise ValueError("not an answer")
    wanted = request["n"] if type(request.get("n")) is int else 1
    return Reading.of(
        _parts(choices, request),
        Usage.of(*(at(usage, f"{side}_tokens") for side in ("prompt", "completion", "total"))),
        finished=len(choices) >= wanted and all(at(choice, "finish_reason") for choice in choices),
        id=whole.get("id"),
    )


def usage_in(whole: Json) -> Any:
    return whole.get("usage") or at(whole, "x_groq", "usage")


def read_cohere(whole: Json) -> Reading:
    message, usage = whole["message"], cohere_usage(whole.get("usage"))
    if not isinstance(message, dict):
        raise ValueError("not an answer")
    return Reading.of(
        _in_message(message), usage, finished=whole.get("finish_reason") not in (None, "ERROR", "TIMEOUT")
    )


def cohere_usage(usage: Any) -> Usage:
    """`tokens` are all that the model read and wrote, and `billed_units` only some. Either may be written as 5.0."""
    counts = at(usage, "tokens") or at(usage, "billed_units")
    sides = (at(counts, f"{side}_tokens") for side in ("input", "output"))
    return Usage.of(*(int(count) if isinstance(count, float) else count for count in sides))


def read_ollama(whole: Json, request: Json) -> Reading:
    if whole.get("done_reason") in ("load", "unload"):
        return Reading()
    if not {"done", "message", "response"} & whole.keys():
        raise ValueError("not an answer")
    usage = Usage.of(whole.get("prompt_eval_count"), whole.get("eval_count"))
    messages = (whole.get("message") or {}, whole)  # /api/generate has its calls at the top
    return Reading.of(
        (part for each in messages for part in _in_message(each)), usage, finished=bool(whole.get("done"))
    )


def _parts(choices: list[Json], request: Json) -> Iterator[Part]:
    yield from in_any(map(_in_choice, choices))
    notes = (note for choice in choices for note in objects(at(choice, "message", "annotations")))
    # A search model always searches, and its answer shows no call.
    if always_searches(request) or any(note.get("type") == "url_citation" for note in notes):
        yield Hosted(call("web_search", aliases=["web_search_options"]))


def _in_choice(choice: Json) -> Iterator[Part]:
    parts = list(_in_message({} if "text" in choice and "message" not in choice else choice["message"]))
    yield from parts
    if choice.get("tool_calls") or (not parts and choice.get("finish_reason") in ("tool_calls", "function_call")):
        yield Unread(CALL_NOT_SHOWN)


def _in_message(message: Json) -> Iterator[Part]:
    for made in message.get("tool_calls") or []:
        kind = made.get("type") or ("custom" if made.get("custom") else "function")
        if kind in _ARGUMENTS:
            yield call(at(made, kind, "name"), at(made, kind, _ARGUMENTS[kind]), made.get("id"))
        elif name := at(made, "function", "name"):
            yield call(name, at(made, "function", "arguments"), made.get("id"), [kind])
        else:
            yield unknown_kind("a tool call of the type", kind)
    if legacy := message.get("function_call"):
        yield call(legacy.get("name"), legacy.get("arguments"))
    for block in objects(message.get("content")):
        if block.get("type") not in _TEXTS:
            yield unknown_kind("content of the type", block.get("type"))
    yield from (
        unknown_kind("the field", key) for key, value in message.items() if value and _MAY_HOLD_CALLS.match(key)
    )
