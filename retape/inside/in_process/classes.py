"""Finding the class of a stored value, and making an instance of it without running the agent's code.

A class that the agent has not loaded, such as one that only the tool's body imports, gets a stand-in of its name.
"""

from __future__ import annotations

import sys
from contextlib import suppress
from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection
    from typing import Any

_BASES = (("enum", "Enum", "enum"), ("pydantic.main", "BaseModel", "model"), ("pydantic.v1.main", "BaseModel", "model"))


def name_of(cls: type) -> str:
    return cls.__qualname__ if cls.__module__ == "builtins" else f"{cls.__module__}:{cls.__qualname__}"


def family(cls: Any) -> str:
    """`enum`, `model`, `dataclass`, `tuple` or `error`. Empty for any other class, and for what is none."""
    if not isinstance(cls, type):
        return ""
    if issubclass(cls, BaseException):
        return "error"
    for module, base, name in _BASES:
        if getattr(sys.modules.get(module), base, None) in cls.__mro__:
            return name
    if hasattr(cls, "__dataclass_fields__"):
        return "dataclass"
    return "tuple" if issubclass(cls, tuple) and hasattr(cls, "_fields") else ""


def loaded(name: str) -> Any:
    """The class with this name, or None. Nothing is imported."""
    module, _, path = name.rpartition(":")
    found: Any = sys.modules.get(module or "builtins")
    if found is not None and "<" not in path and "[" not in path:
        for part in path.split("."):
            found = getattr(found, "__dict__", {}).get(part)
        if found is not None:
            return found
    # It was made by a function. The latest of that name is most likely the one in use.
    found, waiting, seen = None, [object], set()
    while waiting:
        for cls in type.__subclasses__(waiting.pop()):
            if id(cls) not in seen:
                seen.add(id(cls))
                waiting.append(cls)
                found = cls if cls.__qualname__ == path and name_of(cls) == name else found
    return found


def _short(name: str) -> str:
    return name.rpartition(":")[2].rpartition(".")[2]


def _renamed(cls: Any, name: str) -> Any:
    module, _, cls.__qualname__ = name.rpartition(":")
    cls.__module__ = module or "builtins"
    return cls


def record(name: str, kind: str, fields: dict[str, Any], unset: Collection[str]) -> Any:
    """A dataclass or a pydantic model. A field that a fault has dropped is None in the one and absent in the other."""
    cls = loaded(name)
    if kind == "model":
        if family(cls) != kind:
            create = import_module("pydantic").create_model  # the agent's own, since the recorded agent had it
            cls = _renamed(create(_short(name), **dict.fromkeys(fields, (object, ...))), name)
        construct = getattr(cls, "model_construct", None) or cls.construct
        model = construct({each for each in fields if each not in unset}, **fields)
        declared = getattr(cls, "model_fields", None) or cls.__fields__
        vars(model).update({each: value for each, value in fields.items() if each in declared})  # whatever their alias
        return model
    import dataclasses

    if family(cls) != kind:
        cls = _renamed(dataclasses.make_dataclass(_short(name), list(fields)), name)
    instance: Any = object.__new__(cls)
    for field in dataclasses.fields(cls):
        object.__setattr__(instance, field.name, fields.get(field.name))
    return instance


def named_tuple(name: str, fields: list[str], items: list[Any]) -> Any:
    if len(items) != len(fields):
        return tuple(items)
    if family(cls := loaded(name)) != "tuple":
        cls = import_module("collections").namedtuple(_short(name), fields)
    return tuple.__new__(cls, items)


def member(name: str, value: Any, member_name: str) -> Any:
    if family(cls := loaded(name)) != "enum":
        return import_module("enum").Enum(_short(name), {member_name: value})[member_name]
    named = cls.__members__.get(member_name)
    with suppress(ValueError):
        return cls(value)
    return named if named is not None and not isinstance(named.value, (str, int, float)) else value


def ordered_set(name: str, items: list[Any]) -> Any:
    """A set that lists its items as the recorded one did. A plain one has another order in each process."""
    base: Any = set if name == "set" else frozenset
    if list(plain := base(items)) == items:
        return plain

    def in_order(self: Any) -> Any:
        return iter(
            [each for each in items if each in self] + [each for each in base.__iter__(self) if each not in plain]
        )

    def shown(self: Any) -> str:
        listed = "{" + ", ".join(map(repr, self)) + "}"
        return listed if base is set and self else f"{name}({listed if self else ''})"

    return type(name, (base,), {"__iter__": in_order, "__repr__": shown})(items)


def error(names: list[str], arguments: list[Any], fields: dict[str, Any], text: str, shown: str) -> BaseException:
    """An exception whose class and bases have these names. `text` and `shown` are its `str` and its `repr`."""

    def made(cls: Any) -> Any:
        built_in = next(each for each in cls.__mro__ if each.__module__ == "builtins")
        instance = built_in.__new__(cls, *arguments)
        instance.args = tuple(arguments)
        for field, value in fields.items():
            with suppress(AttributeError, TypeError):
                if not field.startswith("__"):
                    object.__setattr__(instance, field, value)
        return instance

    texts = {"__str__": lambda _: text, "__repr__": lambda _: shown}
    for name in names:
        if family(cls := loaded(name)) == "error":
            with suppress(Exception):
                if name == names[0] and (str(instance := made(cls)), repr(instance)) == (text, shown):
                    return instance  # type: ignore[no-any-return]
            with suppress(Exception):
                return made(_renamed(type(_short(names[0]), (cls,), dict(texts)), names[0]))  # type: ignore[no-any-return]
    return Exception(text)
