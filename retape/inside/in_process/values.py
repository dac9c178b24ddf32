"""Python values as JSON, with a shape beside it that says which types they had.

A cassette is data. So a class is looked up only among those that are loaded already, it must be a dataclass, a
pydantic model, an enum or a named tuple, and its constructor is not called.

A shape is None for plain JSON. Otherwise it has a `type`, and the shapes of what is inside: `of` for the fields of a
mapping or the items of a list, or `each` where all items have the same.
"""

from __future__ import annotations

import sys
from base64 import b64decode, b64encode
from contextlib import suppress
from importlib import import_module

from . import classes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_DEEPEST = 90
_LISTS: dict[type, str] = {list: "list", tuple: "tuple", set: "set", frozenset: "frozenset"}
_MAPPINGS = ("dict", "collections:OrderedDict", "collections:Counter", "collections:defaultdict")
_FACTORIES = {each.__name__: each for each in (list, dict, set, int, float, str)}
_AS_TEXT = ("uuid:UUID", "decimal:Decimal", "fractions:Fraction", "ipaddress:IPv4Address", "ipaddress:IPv6Address")


class UnstorableError(TypeError):
    """The message says what kind of value it is."""


def dump(value: Any, other: Callable[[Any], Any] | None = None, depth: int = 0) -> tuple[Any, Any]:
    """The value's JSON and its shape. `other` gives JSON for what cannot be stored, in place of UnstorableError."""
    kind = type(value)
    if value is None or kind in (str, int, bool) or (kind is float and value - value == 0):
        return value, None
    if depth > _DEEPEST:
        if other:
            return "…", None
        raise UnstorableError("a value that holds itself, or is nested too deeply")
    if kind is dict:
        return _dump_fields(value, {"type": "dict"}, other, depth + 1)
    name = classes.name_of(kind)
    if scalar := _scalar(value, name):
        return scalar
    if kind in _LISTS or classes.family(kind) == "tuple":
        items = [dump(item, other, depth + 1) for item in value]
        if other and kind in (set, frozenset):
            items.sort(key=repr)  # their order differs from one process to the next
        shapes = [shape for _, shape in items]
        same = all(shape == shapes[0] for shape in shapes)
        inner = {"of": shapes} if not same else {"each": shapes[0]} if any(shapes) else {}
        own = {"type": _LISTS[kind]} if kind in _LISTS else {"type": name, "is": "tuple", "fields": list(kind._fields)}
        return [data for data, _ in items], {**own, **inner} if inner or kind is not list else None
    if (found := _fields(value, name)) is None:
        if other:
            return other(value), None
        raise UnstorableError(f"a value of the type {kind.__name__}")
    return _dump_fields(*found, other, depth + 1)


def _dump_fields(fields: Any, shape: dict[str, Any], other: Callable[[Any], Any] | None, depth: int) -> tuple[Any, Any]:
    data = {}
    for key, item in fields.items():
        text = key if type(key) is str else str(dump(key, other, depth)[0])
        if text in data and not other:
            raise UnstorableError(f"a dict with two keys that both read {text}")
        if type(key) is not str:
            shape.setdefault("keys", {})[text] = dump(key, other, depth)
        data[text], inner = dump(item, other, depth)
        if inner:
            shape.setdefault("of", {})[text] = inner
    return data, None if shape == {"type": "dict"} else shape


def _scalar(value: Any, name: str) -> tuple[Any, Any] | None:
    shape: dict[str, Any] = {"type": name}
    if name in ("datetime:datetime", "datetime:time", "datetime:date"):
        zone = getattr(getattr(value, "tzinfo", None), "key", None)
        return value.isoformat(), {**shape, "zone": zone} if zone else shape
    if name == "datetime:timedelta":
        return value.total_seconds(), shape
    if name in ("bytes", "bytearray"):
        return b64encode(value).decode(), shape
    if name == "float" or name in _AS_TEXT:
        return str(value), shape
    if name.startswith("pathlib"):
        return str(value), {"type": f"pathlib:{type(value).__name__}"}
    if name.startswith(("pydantic.networks:", "pydantic_core._pydantic_core:Url")):
        return str(value), {**shape, "is": "url"}
    if classes.family(type(value)) == "enum":
        return dump(value.value, str)[0], {**shape, "is": "enum", "member": value.name}
    return None


def _fields(value: Any, name: str) -> tuple[Any, dict[str, Any]] | None:
    if name in _MAPPINGS:
        factory = getattr(getattr(value, "default_factory", None), "__name__", None)
        return value, {"type": name, "factory": factory} if factory else {"type": name}
    family = classes.family(type(value))
    shape: dict[str, Any] = {"type": name, "is": family}
    if family == "dataclass":
        names = [field.name for field in sys.modules["dataclasses"].fields(value)]
        return {each: getattr(value, each) for each in names if hasattr(value, each)}, shape
    if family == "model":
        fields = {**vars(value), **(getattr(value, "__pydantic_extra__", None) or {})}
        given: Any = getattr(value, "__pydantic_fields_set__", None)
        unset = [each for each in fields if each not in (value.__fields_set__ if given is None else given)]
        return fields, {**shape, "unset": unset} if unset else shape
    return None


def load(data: Any, shape: Any) -> Any:
    """Where the data no longer fits its shape, as after a fault, it is returned as it is."""
    if shape:
        with suppress(TypeError, ValueError, LookupError, AttributeError, ArithmeticError):
            return _load(data, shape, shape["type"])
    return data


def _load(data: Any, shape: dict[str, Any], name: str) -> Any:
    family = shape.get("is")
    if name in _LISTS.values() or family == "tuple":
        if not isinstance(data, list):
            return data
        shapes = dict(enumerate(shape.get("of", ())))
        items = [load(item, shapes.get(n, shape.get("each"))) for n, item in enumerate(data)]
        if family:
            return classes.named_tuple(name, shape["fields"], items)
        return items if name == "list" else tuple(items) if name == "tuple" else classes.ordered_set(name, items)
    if name in _MAPPINGS or family in ("dataclass", "model"):
        keys, shapes = shape.get("keys", {}), shape.get("of", {})
        fields = {load(*keys[key]) if key in keys else key: load(item, shapes.get(key)) for key, item in data.items()}
        if family:
            return classes.record(name, family, fields, shape.get("unset", ()))
        if name == "collections:defaultdict":
            return _standard(name)(_FACTORIES.get(shape.get("factory", "")), fields)
        return fields if name == "dict" else _standard(name)(fields)
    if family == "enum":
        return classes.member(name, data, shape["member"])
    return _load_scalar(data, shape, name)


def _load_scalar(data: Any, shape: dict[str, Any], name: str) -> Any:
    if name == "datetime:timedelta":
        return _standard(name)(seconds=data)
    if not isinstance(data, str):
        return data
    if name in ("datetime:datetime", "datetime:time", "datetime:date"):
        moment = _standard(name).fromisoformat(data)
        return moment.replace(tzinfo=_standard("zoneinfo:ZoneInfo")(shape["zone"])) if "zone" in shape else moment
    if name in ("bytes", "bytearray"):
        return b64decode(data) if name == "bytes" else bytearray(b64decode(data))
    if name in _AS_TEXT or (name.startswith("pathlib:") and name.endswith("Path")):
        return _standard(name)(data)
    if shape.get("is") == "url" and name.startswith("pydantic") and name.endswith(("Url", "Dsn")):
        return classes.loaded(name)(data)
    return float(data) if name == "float" else data


def _standard(name: str) -> Any:
    module, _, attribute = name.partition(":")
    return getattr(import_module(module), attribute)
