"""Holds a reading against the rest of its response, for services that bend the dialect which they copy."""

import re
from collections.abc import Iterator
from typing import Any

from retape.base.json_values import Json, at
from retape.protocols.dialects.dialect import Dialect
from retape.protocols.exchange import Response
from retape.protocols.readers import anthropic, converse, responses
from retape.protocols.readers.reading import NO_USAGE, Reading, Usage, objects, unknown_kind

_ABOUT_CALLS = re.compile(r"tool|call", re.I)
_HOLDS_CALLS = re.compile(r"(tool|function)_?(calls?|uses?)|executed_tools", re.I)
_USAGE = re.compile(rb'"usage(_?[mM]etadata)?"\s*:\s*\{\s*"')
_COUNTED_EARLY = "its stream went on after it last reported its tokens"


def with_every_event(reading: Reading, events: list[Json], request: Json) -> Reading:
    """Add the calls that a stream announced, and then overwrote by using their index again."""
    for each in _announced(events, request):
        names = {call.name for call in reading.every_call}
        reading = reading.but(
            calls=reading.calls + tuple(call for call in each.calls if call.name and call.name not in names),
            hosted=reading.hosted + tuple(call for call in each.hosted if call.name and call.name not in names),
        )
    return reading


def with_foreign_events(reading: Reading, events: list[Json], dialect: Dialect) -> Reading:
    """An event whose type speaks of a call may be one, in a dialect that has no such events."""
    if not dialect.name.startswith(("openai-chat", "anthropic")):
        return reading
    foreign = (event["type"] for event in events if _ABOUT_CALLS.search(str(event.get("type"))))
    if not reading.unread and (kind := next(foreign, None)):
        return reading.but(unread=unknown_kind("an event of the type", kind).why)
    return reading


def with_stray_calls(reading: Reading, whole: Json) -> Reading:
    """Calls at the top of an answer, where only Ollama has them."""
    stray = next((key for key, value in whole.items() if value and _HOLDS_CALLS.fullmatch(key)), None)
    if stray and not reading.unread and not {call.name for call in reading.every_call} >= _names_in(whole[stray]):
        return reading.but(unread=unknown_kind("the field", stray).why)
    return reading


def _names_in(calls: Any) -> set[str]:
    return {str(at(each, "function", "name") or at(each, "name")) for each in objects(calls) or [calls]}


def _announced(events: list[Json], request: Json) -> Iterator[Reading]:
    for event in events:
        kind = str(event.get("type"))
        if kind == "content_block_start" and str(at(event, "content_block", "type")).endswith("tool_use"):
            yield anthropic.read({"content": [event["content_block"]]}, request)
        elif kind == "response.output_item.done":
            tools = at(events[0], "response", "tools")
            yield responses.read({"output": [event["item"]], "tools": tools}, request)
        elif use := at(event, "start", "toolUse") or at(event, "contentBlockStart", "start", "toolUse"):
            yield converse.read({"output": {"message": {"content": [{"toolUse": use}]}}}, request)


def counted_to_the_end(reading: Reading, response: Response, dialect: Dialect) -> Reading:
    """A count that came before the last of the output is only a count so far."""
    if reading.uncounted or not reading.answer or not (framing := response.framing):
        return reading
    events = list(response.pieces())
    last = max((n for n, event in enumerate(events) if _USAGE.search(framing.payload(event))), default=None)
    if last is None or last == len(events) - 1:
        return reading
    so_far = dialect.answer(response.but(body=b"".join(events[: last + 1]), sizes=()))
    if so_far and (so_far.text, so_far.tool_calls) == (reading.answer.text, reading.answer.tool_calls):
        return reading
    return reading.but(usage=Usage(reading.usage.input), uncounted=_COUNTED_EARLY)


def with_plausible_tokens(reading: Reading) -> Reading:
    """Gateways that do not count fill in 0. An answer that says something took more than that."""
    spoke = reading.calls or (reading.answer and reading.answer.text)
    if spoke and reading.usage.output == 0:
        return reading.but(usage=Usage(reading.usage.input or None), uncounted=NO_USAGE)
    return reading
