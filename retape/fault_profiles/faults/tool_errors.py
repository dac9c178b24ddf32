"""Faults of MCP tools."""

from retape.fault_profiles.fault import Damage, Effect, Fault, Scene
from retape.protocols.exchange import Request
from retape.protocols.protocol import Protocol


class ToolError(Fault, frozen=True, tag="tool_error"):
    """Answers an MCP tool call with a result that has `isError` and `text`, as a tool that failed does."""

    effect = Effect.REPLACES
    text: str = "Error executing tool: the service is temporarily unavailable"

    def may_apply(self, request: Request, protocol: Protocol) -> bool:
        return bool(protocol.tool)

    def apply(self, scene: Scene) -> Damage | None:
        response = scene.protocol.tool_result(self.text, is_error=True)
        return Damage(response) if response else None
