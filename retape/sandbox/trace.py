"""A run as JSON: what happened, step by step."""

from base64 import b64encode
from typing import Any

from retape.protocols import bodies
from retape.protocols.exchange import Message, grouped
from retape.sandbox.steps import Step

FORMAT = 1


def step_as_json(step: Step) -> dict[str, Any]:
    request, response = step.request, step.response
    return {
        "upstream": request.upstream,
        "kind": step.kind,
        "method": request.method,
        "path": request.path,
        "query": request.query,
        "source": step.source,
        "status": response.status or None,
        "fault": step.fault,
        "fault_detail": step.fault_detail or None,
        "timing": {name: round(getattr(step, name), 4) for name in ("started", "seconds", "latency")},
        "request": _as_json(request),
        "response": _as_json(response) | {"broken": response.broken},
    }


def _as_json(message: Message) -> dict[str, Any]:
    headers = grouped(tuple((name.lower(), value) for name, value in message.headers))
    if message.json is not None:
        return {"headers": headers, "body": bodies.parse_json(message.body, as_written=True)}
    if (text := bodies.as_text(message.body)) is not None:
        return {"headers": headers, "body": text}
    return {"headers": headers, "body": b64encode(message.body).decode(), "encoding": "base64"}
