"""OpenAI Agents. Handoffs are no tools there, so they run by themselves."""

from __future__ import annotations

import inspect
from contextlib import suppress
from functools import partial, wraps
from importlib import import_module
from json import loads
from types import CellType, FunctionType, SimpleNamespace

from .. import calls
from . import seams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Call(calls.Call):
    failure: Exception | None = None

    def failed(self, error: Exception) -> Any:
        self.failure = error
        raise error

    async def invoke(self, function: Any, *given: Any) -> Any:
        async def body() -> Any:
            result = function(*given)
            return await result if inspect.isawaitable(result) else result

        return await self.run_async(body)

    async def reported(self, invocation: Any) -> Any:
        """The agent's own error function words a fault. The SDK's says only that there was an error, so add which."""
        try:
            result = await invocation
        except Exception as error:
            if error is not self.failure:
                raise
            result = None
        if self.failure is None:
            return result
        default = import_module("agents.tool").default_tool_error_function(None, self.failure)
        if result not in (None, default):
            return result
        return default if str(self.failure) in default else f"{default} Error: {self.failure}"


def patch(module: Any) -> None:
    if not hasattr(module, "RunContextWrapper"):  # many projects have an `agents` of their own
        return
    tool, actions = import_module("agents.tool"), import_module("agents.run_internal.tool_actions")
    invoker = tool._FailureHandlingFunctionToolInvoker
    seams.expect(tool, "default_tool_error_function", "ctx, error")
    seams.expect(invoker, "__init__", "self, invoke_tool_impl, on_handled_error, function_tool")
    seams.wrap(invoker, "__call__", "self, ctx, input", _invoke_decorated)
    for owner in (tool, import_module("agents.run_internal.tool_execution")):  # the second imports it by name
        around = partial(_invoke_plain, invoker)
        seams.wrap(owner, "_invoke_function_tool_with_metadata", "function_tool, context, arguments", around)
    for action, (field, stand_in) in _ACTIONS.items():
        seams.wrap(getattr(actions, action), "execute", "agent, call", partial(_execute, field, stand_in))
    seams.wrap(actions.ComputerAction, "execute", "agent, action", _use_computer)


def _call_of(tool: Any, text: str) -> _Call | None:
    """None for a sub-agent, and for the tool by which LiteLLM passes on a final answer."""
    if not calls.is_active() or tool._is_agent_tool or tool.name == "json_tool_call":
        return None
    with suppress(ValueError):
        if isinstance(arguments := loads(text or "{}"), dict):
            return _Call(tool.qualified_name, arguments)
    return _Call(tool.qualified_name, {"input": text})


async def _invoke_decorated(original: Any, invoker: Any, ctx: Any, input: str) -> Any:
    """A tool from `@function_tool` or an MCP server. The call is made inside its error handling."""
    if (call := _call_of(invoker._function_tool, input)) is None:
        return await original(invoker, ctx, input)
    inner = _around_function(call, invoker._invoke_tool_impl) or partial(call.invoke, invoker._invoke_tool_impl)
    return await call.reported(original(seams.copy_with(invoker, _invoke_tool_impl=inner), ctx, input))


def _around_function(call: _Call, inner: Any) -> Any:
    """A copy of `@function_tool`'s closure with `call` in the function's place, so that the SDK still validates."""
    cells = dict(zip(inner.__code__.co_freevars, inner.__closure__ or ())) if isinstance(inner, FunctionType) else {}
    if not cells.keys() >= {"the_func", "is_sync_function_tool"}:
        return None
    function = cells["the_func"].cell_contents
    run = call.run if cells["is_sync_function_tool"].cell_contents else call.run_async
    cells["the_func"] = CellType(lambda *given, **named: run(lambda: function(*given, **named)))
    return FunctionType(inner.__code__, inner.__globals__, closure=tuple(cells.values()))


async def _invoke_plain(decorated: type, original: Any, *, function_tool: Any, arguments: str, **rest: Any) -> Any:
    """A `FunctionTool` with an `on_invoke_tool` of its own."""
    own = function_tool.on_invoke_tool
    if not isinstance(getattr(own, "_invoke", own), decorated) and (call := _call_of(function_tool, arguments)):

        @wraps(own)  # the SDK chooses the context by its annotation
        async def invoke(*given: Any) -> Any:
            return await call.reported(call.invoke(own, *given))

        function_tool = seams.copy_with(function_tool, on_invoke_tool=invoke)
    return await original(function_tool=function_tool, arguments=arguments, **rest)


async def _execute(field: str, stand_in: Any, original: Any, *, call: Any, **rest: Any) -> Any:
    if calls.is_active() and (changes := stand_in(tool := getattr(call, field))):
        call = seams.copy_with(call, **{field: seams.copy_with(tool, **changes)})
    return await original(call=call, **rest)


def _custom(tool: Any) -> dict[str, Any]:
    def invoke(ctx: Any, text: str) -> Any:
        return _Call(tool.name, {"input": text}).invoke(tool.on_invoke_tool, ctx, text)

    return {"on_invoke_tool": invoke}


def _shell(tool: Any) -> dict[str, Any]:
    def executor(request: Any) -> Any:
        return _Call(tool.name, vars(request.data.action)).invoke(tool.executor, request)

    return {"executor": executor} if tool.executor else {}


def _local_shell(tool: Any) -> dict[str, Any]:
    def executor(request: Any) -> Any:
        call = _Call(tool.name, vars(request.data.action))
        return call.reported(call.invoke(tool.executor, request))  # the SDK handles no error of this tool

    return {"executor": executor}


def _apply_patch(tool: Any) -> dict[str, Any]:
    def edit(method: str, operation: Any) -> Any:
        arguments = {name: getattr(operation, name) for name in ("type", "path", "diff", "move_to")}
        return _Call(tool.name, arguments).invoke(getattr(tool.editor, method), operation)

    methods = ("create_file", "update_file", "delete_file")
    return {"editor": SimpleNamespace(**{method: partial(edit, method) for method in methods})}


async def _use_computer(original: Any, *, action: Any, **rest: Any) -> Any:
    calls.unseen(action.computer_tool.name)
    return await original(action=action, **rest)


# The classes that run the other kinds of tool, where each finds its tool, and what stands in for the tool's body.
_ACTIONS = {
    "CustomToolAction": ("custom_tool", _custom),
    "ShellAction": ("shell_tool", _shell),
    "LocalShellAction": ("local_shell_tool", _local_shell),
    "ApplyPatchAction": ("apply_patch_tool", _apply_patch),
}
