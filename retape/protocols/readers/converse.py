"""Amazon Bedrock Converse. Amazon's own models answer /invoke in the same form."""

from collections.abc import Iterator

from retape.base.json_values import Json
from retape.protocols.dialects.answers import tokens
from retape.protocols.readers.reading import CALL_NOT_SHOWN, Hosted, Part, Reading, Unread, Usage, call, unknown_kind

_NO_CALLS = {
    *("text", "image", "document", "video", "audio", "reasoningContent", "citation", "citationsContent"),
    *("toolResult", "searchResult", "guardContent", "cachePoint", "toolAddition", "toolRemoval"),
}
_CACHED = ("cacheReadInputTokens", "cacheWriteInputTokens", "cacheReadInputTokenCount", "cacheWriteInputTokenCount")


def read(whole: Json, request: Json) -> Reading:
    usage, blocks = whole.get("usage") or {}, whole["output"]["message"]["content"]
    return Reading.of(
        _parts(blocks, whole.get("stopReason")),
        Usage.of(input_tokens(usage, "inputTokens"), usage.get("outputTokens"), usage.get("totalTokens")),
        finished=bool(whole.get("stopReason")),
    )


def input_tokens(usage: Json, key: str) -> int | None:
    """The count under `key`, with the cached tokens, which Bedrock reports apart."""
    return None if usage.get(key) is None else tokens(usage[key], *map(usage.get, _CACHED))


def _parts(blocks: list[Json], ending: str | None) -> Iterator[Part]:
    for block in blocks:
        if "toolUse" in block:
            use = block["toolUse"]
            made = call(use.get("name"), use.get("input"), use.get("toolUseId"))
            yield Hosted(made) if use.get("type") == "server_tool_use" else made
        yield from (unknown_kind("a content block of the type", key) for key in block.keys() - _NO_CALLS - {"toolUse"})
    if ending == "tool_use" and not any("toolUse" in block for block in blocks):
        yield Unread(CALL_NOT_SHOWN)
    if ending == "malformed_tool_use":
        yield Unread(f"the model tried a call that its answer does not show ({ending})")
