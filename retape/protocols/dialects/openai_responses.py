"""OpenAI Responses."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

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
    spliced,
    tokens,
)
from retape.protocols.dialects.dialect import Dialect
from retape.protocols.dialects.equivalence import CallIds, as_string, each, parsed_arguments, results_in_order, within
from retape.protocols.dialects.openai_chat import CANNOT_CHANGE_THE_ANSWER, CREATED, openai_error
from retape.protocols.exchange import Request, Response
from retape.protocols.failures import Failure
from retape.protocols.readers import responses
from retape.protocols.readers.reading import Reading

_FINISHES: dict[str, Finish] = {"completed": "stop", "max_output_tokens": "length", "content_filter": "refusal"}
_EMPTIED: dict[str, Json] = {"message": {"content": []}, "function_call": {"arguments": ""}}


def _text_of(item: Json) -> str | None:
    parts = item.get("content") or []
    return (
        "".join(part.get("text") or part.get("refusal") or "" for part in parts) if item["type"] == "message" else None
    )


def _is_call(item: Json) -> bool:
    return item.get("type") in ("function_call", "custom_tool_call")


def _call_in(item: Json) -> ToolCall:
    return ToolCall.of(item["name"], item.get("arguments", item.get("input")), item.get("call_id"))


def _identity(item: Any) -> tuple[Any, Any]:
    """Without `id`, which some services change from one event to the next."""
    return at(item, "type"), at(item, "call_id")


def _item_meant(event: Json, current: Json | None, items: list[Json]) -> Json | None:
    """The item that an event goes on with, if any. `current` is the latest at the event's index."""
    given, id = event.get("item"), event.get("item_id")
    if given is None:
        if not id or at(current, "id") == id:
            return current
        return next((item for item in reversed(items) if item.get("id") == id), current)
    if event.get("type") == "response.output_item.added":
        is_repeated = given.get("call_id") and _identity(current) == _identity(given)
        return current if is_repeated and at(current, "status") != "completed" else None
    fitting = [item for item in (current, *reversed(items)) if item and _identity(item) == _identity(given)]
    if given.get("call_id") and fitting:
        return fitting[0]
    # A call may get its `call_id` only when it is done.
    alike = current if _identity(current) == (given.get("type"), None) else None
    return next((item for item in fitting if item.get("id") and item["id"] == given.get("id")), alike)


def _left_out(items: list[Json], output: list[Json]) -> list[Json]:
    """The streamed items that the end does not repeat, as with some compatible services."""
    streamed, repeated = (Counter(at(item, "type") for item in each) for each in (items, output))
    known = [*map(_identity, output)]
    return [
        item
        for item in items
        if (kind := item.get("type")) != "reasoning"
        and streamed[kind] > repeated[kind]
        and _identity(item) not in known
    ]


def _item_events(item: Json) -> Iterator[tuple[str, Json]]:
    where = {"item_id": item.get("id")}
    emptied = _EMPTIED.get(item["type"], {})
    yield "output_item.added", {"item": item | emptied | ({"status": "in_progress"} if emptied else {})}
    if item["type"] == "function_call":
        yield from (("function_call_arguments.delta", {**where, "delta": d}) for d in deltas(item["arguments"]))
        yield "function_call_arguments.done", {**where, "name": item["name"], "arguments": item["arguments"]}
    for index, part in enumerate(item["content"] if item["type"] == "message" else []):
        kind, key = (part["type"], "refusal") if part["type"] == "refusal" else (part["type"], "text")
        inner: Json = {**where, "content_index": index}
        logprobs: Json = {"logprobs": []} if key == "text" else {}
        yield "content_part.added", {**inner, "part": {**part, key: ""}}
        yield from ((f"{kind}.delta", {**inner, "delta": delta, **logprobs}) for delta in deltas(part[key]))
        yield f"{kind}.done", {**inner, key: part[key], **logprobs}
        yield "content_part.done", {**inner, "part": part}
    yield "output_item.done", {"item": item}


class OpenAIResponses(Dialect):
    name = "openai-responses"
    conversation_path = re.compile(r"/responses$")
    history = "input"
    ignored_fields = CANNOT_CHANGE_THE_ANSWER
    sampling = {"temperature": ("temperature",)}
    textual_arguments = True
    keeps_history = True
    other_model_calls = re.compile(r"/responses/(input_tokens|compact)$")

    def converses(self, request: Request) -> bool:
        # A survey tool has /responses too.
        named = request.upstream == "openai" or "model" in request.fields
        return named and bool(self.conversation_path.search(request.path))

    def equivalent(self, body: Json) -> Json:
        ids = CallIds()

        def item(given: Json) -> Any:
            kind = str(given.get("type", "message"))
            if kind == "message":
                return within(dropping(given, ("type",)), "content", as_string)
            if kind.endswith("_call") and "call_id" in given:  # its `id` only names the same call again
                return parsed_arguments(ids.define(dropping(given, ("id",)), "call_id"))
            return within(ids.refer(given, "call_id"), "output", as_string)

        def call_of(given: Any) -> Any:
            return at(given, "call_id") if str(at(given, "type")).endswith("_output") else None

        def items(given: Any) -> Any:
            ordered, text = results_in_order(each(given, item), call_of), as_string(at(given, 0, "content"))
            return text if isinstance(text, str) and ordered == [{"role": "user", "content": text}] else ordered

        return within(dropping(body, self.ignored_fields), "input", items)

    def error(self, failure: Failure) -> Response:
        return openai_error(failure)

    def is_last(self, name: str, payload: bytes) -> bool:
        return bool(re.search(rb'"type":\s*"response\.(completed|incomplete|failed)"', payload))

    def error_event(self, position: int) -> Event:
        # Nested, as real traffic has it. Python's SDK would not raise at the flat form that the docs show.
        return "error", {"type": "error", "sequence_number": position, **self.error(Failure(503)).json}

    def results(self, body: Json) -> Iterator[ToolResult]:
        for item in latest(body["input"], self.is_models):
            if str(item.get("type")).endswith("_call_output"):
                yield ToolResult(as_string(item.get("output")), item.get("call_id"))

    def is_models(self, item: Json) -> bool:
        return _is_call(item) or super().is_models(item)

    def tool_parts(self, item: Json) -> Iterator[ToolCall | Slot]:
        if _is_call(item):
            yield _call_in(item)
        elif item.get("type") in ("function_call_output", "custom_tool_call_output"):
            yield Slot((), "output", item.get("call_id"))

    def gather(self, events: list[Event]) -> Json:
        whole: Json = {}
        items: list[Json] = []
        begun: dict[int, Json] = {}  # some compatible services give every item the same index
        for _, event in events:
            kind, index = event.get("type", ""), event.get("output_index", 0)
            whole = event.get("response", whole)
            item = _item_meant(event, begun.get(index), items)
            if kind.startswith("response.output_item."):
                if item is None:
                    items.append(item := {})
                item.clear()
                item.update(event["item"])
                begun[index] = item
            elif kind == "response.function_call_arguments.delta" and item:  # a resumed stream may lack it
                extend(item, {"arguments": event["delta"]}, "arguments")
            elif kind == "response.output_text.delta":
                if item is None or item.get("type") != "message":
                    items.append(item := {"type": "message"})
                    begun[index] = item
                item["content"] = [{"type": "output_text", "text": f"{_text_of(item)}{event['delta']}"}]
        output = whole.get("output")
        return {**whole, "output": output + _left_out(items, output) if output else items}

    def events(self, whole: Json, request: Request) -> Iterator[Event]:
        opening: Json = {**whole, "status": "in_progress", "incomplete_details": None, "output": [], "usage": None}
        events: list[tuple[str, Json]] = [(kind, {"response": opening}) for kind in ("created", "in_progress")]
        for index, item in enumerate(whole["output"]):
            events += [(kind, {"output_index": index, **fields}) for kind, fields in _item_events(item)]
        for number, (kind, fields) in enumerate([*events, (whole["status"], {"response": whole})]):
            yield f"response.{kind}", {"type": f"response.{kind}", "sequence_number": number, **fields}

    def read(self, whole: Json) -> Answer:
        output = whole.get("output") or []
        calls = tuple(map(_call_in, filter(_is_call, output)))
        word = at(whole, "incomplete_details", "reason") or whole.get("status")
        if any(at(item, "content", 0, "type") == "refusal" for item in output):
            word = "content_filter"
        return Answer(
            model=whole.get("model"),
            text="".join(_text_of(item) or "" for item in output),
            tool_calls=calls,
            finish=None if word in ("in_progress", "queued") else finish_of(word, _FINISHES, calls),
            input_tokens=tokens(at(whole, "usage", "input_tokens")),
            output_tokens=tokens(at(whole, "usage", "output_tokens")),
        )

    def reading(self, whole: Json, request: Json) -> Reading:
        return responses.read(whole, request)

    def write(self, whole: Json, answer: Answer) -> Json:
        cut = answer.finish == "length"
        status = "incomplete" if cut else "completed"
        part: Json = {"type": "output_text", "text": answer.text, "annotations": []}
        if answer.finish == "refusal":
            part = {"type": "refusal", "refusal": answer.text}
        message = {"type": "message", "id": str(whole.get("id")).replace("resp_", "msg_"), "role": "assistant"}

        def call_block(item: Json, call: ToolCall) -> Json:
            fresh = {"type": "function_call", "id": f"fc_{call.id}", "call_id": call.id, "status": status}
            return fresh | item | {"name": call.name, "input" if "input" in item else "arguments": call.as_text}

        output = spliced(
            whole["output"],
            answer,
            text_of=_text_of,
            is_call=_is_call,
            text_block=lambda item: message | item | {"status": status, "content": [part]},
            call_block=call_block,
        )
        details = {"reason": "max_output_tokens"} if cut else None
        return {**whole, "output": output, "status": status, "incomplete_details": details}

    def blank(self, answer: Answer, id: str) -> Json:
        usage = {"input_tokens": answer.input_tokens, "output_tokens": answer.output_tokens}
        details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
        return {
            "id": f"resp_{id}",
            "object": "response",
            "created_at": CREATED,
            "model": answer.model,
            "output": [],
            "error": None,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {**usage, **details, "total_tokens": tokens(*usage.values())},
        }
