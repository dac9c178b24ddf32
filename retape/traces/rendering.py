"""From a step as a run holds it, with bodies as bytes, to the step as a trace shows it."""

from base64 import b64encode
from typing import Any

from msgspec import UNSET

from retape.base.json_values import at, parse_json
from retape.protocols.dialects.answers import Answer
from retape.protocols.dialects.dialect import error_in_stream
from retape.protocols.exchange import Message, grouped
from retape.protocols.wire import bodies
from retape.traces.steps import Step
from retape.traces.trace import ModelCall, Timing, TracedMessage, TracedResponse, TracedStep


def traced(step: Step) -> TracedStep:
    request, response = step.request, step.response
    times = (getattr(step, name) for name in Timing.__struct_fields__)
    return TracedStep(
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
        llm=_model_call(step),
        tool=step.protocol.tool,
        operation=step.protocol.operation(response),
    )


def _model_call(step: Step) -> ModelCall | None:
    if not (dialect := step.protocol.dialect) or not step.protocol.model_call:
        return None
    answer, temperature = step.answer or Answer(), dialect.sampling.get("temperature")
    return ModelCall(
        model=answer.model or dialect.model(step.request),  # Bedrock's answers do not name the model
        text=answer.text,
        tool_calls=list(answer.tool_calls),
        finish=answer.finish,
        input_tokens=answer.input_tokens,
        output_tokens=answer.output_tokens,
        tool_results=dialect.tool_results(step.request),
        temperature=at(step.request.json, *temperature) if temperature else None,
        error=error_in_stream(step.response),
        dialect=dialect.name,
        streamed=step.response.framing is not None or isinstance(step.response.json, list),
    )


def _parts(message: Message) -> tuple[dict[str, str | list[str]], Any, Any]:
    """The message's headers, body and encoding."""
    headers = grouped(tuple((name.lower(), value) for name, value in message.headers))
    if message.json is not None:
        return headers, parse_json(message.body, as_written=True), UNSET
    if (text := bodies.as_text(message.body)) is not None:
        return headers, text, UNSET
    return headers, b64encode(message.body).decode(), "base64"
