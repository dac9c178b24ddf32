"""What is no conversation: a function call, an MCP call or plain HTTP."""

import re
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress

from retape.base.json_values import at, dropping
from retape.protocols import functions
from retape.protocols.exchange import Response
from retape.protocols.wire import bodies, streams
from retape.traces.trace import TracedMessage, TracedStep
from retape.viewer.model.steps import numbers
from retape.viewer.model.steps.messages import content_text
from retape.viewer.model.steps.parts import Part, part, size_of, text_of, without_pictures

_TEXTUAL = re.compile(r"^text/|(json|xml|urlencoded)\s*(;|$)", re.IGNORECASE)


def is_function(step: TracedStep) -> bool:
    return (step.upstream, step.method) == (functions.UPSTREAM, functions.METHOD)


def asked(step: TracedStep) -> Iterator[Part]:
    given = numbers.found_in(step.request, step.arguments) if step.tool else None
    if is_function(step) and isinstance(given, dict):
        arguments = (f"{name}={numbers.one_line(value)}" for name, value in given.items())
        yield part("call", "call", f"{step.tool}({', '.join(arguments)})")
    elif step.tool:
        yield part("call", f"calls {step.tool}", {} if given is None else given)
    elif step.request.body != "":
        yield part("call", "sent", body_text(step.request))


def received(step: TracedStep) -> Iterator[Part]:
    body = step.response.body
    if is_function(step) and step.failed and isinstance(error := at(body, "error"), dict):
        said = ": ".join(str(error[key]) for key in ("type", "message") if error.get(key))
        yield part("error", "raised", said or error)
    elif is_function(step) and step.status:
        yield part("result", "returned", body_text(step.response) or '""')
    elif step.operation and (result := numbers.found_in(step.response, step.operation.result)):
        content = at(result, "content")
        yield part(
            "error" if step.failed else "result",
            "failed" if step.failed else "returned",
            content_text(content or result),
        )
        if content and (rest := dropping(result, ("content", "isError"))):
            yield part("result", "with", rest)
    elif body != "":
        yield part("result", "received", body_text(step.response))


def body_text(message: TracedMessage) -> str:
    if not message.encoding:
        return text_of(numbers.body(message))
    kind = str(message.headers.get("content-type", "unknown type"))
    if kind.startswith("multipart/") and (fields := bodies.parse_multipart(kind, message.content)):
        return "\n\n".join(_field(headers, content) for headers, content in fields)
    if framing := streams.framing_of(kind):  # Bedrock's streams are JSON in binary frames
        events = Response(status=200, headers=(("Content-Type", kind),), body=message.content).pieces()
        return "\n".join(bodies.legible(framing.unwrapped(event)) for event in events)
    return _not_utf8(message.content, kind)


def _field(headers: dict[str, str], content: bytes) -> str:
    text = bodies.as_text(content)
    shown = _not_utf8(content, headers.get("content-type", "unknown type")) if text is None else text
    return f"{headers.get('content-disposition', '')}\n{shown}"


def _not_utf8(content: bytes, kind: str) -> str:
    """A picture, a text in the charset that its type names, or else the size. A byte that fits no text is escaped."""
    if without_pictures((base64 := b64encode(content).decode())[:100])[1]:
        return base64
    charset = re.search(r'charset="?([\w.:-]+)', kind, re.IGNORECASE)
    if charset or _TEXTUAL.search(kind):
        with suppress(LookupError, UnicodeError):
            text = content.decode(charset[1] if charset else "utf-8", "backslashreplace")
            if "\0" not in text:
                return text.encode(errors="backslashreplace").decode()
    return f"({size_of(base64)} of binary data, {kind})"
