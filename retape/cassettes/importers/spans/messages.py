"""The tool calls and results in a model span's messages, in each form that instrumentations give them."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from retape.base.json_values import at
from retape.cassettes.importers.spans.calls import NULL
from retape.cassettes.importers.spans.content import is_unclosed, structure
from retape.cassettes.importers.spans.otlp import Attributes, Span

_OPERATIONS = ("chat", "text_completion", "generate_content")
_INPUT = ("gen_ai.input.messages", "gen_ai.prompt", "llm.input_messages", "gcp.vertex.agent.llm_request")
_OUTPUT = ("gen_ai.output.messages", "gen_ai.completion", "llm.output_messages", "gcp.vertex.agent.llm_response")
_DEFINITIONS = ("gen_ai.tool.definitions", "llm.tools", "llm.request.functions")
_MESSAGE_EVENT = re.compile(r"gen_ai\.(?:(\w+)\.message|choice)")
_HOLDERS = ("message", "contents", "content", "parts", "tool_calls", "tool_call")
_BLOCKS = re.compile(r'\s*\[.*"(?:toolUse|toolResult|tool_use|tool_result)"', re.DOTALL)


class Asked(NamedTuple):
    id: Any
    name: Any
    arguments: Any
    by_provider: bool = False  # it ran at the model's provider, as a web search may


class Answered(NamedTuple):
    id: Any
    name: Any
    result: Any
    failed: bool = False


Part = Asked | Answered


def is_model(span: Span) -> bool:
    if kind := span.text("openinference.span.kind"):
        return kind.upper() == "LLM"
    if operation := span.text("gen_ai.operation.name"):
        return operation in _OPERATIONS
    said = span.first("llm.request.type", "gen_ai.request.model", "gen_ai.system", "gen_ai.prompt.0.role", *_INPUT)
    return bool(said) or any(each.name.startswith("gen_ai.") for each in span.events)


def history(span: Span) -> Any:
    """The messages that the model was given, in the instrumentation's own form."""
    return _messages(span, _INPUT) or [each for role, each in _message_events(span) if role]


def sent(span: Span) -> Iterator[Part]:
    """What the model was given: the calls so far, and their results."""
    return _parts(history(span))


def received(span: Span) -> Iterator[Asked]:
    """The calls that the model asked for."""
    messages = _messages(span, _OUTPUT) or [each for role, each in _message_events(span) if not role]
    return (each for each in _parts(messages) if isinstance(each, Asked))


def is_unreadable(span: Span) -> bool:
    """Whether its messages are truncated or redacted, so that they may have held calls."""
    held = _messages(span, _INPUT), _messages(span, _OUTPUT)
    return span.lost_attributes or any(
        isinstance(each, str) and (is_unclosed(each) or "REDACTED" in each) for each in held
    )


def parameters(span: Span) -> Iterator[tuple[str, Attributes]]:
    """The tools that the model was offered, each with the JSON Schemas of its parameters."""
    tools = _messages(span, _DEFINITIONS)
    for each in tools if isinstance(tools, list) else ():
        tool = structure(at(each, "tool", "json_schema")) or each
        tool = at(tool, "function") or tool
        schemas = at(structure(at(tool, "parameters") or at(tool, "input_schema")), "properties")
        if isinstance(schemas, dict):
            yield str(at(tool, "name")), schemas


def of_blocks(result: Any) -> Any:
    """A result that is one block of content stands for what the block holds."""
    match structure(result):
        case [{"text": value} as block] | [{"json": value} as block] if block.keys() <= {"type", "text", "json"}:
            return NULL if value is None else value
    return result


def _messages(span: Span, names: tuple[str, ...]) -> Any:
    for attributes in (span.attributes, *(each.attributes for each in span.events)):
        for name in names:
            if found := structure(attributes.get(name)) or _unflattened(attributes, name, span.lost_attributes):
                return found
    return None


def _unflattened(attributes: Attributes, name: str, has_gaps: bool) -> Any:
    """From keys such as `llm.input_messages.0.message.role`. With gaps, content in several parts may lack one."""
    tree: Attributes = {}
    for key, value in attributes.items():
        if key.startswith(f"{name}.") and not (has_gaps and ".contents." in key):
            *steps, last = key.removeprefix(f"{name}.").split(".", 20)
            branch = tree
            for step in steps:
                if not isinstance(branch.get(step), dict):
                    branch[step] = {}
                branch = branch[step]
            branch.setdefault(last, value)
    return _with_lists({key: each for key, each in tree.items() if key.isdecimal()})


def _with_lists(tree: Any) -> Any:
    if not isinstance(tree, dict):
        return tree
    if tree and all(key.isdecimal() for key in tree):
        return [_with_lists(tree[key]) for key in sorted(tree, key=lambda key: (len(key), key))]
    return {key: _with_lists(each) for key, each in tree.items()}


def _message_events(span: Span) -> Iterator[tuple[str | None, Attributes]]:
    """The older conventions have an event for each message. The model's own has no role here."""
    listed = structure(span.attributes.get("events"))  # as pydantic-ai once kept them
    events = [(at(each, "event.name"), each) for each in listed] if isinstance(listed, list) else []
    for each in span.events:
        body = structure(each.body or each.attributes.get("gen_ai.event.content"))
        events.append((each.name, body if isinstance(body, dict) else each.attributes))
    for name, message in events:
        if found := _MESSAGE_EVENT.fullmatch(str(name)):
            yield found[1], {**message, "role": found[1]}


def _parts(value: Any) -> Iterator[Part]:
    if isinstance(value, list):
        yield from (part for each in value for part in _parts(each))
    elif isinstance(value, dict) and (part := _part(value)):
        yield part
    elif isinstance(value, dict):
        for name in _HOLDERS:
            held = value.get(name)
            is_json = isinstance(held, str) and (name == "tool_calls" or _BLOCKS.match(held))
            yield from _parts(structure(held) if is_json else held)
        if value.get("role") == "tool" and not any(_parts(_as_blocks(value))):
            id_ = value.get("tool_call_id") or value.get("id")
            yield Answered(id_, value.get("name"), _content_of(value))


def _as_blocks(message: Attributes) -> Any:
    """What a tool's message holds, if that may be parts which name their own calls."""
    content = message.get("content")
    return [
        message.get("parts"),
        structure(content) if isinstance(content, str) and _BLOCKS.match(content) else content,
    ]


def _content_of(message: Attributes) -> Any:
    match message:
        case {"content": content}:
            return of_blocks(content) if isinstance(content, list) else content
        case {"contents": [{"message_content": {"text": text}}]} | {"parts": [{"type": "text", "content": text}]}:
            return text
    return None


def _part(block: Attributes) -> Part | None:
    id_, name = block.get("id"), block.get("name")
    match block:
        case {"type": "server_tool_call" | "server_tool_use"} | {"type": "tool_call", "builtin": True}:
            return Asked(id_, name, None, by_provider=True)
        case {"type": "tool_call_response"}:
            result = block.get("response", block.get("result"))
            return Answered(id_, name, of_blocks(result) if isinstance(result, list) else result)
        case {"function": dict(function)}:  # OpenAI's chat
            return Asked(id_, function.get("name"), function.get("arguments"))
        case {"type": "function_call"}:  # OpenAI's responses
            return Asked(block.get("call_id"), name, block.get("arguments"))
        case {"type": "function_call_output"}:
            return Answered(block.get("call_id"), name, block.get("output"))
        case {"type": "tool_call"} | {"name": str(), "arguments": _}:
            return Asked(id_, name, block.get("arguments"))
        case {"type": "tool_use"}:  # Anthropic
            return Asked(id_, name, block.get("input"))
        case {"type": "tool_result"}:
            return Answered(
                block.get("tool_use_id"), name, of_blocks(block.get("content")), bool(block.get("is_error"))
            )
        case {"toolUse": dict(use)}:  # Bedrock and Strands
            return Asked(use.get("toolUseId"), use.get("name"), use.get("input"))
        case {"toolResult": dict(told)}:
            return Answered(told.get("toolUseId"), None, of_blocks(told.get("content")), told.get("status") == "error")
        case {"function_call": dict(call)}:  # Gemini and ADK
            return Asked(call.get("id"), call.get("name"), call.get("args", {}))
        case {"function_response": dict(told)}:
            return Answered(told.get("id"), told.get("name"), of_adk(told.get("response")))
    return None


def of_adk(response: Any) -> Any:
    """ADK wraps any result that is not a mapping."""
    match structure(response):
        case {"result": value} as whole if len(whole) == 1 and not isinstance(value, dict):
            return NULL if value is None else value
    return response
