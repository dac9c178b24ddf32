"""Who says each part of a request: the user who asks, the agent that instructs, or a tool that reports."""

import re
from enum import IntEnum
from typing import Any

from retape.base.json_paths import Place
from retape.base.json_values import compact

_INSTRUCTIONS = ("system", "instructions", "systemInstruction", "system_instruction")
_HISTORIES = ("messages", "input", "contents")
_RESULT_KEYS = frozenset({"functionResponse", "function_response", "toolResult"})
# Agents that use no tool calls hand a result over as the user's message.
_PASTED_RESULT = re.compile(r"Observation:|<returncode>|I ran this command:\s*(?P<git>.*\bgit )?")
_RUNS_GIT = re.compile(r"(?:\b|\\n)git[ _\"-]")


class Voice(IntEnum):
    """The later the voice, the more in its text can be taken for noise."""

    QUESTION = 0  # also all of a request to a tool
    INSTRUCTIONS = 1
    RESULT = 2
    GIT = 3  # the result of a call that ran git


class Voices:
    def __init__(self, canonical: dict[str, Any]) -> None:
        self._from: dict[Place, Voice] = {}
        body = canonical.get("json")
        if isinstance(body, dict) and any(name in body for name in _HISTORIES):
            self._from = {("json", name): Voice.INSTRUCTIONS for name in _INSTRUCTIONS}
            for name in _HISTORIES:
                if isinstance(body.get(name), list):
                    self._read(("json", name), body[name])

    def at(self, place: Place, value: Any) -> Voice:
        for length in (2, 3, 5):  # a field, a message, a part of a message
            if (voice := self._from.get(place[:length])) is not None:
                return voice
        if self._from and isinstance(value, str) and (pasted := _PASTED_RESULT.match(value)):
            return Voice.GIT if pasted["git"] else Voice.RESULT
        return Voice.QUESTION

    def _read(self, place: Place, history: list[Any]) -> None:
        result, answered = Voice.RESULT, True
        for index, item in enumerate(history):
            if not isinstance(item, dict):
                continue
            if is_models(item):
                ran_git = _RUNS_GIT.search(compact(item)) or (result is Voice.GIT and not answered)
                result, answered = Voice.GIT if ran_git else Voice.RESULT, False
                continue
            answered = True
            if item.get("role") in ("system", "developer"):
                self._from[*place, index] = Voice.INSTRUCTIONS
            elif _is_result(item):
                self._from[*place, index] = result
            else:
                for name in ("content", "parts"):
                    parts = enumerate(item[name]) if isinstance(item.get(name), list) else ()
                    self._from |= {(*place, index, name, at): result for at, part in parts if _is_result(part)}


def is_models(item: Any) -> bool:
    """Whether an item of a conversation is the model's own turn."""
    return isinstance(item, dict) and (
        item.get("role") in ("assistant", "model") or str(item.get("type")).endswith("_call")
    )


def _is_result(item: Any) -> bool:
    return isinstance(item, dict) and (
        item.get("role") in ("tool", "function")
        or str(item.get("type")).endswith(("tool_result", "_call_output"))
        or not _RESULT_KEYS.isdisjoint(item)
    )
