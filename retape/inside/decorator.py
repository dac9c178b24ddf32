"""`@retape.tool`."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar, cast, overload

from . import IN_PROCESS, started

F = TypeVar("F", bound=Callable[..., Any])


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(*, name: str | None = None) -> Callable[[F], F]: ...
def tool(function: F | None = None, /, *, name: str | None = None) -> Any:
    """Make a function a tool, which a run with `--in-process` records and replays. Elsewhere this does nothing."""
    if function is None:
        return partial(tool, name=name)
    if isinstance(function, (staticmethod, classmethod)):
        return type(function)(_as_tool(function.__func__, name))
    if not callable(function):
        raise TypeError('@retape.tool goes above a function. Give another name as @retape.tool(name="search").')
    return _as_tool(function, name)


def _name_of(function: Callable[..., Any]) -> str:
    if isinstance(function, partial):
        return _name_of(function.func)
    return getattr(function, "__name__", type(function).__name__)


def _arguments(function: Callable[..., Any], given: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
    try:
        signature = inspect.signature(function)
        bound = signature.bind(*given, **named)
    except (TypeError, ValueError):  # another decorator may supply the rest. If not, the function itself will object.
        return {**{str(position): value for position, value in enumerate(given)}, **named}
    bound.apply_defaults()
    arguments: dict[str, Any] = {}
    for parameter, value in bound.arguments.items():
        if signature.parameters[parameter].kind is inspect.Parameter.VAR_KEYWORD:
            arguments.update(value)
        elif parameter not in ("self", "cls"):
            arguments[parameter] = value
    return arguments


def _as_tool(function: F, name: str | None) -> F:
    def call_of(given: tuple[Any, ...], named: dict[str, Any]) -> Any:
        if (calls := started().tool_calls(os.environ.get(IN_PROCESS, ""))) is None:
            return None
        return calls.Call(name or _name_of(function), _arguments(function, given, named))

    @wraps(function)
    def plain(*given: Any, **named: Any) -> Any:
        call = call_of(given, named)
        return call.run(lambda: function(*given, **named)) if call else function(*given, **named)

    @wraps(function)
    async def awaited(*given: Any, **named: Any) -> Any:
        call = call_of(given, named)
        return await (call.run_async(lambda: function(*given, **named)) if call else function(*given, **named))

    is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
    return cast(F, awaited if is_async else plain)
