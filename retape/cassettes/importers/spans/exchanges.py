"""From a call in a trace to the exchange that `--in-process` would have recorded."""

import json
from typing import Any

from retape.cassettes.importers.spans.calls import NULL, Call, Failure
from retape.cassettes.importers.spans.content import Limits, structure
from retape.inside.in_process.outcomes import JSON, RAISED, TEXT
from retape.protocols import functions
from retape.protocols.exchange import Exchange, Response


def flaw(call: Call, limits: Limits) -> str:
    """Why the call cannot be replayed. Empty if it can."""
    if not call.name:
        return "the tool's name was not captured"
    if found := limits.flaw(call.arguments, call.span):
        return f"its arguments were {found}"
    if not isinstance(structure(call.arguments), dict):
        return "its arguments were captured without their names"
    if call.has_effects:
        return "it returned an artifact or a `Command`, which cannot be rebuilt from a trace"
    if call.failure:
        return (found := limits.flaw(call.failure.message, call.span)) and f"its error was {found}"
    return (found := limits.flaw(call.result, call.span)) and f"its result was {found}"


def has_arguments(call: Call, limits: Limits) -> bool:
    return isinstance(structure(call.arguments), dict) and not limits.flaw(call.arguments, call.span)


def exchange(call: Call, run: str) -> Exchange:
    """Not yet scrubbed or identified. A flawed call gives what there is of it."""
    arguments = structure(call.arguments)
    request = functions.request_for(call.name, json.dumps({} if arguments is None else arguments))
    response = _raised(call.failure) if call.failure else _returned(structure(call.result))
    wait = max(0, call.end - call.start) // 10**6
    return Exchange(id="", at=call.start // 1000, request=request, response=response.but(wait=wait), run=run)


def _returned(result: Any) -> Response:
    result = None if result is NULL else result
    if isinstance(result, str):
        return Response(status=200, headers=(("Content-Type", TEXT),), body=result.encode(errors="replace"))
    return Response(status=200, headers=(("Content-Type", JSON),), body=_json(result))


def _raised(failure: Failure) -> Response:
    """With no class to raise, the agent gets a failed tool, as its framework reports one."""
    headers, message = [("Content-Type", JSON)], failure.message
    said: dict[str, Any] = {"message": message}
    if failure.kind:
        module, _, name = failure.kind.removeprefix("builtins.").rpartition(".")
        said = {"type": name, **said, "repr": f"{name}({message!r})", "arguments": [message], "fields": {}}
        if name == "ModelRetry":
            said["fields"] = {"message": message}
        raises = [f"{module}:{name}" if module else name, "Exception"]
        headers.append((functions.PYTHON, json.dumps({"raises": raises})))
    return Response(status=RAISED, headers=tuple(headers), body=_json({"error": said}))


def _json(value: Any) -> bytes:
    """Half of a surrogate pair becomes JSON's own escape for it."""
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace")
