"""Each step of a trace becomes one ATIF step or one observation, which names it under `extra.retape`."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import msgspec

from retape.base.json_values import Json, at
from retape.protocols.dialects import conversation
from retape.protocols.dialects.answers import ToolCall, ToolResult
from retape.protocols.dialects.dialect import Dialect
from retape.protocols.recognition import recognise
from retape.traces.atif import messages
from retape.traces.trace import ModelCall, Trace, TracedStep

VERSION = "ATIF-v1.7"
_UNKNOWN = "unknown"


def of(trace: Trace) -> Json:
    steps = _Steps(trace.manifest.started)
    for number, step in enumerate(trace.steps):
        steps.add(number, step)
    if not steps.made:  # ATIF has no empty trajectory
        steps.append("system", "The run made no request.")
    manifest, labels = trace.manifest, trace.manifest.labels
    agent = {
        "name": labels.get("agent", _UNKNOWN),
        "version": labels.get("agent_version", _UNKNOWN),
        "model_name": next((each["model_name"] for each in steps.made if "model_name" in each), None),
        "tool_definitions": list(steps.tools.values()) or None,
    }
    totals = {
        "total_prompt_tokens": _total(trace, "input_tokens"),
        "total_completion_tokens": _total(trace, "output_tokens"),
        "total_steps": len(steps.made),
    }
    about = {"manifest": manifest, "outcome": trace.outcome, "counts": trace.counts, "findings": trace.findings}
    return _given(
        schema_version=VERSION,
        session_id=trace.run or None,
        agent=_given(**agent),
        steps=steps.made,
        final_metrics=_given(**totals),
        extra={"retape": msgspec.to_builtins(about)},
    )


@dataclass
class _Open:
    """A call whose result the model has not been shown yet."""

    call: ToolCall
    id: str
    step: Json
    result: Json | None = None


class _Steps:
    def __init__(self, started: str | None) -> None:
        self.made: list[Json] = []
        self.tools: dict[str, Json] = {}
        self._started, self._now = started, ""
        self._open: list[_Open] = []
        self._ids: set[str] = set()
        self._instructions: set[str] = set()
        # A place in a conversation is all that the user has said up to there.
        self._heard: set[tuple[str, ...]] = set()
        self._answered: set[tuple[str, ...]] = set()
        self._failed: list[Any] = []  # the histories of the requests that may be sent again

    def add(self, number: int, step: TracedStep) -> None:
        with suppress(ValueError, OverflowError):
            self._now = (datetime.fromisoformat(self._started or "") + timedelta(0, step.timing.started)).isoformat()
        request, notes = step.as_request(), _notes(number, step)
        dialect = recognise(request).dialect
        converses = dialect is not None and dialect.converses(request)
        if dialect and converses:
            self._asked(dialect, request.fields, step)
        if converses or (step.llm and step.llm.understood):
            self._answer(step, notes)
        else:
            self._request(step, notes)

    def append(self, source: str, message: str, **more: Any) -> Json:
        step = _given(step_id=len(self.made) + 1, timestamp=self._now or None, source=source, message=message, **more)
        self.made.append(step)
        return step

    def _asked(self, dialect: Dialect, body: Json, step: TracedStep) -> None:
        """Add what the request says that no earlier one said."""
        self.tools |= {each["function"]["name"]: each for each in messages.tool_definitions(body)}
        history = body.get(dialect.history)
        is_retry = history in self._failed
        self._failed = [each for each in self._failed if each != history] + [history] * step.failed
        said = list(messages.read(dialect, body))
        spoke = max((n for n, each in enumerate(said) if each.source == "agent"), default=-1)
        place: tuple[str, ...] = ()
        copied = False
        for n, message in enumerate(said):
            if message.source == "system":
                if message.text not in self._instructions:
                    self._instructions.add(message.text)
                    self.append("system", message.text)
            elif message.source == "user":
                place += (message.text,)
                if place not in self._heard or (n > spoke and not is_retry):
                    self.append("user", message.text, is_copied_context=n < spoke or None)
                self._heard.add(place)
            elif place and place not in self._answered:  # an example, or a turn from before the run
                self._calls(self.append("agent", message.text, is_copied_context=True), message.calls)
                copied = True
        self._answered.update(place[: n + 1] for n in range(len(place)))
        for result in conversation.read(dialect, body).results if copied else ():
            if result.answered:
                self._shown(ToolResult(at(body, *result.slot.place, result.slot.field), result.slot.id, result.tool))
        for fresh in () if is_retry else dialect.tool_results(step.as_request()):
            self._shown(fresh)

    def _shown(self, result: ToolResult) -> None:
        """What the model was shown is the observation, even where the tool's own answer was seen too."""
        content = messages.result_text(result.content)
        by_id = [each for each in self._open if result.id and each.call.id == str(result.id)]
        by_name = [each for each in self._open if result.name in (None, "", each.call.name)]
        if not (found := by_id or [each for each in by_name if not (result.id and each.call.id)]):
            self.append(
                "system", "A tool's result, whose call is not known.", observation={"results": [{"content": content}]}
            )
            return
        latest = next(each for each in found if each.step is found[-1].step) if by_id else found[0]
        self._open = [each for each in self._open if each is not latest]
        if latest.result is None:
            _observe(latest.step, source_call_id=latest.id, content=content)
        elif latest.result["content"] != content:
            latest.result["extra"]["retape"]["returned"], latest.result["content"] = latest.result["content"], content

    def _answer(self, step: TracedStep, notes: Json) -> None:
        llm = step.llm or ModelCall(None, "", [], None, None, None)
        metrics = _given(prompt_tokens=llm.input_tokens, completion_tokens=llm.output_tokens)
        notes |= _given(finish=llm.finish, error=llm.error)
        made = self.append("agent", llm.text, model_name=llm.model, metrics=metrics or None, extra={"retape": notes})
        for call in llm.hosted_calls or ():
            self._call(made, call)["extra"] = {"hosted": True}
        # Calls that have no id are told apart by their order, so those of a turn that was dropped must not linger.
        self._open = [each for each in self._open if each.call.id or step.failed]
        self._calls(made, tuple(llm.tool_calls))

    def _request(self, step: TracedStep, notes: Json) -> None:
        """A request to anything but a model."""
        result = step.operation.result if step.operation else None
        body = step.response.body if result is None else at(result, "content") or result
        content = "[binary]" if step.response.encoding else messages.result_text(body)
        seen = {"content": content, "extra": {"retape": notes}}
        waiting = [each for each in self._open if each.result is None]
        named = [each for each in waiting if step.tool and each.call.name == step.tool]
        if asked := next((each for each in named if each.call.arguments == step.arguments), next(iter(named), None)):
            asked.result = _observe(asked.step, source_call_id=asked.id, **seen)
        elif waiting and waiting[-1].step is self.made[-1] and not step.tool:  # the work of one of that turn's tools
            _observe(self.made[-1], **seen)
        elif step.operation and not step.tool:
            _observe(self.append("system", f"MCP {step.operation.method or step.method}"), **seen)
        else:
            arguments = (
                step.arguments if step.tool else _given(query=step.query or None, body=step.request.body or None)
            )
            made = self.append("agent", "", llm_call_count=0)
            call = self._call(made, ToolCall(step.tool or notes["request"], {} if arguments is None else arguments))
            _observe(made, source_call_id=call["tool_call_id"], **seen)

    def _calls(self, step: Json, calls: tuple[ToolCall, ...]) -> None:
        self._open += [_Open(call, self._call(step, call)["tool_call_id"], step) for call in calls]

    def _call(self, step: Json, call: ToolCall) -> Json:
        """ATIF needs an id of its own for each call, and an object of arguments."""
        id = call.id if call.id and call.id not in self._ids else f"retape_call_{len(self._ids) + 1}"
        self._ids.add(id)
        made: Json = {"tool_call_id": id, "function_name": call.name, "arguments": call.arguments}
        if not isinstance(call.arguments, dict):
            made |= {"arguments": {}, "extra": {"raw_arguments": call.arguments}}
        step.setdefault("tool_calls", []).append(made)
        return made


def _observe(step: Json, **result: Any) -> Json:
    step.setdefault("observation", {"results": []})["results"].append(result)
    return result


def _notes(number: int, step: TracedStep) -> Json:
    notes: Json = msgspec.to_builtins(
        _given(
            step=number,
            request=f"{step.method} {step.upstream}{step.path}",
            source=step.source,
            status=step.status,
            failed=step.failed or None,
            fault=step.fault,
            result_faults=step.result_faults or None,
            refusal=step.refusal,
            basis=step.basis or None,
            unread=step.unread or None,
            uncounted=step.why_uncounted or None,
        )
    )
    return notes


def _total(trace: Trace, side: str) -> int | None:
    """None if some tokens are unknown, because a part of the sum would pass for the whole."""
    if any(step.why_uncounted for step in trace.steps):
        return None
    return sum(getattr(step.llm, side) or 0 for step in trace.steps if step.llm)


def _given(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
