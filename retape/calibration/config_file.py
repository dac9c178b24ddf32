"""Adding rules to retape.yaml. Text is only inserted, so comments, layout and encoding stay."""

import codecs
import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from retape.base import files
from retape.cassettes.matching.suggestions import Rule, scalar
from retape.errors import RetapeError

Quote = Callable[[str], str]
_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be", b"": "utf-8"}


def add(path: Path, rules: Iterable[Rule]) -> None:
    data = files.read(path) if path.exists() else b""
    mark = next(mark for mark in _MARKS if data.startswith(mark))
    by_key: dict[str, list[str]] = {}
    for key, item in sorted(rules):
        by_key.setdefault(key, []).append(item)
    try:
        text = data[len(mark) :].decode(_MARKS[mark])
        for key, items in by_key.items():
            edited = _with_items(text, key, items, json.dumps if path.suffix.lower() == ".json" else scalar)
            if yaml.safe_load(edited) != _expected(yaml.safe_load(text), key, items):
                raise ValueError(key)  # as when `match` comes from an alias
            text = edited
    except (ValueError, yaml.YAMLError) as error:
        raise RetapeError(f"{path} is unchanged: retape cannot add to its `match`. Add the rules by hand.") from error
    files.write(path, mark + text.encode(_MARKS[mark]))


def _expected(config: Any, key: str, items: list[str]) -> Any:
    match = (config or {}).get("match") or {}
    had = match.get(key) or []
    return (config or {}) | {"match": match | {key: [*([had] if isinstance(had, str) else had), *items]}}


def _with_items(text: str, key: str, items: list[str], quote: Quote) -> str:
    newline = next((each for each in ("\r\n", "\r") if each in text), "\n")
    listed = ", ".join(map(quote, items))
    entry = f"{quote(key)}: [{listed}]"

    def inserted(at: int, more: str) -> str:
        return text[:at] + more + text[at:]

    def below(at: int, *lines: str) -> str:
        end = re.compile(r"[\r\n]|\Z").search(text, at - (text[at - 1 : at + 1] == "\r\n"))
        return inserted(end.start() if end else at, "".join(newline + line for line in lines))

    def into_flow(node: Node, more: str) -> str:
        return inserted(_end(node.value[-1]), f", {more}") if node.value else inserted(node.start_mark.index + 1, more)

    def filled(node: Node, value: str) -> str:
        start, end = node.start_mark.index, node.end_mark.index
        return text[:start] + " " * (start == end) + value + text[end:]

    root = next((each for each in yaml.compose_all(text, yaml.SafeLoader) if isinstance(each, MappingNode)), None)
    if root is None:
        return text + newline * (text[-1:] not in "\r\n") + f"match:{newline}  {entry}{newline}"
    if (match := _value(root, "match")) is None:
        if root.flow_style:
            return into_flow(root, f"{quote('match')}: {{{entry}}}")
        indent = " " * root.start_mark.column
        return below(_end(root), f"{indent}match:", f"{indent}  {entry}")
    if not isinstance(match, MappingNode):
        return filled(match, f"{{{entry}}}")
    if (known := _value(match, key)) is None:
        return into_flow(match, entry) if match.flow_style else below(_end(match), _indent(match) + entry)
    if not isinstance(known, SequenceNode):
        had = "" if known.tag.endswith(":null") else f"{quote(known.value)}, "
        return filled(known, f"[{had}{listed}]")
    if known.flow_style:
        return into_flow(known, listed)
    dash = " " * (known.start_mark.column)
    return below(_end(known), *(f"{dash}- {quote(item)}" for item in items))


def _value(mapping: MappingNode, key: str) -> Node | None:
    return next((value for name, value in mapping.value if name.value == key), None)


def _indent(mapping: MappingNode) -> str:
    return " " * int(mapping.value[0][0].start_mark.column)


def _end(node: Node | tuple[Node, Node]) -> int:
    """Where its last value ends. A block's own end lies past the comments that follow it."""
    if isinstance(node, tuple):
        return max(map(_end, node))  # an alias has the marks of its anchor, which comes before its key
    if isinstance(node, ScalarNode):
        return int(node.end_mark.index) - (node.style in ("|", ">"))
    return int(node.end_mark.index) if getattr(node, "flow_style", False) else max(map(_end, node.value))
