"""A call of a LlamaIndex tool that takes the workflow's `Context`, where it can keep state and wait for a person."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from importlib import import_module

from ... import calls, values
from .. import seams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable
    from typing import Any

_RESULTS = "workflows.runtime.types.results"


def check() -> None:
    results = import_module(_RESULTS)
    seams.expect(results, "WaitingForEvent", "add")
    seams.expect(results, "DeleteWaiter", "")
    results.StepWorkerStateContextVar.get(None)


class ContextCall(calls.Call):
    """The events that it waited for are part of the request: a refusal must not get an approval's result."""

    def __init__(self, name: str, arguments: dict[str, Any], context: Any) -> None:
        self._store, self._results = context.store, import_module(_RESULTS)
        self._step = self._results.StepWorkerStateContextVar.get(None)
        waiters = self._step.state.collected_waiters if self._step else ()
        self._waiters = [each for each in waiters if each.resolved_event is not None or each.timed_out]
        answers = [None if each.timed_out else each.resolved_event.model_dump() for each in self._waiters]
        super().__init__(name, {**arguments, "resumed_with": answers} if answers else arguments)
        self._made: dict[str, Any] = {}
        self._to_redo: dict[str, Any] = {}

    def run(self, body: Callable[[], Any]) -> Any:
        """The store can be reached only with `await`."""
        in_thread = partial(import_module("asyncio").to_thread, body)
        return import_module("llama_index.core.async_utils").asyncio_run(self.run_async(in_thread))

    async def run_async(self, body: Callable[[], Awaitable[Any]]) -> Any:
        async def watched() -> Any:
            before = _leaves(await self._store.get_state())
            try:
                return await body()
            finally:
                self._note(before, _leaves(await self._store.get_state()))

        try:
            return await super().run_async(watched)
        finally:
            await self._apply(**self._to_redo)

    def steers(self, outcome: Any) -> bool:
        return isinstance(outcome, self._results.WaitingForEvent)

    def effects(self) -> Any:
        return {name: each for name, each in self._made.items() if each} or None

    def redo(self, effects: Any) -> None:
        self._to_redo = effects

    def _note(self, before: dict[Any, Any], after: dict[Any, Any]) -> None:
        returned = self._step.returns.return_values if self._step else ()
        done = [each.waiter_id for each in returned if isinstance(each, self._results.DeleteWaiter)]
        self._made = {
            "changed": [[list(path), values.load(*dump)] for path, dump in after.items() if before.get(path) != dump],
            "removed": [list(path) for path in before if path not in after],
            "answered": [n for n, waiter in enumerate(self._waiters) if waiter.waiter_id in done],
        }

    async def _apply(self, changed: Any = (), removed: Any = (), answered: Any = ()) -> None:
        for n in answered:
            self._step.returns.return_values.append(self._results.DeleteWaiter(waiter_id=self._waiters[n].waiter_id))
        if changed or removed:
            async with self._store.edit_state() as state:
                for path in removed:
                    _holder(state, path).pop(path[-1], None)
                for path, value in changed:
                    if value != {} or not isinstance(_holder(state, path).get(path[-1]), dict):
                        _holder(state, path)[path[-1]] = value


def _fields(state: Any) -> Any:
    """A typed state has fields, and the default one keeps a dict."""
    return getattr(state, "_data", vars(state))


def _holder(state: Any, path: list[Any]) -> Any:
    holder = _fields(state)
    for key in path[:-1]:
        holder = holder.setdefault(key, {})
    return holder


def _leaves(state: Any) -> dict[Any, Any]:
    """Each value that is data, dumped, by its path through dicts. So parallel tools do not undo each other's work."""
    found: dict[Any, Any] = {}

    def visit(path: tuple[Any, ...], holder: Any) -> None:
        for key, value in holder.items():
            opens = type(value) is dict and len(path) < 10
            with suppress(values.UnstorableError):
                found[(*path, key)] = values.dump({} if opens else value)
            if opens:
                visit((*path, key), value)

    visit((), _fields(state))
    return found
