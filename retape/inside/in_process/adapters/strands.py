"""Strands. The body of a decorated tool or a module's tool is its function, and that of any other is its `stream`."""

from __future__ import annotations

import asyncio
import inspect
from contextvars import ContextVar
from functools import wraps
from importlib import import_module
from json import dumps

from .. import calls
from ..bodies import BodyCall, standing_in
from ..changes import Changes
from . import seams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import AsyncIterator
    from typing import Any

_OWN = seams.OwnTools(
    "strands.",
    control_flow=(
        *(f"strands.{each}." for each in ("agent", "multiagent", "tools.structured_output")),
        *(f"strands.vended_tools.{each}." for each in ("stop", "graph", "swarm", "subagent", "handoff_to_user")),
    ),
    # These manage the agent's own context.
    others=("strands.vended_plugins.", "strands._context_manager.", "strands.background_tasks."),
)
_SET_BY_STRANDS = ("agent", "model", "messages", "system_prompt", "tool_config")
_running: ContextVar[_Call | None] = ContextVar("retape_strands_call", default=None)


class _AgentState(Changes):
    def read(self) -> dict[Any, Any]:
        return dict(self.state.get())

    def write(self, key: Any, value: Any) -> None:
        self.state.set(key, value)

    def remove(self, key: Any) -> None:
        self.state.delete(key)


class _InvocationState(Changes):
    def read(self) -> dict[Any, Any]:
        state = super().read()
        return {key: state[key] for key in state if key not in _SET_BY_STRANDS and not key.startswith("event_loop_")}


class _Call(BodyCall):
    def __init__(self, tool: Any, use: Any, invocation: Any, *, wraps_result: bool) -> None:
        """`wraps_result` says whether the tool must make a ToolResult itself."""
        self._agent, self._id, self._wraps_result = invocation.get("agent"), use.get("toolUseId"), wraps_result
        given, turn = use.get("input", {}), invocation.get("event_loop_cycle_id") or object()
        arguments = dict(given) if isinstance(given, dict) else {"input": given}
        watched: dict[str, Changes] = {"invocation": _InvocationState(invocation, turn)}
        if hasattr(self._agent, "state"):
            watched["state"] = _AgentState(self._agent.state, turn)
        raised = getattr(getattr(self._agent, "_interrupt_state", None), "interrupts", {}).values()
        if answers := {each.name: each.response for each in raised if f":{self._id}:" in each.id}:
            arguments["resumed_with"] = answers  # the user's, on which the result depends
        super().__init__(tool.tool_name, arguments, **watched)

    def steers(self, outcome: Any) -> bool:
        return isinstance(outcome, import_module("strands.interrupt").InterruptException)

    def stored(self, result: Any) -> Any:
        """A ToolResult is stored as its content, so that no fault strikes its status or its id."""
        if not (isinstance(result, dict) and "status" in result and isinstance(result.get("content"), list)):
            return result
        self.notes["result"] = {key: value for key, value in result.items() if key not in ("content", "toolUseId")}
        content = result["content"]
        if len(content) == 1 and isinstance(content[0], dict) and list(content[0]) in (["text"], ["json"]):
            ((self.notes["block"], content),) = content[0].items()
        return content

    def restored(self, stored: Any) -> Any:
        if "result" not in self.notes and not self._wraps_result:
            return stored
        if self.notes.get("block") == "json":
            stored = [{"json": stored}]
        elif "block" in self.notes or "result" not in self.notes or not isinstance(stored, list):
            stored = [{"text": stored if isinstance(stored, str) else dumps(stored, default=str)}]
        return {"toolUseId": self._id, "status": "success", **self.notes.get("result", {}), "content": stored}

    def redo(self, effects: Any) -> None:
        super().redo(effects)
        if "cancel" in effects:
            self._agent.cancel(**effects["cancel"])

    async def invoke_async(self, body: Any) -> Any:
        token = _running.set(self)
        try:
            return await super().invoke_async(body)
        finally:
            _running.reset(token)

    def cancelled(self, agent: Any, options: dict[str, Any]) -> None:
        if agent is self._agent:
            self.notes["cancel"] = options


def patch(module: Any) -> None:
    base, events = import_module("strands.types.tools").AgentTool, import_module("strands.types._events")
    interruption = import_module("strands.interrupt").InterruptException
    decorated = import_module("strands.tools.decorator").DecoratedFunctionTool
    from_module = import_module("strands.tools.tools").PythonAgentTool
    seams.expect(decorated, "__init__", "self, tool_name, tool_spec, tool_func")
    seams.expect(from_module, "__init__", "self, tool_name, tool_spec, tool_func")
    abstract, of_decorated, of_module = (
        seams.expect(each, "stream", "self, tool_use, invocation_state") for each in (base, decorated, from_module)
    )
    patched = {abstract}

    async def as_data(stream: Any) -> AsyncIterator[Any]:
        async for event in stream:
            if isinstance(event, events.ToolInterruptEvent):
                raise interruption(event.interrupts[0])
            if isinstance(event, events.ToolResultEvent):
                yield event.tool_result
                return
            yield event["tool_stream_event"]["data"] if isinstance(event, events.ToolStreamEvent) else event

    async def as_events(stream: Any, call: _Call) -> AsyncIterator[Any]:
        async for data in standing_in(as_data, lambda _: call)(stream):
            is_result = isinstance(data, dict) and {"toolUseId", "status", "content"} <= data.keys()
            yield events.ToolResultEvent(data) if is_result else data

    def patch_class(cls: Any) -> None:
        if (original := cls.stream) in patched:
            return

        @wraps(original)
        def stream(tool: Any, /, tool_use: Any, invocation_state: Any, **named: Any) -> Any:
            if not calls.is_active() or _OWN.let_run(tool.tool_name, type(tool), getattr(tool, "_tool_func", None)):
                return original(tool, tool_use, invocation_state, **named)
            call = _Call(tool, tool_use, invocation_state, wraps_result=original is not of_decorated)
            if original in (of_decorated, of_module):
                return original(_with_stand_in(tool, call), tool_use, invocation_state, **named)
            return as_events(original(tool, tool_use, invocation_state, **named), call)

        cls.stream = stream
        patched.add(stream)

    def cancel(original: Any, agent: Any, **options: Any) -> Any:
        if call := _running.get():
            call.cancelled(agent, options)
        return original(agent, **options)

    seams.each_subclass(base, patch_class)
    if hasattr(module.Agent, "cancel"):  # early versions have none
        seams.wrap(module.Agent, "cancel", "self", cancel)


def _with_stand_in(tool: Any, call: _Call) -> Any:
    """A copy of the tool for this one call."""
    function = tool._tool_func

    async def in_thread(*given: Any, **named: Any) -> Any:  # as Strands runs it
        result = await asyncio.to_thread(function, *given, **named)
        return await result if inspect.isawaitable(result) else result

    is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
    stand_in = standing_in(function if is_async else in_thread, lambda *given, **named: call)
    return seams.copy_with(tool, _tool_func=stand_in)
