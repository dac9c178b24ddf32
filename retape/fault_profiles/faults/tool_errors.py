"""Faults of MCP tools."""

from collections.abc import Callable

from retape.base.json_values import Json, at, compact, parse_json, to_json
from retape.fault_profiles.fault import Damage, Effect, Fault, Scene
from retape.protocols import mcp
from retape.protocols.exchange import Request, Response
from retape.protocols.recognition import Api


class ToolError(Fault, frozen=True, tag="tool_error"):
    """Answers an MCP tool call with a result that has `isError` and `text`, as a tool that failed does."""

    effect = Effect.REPLACES
    text: str = "Error executing tool: the service is temporarily unavailable"

    def may_apply(self, request: Request, api: Api) -> bool:
        return bool(api.mcp and api.mcp.tool)

    def apply(self, scene: Scene) -> Damage:
        assert scene.api.mcp is not None
        return Damage(scene.api.mcp.tool_result(self.text, is_error=True))


def inside_result(scene: Scene, apply: Callable[[Scene], Damage | None]) -> Damage | None:
    """Let a data fault work on what the tool returned, and leave the protocol around it valid."""
    result = mcp.result_of(scene.response)
    if not isinstance(at(result, "content"), list) or result.get("isError"):
        return None
    texts = [block["text"] for block in result["content"] if at(block, "type") == "text" and "text" in block]
    structured = result.get("structuredContent")
    # A result says the same thing twice, as text and as structure. Whichever the agent reads must be spoilt.
    wraps_text = len(texts) == 1 and structured == {"result": texts[0]}
    as_text = structured is None or wraps_text or (len(texts) == 1 and parse_json(texts[0]) == structured)
    if as_text and not texts:
        return None
    body = str(texts[0]).encode() if as_text else to_json(structured)
    kind = "text/plain" if parse_json(body) is None else "application/json"
    damage = apply(scene._replace(response=Response(status=200, headers=(("Content-Type", kind),), body=body)))
    if damage is None:
        return None
    text = damage.response.body.decode()
    others = [block for block in result["content"] if at(block, "type") != "text"]
    said = [text, *texts[1:]] if as_text else [*(each for each in texts if parse_json(each) is None), text]
    before, after = at(structured, "result"), at(parse_json(text, as_written=True), "result")
    if not as_text and isinstance(before, list) and len(before) == len(texts) and isinstance(after, list):
        said = [item if isinstance(item, str) else compact(item) for item in after]  # a block for each item
    changed: Json = {**result, "content": [*({"type": "text", "text": each} for each in said), *others]}
    if structured is not None:
        spoilt = {"result": text} if wraps_text else parse_json(text, as_written=True)
        changed["structuredContent"] = structured if spoilt is None else spoilt
    response = mcp.edit_messages(scene.response, lambda m: {**m, "result": changed} if mcp.is_response(m) else m)
    return damage._replace(response=response)
