"""What runs the code that a model writes. That is no tool call, so it runs in replay too, and is announced."""

from __future__ import annotations

from .. import calls
from . import seams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# By framework: the executors' base class, its method, and that method's parameters.
_SEAMS = {
    "autogen_core": ("CodeExecutor", "execute_code_blocks", "self, code_blocks"),
    "google": ("BaseCodeExecutor", "execute_code", "self, invocation_context"),
    "smolagents": ("PythonExecutor", "__call__", "self, code_action"),
}


def patch(module: Any) -> None:
    class_name, method, parameters = _SEAMS[module.__name__.partition(".")[0]]
    base = getattr(module, class_name)
    seams.expect(base, method, parameters)
    seams.each_subclass(base, lambda cls: seams.wrap_own(cls, method, _announce))


def _announce(method: Any, executor: Any, /, *given: Any, **named: Any) -> Any:
    calls.unseen(type(executor).__name__)
    return method(*given, **named)
