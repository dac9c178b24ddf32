"""pydantic-ai."""

from __future__ import annotations

from ..calls import Call
from . import seams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def patch(module: Any) -> None:
    tool_failed = module.ToolFailed

    class ToolCall(Call):
        def failed(self, error: Exception) -> Any:
            raise tool_failed(str(error))

    async def call_tool(original: Any, toolset: Any, name: str, tool_args: Any, *rest: Any) -> Any:
        return await ToolCall(name, tool_args).run_async(lambda: original(toolset, name, tool_args, *rest))

    seams.wrap(module.FunctionToolset, "call_tool", "self, name, tool_args, ctx, tool", call_tool)
