"""The pieces from which each dialect puts a request into the one form that its equivalents share.

Nothing here changes what it is given.
"""

from collections.abc import Callable
from itertools import groupby, repeat
from typing import Any

from retape.base.json_values import at, dropping, parse_json

Rank = tuple[int, Any]
_TOOL_LISTS = frozenset({"tools", "functions", "toolConfig", "functionDeclarations", "function_declarations"})


class CallIds:
    """Renames tool-call ids to their position in the conversation.

    An id whose call is not in the request keeps its name: nothing else says which call a result belongs to.
    """

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._count = 0

    def define(self, call: dict[str, Any], key: str) -> dict[str, Any]:
        if not isinstance(call.get(key), str):
            return call
        self._count += 1
        self._numbers[call[key]] = self._count
        return {**call, key: self._count}

    def refer(self, result: dict[str, Any], key: str) -> dict[str, Any]:
        name = result.get(key)
        return {**result, key: self._numbers[name]} if isinstance(name, str) and name in self._numbers else result


def each(items: Any, change: Callable[[dict[str, Any]], Any]) -> Any:
    """`items` with each of its objects changed, if it is a list. Requests are not always valid."""
    return [change(item) if isinstance(item, dict) else item for item in items] if isinstance(items, list) else items


def within(value: dict[str, Any], key: str, change: Callable[[Any], Any]) -> dict[str, Any]:
    return {**value, key: change(value[key])} if key in value else value


def results_in_order(items: Any, call_of: Callable[[Any], Any]) -> Any:
    """Sort each run of adjacent tool results by their call. `call_of` gives None for anything else.

    The sort is stable, so results that only their position tells apart stay as they are.
    """
    if not isinstance(items, list) or list(map(call_of, items)).count(None) >= len(items) - 1:
        return items

    def rank(item: Any) -> Rank:
        call = call_of(item)
        return (0, call) if isinstance(call, int) else (1, str(call))

    runs = groupby(items, key=lambda item: call_of(item) is not None)
    return [item for results, run in runs for item in (sorted(run, key=rank) if results else run)]


def tools_in_order(body: dict[str, Any]) -> dict[str, Any]:
    """The request, in any dialect, with its tool definitions sorted by name. The same object if they were.

    The sort is stable, so two tools of one name stay as they are.
    """
    for key in _TOOL_LISTS.intersection(body):
        given = ordered = body[key]
        if isinstance(given, dict):
            ordered = tools_in_order(given)
        elif isinstance(given, list) and all(map(isinstance, given, repeat(dict))):
            ordered = [
                tool if _TOOL_LISTS.isdisjoint(tool) else tools_in_order(tool)
                for tool in given
                if "cachePoint" not in tool
            ]
            ordered.sort(key=_tool_name)
        if ordered is not given and ordered != given:
            body = {**body, key: ordered}
    return body


def _tool_name(tool: dict[str, Any]) -> str:
    """A provider's own tool may have only a type, or only a key such as `googleSearch`."""
    if type(function := tool.get("function")) is dict and "name" not in tool and (name := function.get("name")):
        return str(name)
    for named in (tool, *tool.values()):
        named = named[0] if isinstance(named, list) and named else named
        if isinstance(named, dict) and (name := named.get("name") or named.get("server_label")):
            return str(name)
    return str(tool.get("type") or sorted(tool))


def as_string(content: Any) -> Any:
    """A single text part means the same as its text."""
    if isinstance(content, list) and len(content) == 1 and isinstance(part := content[0], dict):
        plain = part.get("type", "text") in ("text", "input_text", "output_text")
        if plain and isinstance(part.get("text"), str) and not any(dropping(part, ("type", "text")).values()):
            return part["text"]
    return content


def parsed_arguments(call: Any) -> Any:
    """The call with its `arguments` as structure, where they are a string of JSON."""
    arguments = at(call, "arguments")
    parsed = parse_json(arguments) if isinstance(arguments, str) else None
    return call if parsed is None else {**call, "arguments": parsed}
