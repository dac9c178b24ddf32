"""A sample's tools, as the function calls of its run."""

from collections.abc import Mapping
from copy import copy
from functools import cache, wraps
from importlib import import_module
from typing import Any

from inspect_ai.tool import ToolError
from inspect_ai.util import LimitExceededError, store
from pydantic_core import to_jsonable_python

from retape import inside
from retape.errors import RetapeError
from retape.harnesses.inspect_ai import samples
from retape.inside.in_process.adapters import seams

# Submitting, handing off and an agent used as a tool are the agent's own work, so they run in replay too.
_CONTROL_FLOW = ("inspect_ai.agent.", "inspect_ai.solver.")


@cache
def patch() -> None:
    try:
        seams.wrap(import_module("inspect_ai.model._call_tools"), "call_tool", "tools", _call_tool)
    except (ImportError, AttributeError, TypeError) as error:
        raise RetapeError(f"retape cannot see the tools of this version of Inspect ({error}). Upgrade it.") from error


async def _call_tool(original: Any, tools: list[Any], *given: Any, **named: Any) -> Any:
    if (sample := samples.current.get()) and inside.IN_PROCESS in sample.run.env:
        tools = [each if seams.defined_in(_CONTROL_FLOW, each.tool) else _recorded(each) for each in tools]
    return await original(tools, *given, **named)


def _recorded(definition: Any) -> Any:
    @wraps(definition.tool)
    async def tool(**arguments: Any) -> Any:
        return await _call_type()(definition.name, arguments).run_async(lambda: definition.tool(**arguments))

    recorded = copy(definition)
    recorded.tool = tool
    return recorded


def _stored() -> dict[str, Any]:
    return {key: to_jsonable_python(value, fallback=id, bytes_mode="base64") for key, value in store().items()}


@cache
def _call_type() -> Any:
    """Its base comes from the copy of `inside` that this process uses."""
    base: Any = inside.started().tool_calls("").Call

    class Call(base):  # type: ignore[misc]
        def __init__(self, name: str, arguments: Mapping[str, Any]) -> None:
            super().__init__(name, arguments)
            self._before = _stored()

        def failed(self, error: Exception) -> Any:
            raise error if isinstance(error, TimeoutError) else ToolError(str(error))

        def steers(self, outcome: Any) -> bool:
            return isinstance(outcome, LimitExceededError) or type(outcome).__name__ == "TerminateSampleError"

        def effects(self) -> Any:
            """Scorers read what tools leave in the sample's store."""
            before, now = self._before, _stored()
            changed = {key: store().get(key) for key in now if key not in before or before[key] != now[key]}
            deleted = sorted(before.keys() - now.keys())
            return {"set": changed, "delete": deleted} if changed or deleted else None

        def redo(self, effects: Any) -> None:
            for key, value in effects["set"].items():
                store().set(key, value)
            for key in store().keys() & set(effects["delete"]):
                store().delete(key)

    return Call
