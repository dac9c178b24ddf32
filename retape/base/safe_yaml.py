"""YAML as the values that JSON can hold, within limits, with errors that name the file and line."""

import gc
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

import yaml

from retape.errors import RetapeError

MAX_DEPTH = 200  # libyaml's composer recurses in C, and would overflow the stack
TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep, the most that retape reads"
_PASTED = {
    r" *\t": "is indented with a tab; use spaces",
    r"```": "is a Markdown fence; remove it",
    r"( *-?|[^:]*:)\xa0": "has a no-break space; type a plain one",
}
MAX_VALUES = 5_000_000
MAX_EXPANSION = 256 * 1024 * 1024  # characters
_TEXT, _LIST, _MAPPING = (f"tag:yaml.org,2002:{name}" for name in ("str", "seq", "map"))
tag_of: Callable[..., str] = yaml.resolver.Resolver().resolve


class Loader(yaml.CSafeLoader):
    """Dates stay text, and no key may appear twice."""

    def __init__(self, data: bytes | str) -> None:
        super().__init__(data)
        self._depth = 0
        self.resolve = lru_cache(maxsize=128)(tag_of)  # type: ignore[method-assign]  # the same keys recur

    def descend_resolver(self, parent: yaml.Node | None, index: object) -> None:
        self._depth += 1
        if self._depth > MAX_DEPTH and parent:
            raise _problem(parent, TOO_DEEP)

    def ascend_resolver(self) -> None:
        self._depth -= 1

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise _problem(key, f"`{key.value}` appears twice; keep one")
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_document(self, node: yaml.Node) -> Any:
        try:
            return super().construct_document(node)
        except (LookupError, TypeError, AttributeError) as error:  # as in `!!bool maybe`
            raise _problem(node, "a value here is not what its `!!` tag says") from error

    def value(self, node: yaml.Node) -> Any:
        """What `construct_document` gives, in a fifth of its time for text, lists and mappings by text."""
        if node.tag == _TEXT and type(node) is yaml.ScalarNode:
            return node.value
        if node.tag == _MAPPING and type(node) is yaml.MappingNode:
            mapping = {
                key.value: self.value(item)
                for key, item in node.value
                if key.tag == _TEXT and type(key) is yaml.ScalarNode
            }
            if len(mapping) == len(node.value):
                return mapping
        elif node.tag == _LIST and type(node) is yaml.SequenceNode:
            return [self.value(item) for item in node.value]
        return self.construct_document(node)


Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)


def _problem(node: yaml.Node, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def each_document(path: Path, data: bytes, kind: type[Loader] = Loader) -> Iterator[tuple[yaml.Node, Any]]:
    loader, anchored = kind(data), re.search(rb"&(?<!\w&)[\w-]|&\0", data)
    with _explained(path, data):
        while loader.check_node():
            node = cast(yaml.Node, loader.get_node())
            if not anchored:
                yield node, loader.value(node)
                continue
            values, characters = _expanded_size(node, {})
            if values > MAX_VALUES or characters > max(MAX_EXPANSION, len(data)):
                raise RetapeError(
                    f"{path}: its aliases expand to more than {MAX_VALUES:,} values or {MAX_EXPANSION >> 20} MB, "
                    "the most that retape reads. Repeat less, or split the file."
                )
            yield node, loader.construct_document(node)


@contextmanager
def in_bulk() -> Iterator[None]:
    """For making a great many values at once: Python's search for cycles among them would take a fifth of the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@contextmanager
def _explained(path: Path, data: bytes) -> Iterator[None]:
    try:
        yield
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = " ".join(filter(None, [error.problem, error.context]))
        if cause == TOO_DEEP or "maximum nesting depth" in cause:  # libyaml's scanner runs ahead of the composer
            raise RetapeError(f"{path}{line}: {TOO_DEEP}. Flatten it, or give that part as text.") from error
        hint = _hint(data, error.problem_mark.line) if error.problem_mark else ""
        raise RetapeError(f"{path}{line}: not valid YAML: {cause}{hint}") from error
    except yaml.reader.ReaderError as error:
        raise RetapeError(
            f"{path}: byte {error.position}: not valid YAML: {error.reason}. Save the file as UTF-8."
        ) from error
    except (ValueError, RecursionError) as error:
        raise RetapeError(f"{path}: not valid YAML: {error}") from error


def _hint(data: bytes, line: int) -> str:
    """YAML's own words do not name what pasting leaves behind. It notices some of that only on the next line."""
    for number, text in reversed(list(enumerate(data.split(b"\n", line + 1)[: line + 1], 1))[-2:]):
        for pattern, advice in _PASTED.items():
            if re.match(pattern, text.decode(errors="replace")):
                return f". Line {number} {advice}."
    return ""


def _expanded_size(node: yaml.Node, sizes: dict[int, tuple[int, int]]) -> tuple[int, int]:
    """How many values and characters the node has, with each alias written out."""
    if isinstance(node, yaml.ScalarNode):
        return 1, len(node.value)
    if id(node) not in sizes:
        sizes[id(node)] = MAX_VALUES, 0  # what it counts for if it turns out to hold itself
        parts = (part for child in node.value for part in (child if isinstance(child, tuple) else [child]))
        each = [_expanded_size(part, sizes) for part in parts]
        sizes[id(node)] = 1 + sum(values for values, _ in each), sum(characters for _, characters in each)
    return sizes[id(node)]
