"""The call that a tool's span stands for, in each form that instrumentations write."""

from collections.abc import Iterator
from typing import Any

from retape.base.json_values import at
from retape.cassettes.importers.spans import messages
from retape.cassettes.importers.spans.calls import CONTROL_FLOW, Call, Failure, is_control_flow
from retape.cassettes.importers.spans.content import structure
from retape.cassettes.importers.spans.otlp import Span

_NAMES = ("gen_ai.tool.name", "tool.name", "traceloop.entity.name")
_IDS = ("gen_ai.tool.call.id", "tool.id", "tool_call.id")
_ADK_ARGUMENTS, _ADK_RESULT = "gcp.vertex.agent.tool_call_args", "gcp.vertex.agent.tool_response"
_ARGUMENTS = ("gen_ai.tool.call.arguments", "tool_arguments", _ADK_ARGUMENTS, "input.value", "traceloop.entity.input")
_RESULTS = ("gen_ai.tool.call.result", "tool_response", _ADK_RESULT, "output.value", "traceloop.entity.output")
_PAUSES = ("GraphInterrupt", "NodeInterrupt", "ParentCommand", "CallDeferred", "ApprovalRequired", "InterruptException")
_STOPS = ("CancelledError", "KeyboardInterrupt", "GeneratorExit")
_RETRY_ADVICE = "\n\nFix the errors and try again."


def is_tool(span: Span) -> bool:
    if span.first("gen_ai.tool.name", "tool.name") == "(merged tools)":  # ADK's sum of calls that have their own spans
        return False
    if span.text("openinference.span.kind", "traceloop.span.kind").lower() == "tool":
        return True
    operation = span.text("gen_ai.operation.name")
    return operation == "execute_tool" or (not operation and "gen_ai.tool.name" in span.attributes)


def call_of(span: Span) -> Call:
    name = span.text(*_NAMES) or span.name.removeprefix("execute_tool ")
    call = Call(span, name, span.start, span.end, span.text(*_IDS), span.first(*_ARGUMENTS), span.first(*_RESULTS))
    call.failure = _raised(span)
    for read in (_from_events, _strands, _adk, _openllmetry, _langchain, _pydantic_ai, _failed):
        read(call)
    if is_control_flow(name) or (call.failure and call.failure.kind.endswith(_PAUSES)):
        call.left_out = CONTROL_FLOW
    elif call.failure and call.failure.kind.endswith(_STOPS):  # it never had an outcome
        call.failure = call.result = None
    return call


def parameters(span: Span) -> Iterator[tuple[str, dict[str, Any]]]:
    """The tool's name and the JSON Schemas of its parameters, if its span has them."""
    if isinstance(schemas := at(structure(span.first("tool.parameters")), "properties"), dict):
        yield span.text(*_NAMES), schemas


def _raised(span: Span) -> Failure | None:
    """A tool that succeeded may have noted an exception that it caught."""
    if span.error is None and not span.first("error.type"):
        return None
    raised = [each.attributes for each in span.events if each.name == "exception"]
    if raised and (message := raised[-1].get("exception.message")) is not None:
        return Failure(str(message), str(raised[-1].get("exception.type", "")))
    return None


def _from_events(call: Call) -> None:
    for event in call.span.events:
        if event.name == "gen_ai.tool.message" and call.arguments is None:  # so Strands names its input
            call.arguments = event.attributes.get("content")
        elif event.name == "gen_ai.choice" and call.result is None:
            call.result = event.attributes.get("message")
        for name in ("gen_ai.input.messages", "gen_ai.output.messages"):
            part = at(structure(event.attributes.get(name, call.span.first(name))), 0, "parts", 0)
            call.arguments = at(part, "arguments") if call.arguments is None else call.arguments
            call.result = at(part, "response") if call.result is None else call.result


def _strands(call: Call) -> None:
    if "strands" in call.span.scope + call.span.text("gen_ai.system", "gen_ai.provider.name"):
        blocks, call.result = call.result, messages.of_blocks(call.result)
        if call.result is blocks and isinstance(several := structure(blocks), list):  # so the tool built them itself
            call.result = {"status": "success", "content": several}


def _adk(call: Call) -> None:
    span = call.span
    if "gcp.vertex.agent" in span.scope or span.first(_ADK_ARGUMENTS, _ADK_RESULT):
        if span.first(_ADK_ARGUMENTS) == span.first(_ADK_RESULT) == "{}":  # its way to leave content out
            call.arguments = call.result = None
        call.id = "" if call.id == "<not specified>" else call.id
        if call.result is not None:
            call.result = messages.of_adk(call.result)


def _openllmetry(call: Call) -> None:
    if "traceloop.span.kind" not in call.span.attributes:
        return
    match given := structure(call.arguments):
        case {"input_str": text}:  # from LangChain's callback
            call.arguments = text if given.get("inputs") is None else given["inputs"]
            call.id = call.id or str(at(given, "kwargs", "tool_call_id") or "")
            if isinstance(told := structure(call.result), dict) and "output" in told:
                call.result = told["output"]
        case {"args": list(unnamed), "kwargs": dict(named)}:  # from its decorator, which writes a result as JSON
            call.arguments = [*unnamed, named] if unnamed else named
            if isinstance(call.result, str) and call.result.startswith('"'):
                decoded = structure(f"[{call.result}]")
                call.result = decoded[0] if isinstance(decoded, list) else decoded


def _langchain(call: Call) -> None:
    """Its callbacks get the message that is made of the result."""
    match structure(call.result):
        case (
            {"type": "tool", "data": {"content": content} as message}
            | {"lc": 1, "id": [*_, "ToolMessage"], "kwargs": {"content": content} as message}
            | ({"type": "tool", "tool_call_id": _, "content": content} as message)
        ):
            call.id, call.result = call.id or str(message.get("tool_call_id") or ""), content
            if message.get("status") == "error":
                call.failure = call.failure or Failure(str(content))
            elif message.get("artifact") is not None:
                call.has_effects = True
        case {"goto": _, "update": _}:
            call.has_effects = True
        case str(text) if text.startswith("Command("):
            call.has_effects = True
        case str(text) if text.startswith("content=") and "tool_call_id=" in text:
            call.result = None  # only an object's `repr`


def _pydantic_ai(call: Call) -> None:
    span = call.span
    if span.first("pydantic_ai.tool.deferral.name") or span.text("logfire.msg").startswith("running output function"):
        call.left_out = CONTROL_FLOW
    elif call.failure and call.failure.kind.endswith(".ToolRetryError"):
        message = call.result if isinstance(call.result, str) else call.failure.message
        call.failure = Failure(message.removesuffix(_RETRY_ADVICE), "pydantic_ai.exceptions.ModelRetry")
    elif call.failure and call.failure.kind.endswith(".ToolFailedError"):
        call.failure = Failure(call.failure.message)


def _failed(call: Call) -> None:
    """A span may say that the tool failed, and name no exception."""
    span = call.span
    says_so = (
        span.error is not None or span.first("error.type") or span.text("gen_ai.tool.status", "tool.status") == "error"
    )
    if call.failure or not says_so:
        return
    if "gcp.vertex.agent" in span.scope and isinstance(structure(call.result), dict):  # it returned its error
        return
    message = call.result if isinstance(call.result, str) else span.error
    kind = span.text("error.type")
    call.result = None
    if message and message != kind:
        call.failure = Failure(message, kind if kind.endswith(("Error", "Exception")) else "")
