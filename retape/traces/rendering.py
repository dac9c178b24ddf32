"""From a step as a run holds it, with bodies as bytes, to the step as a trace shows it."""

from base64 import b64encode
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import UNSET

from retape.base.json_values import at, parse_json, to_json
from retape.protocols.dialects.answers import Answer
from retape.protocols.dialects.dialect import error_in_stream
from retape.protocols.exchange import Message, grouped
from retape.protocols.readers.reading import Reading
from retape.protocols.wire import bodies
from retape.traces import spellings, step_diffs
from retape.traces.readings import Readings
from retape.traces.steps import Step
from retape.traces.trace import ModelCall, Timing, TracedMessage, TracedResponse, TracedStep

_MOST_SHARED = 16_000_000  # bytes


def traced(steps: Iterable[Step]) -> Iterator[TracedStep]:
    """A run's steps, in order. Output that a later step fetches again is shown once."""
    readings, messages = Readings(), _Messages()
    for step in steps:
        shown = _traced(step, readings.new_in(step))
        if step.kind == "llm":
            messages.share(shown.request.body)
        yield shown


class _Messages:
    """Each request of a conversation repeats the earlier messages and the tools. Memory needs them only once."""

    def __init__(self) -> None:
        self._by_json: dict[bytes, Any] = {}
        self._bytes = 0

    def share(self, body: Any) -> None:
        if self._bytes > _MOST_SHARED:
            self._by_json, self._bytes = {}, 0
        for items in body.values() if isinstance(body, dict) else ():
            if isinstance(items, list) and items and isinstance(items[0], dict):
                items[:] = map(self._shared, items)

    def _shared(self, item: Any) -> Any:
        if (json := to_json(item)) not in self._by_json:
            self._by_json[json] = item
            self._bytes += len(json)
        return self._by_json[json]


def _traced(step: Step, reading: Reading | None) -> TracedStep:
    """`reading` is what the step adds to the run's model output."""
    request, response = step.request, step.response
    times = (getattr(step, name) for name in Timing.__struct_fields__)
    shown = TracedStep(
        upstream=request.upstream,
        kind=step.kind,
        method=request.method,
        path=request.path,
        query=request.query,
        source=step.source,
        status=response.status or None,
        fault=step.fault,
        fault_detail=step.fault_detail or None,
        result_faults=list(step.result_faults) or UNSET,
        refusal=step.refusal or None,
        basis=step.basis or UNSET,
        timing=Timing(*(seconds and round(seconds, 4) for seconds in times)),
        request=TracedMessage(*_parts(request)),
        response=TracedResponse(*_parts(response), broken=response.broken),
        llm=_model_call(step, reading),
        unread=(reading and reading.unread) or UNSET,
        tool=step.protocol.tool,
        operation=step.protocol.operation(response),
    )
    if step.mismatches:
        shown.diff = step_diffs.of_miss(step.mismatches)
    elif step.unharmed and not step.cut:
        shown.diff = step_diffs.of_fault(step.protocol, step.unharmed, response) or UNSET
    if step.unharmed_request and (dialect := step.protocol.dialect):
        shown.result_diff = step_diffs.of_results(dialect, step.unharmed_request, request) or UNSET
    if reading and reading.uncounted not in ("", shown.why_uncounted):
        shown.uncounted = reading.uncounted
    return shown


def _model_call(step: Step, reading: Reading | None) -> ModelCall | None:
    asks, dialect = step.protocol.model_call, step.protocol.dialect
    if not reading or not (asks or reading.id or reading.awaits or reading.every_call or not reading.unread):
        return None
    answer = reading.answer or step.answer or Answer()
    temperature = dialect.sampling.get("temperature") if dialect else None
    asked_for, finish = dialect.model(step.request) if dialect else None, answer.finish
    if reading.finished and reading.every_call and finish in (None, "stop"):
        finish = "tool_calls" if reading.calls else "stop"
    return ModelCall(
        model=answer.model or asked_for,  # Bedrock's answers do not name the model
        text=answer.text,
        tool_calls=list(reading.calls),
        finish=finish,
        input_tokens=reading.usage.input,
        output_tokens=reading.usage.output,
        tool_results=dialect.tool_results(step.request) if dialect and asks else [],
        temperature=at(step.request.json, *temperature) if temperature else None,
        error=error_in_stream(step.response),
        dialect=dialect.name if dialect and asks else None,
        streamed=step.response.framing is not None or isinstance(step.response.json, list),
        hosted_calls=list(reading.hosted) or UNSET,
        awaits=reading.awaits or UNSET,
        completes=reading.id if reading.completes and reading.id and not asks else UNSET,
    )


def _parts(message: Message) -> tuple[dict[str, str | list[str]], Any, Any, Any]:
    """The message's headers, body, encoding and numbers."""
    headers = grouped(tuple((name.lower(), value) for name, value in message.headers))
    if message.json is not None:
        body = parse_json(message.body, as_written=True)
        return headers, body, UNSET, (body and spellings.of(message.body)) or UNSET
    if (text := bodies.as_text(message.body)) is not None:
        return headers, text, UNSET, UNSET
    return headers, b64encode(message.body).decode(), "base64", UNSET
