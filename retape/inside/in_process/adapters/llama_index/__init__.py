"""LlamaIndex. The body of a `FunctionTool` is its function, and that of any other tool is its `call`."""

from __future__ import annotations

import inspect
from functools import partial, wraps
from importlib import import_module

from ... import calls, values
from .. import seams
from . import context

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_METHODS = ("__call__", "call", "acall")
_HANDOFF = ("llama_index.core.agent.workflow.multi_agent_workflow", "handoff")


def patch(module: Any) -> None:
    types, function_tool = import_module("llama_index.core.tools.types"), module.FunctionTool
    seams.expect(types.ToolOutput, "__init__", "self, tool_name, content, blocks, raw_input, raw_output, is_error")
    for method, field in (("call", "_fn"), ("acall", "_async_fn")):
        if field not in inspect.unwrap(seams.expect(function_tool, method, "self")).__code__.co_names:
            raise TypeError(f"FunctionTool.{method} does not call {field}")
        setattr(function_tool, field, _intercepting(field))
    context.check()
    passing_on = (types.AsyncBaseTool, types.BaseToolAsyncAdapter)

    def patch_class(cls: Any) -> None:
        if issubclass(cls, function_tool):
            seams.watch_overrides(cls, function_tool, _METHODS, lambda tool: tool.metadata.get_name())
            return
        for name in _METHODS:
            owner = next((each for each in cls.__mro__ if name in vars(each)), None)
            if owner not in (None, *passing_on):
                seams.wrap_own(cls, name, partial(_call_tool, name == "acall"), is_async=name == "acall")

    seams.each_subclass(types.BaseTool, patch_class)


def _intercepting(field: str) -> property:
    """As a property of the class, it also reaches tools that were made before the patch."""

    def get(tool: Any) -> Any:
        function, own = vars(tool)[field], tool._real_fn
        if not calls.is_active() or (getattr(own, "__module__", ""), getattr(own, "__name__", "")) == _HANDOFF:
            return function

        def call_of(given: Any, named: Any) -> calls.Call:
            name, arguments = tool.metadata.get_name(), _arguments(tool, given, named)
            ctx = named.get(tool.ctx_param_name)
            return calls.Call(name, arguments) if ctx is None else context.ContextCall(name, arguments, ctx)

        def plain(*given: Any, **named: Any) -> Any:
            return call_of(given, named).run(partial(function, *given, **named))

        async def awaited(*given: Any, **named: Any) -> Any:
            return await call_of(given, named).run_async(partial(function, *given, **named))

        return wraps(function)(plain if field == "_fn" else awaited)

    return property(get, lambda tool, function: vars(tool).update({field: function}))


def _arguments(tool: Any, given: Any, named: Any) -> dict[str, Any]:
    fixed = getattr(tool, "partial_params", {})
    chosen = {name: value for name, value in named.items() if name not in fixed or value is not fixed[name]}
    chosen.pop(getattr(tool, "ctx_param_name", ""), None)
    names = getattr(tool.metadata.fn_schema, "model_fields", ["input"]) if given else ()
    return {**seams.by_name(names, given), **chosen}


class _OutputCall(calls.Call):
    """A tool that returns a `ToolOutput`. The result is what the model reads, and the rest is stored beside it."""

    def __init__(self, name: str, arguments: dict[str, Any]) -> None:
        super().__init__(name, arguments)
        self._class = import_module("llama_index.core.tools.types").ToolOutput
        self._own: Any = None
        self._rest: dict[str, Any] = {}

    def content(self, output: Any) -> Any:
        self._own, self._rest = output, {"is_error": output.is_error}
        for name in ("raw_input", "raw_output"):
            self._rest[name] = getattr(output, name)
            try:
                values.dump(self._rest[name])
            except values.UnstorableError:  # such as a stream that has been read
                self._rest[name] = {} if name == "raw_input" else output.content
        self._content = output.content if [each.block_type for each in output.blocks] == ["text"] else output.blocks
        return self._content

    def effects(self) -> Any:
        return self._rest or None

    def redo(self, effects: Any) -> None:
        self._rest = effects

    def output(self, content: Any) -> Any:
        if self._own is not None and content is self._content:
            return self._own
        shown = {"blocks": content} if isinstance(content, list) else {"content": str(content)}
        rest = {"raw_input": dict(self.arguments), "raw_output": content, **self._rest}  # a mock has only content
        return self._class(self.name, **shown, **rest)


def _call_tool(is_async: bool, method: Any, tool: Any, /, *given: Any, **named: Any) -> Any:
    if not calls.is_active():
        return method(*given, **named)
    call = _OutputCall(tool.metadata.get_name(), _arguments(tool, given, named))

    async def body() -> Any:
        return call.content(await method(*given, **named))

    async def awaited() -> Any:
        return call.output(await call.run_async(body))

    return awaited() if is_async else call.output(call.run(lambda: call.content(method(*given, **named))))
