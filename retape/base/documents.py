"""YAML and JSON that people write, read into typed structs, with errors that name the file, line and key."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast, get_origin

import msgspec
import yaml
from msgspec import inspect

from retape.base import files, spelling
from retape.base.json_values import is_too_deep
from retape.base.registry import missing_plugins
from retape.base.safe_yaml import MAX_DEPTH, TOO_DEEP, each_document
from retape.base.spelling import Unquoted
from retape.errors import RetapeError, suggest

T = TypeVar("T")
S = TypeVar("S", bound=msgspec.Struct)
Place = tuple[str | int, ...]
JSON_LINES = (".jsonl", ".ndjson")


class Strict(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Base of every struct that users write: a key that it does not know is an error."""


def with_fields(kind: type[S], **fields: tuple[Any, Any]) -> type[S]:
    """A subclass that adds or retypes fields, each given as a type and a default. Plug-ins decide those types."""
    described = [(name, annotation, default) for name, (annotation, default) in fields.items()]
    namespace = {"__doc__": kind.__doc__}
    made = msgspec.defstruct(
        kind.__name__, described, bases=(kind,), module=kind.__module__, namespace=namespace, kw_only=True
    )
    return cast(type[S], made)


class InvalidError(ValueError):
    def __init__(self, place: Place, cause: str) -> None:
        path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place)
        super().__init__(f"{path.lstrip('.')}: {cause}" if place else cause)
        self.place, self.cause = place, cause


class NotJsonError(ValueError):
    pass


def parse_json(data: bytes) -> Any:
    try:
        value = msgspec.json.decode(files.decoded(data))
    except (msgspec.DecodeError, UnicodeError) as error:
        raise NotJsonError(error) from error
    except RecursionError as error:
        raise NotJsonError(TOO_DEEP) from error
    if is_too_deep(value, MAX_DEPTH):
        raise NotJsonError(TOO_DEEP)
    return value


@contextmanager
def invalid_at(*place: str | int) -> Iterator[None]:
    """Give a ValueError its place in the document."""
    try:
        yield
    except (ValueError, RetapeError) as error:
        raise InvalidError(place, str(error)) from error


@cache
def warn(message: str) -> None:
    """Say something about a file, once, however often the file is read."""
    logging.getLogger("retape").warning("retape: warning: %s", message)


class Written(NamedTuple):
    """A document, or a part of one, whose unquoted values still have their spelling."""

    path: Path
    value: Any
    node: yaml.Node | None = None
    line: int = 1

    def part(self, step: str | int) -> "Written":
        node = self.node and _step(self.node, step)[1]
        return Written(self.path, self.value[step], node, node.start_mark.line + 1 if node else self.line)

    @property
    def empty(self) -> bool:
        return (self.value.value if isinstance(self.value, Unquoted) else self.value) is None

    def read_as(self, kind: type[T]) -> T:
        doubts: list[Unquoted] = []
        value = spelling.settled(self.value, kind, doubts)
        for first in doubts[:1]:
            meant = str(first.value).lower()
            more = f", and {len(doubts) - 1} more in the same way" if doubts[1:] else ""
            warn(
                f'{self.path}:{first.line}: `{first.text}` is read as {meant}{more}. Write {meant}, or "{first.text}".'
            )
        if get_origin(kind) is dict and isinstance(value, dict):
            for key in (key for key, item in value.items() if item is None):
                warn(f"{self.path}:{line_of(self.node, (key,))}: `{key}` has no value, so it is left out.")
        # A section whose lines are all commented out reads as null, and means "nothing here".
        return convert({k: v for k, v in value.items() if v is not None} if isinstance(value, dict) else value, kind)

    @contextmanager
    def located(self) -> Iterator[None]:
        try:
            yield
        except InvalidError as error:
            line = line_of(self.node, error.place) if self.node else self.line
            raise RetapeError(f"{self.path}:{line}: {error}") from error


def written(path: Path) -> list[Written]:
    """The documents in a file of YAML, JSON or JSON Lines, without the empty ones."""
    text, suffix = files.text(path), path.suffix.lower()
    if suffix in JSON_LINES:
        lines = text.encode().splitlines()  # text would also split at characters that a JSON string may hold
        found = [_from_json(path, line.decode(), number) for number, line in enumerate(lines, 1) if line.strip()]
    elif suffix == ".json":
        found = _from_json_file(path, text)
    else:
        found = _from_yaml(path, text)
    return [each for each in found if not each.empty]


def _from_yaml(path: Path, text: str) -> list[Written]:
    each = each_document(path, text.encode(), spelling.Loader)
    return [Written(path, value, node, node.start_mark.line + 1) for node, value in each]


def _from_json_file(path: Path, text: str) -> list[Written]:
    """YAML's reader refuses some JSON, such as an escaped emoji. But it knows the lines, and forgives a last comma."""
    try:
        document = _from_json(path, text)
    except RetapeError:
        with suppress(RetapeError):
            return _from_yaml(path, text)
        raise
    with suppress(RetapeError):
        return [
            _from_yaml(path, text.replace("\\ud", "\\u0").replace("\\uD", "\\u0"))[0]._replace(value=document.value)
        ]
    return [document]


def _from_json(path: Path, text: str, line: int | None = None) -> Written:
    try:
        value = json.loads(
            text,
            object_pairs_hook=_without_repeats,
            parse_int=lambda typed: Unquoted(typed, int(typed)),
            parse_float=lambda typed: Unquoted(typed, float(typed)),
        )
        parse_json(text.encode())  # for its limits, and because it refuses NaN and half of an escaped character
    except (ValueError, RecursionError) as error:
        cause = TOO_DEEP if isinstance(error, RecursionError) else getattr(error, "msg", error)
        what = "each line must be one JSON object" if line else "not valid JSON"
        raise RetapeError(f"{path}:{line or getattr(error, 'lineno', 1)}: {what}: {cause}") from error
    return Written(path, value, line=line or 1)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        raise ValueError(f"`{Counter(key for key, _ in pairs).most_common(1)[0][0]}` appears twice; keep one")
    return mapping


def load(path: Path, kind: type[T], *checks: Callable[[T], None]) -> T:
    """Read the file's one document as `kind`. `checks` may raise InvalidError about it."""
    only, *more = written(path) or [Written(path, {})]
    if more:
        raise RetapeError(f"{path}:{more[0].line}: expected one YAML document, not more")
    with only.located():
        document = only.read_as(kind)
        for check in checks:
            check(document)
        return document


@contextmanager
def located(path: Path, node: yaml.Node | None) -> Iterator[None]:
    """Report what is invalid within the document `node` by file and line."""
    try:
        yield
    except InvalidError as error:
        raise RetapeError(f"{path}:{line_of(node, error.place)}: {error}") from error


def convert(value: Any, kind: type[T]) -> T:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError:
        # msgspec names neither mapping keys nor near misses, so descend to the innermost culprit.
        return cast(T, _convert(value, kind, ()))


def _convert(value: Any, kind: Any, place: Place) -> Any:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        _descend(value, inspect.type_info(kind), place)
        cause = str(error)
        raise InvalidError(place + _place_in(cause), _plain(cause.partition(" - at `")[0])) from error


def _descend(value: Any, info: inspect.Type, place: Place) -> None:
    match info, value:
        case inspect.Metadata(type=inspect.StructType(), extra={"hint": hint}), _ if not isinstance(value, dict):
            raise InvalidError(place, f"expected `mapping`. {hint}")
        case inspect.Metadata(), _:
            _descend(value, info.type, place)
        case inspect.UnionType(), _:
            for member in _members(value, info, place):
                _descend(value, member, place)
        case inspect.StructType(), dict():
            _descend_struct(value, info, place)
        case inspect.DictType(), dict():
            for key, item in value.items():
                _check(item, info.value_type, (*place, str(key)))
        case inspect.ListType() | inspect.VarTupleType(), list():
            for index, item in enumerate(value):
                _check(item, info.item_type, (*place, index))
        case inspect.LiteralType(), _ if value not in info.values:
            allowed = [str(each) for each in info.values]
            hint = "Write it without quotes." if value in allowed else suggest(str(value), allowed)
            raise InvalidError(place, f"unknown value `{value}`. {hint}")


def _descend_struct(value: dict[Any, Any], info: inspect.StructType, place: Place) -> None:
    fields = {field.encode_name: field.type for field in info.fields}
    for key, item in value.items():
        if key in fields:
            _check(item, fields[key], (*place, key))
        elif info.forbid_unknown_fields and key != info.tag_field:
            raise InvalidError((*place, str(key)), f"unknown key. {suggest(str(key), fields)}{missing_plugins()}")


def _check(value: Any, info: inspect.Type, place: Place) -> None:
    for member in _members(value, info, place) if isinstance(info, inspect.UnionType) else [info]:
        if isinstance(member, inspect.StructType) and isinstance(value, dict):
            _convert(value, member.cls, place)
        else:
            _descend(value, member, place)


def _members(value: Any, union: inspect.UnionType, place: Place) -> list[inspect.Type]:
    """The union's types, narrowed to the one that the value's tag names."""
    tagged = {str(t.tag): t for t in union.types if isinstance(t, inspect.StructType) and t.tag}
    if not tagged or not isinstance(value, dict):
        is_word = value is not None and not isinstance(value, dict | list)
        return [t for t in union.types if is_word or not isinstance(t, inspect.LiteralType)]
    field = str(next(iter(tagged.values())).tag_field)
    if field not in value:
        raise InvalidError(place, f"`{field}` is missing. {suggest('', tagged)}")
    name = str(value[field])
    if name not in tagged:
        raise InvalidError((*place, field), f"unknown {field} `{name}`. {suggest(name, tagged)}{missing_plugins()}")
    return [tagged[name]]


def _place_in(cause: str) -> Place:
    path = cause.partition(" - at `$")[2].rstrip("`").replace("[", ".").replace("]", "")
    return tuple(int(step) if step.isdigit() else step for step in path.split(".") if step)


def _plain(cause: str) -> str:
    """msgspec's complaint in YAML's words."""
    words = {"object": "mapping", "array": "list", "str": "text", "float": "number", "int": "integer"}
    if cause.startswith("Expected `"):
        for theirs, ours in words.items():
            for before in "` ":
                for after in "` ":
                    cause = cause.replace(before + theirs + after, before + ours + after)
    return cause.replace("Object missing required field", "needs").replace("Expected", "expected")


def line_of(node: yaml.Node | None, place: Place) -> int:
    line = node.start_mark.line if node else 0
    for step in place:
        start, node = _step(node, step)
        line = start.start_mark.line if start else line
    return line + 1


def _step(node: yaml.Node | None, step: str | int) -> tuple[yaml.Node | None, yaml.Node | None]:
    """Where the part of `node` at `step` begins, and that part."""
    if isinstance(node, yaml.MappingNode):
        return next(((key, item) for key, item in node.value if key.value == str(step)), (node, None))
    if isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
        return node.value[step], node.value[step]
    return None, node
