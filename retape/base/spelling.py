"""What an unquoted value means. YAML would make `no`, `007`, `12:30` and `1.10` false, 7, 750 and 1.1.

So a value keeps its spelling until it is known what its place takes: text, a number, or any JSON.
"""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

import yaml
from msgspec import inspect

from retape.base import safe_yaml

_ANY = inspect.AnyType()
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d*(_\d{3})*)?(\.\d*)?([eE][-+]?\d+)?")
_WHOLE = re.compile(r"[-+]?[0-9]{1,100}")
_EXPONENT = re.compile(r"[-+]?[0-9]+(\.[0-9]*)?[eE][-+]?[0-9]{1,2}")
_DOUBTFUL = ("yes", "no", "on", "off")


@dataclass(frozen=True, slots=True)
class Unquoted:
    """A value that was typed without quotes, and that YAML or JSON reads as something other than text."""

    text: str
    value: Any
    line: int = 0

    @property
    def data(self) -> Any:
        """What it means where any JSON would do. A code such as NO, 007 or +4712345678 is text."""
        if isinstance(self.value, bool):
            return self.value if self.text.lower() in ("true", "false") or self.text in _DOUBTFUL else self.text
        return self.value if self.value is None or _PLAIN_NUMBER.fullmatch(self.text) else self.text


class Loader(safe_yaml.Loader):
    """Gives an `Unquoted` for each number, boolean and spelt-out null."""


def _unquoted(loader: Loader, node: yaml.Node) -> Any:
    try:
        value = safe_yaml.Loader.yaml_constructors[node.tag](loader, node)
    except ValueError:
        if safe_yaml.tag_of(yaml.ScalarNode, node.value, (True, False)) != node.tag:  # as in `!!int many`
            raise
        return node.value  # it only looks like a number, as 0x_ does
    return Unquoted(node.value, value, node.start_mark.line + 1) if node.value else value


for _name in ("bool", "int", "float", "null"):
    Loader.add_constructor(f"tag:yaml.org,2002:{_name}", _unquoted)
for _name in ("value", "merge"):  # a lone = or <<
    Loader.add_constructor(f"tag:yaml.org,2002:{_name}", lambda loader, node: node.value)


def settled(value: Any, kind: Any, doubts: list[Unquoted]) -> Any:
    """`value` as its writer meant it, if it is to be a `kind`. Each guess is added to `doubts`."""
    return _settled(value, _info(kind), doubts)


@cache
def _info(kind: Any) -> inspect.Type:
    return inspect.type_info(kind)


def _settled(value: Any, info: inspect.Type, doubts: list[Unquoted]) -> Any:
    takes = _alternatives(info)
    if isinstance(value, list):
        item = next((each.item_type for each in takes if isinstance(each, inspect.CollectionType)), _ANY)
        return [_settled(each, item, doubts) for each in value]
    if not isinstance(value, dict):
        return _scalar(value, takes, doubts)
    mapping = next((each for each in takes if isinstance(each, inspect.DictType)), inspect.DictType(_ANY, _ANY))
    fields, result = _fields(value, takes), {}
    for key, item in value.items():
        if isinstance(key, Unquoted):
            key = key.value if isinstance(mapping.key_type, inspect.IntType) else key.text
        left_out = key in fields and isinstance(item, Unquoted) and item.value is None
        result[key] = None if left_out else _settled(item, fields.get(key, mapping.value_type), doubts)
    return result


def _alternatives(info: inspect.Type) -> list[inspect.Type]:
    if isinstance(info, inspect.Metadata):
        return _alternatives(info.type)
    if isinstance(info, inspect.UnionType):
        return [each for member in info.types for each in _alternatives(member)]
    return [info]


def _fields(value: dict[Any, Any], takes: list[inspect.Type]) -> dict[str, inspect.Type]:
    for each in takes:
        if isinstance(each, inspect.StructType) and each.tag and value.get(each.tag_field, each.tag) != each.tag:
            continue
        if isinstance(each, inspect.StructType | inspect.DataclassType | inspect.TypedDictType):
            return {field.encode_name: field.type for field in each.fields}
    return {}


def _scalar(given: Any, takes: list[inspect.Type], doubts: list[Unquoted]) -> Any:
    kinds = set(map(type, takes))
    text, number = inspect.StrType in kinds, bool(kinds & {inspect.IntType, inspect.FloatType})
    if isinstance(given, bool) and text and inspect.BoolType not in kinds:  # from JSON
        return str(given).lower()
    if number and not text and isinstance(spelt := getattr(given, "text", given), str):
        if _WHOLE.fullmatch(spelt):
            return int(spelt)  # 010 is ten
        if _EXPONENT.fullmatch(spelt):
            return int(exact) if (exact := float(spelt)).is_integer() else exact
    if not isinstance(given, Unquoted):
        return given
    if inspect.AnyType in kinds:
        if given.text in _DOUBTFUL:
            doubts.append(given)
        return given.data
    if any(isinstance(each, inspect.LiteralType) and given.text in each.values for each in takes):
        return given.text
    if given.value is None:
        fits = inspect.NoneType in kinds
    elif isinstance(given.value, bool):
        fits = inspect.BoolType in kinds
    else:
        numeric = inspect.FloatType in kinds or (inspect.IntType in kinds and isinstance(given.value, int))
        fits = numeric and str(given.value) == given.text
    return given.text if text and not fits else given.value
