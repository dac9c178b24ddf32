"""The tool calls of a run. A call that a model asks for, and the request that carries it out, are one call."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from retape.base.json_values import at, compact, parse_json
from retape.protocols.readers.offers import offered
from retape.protocols.readers.reading import objects
from retape.protocols.tool_names import names_at, own_name, stands_for
from retape.traces.trace import TracedStep

_TURNED_AWAY = (401, 429, 503)


@dataclass(eq=False)
class Call:
    step: int
    name: str
    arguments: Any
    names: set[str]  # all that the tool goes by
    id: str | None = None
    whole: bool = True  # the answer that held it was finished
    awaits: set[str] = field(default_factory=set)  # how it may still be carried out: `function`, `mcp` or `hosted`

    def __str__(self) -> str:
        return f"{self.name}({compact(self.arguments)[:200]})"


def calls_in(steps: Mapping[int, TracedStep]) -> list[Call]:
    calls: list[Call] = []
    listed: set[tuple[str, str]] = set()  # each MCP server, with each of its tools
    for number, step in steps.items():
        if step.llm:
            before = len(calls)
            _add_asked(calls, number, step)
            for asked in calls[before:] if listed else ():
                asked.names |= _listed_as(asked.name, listed, offered(step.request.body))
        elif step.operation and not step.tool:
            listed |= {(step.upstream, tool) for tool in tools_in_answer(step)}
        for tool, arguments in _carried_out(step):
            way = "mcp" if step.operation else "function"
            if (call := _asked_for(calls, tool, arguments, way, step.upstream, steps)) is None:
                calls.append(call := Call(number, tool, arguments, set(), awaits={way}))
            call.names |= names_at(step.upstream, tool) if way == "mcp" else {tool}
            # A request that never reached the tool leaves the call open for its retry.
            if step.source != "fault" and step.status not in _TURNED_AWAY:
                call.awaits.discard(way)
    return calls


def tools_in_answer(step: TracedStep) -> set[str]:
    """The tools that a response lists: MCP's `tools/list`, or a hosted MCP server's list in a model's answer."""
    response = step.as_response()
    if not (framing := response.framing):
        return offered(step.response.body)
    events = (parse_json(framing.payload(event)) for event in response.pieces() if b'"tools"' in event)
    return {name for each in events for name in offered(at(each, "response") or at(each, "content_block") or each)}


def _listed_as(name: str, listed: set[tuple[str, str]], on_offer: set[str]) -> set[str]:
    """The names of the MCP tool that the model asks for, whether or not the agent goes on to send the call."""

    def meant_by(name: str) -> tuple[str, str] | None:
        fitting = [(server, tool) for server, tool in sorted(listed) if stands_for(name, tool, server)]
        return max(fitting, key=lambda each: (stands_for(name, "_".join(each)), len(each[1])), default=None)

    if not (meant := meant_by(name)):
        return set()
    has_rival = any(meant_by(other) == meant for other in on_offer - {name})
    return names_at(*meant) if stands_for(name, "_".join(meant)) or not has_rival else set()


def _add_asked(calls: list[Call], number: int, step: TracedStep) -> None:
    assert step.llm
    whole = bool(step.llm.finish)
    for made in step.llm.hosted_calls or []:
        approved = (each for each in calls if "hosted" in each.awaits and (each.id, each.name) == (made.id, made.name))
        if whole and made.id and (asked := next(approved, None)):
            asked.awaits.clear()
        else:
            calls.append(Call(number, made.name, made.arguments, set(made.names), made.id, whole))
    for made in step.llm.tool_calls:
        ways = {"function", "mcp", "hosted"} if whole else set()
        calls.append(Call(number, made.name, made.arguments, {*made.names, own_name(made.name)}, made.id, whole, ways))


def _carried_out(step: TracedStep) -> Iterator[tuple[str, Any]]:
    if step.operation and isinstance(step.request.body, list):  # a batch of MCP messages
        batch = (each.get("params") for each in objects(step.request.body) if each.get("method") == "tools/call")
        yield from ((str(at(each, "name")), at(each, "arguments")) for each in batch)
    elif step.tool:
        yield step.tool, step.arguments


def _asked_for(
    calls: list[Call], tool: str, arguments: Any, way: str, server: str, steps: Mapping[int, TracedStep]
) -> Call | None:
    """The open call that this request most likely carries out."""

    def fits(call: Call) -> bool:
        if call.name == tool:
            return "hosted" in call.awaits or call.arguments == arguments  # the model's, or a retry
        if way != "mcp" or not stands_for(call.name, tool, server) or _contradict(call.arguments, arguments):
            return False
        # `undo_wipe` is not `wipe`, if the model knows both.
        return stands_for(call.name, f"{server}_{tool}") or tool not in offered(steps[call.step].request.body)

    def doubt(call: Call) -> tuple[bool, bool, int]:
        return call.arguments != (arguments or {}), call.name != tool and server not in call.name, -call.step

    return min((call for call in calls if way in call.awaits and fits(call)), key=doubt, default=None)


def _contradict(asked: Any, sent: Any) -> bool:
    """Clients add arguments, drop them and convert their types. They do not change their values."""
    if not (isinstance(asked, dict) and isinstance(sent, dict)):
        return False
    shared = (key for key in asked.keys() & sent.keys() if not isinstance(sent[key], dict | list))
    # A client fills in its default where the model gave null.
    return any(asked[key] is not None and _untyped(asked[key]) != _untyped(sent[key]) for key in shared)


def _untyped(value: Any) -> Any:
    """The same for `"1.0"` and 1, and for `"True"` and true."""
    text = str(value).lower()
    return parse_json(f"[{text}]") or text
