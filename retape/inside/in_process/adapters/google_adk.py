"""Google ADK. The body of a FunctionTool is its `func`, and that of any other tool is its class's `run_async`."""

from __future__ import annotations

import inspect
from functools import wraps

from .. import calls, values
from ..bodies import BodyCall, standing_in
from ..changes import Changes
from . import seams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Transfers, exits, final answers, agents as tools, and questions to the user.
_CONTROL_FLOW = ("transfer_to_agent", "exit_loop", "set_model_response", "agent", "get_user_choice", "_request_input")
_OWN = seams.OwnTools(
    "google.adk.",
    control_flow=("google.adk.agents.", *(f"google.adk.tools.{each}_tool" for each in _CONTROL_FLOW)),
    others=("google.adk.tools._node_tool",),  # a workflow's nodes are the agent's code
)
_APART = ("state_delta", "artifact_delta", "requested_tool_confirmations", "requested_auth_configs")


class _Call(BodyCall):
    """A tool acts on ADK through `context.actions`: that holds its transfer or its exit, and the keys that it set."""

    last_item_is_result = False  # ADK tells events from the output

    def __init__(self, tool: Any, args: Any, context: Any) -> None:
        if answer := context.tool_confirmation:  # the user's, on which the result depends
            args = {**args, "resumed_with": {"confirmed": answer.confirmed, "payload": answer.payload}}
        self._tool, self._context, self._state = tool, context, context.session.state
        super().__init__(
            tool.name, args, state=Changes(self._state, (context.invocation_id, len(context.session.events)))
        )
        self._before = self._actions()
        self._made_up: Exception | None = None
        self._artifacts: list[Any] = []  # those that a replay has yet to save

    def _actions(self) -> dict[str, Any]:
        return {name: values.dump(value, id) for name, value in self._context.actions if name not in _APART}

    def steers(self, outcome: Any) -> bool:
        return bool(self._context.actions.requested_auth_configs)  # a request for credentials holds secrets

    def effects(self) -> Any:
        actions = self._context.actions
        asked = actions.requested_tool_confirmations.get(self._context.function_call_id)
        changed = [name for name, value in self._actions().items() if value != self._before[name]]
        # Parallel calls share a list or a dict, so its value is the session's.
        shared = [key for key, value in actions.state_delta.items() if isinstance(value, (list, dict))]
        notes = {
            "actions": {name: getattr(actions, name) for name in changed},
            "delta": {key: value for key, value in actions.state_delta.items() if key not in shared},
            "shared": shared,
            "confirm": asked and {"hint": asked.hint, "payload": asked.payload},
        }
        self.notes.update({name: value for name, value in notes.items() if value})
        return super().effects()

    def redo(self, effects: Any) -> None:
        super().redo(effects)
        for name, value in effects.get("actions", {}).items():
            setattr(self._context.actions, name, value)
        shared = {key: self._state[key] for key in effects.get("shared", ()) if key in self._state}
        self._context.actions.state_delta.update({**effects.get("delta", {}), **shared})
        if "confirm" in effects:
            self._context.request_confirmation(**effects["confirm"])
        self._artifacts = effects.get("artifacts", [])

    def failed(self, error: Exception) -> Any:
        self._made_up = error
        raise error

    async def around(self, run: Any) -> Any:
        """Await `run`, inside which the body is called."""
        context, save = self._context, self._context.save_artifact

        async def save_artifact(*given: Any, **named: Any) -> Any:
            version = await save(*given, **named)
            self.notes.setdefault("artifacts", []).append(dict(inspect.signature(save).bind(*given, **named).arguments))
            return version

        context.save_artifact = save_artifact
        try:
            return await run
        except Exception as error:
            if error is not self._made_up:
                raise
            return await self._report(error)
        finally:
            context.save_artifact = save
            for artifact in self._artifacts:
                await save(**artifact)

    async def _report(self, error: Exception) -> Any:
        """An exception would end the agent, unless a callback answers it. ADK's own failed tools return `error`."""
        invocation = self._context._invocation_context
        told = {"tool": self._tool, "tool_context": self._context, "error": error}
        answer = await invocation.plugin_manager.run_on_tool_error_callback(tool_args=self.arguments, **told)
        for callback in getattr(invocation.agent, "canonical_on_tool_error_callbacks", ()):
            if answer is None and inspect.isawaitable(answer := callback(args=self.arguments, **told)):
                answer = await answer
        return {"error": str(error)} if answer is None else answer


def patch(module: Any) -> None:
    own = seams.expect(module.FunctionTool, "run_async", "self, args, tool_context")
    seams.expect(module.FunctionTool, "_invoke_callable", "self, target, args_to_call")
    seams.expect(module.ToolContext, "save_artifact", "self")
    no_body, patched = seams.expect(module.BaseTool, "run_async", "self, args, tool_context"), set()

    def patch_class(cls: Any) -> None:
        if (original := cls.run_async) is no_body or original in patched:
            return

        @wraps(original)
        async def run_async(tool: Any, /, *given: Any, **named: Any) -> Any:
            if not calls.is_active():
                return await original(tool, *given, **named)
            args, context = (*given, *(named[each] for each in ("args", "tool_context")[len(given) :]))
            invocation = getattr(context, "_invocation_context", None)
            if _let_run(tool, invocation):
                return await original(tool, *given, **named)
            if invocation is None:  # the agent calls it by hand, with no context
                return await BodyCall(tool.name, args).invoke_async(lambda: original(tool, *given, **named))
            call = _Call(tool, args, context)
            if original is own:
                return await call.around(original(_with_stand_in(tool, call), *given, **named))
            return await call.around(call.invoke_async(lambda: original(tool, *given, **named)))

        cls.run_async = run_async
        patched.add(run_async)

    seams.each_subclass(module.BaseTool, patch_class)


def _let_run(tool: Any, invocation: Any) -> bool:
    func = getattr(tool, "func", None)
    if getattr(invocation, "live_request_queue", None) and inspect.isasyncgenfunction(func):  # it need never end
        calls.unseen(tool.name)
        return True
    return _OWN.let_run(tool.name, type(tool), func)


def _with_stand_in(tool: Any, call: _Call) -> Any:
    """A copy of the tool for this one call."""
    func = tool.func

    @wraps(func)
    async def invoked(*given: Any, **named: Any) -> Any:
        by_name = seams.by_name(inspect.signature(func).parameters, given) if given else {}
        return await tool._invoke_callable(func, {**by_name, **named})

    either = (func, type(func).__call__)
    yields = any(inspect.isgeneratorfunction(each) or inspect.isasyncgenfunction(each) for each in either)
    return seams.copy_with(tool, func=standing_in(func if yields else invoked, lambda *given, **named: call))
