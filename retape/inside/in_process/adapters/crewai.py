"""CrewAI. A tool's body is its `func`, or else its class's `_run` or `_arun`."""

from __future__ import annotations

import inspect
from functools import partial
from importlib import import_module

from .. import calls
from ..bodies import BodyCall, stand_in_for_method, standing_in, stands_in
from . import seams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_OWN = seams.OwnTools(
    "crewai.",
    control_flow=("crewai.tools.agent_tools.base_agent_tools",),  # delegation
    # These hand the model the crew's own files, skills and cache.
    others=("crewai.tools.agent_tools.", "crewai.tools.cache_tools.", "crewai.skills.", "crewai.artifacts"),
)


class _Call(BodyCall):
    def stored(self, result: Any) -> Any:
        """A plain function may return a coroutine. CrewAI would run it in the same way, but after the call."""
        return import_module("asyncio").run(result) if inspect.iscoroutine(result) else result


def patch(module: Any) -> None:
    base, decorated, structured = module.BaseTool, module.Tool, module.CrewStructuredTool
    name_for_model = module.sanitize_tool_name
    seams.expect(base, "_run", "self")
    no_bodies = (base.run, base.arun, base._arun, decorated.arun)

    def call_of(tool: Any, /, *given: Any, **named: Any) -> BodyCall | None:
        name = name_for_model(tool.name)
        cls = type(getattr(tool, "_original_tool", None) or tool)
        if _OWN.let_run(name, cls, getattr(tool, "func", None)):
            return None
        return _Call(name, {**seams.by_name(getattr(tool.args_schema, "model_fields", ()), given), **named})

    def calling_func(original: Any, tool: Any, /, *given: Any, **named: Any) -> Any:
        if calls.is_active() and not stands_in(tool.func):
            vars(tool)["func"] = standing_in(tool.func, partial(call_of, tool))
        return original(tool, *given, **named)

    def patch_class(cls: Any) -> None:
        for name in ("_run", "_arun", "run", "arun"):
            if getattr(cls, name) not in (*no_bodies, decorated.run, decorated._run):
                stand_in_for_method(cls, name, call_of)

    for cls, names in ((decorated, ("run", "_run")), (structured, ("invoke", "ainvoke", "_run"))):
        if "func" not in cls.model_fields:
            raise TypeError(f"{cls.__name__} has no `func`")
        for name in names:
            seams.wrap(cls, name, "self", calling_func)
    seams.each_subclass(base, patch_class)
