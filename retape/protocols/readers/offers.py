"""Which tools a model was offered, in any dialect."""

import re
from collections.abc import Iterator
from typing import Any

from retape.base.json_values import at
from retape.protocols.readers.reading import objects

_HOLDERS = (
    "tools",
    "functions",
    "tool_config",
    "function_declarations",
    "function",
    "custom",
    "tool_spec",
    "system_tool",
)
_SEARCH_MODEL = re.compile(r"-search-(preview|api)\b")
_VARIANT = re.compile(r"(_use)?(_preview|_toolset)?(_[\d_]+)?$")


def offered(body: Any) -> set[str]:
    """Every name of the tools in a request, or in an answer that lists some. It errs towards too many."""
    holders = [
        body,
        at(body, "result"),
        *(each for key in ("input", "output", "content") for each in objects(at(body, key))),
    ]
    names = {name for holder in holders if isinstance(holder, dict) for name in _within(holder)}
    if always_searches(body):
        names |= {"web_search", "web_search_options"}
    return names


def always_searches(request: Any) -> bool:
    """Whether this Chat request goes to a search model."""
    return at(request, "web_search_options") is not None or bool(_SEARCH_MODEL.search(str(at(request, "model"))))


def snake_case(key: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower()


def _within(holder: dict[str, Any]) -> Iterator[str]:
    for key, value in holder.items():
        if snake_case(key) not in _HOLDERS:
            continue
        for tool in [value] if isinstance(value, dict) else objects(value):
            inner, name, kind = list(_within(tool)), tool.get("name"), tool.get("type")
            yield from inner
            if isinstance(name, str):
                yield from (name, *(f"{name}.{each}" for each in inner))
            if isinstance(kind, str) and kind not in ("function", "custom", "namespace"):
                yield from (kind, re.sub(r"_\d{8}$", "", kind), _VARIANT.sub("", kind, count=1))
            if name is None and kind is None:  # Gemini names a built-in tool by its key
                yield from (
                    form for each in tool if snake_case(each) not in _HOLDERS for form in (each, snake_case(each))
                )
