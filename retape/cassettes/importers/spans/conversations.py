"""Puts spans together: which conversation each belongs to, and which of them show the same call."""

import json
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from retape.base.groups import Groups
from retape.base.json_values import at
from retape.cassettes.importers.spans import messages, tool_spans
from retape.cassettes.importers.spans.calls import Call, Failure
from retape.cassettes.importers.spans.content import Limits, structure
from retape.cassettes.importers.spans.history import History
from retape.cassettes.importers.spans.otlp import Span

_SESSIONS = (
    "gen_ai.conversation.id",
    "session.id",
    "gcp.vertex.agent.session_id",
    "traceloop.association.properties.session_id",
    "traceloop.association.properties.thread_id",
)
_WITH_DEFAULTS = ("pydantic-ai", "langchain")  # these pass a tool its defaults, so `--in-process` sees them


class Conversations:
    def __init__(self, spans: list[Span], limits: Limits) -> None:
        """`spans` are in order."""
        self._limits, self._by_id = limits, {(each.trace, each.id): each for each in spans}
        self._groups = Groups[str]()
        for span in spans:
            if session := span.text(*_SESSIONS):
                self._groups.join(span.trace, f"session {session}")
        self.tools = [each for each in spans if tool_spans.is_tool(each)]
        self.models = [each for each in spans if messages.is_model(each) and not tool_spans.is_tool(each)]
        self._around_models = {each for span in self.models for each in self._ancestors(span)}
        self._parameters: dict[tuple[str, str], dict[str, Any]] = {}  # by trace and tool
        for span in self.tools:
            self._parameters |= {(span.trace, name): each for name, each in tool_spans.parameters(span)}
        for span in self.models:
            self._parameters |= {(span.trace, name): each for name, each in messages.parameters(span)}

    @cached_property
    def calls(self) -> dict[str, list[Call]]:
        """By the id of each conversation's first trace, in order."""
        history = History(self._groups)
        for span in self.models:
            history.take(span)
        found: dict[str, tuple[list[Call], list[Call]]] = defaultdict(lambda: ([], []))
        for call in map(tool_spans.call_of, self.tools):
            found[self._groups.of(call.span.trace)][0].append(call)
        for call in history.calls:
            found[self._groups.of(call.span.trace)][1].append(call)
        joined = [sorted(self._joined(*each), key=lambda call: call.start) for each in found.values()]
        return {calls[0].span.trace: calls for calls in sorted(joined, key=lambda calls: calls[0].start)}

    def _joined(self, own: list[Call], told: list[Call]) -> list[Call]:
        """One conversation's calls, each once. `own` are from tool spans, and `told` from messages."""
        kept: list[Call] = []
        by_name = defaultdict[str, list[Call]](list)
        for call in own:
            if twin := next((each for each in by_name[call.name] if self._are_one(each, call)), None):
                self._complete(twin, call)
            else:
                kept.append(call)
                by_name[call.name].append(call)
        for call in kept:
            if other := _asking_for(call, told):
                told.remove(other)
                self._complete(call, other)
            self._name_arguments(call)
        for call in told:
            if call.name in by_name and call.span.trace in {each.span.trace for each in by_name[call.name]}:
                call.left_out = "the model asked for it, but no span shows that the tool ran"
        self._leave_out_nested([*kept, *told], {call.span: call for call in kept})
        return [*kept, *told]

    def _are_one(self, first: Call, second: Call) -> bool:
        """Whether two instrumentations have each made a span for the one call."""
        if second.start > first.end or first.span.trace != second.span.trace:
            return False
        if first.id and second.id:
            return first.id == second.id
        same = structure(first.arguments) == structure(second.arguments)
        is_inside = first.span in self._ancestors(second.span)
        return (same and is_inside) or ((same or is_inside) and first.span.scope != second.span.scope)

    def _complete(self, call: Call, other: Call) -> None:
        """Take from another sighting of the call what this one lacks."""
        flaw, own, others = self._limits.flaw, structure(call.arguments), structure(other.arguments)
        lacks = flaw(call.arguments, call.span) or not isinstance(own, dict) or _is_only_value(own, others)
        if lacks and isinstance(others, dict) and not flaw(other.arguments, other.span):
            call.arguments = others
        if not call.failure and flaw(call.result, call.span) and not flaw(other.result, other.span):
            failed = call.span.error is not None
            call.result, call.failure = other.result, other.failure or (Failure(str(other.result)) if failed else None)
        if isinstance(other.result, bool | int | float) and call.result == json.dumps(other.result):
            call.result = other.result  # a span holds only text, and "false" would be true

    def _name_arguments(self, call: Call) -> None:
        """Give the arguments as `--in-process` would see them."""
        schemas = self._parameters.get((call.span.trace, call.name), {})
        given = structure(call.arguments)
        if isinstance(given, str) and not self._limits.flaw(given, call.span):  # LangChain's one argument, bare
            names = [name for name, schema in schemas.items() if at(schema, "type") == "string"]
            given = {names[0]: given} if len(names) == len(schemas) == 1 else given or {}
        if isinstance(given, dict):
            has_defaults = any(each in call.span.scope for each in _WITH_DEFAULTS)
            for name, schema in schemas.items() if has_defaults else ():
                if isinstance(schema, dict) and "default" in schema and name not in given:
                    given = {**given, name: schema["default"]}
            call.arguments = given

    def _leave_out_nested(self, calls: list[Call], by_span: dict[Span, Call]) -> None:
        """What a tool does is part of its call, unless the tool is an agent."""
        for call in calls:
            for outer in (by_span[each] for each in self._ancestors(call.span) if each in by_span):
                if outer.span in self._around_models:
                    outer.left_out = "it runs an agent, whose own calls are imported. It has to run in replay too"
                else:
                    call.left_out = call.left_out or "another tool called it, so it is part of that call"

    def _ancestors(self, span: Span) -> Iterator[Span]:
        seen = {span}
        while (parent := self._by_id.get((span.trace, span.parent))) and parent not in seen:
            seen.add(span := parent)
            yield parent


def _asking_for(call: Call, told: list[Call]) -> Call | None:
    """The model's request for the call that a tool's span shows."""
    named = [each for each in told if each.name == call.name]
    if by_id := [each for each in named if call.id and each.id == call.id]:
        return min(by_id, key=lambda each: abs(each.start - call.start))
    own, unclaimed = structure(call.arguments), [each for each in named if not (call.id and each.id)]
    alike = [
        each for each in unclaimed if structure(each.arguments) == own or _is_only_value(own, structure(each.arguments))
    ]
    if alike:
        return min(
            alike,
            key=lambda each: (
                each.span.trace != call.span.trace,
                each.span.start > call.start,
                abs(each.start - call.start),
            ),
        )
    earlier = [each for each in unclaimed if each.span.trace == call.span.trace and each.span.start <= call.start]
    latest = [each for each in earlier if each.span is earlier[-1].span]
    return latest[0] if len(latest) == 1 and not isinstance(own, dict) else None


def _is_only_value(value: Any, arguments: Any) -> bool:
    """OpenInference writes the one argument of a LangChain tool without its name."""
    return isinstance(arguments, dict) and [structure(each) for each in arguments.values()] == [value]
