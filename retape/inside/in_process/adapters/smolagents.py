"""smolagents. A managed agent is no `Tool`, so it runs by itself."""

from __future__ import annotations

from importlib import import_module

from .. import calls
from . import seams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def patch(module: Any) -> None:
    types = import_module("smolagents.agent_types")
    unwrap_inputs = seams.expect(types, "handle_agent_input_types", "args, kwargs")
    wrap_output = seams.expect(types, "handle_agent_output_types", "output, output_type")
    seams.expect(module.Tool, "__call__", "self, args, sanitize_inputs_outputs, kwargs")
    final_answer = module.FinalAnswerTool.forward

    def call(method: Any, tool: Any, /, *given: Any, **named: Any) -> Any:
        """The body includes `setup`, so a replay loads no model and opens no client."""
        if tool.name == "final_answer" and type(tool).forward is not final_answer:
            calls.unseen(tool.name)
        if tool.name == "final_answer" or not calls.is_active():
            return method(*given, **named)
        if sanitize := named.pop("sanitize_inputs_outputs", False):
            given, named = unwrap_inputs(*given, **named)
        result = calls.Call(tool.name, _arguments(tool, given, named)).run(lambda: method(*given, **named))
        return wrap_output(result, tool.output_type) if sanitize else result

    seams.each_subclass(module.Tool, lambda cls: seams.wrap_own(cls, "__call__", call))
    remote = import_module("smolagents.remote_executors").RemotePythonExecutor
    seams.wrap(remote, "send_tools", "self, tools", _send_tools)


def _arguments(tool: Any, given: Any, named: Any) -> dict[str, Any]:
    if len(given) == 1 and not named and isinstance(given[0], dict) and given[0].keys() <= tool.inputs.keys():
        return given[0]
    return {**seams.by_name(tool.inputs, given), **named}


def _send_tools(original: Any, executor: Any, tools: Any) -> Any:
    """A remote executor gets the tools' source, and runs it where retape is not."""
    for name in tools.keys() - {"final_answer"}:
        calls.unseen(name)
    return original(executor, tools)
