"""Standing in for a tool's own function, be it sync, async or a generator, and for its changes to session state.

While it is recorded, a generator is read to its end before the framework gets its first item.
"""

from __future__ import annotations

import inspect
from functools import partial, wraps

from .adapters import seams
from .calls import Call, is_active

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
    from typing import Any

    from .changes import Changes


class BodyCall(Call):
    last_item_is_result = True  # and those before it report progress. Otherwise the result is the list of them all.

    def __init__(self, name: str, arguments: Mapping[str, Any], **watched: Changes) -> None:
        super().__init__(name, arguments)
        self.notes: dict[str, Any] = {}  # what a replay needs besides the result
        self._watched = watched
        self._untouched = False

    def stored(self, result: Any) -> Any:
        """The part of a result that faults and expectations see. The rest goes in `notes`."""
        return result

    def restored(self, stored: Any) -> Any:
        return stored

    def effects(self) -> Any:
        changed = {name: found for name, each in self._watched.items() if (found := each.found())}
        return {**self.notes, **changed} or None

    def redo(self, effects: Any) -> None:
        self.notes = effects
        for name, each in self._watched.items():
            if name in effects:
                each.redo(effects[name])

    def invoke(self, body: Callable[[], Any]) -> Any:
        def recorded() -> Any:
            return self._drained(body()) if self._begin() else body()

        try:
            stored = self.run(recorded)
        except Exception as error:
            if "yielded" not in self.notes:
                raise
            return self._items([], error)
        return self._result(stored)

    async def invoke_async(self, body: Callable[[], Awaitable[Any]]) -> Any:
        async def recorded() -> Any:
            if not self._begin():
                return await body()
            if not inspect.isasyncgen(result := await body()):
                return self._drained(result)
            self.notes.update({"yielded": [], "async": True})
            async for item in result:
                self.notes["yielded"].append(item)
            return self._stored_items()

        try:
            stored = await self.run_async(recorded)
        except Exception as error:
            if "yielded" not in self.notes:
                raise
            return self._items([], error)
        return self._result(stored)

    def _begin(self) -> bool:
        """Return whether the body's outcome will be stored. If not, it reaches the framework as it is."""
        self._untouched = is_active()
        if not self._untouched:
            for each in self._watched.values():
                each.begin()
        return not self._untouched

    def _drained(self, result: Any) -> Any:
        if not inspect.isgenerator(result):
            return self.stored(result)
        self.notes["yielded"] = []
        self.notes["yielded"].extend(result)
        return self._stored_items()

    def _stored_items(self) -> Any:
        items = self.notes["yielded"]
        if self.last_item_is_result:
            return self.stored(items.pop() if items else None)
        self.notes["yielded"] = []
        return items

    def _result(self, stored: Any) -> Any:
        if self._untouched:
            return stored
        if "yielded" not in self.notes:
            return self.restored(stored)
        is_all = not self.last_item_is_result and isinstance(stored, list)
        return self._items(stored if is_all else [self.restored(stored)], None)

    def _items(self, last: list[Any], error: Exception | None) -> Any:
        def items() -> Iterator[Any]:
            yield from self.notes["yielded"] + last
            if error:
                raise error

        async def async_items() -> AsyncIterator[Any]:
            for item in items():
                yield item

        return async_items() if self.notes.get("async") else items()


def stand_in_for_method(cls: Any, name: str, call_of: Callable[..., BodyCall | None]) -> None:
    """Stand in for the method that this class defines or inherits. `call_of` gets the instance too."""

    def around(method: Any, tool: Any, /, *given: Any, **named: Any) -> Any:
        return standing_in(method, partial(call_of, tool))(*given, **named)

    seams.wrap_own(cls, name, around)


def stands_in(function: Any) -> bool:
    return getattr(function, "_retape_stand_in", None) is function  # `wraps` copies the attribute to other functions


def standing_in(function: Any, call_of: Callable[..., BodyCall | None]) -> Any:
    """A function of the same kind. `call_of` gets its arguments, and returns None for a call that is just to run."""

    def plain(*given: Any, **named: Any) -> Any:
        call = call_of(*given, **named) if is_active() else None
        return call.invoke(lambda: function(*given, **named)) if call else function(*given, **named)

    async def awaited(*given: Any, **named: Any) -> Any:
        async def body() -> Any:
            result = function(*given, **named)
            return await result if inspect.isawaitable(result) else result

        call = call_of(*given, **named) if is_active() else None
        return await (call.invoke_async(body) if call else body())

    def generator(*given: Any, **named: Any) -> Iterator[Any]:
        result = plain(*given, **named)
        yield from result if inspect.isgenerator(result) else [result]  # a mock gives one value

    async def async_generator(*given: Any, **named: Any) -> AsyncIterator[Any]:
        if not inspect.isasyncgen(result := await awaited(*given, **named)):
            yield result
            return
        try:
            async for item in result:
                yield item
        finally:
            await result.aclose()

    kinds = (
        (inspect.iscoroutinefunction, awaited),
        (inspect.isgeneratorfunction, generator),
        (inspect.isasyncgenfunction, async_generator),
    )
    either = (function, type(function).__call__)
    stand_in: Any = wraps(function)(next((kind for is_it, kind in kinds if any(map(is_it, either))), plain))
    stand_in._retape_stand_in = stand_in
    return stand_in
