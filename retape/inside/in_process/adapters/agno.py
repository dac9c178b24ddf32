"""Agno. Its hooks, error handling and retry signals surround a function's `entrypoint`, so that is what is replaced."""

from __future__ import annotations

from .. import calls
from ..bodies import BodyCall, standing_in
from ..changes import Changes
from . import seams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Delegation, workflows, and what keeps Agno's own history and memory. Its knowledge bases are recorded.
_OWN = ("agent", "team", "workflow", "tools.workflow", "memory", "learn", "offload")
_STILL_RUN = tuple(f"agno.{each}" for each in _OWN)


class _Call(BodyCall):
    last_item_is_result = False  # Agno joins the items


class _Function:
    """The agent's own function, which parallel calls share, as one call sees it."""

    def __init__(self, function: Any, entrypoint: Any) -> None:
        # Agno's cache is on disk. It would hide calls from a recording, and keep the results of faults.
        vars(self).update(_function=function, entrypoint=entrypoint, cache_results=False)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._function, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._function, name, value)


def patch(module: Any) -> None:
    if not {"entrypoint", "cache_results", "_run_context"} <= {
        *module.Function.model_fields,
        *module.Function.__private_attributes__,
    }:
        raise TypeError("Function has other fields")

    def execute(original: Any, call: Any) -> Any:
        function = _intercept(call)
        try:
            return original(call)
        finally:
            vars(call)["function"] = function

    async def aexecute(original: Any, call: Any) -> Any:
        function = _intercept(call)
        try:
            return await original(call)
        finally:
            vars(call)["function"] = function

    seams.wrap(module.FunctionCall, "execute", "self", execute)
    seams.wrap(module.FunctionCall, "aexecute", "self", aexecute)


def _intercept(call: Any) -> Any:
    """Return the function that the call had."""
    function = call.function

    def call_of(*given: Any, **named: Any) -> _Call:
        context, watched = function._run_context, {}
        if context is not None and context.session_state is not None:
            watched["state"] = Changes(context.session_state, (context.run_id, len(context.messages or ())))
        return _Call(function.name, call.arguments or {}, **watched)

    if function.entrypoint is None or not calls.is_active():
        return function
    if not seams.defined_in(_STILL_RUN, function.entrypoint) or "knowledge" in function.name:
        vars(call)["function"] = _Function(function, standing_in(function.entrypoint, call_of))
    elif not _is_delegation(function):
        calls.unseen(function.name)
    return function


def _is_delegation(function: Any) -> bool:
    """It shares a module with the tools for history and memory, unless the team works from a task list."""
    return function.name.startswith("delegate_") or seams.defined_in(("agno.team._task_tools",), function.entrypoint)
