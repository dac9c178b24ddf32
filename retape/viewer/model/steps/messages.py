"""Reads a model's request and its whole answer, in any dialect, as a flat list of what was said.

Dialects borrow each other's shapes, so this goes by shape. A block of a shape that it does not know is shown as JSON.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from retape.base.json_paths import leaves
from retape.base.json_values import Json, at, dropping
from retape.protocols.readers.offers import snake_case
from retape.viewer.model.steps.parts import Style, size_of, text_of, without_pictures

_SYSTEM = ("system", "instructions", "systemInstruction", "system_instruction", "preamble")
_HISTORY = ("chat_history", "messages", "contents", "input", "prompt", "inputText", "message")
_THINKING = ("reasoning", "reasoning_content", "thinking", "tool_plan")
_ROLES = {"model": "assistant", "chatbot": "assistant", "function": "tool"}
_STYLES: dict[str, Style] = {"assistant": "model", "user": "user"}
_BOOKKEEPING = ("type", "id", "call_id", "status", "cache_control", "cache_point", "thought", "thought_signature")
_OPAQUE = re.compile(r"[A-Za-z0-9+/_-]{1000,}=*")
_HIDDEN = "(the provider does not show it)"


class Said(NamedTuple):
    """One text, picture, thought, call or result."""

    role: str
    style: Style
    text: str
    name: str = ""  # of the tool, or of the speaker
    id: str = ""  # of the call
    hosted: bool = False  # the provider runs this call


def sent(body: Any) -> list[list[Said]]:
    """A request's messages, with its instructions and documents first."""
    messages = [{"role": "system", "content": at(body, key, "parts") or at(body, key)} for key in _SYSTEM]
    messages.append({"role": "document", "content": list(map(text_of, _listed(at(body, "documents"))))})
    given = [said for message in messages if (said := _joined(_message(message, "user")))]
    history = (message for key in _HISTORY for message in _listed(at(body, key)))
    return given + [said for message in history if (said := _joined(_message(message, "user")) or _empty(message))]


def answered(whole: Any) -> list[list[Said]]:
    """Each of an answer's choices."""
    if choices := _listed(at(whole, "choices")):
        messages = [[at(each, "message") or at(each, "text")] for each in choices]
    elif candidates := _listed(at(whole, "candidates")):
        messages = [[at(each, "content")] for each in candidates]
    elif isinstance(items := at(whole, "output"), list):
        messages = [items]
    elif message := at(whole, "output", "message") or at(whole, "message"):
        messages = [[message]]
    else:
        messages = [[{key: at(whole, key) for key in ("thinking", "content")}]]
    return [_joined(said for item in choice for said in _message(item, "assistant")) for choice in messages]


def content_text(content: Any) -> str:
    """What a tool returned: its texts as they are, and anything else as JSON."""
    if isinstance(content, list) and content and all(isinstance(block, dict) for block in content):
        texts = [_content_block(block) for block in content]
        if None not in texts:
            return "\n".join(map(str, texts))
    return "" if content is None else text_of(content)


def _content_block(block: Json) -> str | None:
    if block.keys() == {"json"}:
        return text_of(block["json"])
    is_text = block.keys() == {"text"} or str(block.get("type")).endswith("text")
    if is_text and isinstance(block.get("text"), str):
        return str(block["text"])
    return _picture(block)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _joined(each: Iterable[Said]) -> list[Said]:
    """A model's text comes in several blocks where it cites, and agents send it back as one."""
    found: list[Said] = []
    for said in each:
        if found and said.style == found[-1].style == "model":
            found[-1] = found[-1]._replace(text=found[-1].text + said.text)
        elif said.text or said.style in ("call", "result", "error"):
            found.append(said)
    return found


def _empty(message: Any) -> list[Said]:
    """A message that says nothing is still shown, since several providers refuse one."""
    given = str(at(message, "role") or "").lower()
    role = _ROLES.get(given, given)
    return [Said(role, _STYLES.get(role, "system"), "", "empty")] if role else []


def _message(message: Any, role: str) -> Iterator[Said]:
    if not isinstance(message, dict):
        yield from _blocks(message, role)
        return
    kind = message.get("type")
    if kind not in (None, "message") or not message.keys() & {"role", "content", "parts"}:
        yield from _block(message, role)
        return
    role = str(message.get("role") or role).lower()
    role, name = _ROLES.get(role, role), str(message.get("name") or message.get("tool_name") or "")
    if role == "tool" and "parts" not in message:
        yield Said(role, "result", content_text(message.get("content")), name, str(message.get("tool_call_id") or ""))
        return
    if thoughts := [{"text": message[key]} for key in _THINKING if message.get(key)] or message.get(
        "reasoning_details"
    ):
        yield _thought(thoughts)
    for key in ("content", "parts", "message", "refusal", "images", "audio"):
        yield from (said._replace(name=said.name or name) for said in _blocks(message.get(key), role))
    for made in _listed(message.get("tool_calls")):
        yield _call(at(made, "function") or at(made, "custom") or made, at(made, "id"))
    if made := message.get("function_call"):
        yield _call(made)


def _blocks(content: Any, role: str) -> Iterator[Said]:
    for block in _listed(content):
        if isinstance(block, dict):
            yield from _block(block, role)
        else:
            yield Said(role, _STYLES.get(role, "system"), text_of(block))


def _block(given: Json, role: str) -> Iterator[Said]:
    block = {snake_case(key): value for key, value in given.items() if value is not None}
    kind, id = str(block.get("type", "")), block.get("call_id") or block.get("tool_use_id") or block.get("id")
    if block.get("thought") or kind.endswith(("thinking", "reasoning")) or "reasoning_content" in block:
        yield _thought(block)
    elif isinstance(text := block.get("text", block.get("refusal")), str):
        yield Said(role, _STYLES.get(role, "system"), text)
    elif made := block.get("function_call") or block.get("tool_use"):
        yield _call(made, at(made, "toolUseId") or at(made, "id"))
    elif kind.endswith("tool_use") or kind in ("function_call", "custom_tool_call", "mcp_call"):
        yield _call(block, id)._replace(hosted=kind.startswith(("server", "mcp")))
        if "output" in block:
            yield _result(block["output"], id)
    elif result := block.get("function_response"):
        yield _result(at(result, "response"), at(result, "id"), name=at(result, "name"))
        yield from _blocks(at(result, "parts"), role)
    elif result := block.get("tool_result"):
        yield _result(at(result, "content"), at(result, "toolUseId"), failed=at(result, "status") == "error")
    elif kind.endswith("tool_result"):
        yield _result(block.get("content"), id, failed=bool(block.get("is_error")))
    elif kind.endswith("_call_output"):
        yield _result(block.get("output"), id)
    elif kind.endswith("_call"):
        yield _call({"name": kind.removesuffix("_call"), "input": dropping(block, _BOOKKEEPING)}, id)
    elif picture := _picture(block):
        yield Said(role, "other", picture, "image")
    elif dropping(block, _BOOKKEEPING) or kind:
        text = text_of(given)
        yield Said(role, "other", text if without_pictures(text)[1] else _abridged(text), kind)


def _abridged(text: str) -> str:
    return _OPAQUE.sub(lambda found: f"({size_of(found[0])} of binary data)", text)


def _picture(block: Json) -> str | None:
    """A picture's data or address, if the block is one."""
    named = [str(block.get("type")), *block]
    if not any(name.removeprefix("input_").startswith(("image", "inline")) for name in named):
        return None
    for _, leaf in leaves(block):
        if isinstance(leaf, str) and without_pictures(leaf)[1]:
            return leaf
        if isinstance(leaf, str) and leaf.startswith(("http://", "https://")):
            return f"{leaf} (not loaded)"
    return None


def _thought(value: Any) -> Said:
    """The readable text of some reasoning, without its signatures."""
    words = ("text", "thinking", "summary")
    texts = [leaf for place, leaf in leaves(value) if leaf and isinstance(leaf, str) and place[-1] in words]
    return Said("assistant", "thinking", "\n\n".join(dict.fromkeys(texts)) or _HIDDEN)


def _call(made: Any, id: Any = None) -> Said:
    given = (at(made, key) for key in ("arguments", "input", "args", "parameters"))
    arguments: Any = next((each for each in given if each is not None), {})
    return Said("assistant", "call", text_of(arguments), str(at(made, "name") or ""), str(id or ""))


def _result(content: Any, id: Any, *, name: Any = None, failed: bool = False) -> Said:
    return Said("tool", "error" if failed else "result", content_text(content), str(name or ""), str(id or ""))
