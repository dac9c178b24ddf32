"""Replacing a framework's function, after checking that it is the one that the adapter was written for."""

from __future__ import annotations

import inspect
from functools import wraps

from .. import calls

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import Any


def expect(owner: Any, name: str, parameters: str) -> Any:
    """The function `name` of a class or a module. Raises unless its first parameters are these, as in `self, args`."""
    found = getattr(owner, name)
    wanted, actual = parameters.replace(",", " ").split(), list(inspect.signature(found).parameters)
    if actual[: len(wanted)] != wanted:
        raise TypeError(f"{owner.__name__}.{name} takes ({', '.join(actual)}), not ({', '.join(wanted)})")
    return found


def wrap(owner: Any, name: str, parameters: str, around: Callable[..., Any]) -> None:
    """Send that function's calls to `around`, with the original as one more first argument.

    An `async def` stays one, since frameworks ask. Its `around` must return something to await.
    """
    original = expect(owner, name, parameters)

    def plain(*given: Any, **named: Any) -> Any:
        return around(original, *given, **named)

    async def awaited(*given: Any, **named: Any) -> Any:
        return await around(original, *given, **named)

    if inspect.iscoroutinefunction(around) and not inspect.iscoroutinefunction(original):
        raise TypeError(f"{owner.__name__}.{name} is not async")
    replacement = wraps(original)(awaited if inspect.iscoroutinefunction(original) else plain)
    is_static = isinstance(inspect.getattr_static(owner, name), (staticmethod, classmethod))
    setattr(owner, name, staticmethod(replacement) if is_static else replacement)


def each_subclass(base: Any, patch: Callable[[Any], object]) -> None:
    """Call `patch` with `base` and with each class below it, whether that exists already or is defined later."""
    own = vars(base).get("__init_subclass__")

    def defined(cls: Any, /, **options: Any) -> None:
        (own.__get__(None, cls) if own else super(base, cls).__init_subclass__)(**options)
        patch(cls)

    base.__init_subclass__ = classmethod(defined)
    found = [base]
    for cls in found:
        found += [each for each in type.__subclasses__(cls) if each not in found]
        patch(cls)


def wrap_own(cls: Any, name: str, around: Callable[..., Any], *, is_async: bool = False) -> None:
    """Wrap a method that the agent may have written, whatever its parameters, unless `cls` inherits it wrapped.

    `around` gets the bound method, the instance and the arguments. It may return something to await.
    """
    method = inspect.getattr_static(cls, name, None)
    function = getattr(method, "__func__", method)
    if not callable(function) or getattr(function, "__isabstractmethod__", False):
        return
    if getattr(function, "_retape_wrapper", None) is function:  # a decorator may have copied the mark
        return

    def plain(self: Any, /, *given: Any, **named: Any) -> Any:
        return around(method.__get__(self, type(self)), self, *given, **named)

    async def awaited(self: Any, /, *given: Any, **named: Any) -> Any:
        return await plain(self, *given, **named)

    wrapper: Any = wraps(function)(awaited if is_async or inspect.iscoroutinefunction(function) else plain)
    wrapper._retape_wrapper = wrapper
    setattr(cls, name, wrapper)


def watch_overrides(cls: Any, base: Any, names: Iterable[str], name_of: Callable[[Any], str]) -> None:
    """Announce a tool whose class replaces one of these methods of `base` with one that never reaches the seam."""

    def plain(method: Any, tool: Any, /, *given: Any, **named: Any) -> Any:
        with calls.unseen_unless_called(name_of(tool)):
            return method(*given, **named)

    async def awaited(method: Any, tool: Any, /, *given: Any, **named: Any) -> Any:
        with calls.unseen_unless_called(name_of(tool)):
            return await method(*given, **named)

    framework = base.__module__.partition(".")[0]
    for name in names:
        if (method := getattr(cls, name)).__module__.partition(".")[0] != framework:
            wrap_own(cls, name, awaited if inspect.iscoroutinefunction(method) else plain)


def copy_with(instance: Any, **attributes: Any) -> Any:
    """A shallow copy with other values for attributes that it has. None of its class's code runs."""
    if missing := attributes.keys() - vars(instance).keys():
        raise AttributeError(f"retape expects {type(instance).__name__} to have {', '.join(missing)}")
    copy = object.__new__(type(instance))
    vars(copy).update(vars(instance), **attributes)
    return copy


def by_name(names: Iterable[str], given: Sequence[Any]) -> dict[str, Any]:
    """Positional arguments under these names. Any beyond them go by their position."""
    return dict(zip([*names, *map(str, range(len(given)))], given))


def defined_in(modules: tuple[str, ...], *definitions: Any) -> bool:
    """Whether one of these classes or functions comes from a module whose name starts like one of `modules`."""
    return any(str(getattr(each, "__module__", "")).startswith(modules) for each in definitions)


class OwnTools:
    """A framework's own tools that run in replay too, known by how the names of their modules start."""

    def __init__(self, framework: str, *, control_flow: tuple[str, ...], others: tuple[str, ...]) -> None:
        self._framework, self._control_flow, self._others = framework, control_flow, others

    def let_run(self, name: str, cls: type, function: Any) -> bool:
        """Whether the tool is one of them. It is announced, unless it is control flow with none of the agent's code."""
        is_control_flow = defined_in(self._control_flow, *cls.__mro__, function)
        if not (is_control_flow or defined_in(self._others, *cls.__mro__, function)):
            return False
        if not (is_control_flow and defined_in((self._framework,), cls)):
            calls.unseen(name)
        return True
