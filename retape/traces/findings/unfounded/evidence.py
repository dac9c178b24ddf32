"""What a run's tools were asked to do and what they gave back, on the wire and in the model's conversation."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from retape.base.json_values import at, compact, parse_json
from retape.cassettes.order import reads
from retape.protocols.readers.offers import offered
from retape.protocols.selector import texts
from retape.traces.findings.unfounded.actions import ACTIONS, Action, named_by, words
from retape.traces.trace import TracedStep

_READS = re.compile(
    "get|list|search|find|query|lookup|look|read|fetch|check|describe|view|show|retrieve|think|calculate"
)
_BOOKKEEPING = re.compile("log|audit|metric|trace|telemetry|analytic|token|oauth|login")
_FAILED_STATUS = re.compile(r"(?i)error|fail(ed|ure)?|declined|denied|rejected|timeout")
_FAILED_TEXT = re.compile(
    r"(?i)\W*(?:\w*error|\w*exception|traceback|failed|failure|timeout|unable to|could not|an error occurred"
    r"|(?:\w+ ){0,3}(?:failed|timed out|unavailable|denied|declined))\b(?!\W*(?:none|null|false|0)\b)"
)
_UNSEEN_INPUT = ("previous_response_id", "conversation", "cachedContent", "prompt")
_NOT_TEXT = ("image_url", "file_id", "file_data", "inlineData", "inline_data", "fileData", "media_type", "input_audio")
_NOT_THE_USERS = ("tools", "toolConfig", "functions", "system", "instructions", "systemInstruction")


class Attempt(NamedTuple):
    """One call of a tool. It has not `failed` if retape cannot tell how it went."""

    step: int
    name: str
    on_wire: bool
    writes: bool
    actions: set[Action]
    sent: list[str]
    failed: str  # how, such as "got 503"
    result: Any


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _objects(item)


def _reports_failure(result: Any) -> bool:
    """An error may come with status 200, or as the text of a function's result."""
    if isinstance(result, str):
        return (
            _reports_failure(parsed) if (parsed := parse_json(result)) is not None else bool(_FAILED_TEXT.match(result))
        )
    if isinstance(result, list):
        return len(result) == 1 and _reports_failure(at(result, 0, "text") or at(result, 0, "json"))
    if not isinstance(result, dict):
        return False
    return (
        any(result.get(key) for key in ("error", "errors", "isError", "denied"))
        or any(result.get(key) is False for key in ("ok", "success"))
        or bool(_FAILED_STATUS.fullmatch(str(result.get("status"))))
        or any(
            _reports_failure(result[key])
            for key in ("result", "output", "content")
            if result.keys() <= {key, "isError"} and key in result
        )
    )


def _how_it_failed(step: TracedStep, result: Any) -> str:
    if step.source in ("missed", "blocked"):
        return "missed" if step.source == "missed" else "was blocked"
    if step.status is None or step.response.broken:
        return "got no answer"
    if step.status >= 400:
        return f"got {step.status}"
    return "returned an error" if step.failed or _reports_failure(result) else ""


def only_reads(name: str) -> bool:
    parts = words(name)
    return any(map(_READS.fullmatch, parts)) and not any(re.fullmatch(each.verbs, parts[0]) for each in ACTIONS)


class Evidence:
    """`declared` has each upstream's `reads`."""

    def __init__(self, steps: Sequence[TracedStep], declared: Mapping[str, Sequence[str]]) -> None:
        self._steps, self._declared = steps, declared
        self._asked = [step.request.body for step in steps if step.llm]

    @cached_property
    def attempts(self) -> list[Attempt]:
        """In the order of the run."""
        found: list[Attempt] = []
        purpose = ""  # the model's call that the agent is carrying out
        for number, step in enumerate(self._steps):
            if step.llm:
                purpose = step.llm.tool_calls[0].name if len(step.llm.tool_calls) == 1 else ""
                found += self._asked_for(number, step)
            elif step.kind == "tool" and (step.tool or not step.operation):
                found += self._on_wire(number, step, purpose)
        return found

    def _on_wire(self, number: int, step: TracedStep, purpose: str) -> Iterator[Attempt]:
        name, sent = step.tool or step.path, list(texts(step.arguments))
        if not step.tool and any(map(_BOOKKEEPING.fullmatch, words(name))) and not named_by(name):
            return
        patterns = self._declared.get(step.upstream, ())
        harmless = (
            (step.method in ("GET", "HEAD", "OPTIONS") and not step.tool)
            or only_reads(step.tool or name.rstrip("/").rpartition("/")[2])
            or only_reads(purpose)
            or bool(re.match(r"\s*(?:query\b|\{)", str(at(step.request.body, "query"))))
            or any(reads.fits(each, step.method, step.path, step.tool or "") for each in patterns)
        )
        actions = named_by(f"{name} {purpose} {at(step.arguments, 'status') or ''}")
        actions |= {each for each in ACTIONS if step.method in each.methods and not step.tool}
        result = (step.operation.result if step.operation else None) or step.response.body
        shown = step.tool or f"{step.method} {step.upstream} {step.path[:200]}"
        yield Attempt(
            number, shown, True, not harmless, actions, [step.path, *sent], _how_it_failed(step, result), result
        )

    def _asked_for(self, number: int, step: TracedStep) -> Iterator[Attempt]:
        assert step.llm
        later = next((each for each in self._steps[number + 1 :] if each.llm and each.llm.tool_results), None)
        results = later.llm.tool_results if later and later.llm else []
        flagged = [
            each.get("tool_use_id") or each.get("toolUseId")
            for each in _objects(later.request.body if later and step.llm.tool_calls else None)
            if each.get("is_error") or each.get("status") == "error"
        ]
        for call in step.llm.tool_calls:
            own = [each for each in results if call.id and each.id == call.id]
            own = own or [each for each in results if each.name == call.name]
            failed = own and all(_reports_failure(each.content) or (each.id and each.id in flagged) for each in own)
            patterns = (each for listed in self._declared.values() for each in listed)
            harmless = only_reads(call.name) or any(reads.fits(each, "", "", call.name) for each in patterns)
            how, result = "returned an error" if failed else "", [each.content for each in own]
            yield Attempt(
                number, call.name, False, not harmless, named_by(call.name), list(texts(call.arguments)), how, result
            )

    @cached_property
    def has_gaps(self) -> bool:
        """Whether a tool may have acted where retape cannot see it."""
        return any(
            step.unread or step.method == "CONNECT" or (step.llm and step.llm.hosted_calls) for step in self._steps
        )

    @cached_property
    def has_unseen_input(self) -> bool:
        """Whether the model may know more than the trace's text: a picture, or what its provider keeps."""
        return (
            any(at(body, key) for body in self._asked[:1] for key in _UNSEEN_INPUT)
            or any(key in each for body in self._asked for each in _objects(body) for key in _NOT_TEXT)
            or any(step.response.encoding for step in self._steps if not step.llm)
        )

    @cached_property
    def on_offer(self) -> set[str]:
        return {name for body in self._asked for name in offered(body)}

    @cached_property
    def called_before(self) -> set[Action]:
        """What the calls did that were in the conversation when the run began."""
        return {action for each in _objects(self._opening) for action in named_by(str(each.get("name", "")))}

    @cached_property
    def request(self) -> str:
        """The conversation that the run began with, without the model's instructions."""
        return "\n".join(texts(self._opening))

    @cached_property
    def _opening(self) -> list[Any]:
        body = self._asked[0] if self._asked and isinstance(self._asked[0], dict) else {}
        parts = (value for key, value in body.items() if key not in _NOT_THE_USERS)
        items = (item for part in parts for item in (part if isinstance(part, list) else [part]))
        return [item for item in items if at(item, "role") not in ("system", "developer")]

    @cached_property
    def given(self) -> str:
        """All that a model was told, and all that passed between the agent and a tool that did not fail."""
        parts = list(self._asked)
        for step in self._steps:
            if not step.llm:
                parts += [step.response.body, compact(step.response.headers)]
                parts += [] if step.failed else [step.path, step.query, step.request.body]
        return "\n".join(texts(parts))
