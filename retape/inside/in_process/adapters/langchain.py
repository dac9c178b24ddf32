"""LangChain. The body of a tool is its class's `_run` or `_arun`. `langgraph.py` adds what happens inside a graph."""

from __future__ import annotations

import inspect
from contextvars import ContextVar
from functools import lru_cache, partial
from importlib import import_module

from .. import calls
from . import langgraph, seams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_call_id: ContextVar[str | None] = ContextVar("retape_langchain", default=None)


class _Call(langgraph.GraphCall):
    def __init__(self, tool: Any, arguments: dict[str, Any]) -> None:
        super().__init__(tool.name, arguments)
        self._tool, self._id = tool, _call_id.get()

    def failed(self, error: Exception) -> Any:
        tool, base = self._tool, import_module("langchain_core.tools.base")
        if tool.handle_tool_error:
            raise base.ToolException(str(error))
        langgraph.raise_in_tool_node(error)
        content = f"Error: {error}"
        if self._id is not None:
            content = base.ToolMessage(content, tool_call_id=self._id, name=tool.name, status="error")
        return (content, None) if tool.response_format == "content_and_artifact" else content

    def addressed(self, result: Any) -> Any:
        """A tool may build its own message. A stored one must answer this call, whose id may be new."""
        kind = import_module("langchain_core.messages").ToolMessage
        for each in result if isinstance(result, list) else [result]:
            update = getattr(each, "update", None)
            lists = update.values() if isinstance(update, dict) else [update, [each]]
            messages = [item for part in lists if isinstance(part, list) for item in part if isinstance(item, kind)]
            if self._id and messages and all(message.tool_call_id != self._id for message in messages):
                messages[-1].tool_call_id = self._id
        return result


def patch(module: Any) -> None:
    module = import_module("langchain_core.tools.base")
    base = module.BaseTool
    seams.expect(base, "_filter_injected_args", "self, tool_input")
    config_parameter = lru_cache(256)(seams.expect(module, "_get_runnable_config_param", "func"))
    seams.expect(base, "_run", "self")
    fallback = seams.expect(base, "_arun", "self")  # it calls `_run`, and LangChain asks whether a class still has it

    def body(is_async: bool, method: Any, tool: Any, /, *given: Any, **named: Any) -> Any:
        if _is_graph(tool):
            calls.unseen(tool.name)
        elif calls.is_active():
            arguments = tool._filter_injected_args({**seams.by_name(tool.args if given else (), given), **named})
            arguments.pop(config_parameter(getattr(method, "__func__", method)), None)
            run = _run_async if is_async or inspect.iscoroutinefunction(method) else _run
            return run(_Call(tool, arguments), partial(method, *given, **named))
        return method(*given, **named)

    def patch_class(cls: Any) -> None:
        seams.wrap_own(cls, "_run", partial(body, False))
        if cls._arun is not fallback:
            seams.wrap_own(cls, "_arun", partial(body, True), is_async=True)
        seams.watch_overrides(cls, base, ("invoke", "ainvoke", "run", "arun"), lambda tool: tool.name)

    seams.each_subclass(base, patch_class)
    seams.wrap(base, "run", "self, tool_input", _note_id)
    seams.wrap(base, "arun", "self, tool_input", _note_id_async)


def _run(call: _Call, body: Any) -> Any:
    result = call.run(call.noting(body))
    return result if call.ran else call.addressed(result)


async def _run_async(call: _Call, body: Any) -> Any:
    result = await call.run_async(call.noting(body))
    return result if call.ran else call.addressed(result)


def _is_graph(tool: Any) -> bool:
    """Whether it is a sub-agent from `graph.as_tool()`."""
    function = getattr(tool, "func", None)
    if not getattr(function, "__qualname__", "").startswith("convert_runnable_to_tool."):
        return False
    runnable = inspect.getclosurevars(function).nonlocals.get("runnable")  # type: ignore[arg-type]
    return langgraph.is_a(getattr(runnable, "bound", runnable), "Pregel")


def _note_id(original: Any, /, *given: Any, **named: Any) -> Any:
    token = _call_id.set(named.get("tool_call_id"))
    try:
        return original(*given, **named)
    finally:
        _call_id.reset(token)


async def _note_id_async(original: Any, /, *given: Any, **named: Any) -> Any:
    token = _call_id.set(named.get("tool_call_id"))
    try:
        return await original(*given, **named)
    finally:
        _call_id.reset(token)
