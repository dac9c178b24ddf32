"""Faults of named tools."""

from retape.fault_profiles.fault import Damage, Effect, Fault, Scene
from retape.protocols.exchange import Request
from retape.protocols.failures import TOOL_UNAVAILABLE
from retape.protocols.protocol import Protocol


class ToolError(Fault, frozen=True, tag="tool_error"):
    """Reports that the tool failed with `text`, as its protocol or the model's API does, such as MCP's `isError`."""

    effect = Effect.REPLACES
    text: str = TOOL_UNAVAILABLE

    @classmethod
    def acts_on_results(cls) -> bool:
        return True

    def may_apply(self, request: Request, protocol: Protocol) -> bool:
        return bool(protocol.tool)

    def apply(self, scene: Scene) -> Damage | None:
        response = scene.protocol.tool_result(self.text, is_error=True)
        return Damage(response) if response else None
