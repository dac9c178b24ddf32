"""LangGraph: commands, interrupts, and faults inside a `ToolNode`. Its tools are LangChain's."""

from __future__ import annotations

import sys
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module

from .. import calls
from . import seams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_SCRATCHPAD = "__pregel_scratchpad"
_faults: ContextVar[list[Exception] | None] = ContextVar("retape_tool_node", default=None)
_running: ContextVar[GraphCall | None] = ContextVar("retape_langgraph", default=None)


class GraphCall(calls.Call):
    """After an interrupt, the answers to it are part of the request: a refusal must not get an approval's result."""

    def __init__(self, name: str, arguments: dict[str, Any]) -> None:
        self.ran, self._answered, self._scratchpad = False, 0, _scratchpad()
        answers = list(self._scratchpad.resume) if self._scratchpad else []
        if self._scratchpad and (latest := self._scratchpad.get_null_resume(False)) not in (None, *answers[-1:]):
            answers.append(latest)
        self._resumed = bool(answers)
        super().__init__(name, {**arguments, "resumed_with": answers} if answers else arguments)

    def noting(self, body: Any) -> Any:
        """`body`, which notes that it ran and how many of the answers it took."""

        def noted() -> Any:
            self.ran = True
            if self._resumed:
                _running.set(self)  # LangChain gives each body a context of its own
                count = self._scratchpad.interrupt_counter

                def counted() -> Any:
                    self._answered += _running.get() is self
                    return count()

                object.__setattr__(self._scratchpad, "interrupt_counter", counted)
            return body()

        return noted

    def steers(self, outcome: Any) -> bool:
        """A command that only updates the state is data. One that hands off usually holds the whole conversation."""
        commands = [each for each in (outcome if isinstance(outcome, list) else [outcome]) if is_a(each, "Command")]
        return is_a(outcome, "GraphBubbleUp") or any(each.goto or each.graph for each in commands)

    def effects(self) -> Any:
        return {"interrupts": self._answered} if self._answered else None

    def redo(self, effects: Any) -> None:
        for _ in range(effects["interrupts"]):  # or the node's next interrupt would get this tool's answer
            import_module("langgraph.types").interrupt(None)


def is_a(value: Any, name: str) -> bool:
    return any(cls.__name__ == name and cls.__module__.startswith("langgraph.") for cls in type(value).__mro__)


def _scratchpad() -> Any:
    if "langgraph" not in sys.modules:
        return None
    config = import_module("langchain_core.runnables.config").var_child_runnable_config.get() or {}
    return config.get("configurable", {}).get(_SCRATCHPAD)


def raise_in_tool_node(error: Exception) -> None:
    """There the agent's middleware and error handlers get a fault first. The model hears of one that they let pass."""
    if (faults := _faults.get()) is not None:
        faults.append(error)
        raise error


def patch(module: Any) -> None:
    if import_module("langgraph._internal._constants").CONFIG_KEY_SCRATCHPAD != _SCRATCHPAD:
        raise LookupError("the answers to interrupts are kept elsewhere")
    seams.wrap(module.ToolNode, "_run_one", "self, call", _run_one)
    seams.wrap(module.ToolNode, "_arun_one", "self, call", _run_one_async)


def _run_one(original: Any, node: Any, call: Any, *rest: Any, **named: Any) -> Any:
    with _reporting(call) as report:
        return original(node, call, *rest, **named)
    return report[0]


async def _run_one_async(original: Any, node: Any, call: Any, *rest: Any, **named: Any) -> Any:
    with _reporting(call) as report:
        return await original(node, call, *rest, **named)
    return report[0]


@contextmanager
def _reporting(call: Any) -> Iterator[list[Any]]:
    """Turns a fault that nothing has handled into the message in the list."""
    report: list[Any] = []
    faults: list[Exception] = []
    token = _faults.set(faults)
    try:
        yield report
    except Exception as error:
        if error not in faults:
            raise
        message = import_module("langchain_core.messages").ToolMessage
        report.append(message(f"Error: {error}", name=call["name"], tool_call_id=call["id"], status="error"))
    finally:
        _faults.reset(token)
