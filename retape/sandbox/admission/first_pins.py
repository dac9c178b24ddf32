"""Where the first release put pins, right or wrong. Its cassettes hold requests in that form, so never change this."""

import re
from collections.abc import Callable
from typing import NamedTuple

from retape.base.json_paths import Place
from retape.base.json_values import at
from retape.protocols.exchange import Request


class Rules(NamedTuple):
    path: str
    settings: tuple[str, ...]
    holder: Place = ()  # of those settings
    takes_temperature: Callable[[Request], bool] = lambda _: True
    foreign_models: str = r"(?!)"
    model_in_path: bool = False

    def places(self, request: Request) -> dict[str, Place]:
        taken = (name for name in self.settings if name != "temperature" or self.takes_temperature(request))
        return {name: (*self.holder, name) for name in taken}


def _openai(request: Request) -> bool:
    return not re.match(r"o\d|gpt-5(-mini|-nano|-pro)?(-\d|$)", str(request.fields.get("model")))


def _anthropic(request: Request) -> bool:
    thinking = at(request.json, "thinking", "type") not in (None, "disabled")
    return request.header("anthropic-version") < "2026-10-21" and not thinking and "top_p" not in request.fields


def _bedrock(request: Request) -> bool:
    return at(request.json, "additionalModelRequestFields", "thinking", "type") in (None, "disabled")


_BOTH, _ONE = ("temperature", "seed"), ("temperature",)
_RULES = (
    Rules(r"/chat/completions$", _BOTH, (), _openai),
    Rules(r"/responses$", _ONE, (), _openai),
    Rules(r"(/messages|:(stream)?[rR]awPredict)$", _ONE, (), _anthropic, r"gpt-|o\d|gemini-"),
    Rules(r"[gG]enerateContent$", _BOTH, ("generationConfig",), foreign_models=r"gpt-|o\d|claude-", model_in_path=True),
    Rules(r"/converse(-stream)?$", _ONE, ("inferenceConfig",), _bedrock, r"gpt-|o\d|claude-|gemini-", True),
    Rules(r"/api/chat$", _BOTH, ("options",), foreign_models=r"gpt-\d|o\d|claude-|gemini-"),
)


def rules_for(request: Request) -> Rules | None:
    """None for a model call that it did not pin."""
    return next((rules for rules in _RULES if re.search(rules.path, request.path)), None)
