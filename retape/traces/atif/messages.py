"""The messages of a model request, in no dialect."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from retape.base.json_values import Json, at, compact
from retape.protocols.dialects import conversation
from retape.protocols.dialects.answers import ToolCall
from retape.protocols.dialects.dialect import Dialect
from retape.protocols.readers.reading import objects

_SYSTEM_FIELDS = ("system", "instructions", "systemInstruction", "system_instruction")
_MEDIA = ("image", "audio", "video", "document", "file", "inline")


class Message(NamedTuple):
    source: Literal["system", "user", "agent"]
    text: str
    calls: tuple[ToolCall, ...] = ()


def read(dialect: Dialect, body: Json) -> Iterator[Message]:
    """Tools' results are not among them."""
    yield from (Message("system", said) for field in _SYSTEM_FIELDS if (said := text(body.get(field))))
    history = body.get(dialect.history)
    if isinstance(history, str):
        yield Message("user", history)
    for item in objects(history):
        said, role = text(item.get("content", item.get("parts"))), item.get("role", "user")
        if dialect.is_models(item):
            yield Message("agent", said, tuple(conversation.read(dialect, {dialect.history: [item]}).calls))
        elif said and role in ("system", "developer"):
            yield Message("system", said)
        elif said and role == "user" and item.get("type", "message") == "message":
            yield Message("user", said)


def text(content: Any) -> str:
    """The text of some content, with a mark in place of each picture, sound or file."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text, content)))
    if not isinstance(content, dict):
        return content if isinstance(content, str) else ""
    if isinstance(content.get("text"), str) or "parts" in content:
        return "" if content.get("thought") else text(content.get("text", content.get("parts")))
    kind = str(content.get("type") or next(iter(content), ""))
    return f"[{kind}]" if any(word in kind for word in _MEDIA) else ""


def result_text(content: Any) -> str:
    """A tool's result: its text if it is all text blocks, and otherwise its JSON."""
    if isinstance(content, list) and content and all(_is_text_block(block) for block in content):
        return text(content)
    return content if isinstance(content, str) else compact(content)


def _is_text_block(block: Any) -> bool:
    return isinstance(at(block, "text"), str) and (len(block) == 1 or str(block.get("type")).endswith("text"))


def tool_definitions(body: Json) -> Iterator[Json]:
    """The functions that the request offers, in OpenAI's form, which ATIF asks for."""
    for offer in objects(body.get("tools") or body.get("functions") or at(body, "toolConfig", "tools")):
        declared = offer.get("functionDeclarations") or offer.get("function_declarations")
        for tool in objects(declared or [offer.get("function") or offer.get("toolSpec") or offer]):
            keys = ("parameters", "input_schema", "parametersJsonSchema", "parameters_json_schema")
            schema = next((tool[key] for key in keys if key in tool), at(tool, "inputSchema", "json"))
            if isinstance(tool.get("name"), str):
                function = {"name": tool["name"], "description": tool.get("description"), "parameters": schema}
                yield {"type": "function", "function": {k: v for k, v in function.items() if v is not None}}
