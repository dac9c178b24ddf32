"""Builds OTLP JSON."""

import json
from itertools import count

START = 1_750_000_000 * 10**9
_numbers = count(1)


def typed(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [typed(each) for each in value]}}
    kind = {bool: "boolValue", int: "intValue", float: "doubleValue", str: "stringValue"}[type(value)]
    return {kind: str(value) if kind == "intValue" else value}


def pairs(attributes):
    return [{"key": key, "value": typed(value)} for key, value in attributes.items() if value is not None]


def span(attributes, *, trace=1, at=None, lasts=0.01, parent=None, events=(), error=None, **more):
    """Unless `at` gives its second, each span comes a second after the one that was built before it."""
    number = next(_numbers)
    start = START + int((number if at is None else at) * 10**9)
    return {
        "traceId": f"{trace:032x}",
        "spanId": f"{number:016x}",
        "parentSpanId": parent["spanId"] if parent else "",
        "name": "span",
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(start + int(lasts * 10**9)),
        "attributes": pairs(attributes),
        "events": [{"name": name, "attributes": pairs(each)} for name, each in events],
        "status": {} if error is None else {"code": 2, "message": error},
    } | more


def text(value):
    return value if value is None or isinstance(value, str) else json.dumps(value)


def tool(name, arguments, result, *, id=None, session=None, **options):
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": name,
        "gen_ai.tool.call.id": id,
        "gen_ai.conversation.id": session,
        "gen_ai.tool.call.arguments": text(arguments),
        "gen_ai.tool.call.result": text(result),
    }
    return span(attributes, **options)


def raised(kind, message):
    return {"error": message, "events": [("exception", {"exception.type": kind, "exception.message": message})]}


def chat(sent=(), received=(), **options):
    """`sent` are calls with their results, and `received` calls alone. A call is an id, a name and arguments."""

    def asking(id, name, arguments):
        return {"role": "assistant", "parts": [{"type": "tool_call", "id": id, "name": name, "arguments": arguments}]}

    history = []
    for *call, result in sent:
        answer = {"type": "tool_call_response", "id": call[0], "response": result}
        history += [asking(*call), {"role": "tool", "parts": [answer]}]
    messages = {"gen_ai.input.messages": text(history), "gen_ai.output.messages": text([asking(*x) for x in received])}
    return span({"gen_ai.operation.name": "chat", **messages}, **options)


def batch(*spans, service="shop", **scope):
    resource = {"attributes": pairs({"service.name": service})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": list(spans), **scope}]}]}


def lines(*batches):
    return "".join(json.dumps(each) + "\n" for each in batches)
