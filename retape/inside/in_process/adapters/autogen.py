"""AutoGen. A tool's body is its `run` or `run_stream`, and a workbench's is its `call_tool`."""

from __future__ import annotations

from ...imports import when_imported
from ..bodies import BodyCall, stand_in_for_method
from . import seams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_OWN = seams.OwnTools(
    "autogen_",
    control_flow=("autogen_agentchat.",),  # handoffs, and agents and teams as tools
    others=("autogen_ext.memory.canvas.",),  # later prompts show the canvas
)


class _Call(BodyCall):
    def __init__(self, tool: Any, arguments: Any) -> None:
        super().__init__(tool.name, arguments)
        self._tool = tool if hasattr(tool, "save_state") and hasattr(tool, "load_state") else None

    def effects(self) -> Any:
        if self._tool:
            self.notes["state"] = self._tool.save_state()
        return super().effects()

    def redo(self, effects: Any) -> None:
        super().redo(effects)
        if self._tool and "state" in effects:
            self._tool.load_state(effects["state"])


def _call_of_tool(tool: Any, /, *given: Any, **named: Any) -> BodyCall | None:
    if _OWN.let_run(tool.name, type(tool), getattr(tool, "_func", None)):
        return None
    return _Call(tool, dict(given[0] if given else named.get("args", named)))


def patch(module: Any) -> None:
    seams.expect(module.BaseTool, "run", "self, args, cancellation_token")
    seams.expect(module.BaseStreamTool, "run_stream", "self, args, cancellation_token")
    seams.expect(module.Workbench, "call_tool", "self, name, arguments")

    class WorkbenchCall(BodyCall):
        """A workbench reports a failure in its result."""

        def stored(self, result: Any) -> Any:
            if not isinstance(result, module.ToolResult) or [type(each) for each in result.result] != [text]:
                return result
            self.notes.update(name=result.name, is_error=result.is_error)
            return result.result[0].content

        def restored(self, stored: Any) -> Any:
            if isinstance(stored, module.ToolResult):
                return stored
            name, is_error = self.notes.get("name", self.name), self.notes.get("is_error", False)
            return module.ToolResult(name=name, result=[text(content=str(stored))], is_error=is_error)

        def failed(self, error: Exception) -> Any:
            self.notes["is_error"] = True
            return str(error)

    def call_of_workbench(workbench: Any, /, name: str, arguments: Any = None, *given: Any, **named: Any) -> BodyCall:
        return WorkbenchCall(name, arguments or {})

    def patch_tool(cls: Any) -> None:
        for name in ("run", "run_stream", "run_json", "run_json_stream"):
            if (method := getattr(cls, name, None)) and method not in validating:
                stand_in_for_method(cls, name, _call_of_tool)

    def patch_workbench(cls: Any) -> None:
        for name in ("call_tool", "call_tool_stream"):
            if (method := getattr(cls, name, None)) and method not in calling_tools:
                stand_in_for_method(cls, name, call_of_workbench)

    def given_tools(original: Any, holder: Any, /, *given: Any, **named: Any) -> Any:
        """These also take tools that have no base class."""
        original(holder, *given, **named)
        for tool in holder._tools:
            patch_tool(type(tool))

    text = module.TextResultContent
    validating = (module.BaseTool.run_json, module.BaseStreamTool.run_json_stream)
    calling_tools = (module.StaticWorkbench.call_tool, module.StaticStreamWorkbench.call_tool_stream)
    seams.each_subclass(module.BaseTool, patch_tool)
    seams.each_subclass(module.Workbench, patch_workbench)
    seams.wrap(module.StaticWorkbench, "__init__", "self, tools", given_tools)
    when_imported(
        "autogen_core.tool_agent",
        lambda agents: seams.wrap(agents.ToolAgent, "__init__", "self, description, tools", given_tools),
    )
