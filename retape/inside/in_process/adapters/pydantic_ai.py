"""pydantic-ai. A call passes down through toolsets that wrap each other, and the innermost one is intercepted."""

from __future__ import annotations

from contextvars import ContextVar
from functools import partial
from importlib import import_module

from .. import calls
from . import seams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# A tool that uses one of these methods of its context steers the run.
_STEERING = ("enqueue", "submit_output", "cancel", "load_capability", "unload_capability", "request_compaction")
_current: ContextVar[_Call | None] = ContextVar("retape_pydantic_ai", default=None)


class _Call(calls.Call):
    """Its name is the one that the model used. A toolset further down may know the tool without its prefix."""

    arrived = steered = False

    def failed(self, error: Exception) -> Any:
        raise import_module("pydantic_ai").ToolFailed(str(error))

    def steers(self, outcome: Any) -> bool:
        return self.steered

    async def intercept(self, body: Any, arguments: Any, *rest: Any) -> Any:
        self.arguments, self.arrived = arguments, True
        return await self.run_async(lambda: body(arguments, *rest))


def patch(module: Any) -> None:
    toolsets = import_module("pydantic_ai.toolsets")
    for cls in (toolsets.AbstractToolset, toolsets.FunctionToolset):
        seams.expect(cls, "call_tool", "self, name, tool_args, ctx, tool")
    seams.expect(import_module("pydantic_ai.toolsets.function"), "FunctionToolsetTool", "")
    seams.expect(module, "ToolFailed", "message")

    def patch_toolset(cls: Any) -> None:
        is_builtin = cls.call_tool.__module__.startswith("pydantic_ai.")
        if cls is toolsets.FunctionToolset:
            kind = _call_function
        elif issubclass(cls, (toolsets.WrapperToolset, toolsets.CombinedToolset, toolsets.FunctionToolset)):
            kind = _pass_on if is_builtin else _pass_on_or_announce
        else:  # the rest of its own toolsets are control flow, such as the one for output
            kind = _pass_on if is_builtin and cls.call_tool.__module__ != "pydantic_ai.mcp" else _call_toolset
        seams.wrap_own(cls, "call_tool", partial(_call_tool, kind), is_async=True)

    seams.each_subclass(toolsets.AbstractToolset, patch_toolset)
    for name in _STEERING:
        seams.wrap_own(module.RunContext, name, _steer)


async def _call_tool(kind: Any, method: Any, toolset: Any, name: str, tool_args: Any, ctx: Any, tool: Any) -> Any:
    if not calls.is_active():
        return await method(name, tool_args, ctx, tool)
    call = _current.get()
    if call is None or call.arrived:  # a tool that still runs may start an agent of its own
        call = _Call(name, tool_args)
    token = _current.set(call)
    try:
        return await kind(call, partial(method, name), tool_args, ctx, tool)
    finally:
        _current.reset(token)


async def _call_function(call: _Call, method: Any, tool_args: Any, ctx: Any, tool: Any) -> Any:
    """The toolset's own timeout stays around the call."""
    return await method(tool_args, ctx, seams.copy_with(tool, call_func=partial(call.intercept, tool.call_func)))


async def _call_toolset(call: _Call, method: Any, tool_args: Any, ctx: Any, tool: Any) -> Any:
    return await call.intercept(method, tool_args, ctx, tool)


async def _pass_on(call: _Call, method: Any, tool_args: Any, ctx: Any, tool: Any) -> Any:
    return await method(tool_args, ctx, tool)


async def _pass_on_or_announce(call: _Call, method: Any, tool_args: Any, ctx: Any, tool: Any) -> Any:
    """The agent's own wrapper may answer a call itself."""
    with calls.unseen_unless_called(call.name):
        return await method(tool_args, ctx, tool)


def _steer(method: Any, ctx: Any, /, *given: Any, **named: Any) -> Any:
    if (call := _current.get()) and call.arrived:
        call.steered = True
    return method(*given, **named)
