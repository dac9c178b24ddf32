"""A run's page."""

import json
from collections.abc import Iterator
from typing import Any

from retape.base.json_values import at, parse_json
from retape.protocols.model_api import dialects
from retape.traces.trace import ModelCall, Trace, TracedMessage, TracedStep

Json = dict[str, Any]
Part = tuple[str, str, Any]  # a style, a label and a text
_SYSTEM = ("system", "instructions", "systemInstruction")
BUDGET, _LEAST, _MOST = 6_000_000, 1_500, 100_000  # characters: for a page, and for any one text


def _clipped(value: Any, most: int) -> str:
    if isinstance(value, str) and len(value) < _MOST and (parsed := parse_json(value, as_written=True)) is not None:
        value = parsed
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if not isinstance(value, str) and 240 < len(text) < most:
        text = json.dumps(value, ensure_ascii=False, indent=2)
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}\n… {len(text) - most:,} of {len(text):,} characters left out …\n{text[-(most // 2) :]}"


def _body(message: TracedMessage, most: int) -> str:
    if message.encoding:
        kind = message.headers.get("content-type", "unknown type")
        return f"({len(message.body.rstrip('=')) * 3 // 4:,} bytes of binary data, {kind})"
    return _clipped(message.body, most)


def _raw(first: str, message: TracedMessage, most: int) -> str:
    headers = (f"{name}: {str(value)[:2000]}" for name, value in message.headers.items())
    return "\n".join([first, *headers, "", _body(message, most)])


def _words(content: Any) -> Iterator[str]:
    """The text of a message's content in any dialect. Tool calls and results are shown from the summary instead."""
    if isinstance(content, str):
        yield content
    elif isinstance(content, list):
        for part in content:
            yield from _words(part)
    elif isinstance(content, dict) and content.get("type") != "tool_result":
        if media := [key for key in content if key.startswith(("image", "inline", "file", "source", "document"))]:
            yield f"({content.get('type') or media[0]})"
        yield from _words(content.get("text") or content.get("content") or content.get("parts"))


class _Conversations:
    """Tells a request's new messages from those that earlier requests have shown."""

    def __init__(self) -> None:
        self._shown: set[int] = set()  # a running hash of each conversation, after each of its messages
        self._tools: dict[str, str] = {}  # each tool call's name, by its id

    def parts(self, body: Any, llm: ModelCall) -> Iterator[Part]:
        """What a model call adds to the conversation."""
        for role, text in self._new(body, llm.dialect):
            yield role if role == "user" else "system", role, text
        for result in llm.tool_results:
            yield "result", f"{result.name or self._tools.get(str(result.id), 'tool')} returned", result.content
        if llm.text:
            yield "model", "model", llm.text
        for call in llm.tool_calls:
            self._tools[str(call.id)] = call.name
            yield "call", f"calls {call.name}", call.arguments
        for call in llm.hosted_calls or []:
            yield "call", f"the provider runs {call.name}", call.arguments
        if llm.error:
            yield "result", "stream error", llm.error

    def _new(self, body: Any, dialect: str | None) -> Iterator[tuple[str, str]]:
        field = next((each.history for each in dialects() if each.name == dialect), "messages")
        items = at(body, field) or at(body, "input") or at(body, "prompt")
        system = [{"role": "system", "content": at(body, key)} for key in _SYSTEM if at(body, key)]
        running, continued = 0, False
        for item in system + (items if isinstance(items, list) else [items]):
            role, text = str(at(item, "role") or "user"), "\n".join(_words(item))
            running = hash((running, role, text))
            if running in self._shown:
                continued |= role == "user"
            elif text and role != "tool" and not (continued and role in ("assistant", "model")):
                yield role, text
            self._shown.add(running)


def _parts(step: TracedStep, conversations: _Conversations, most: int) -> list[Part]:
    llm, operation, parts = step.llm, step.operation, list[Part]()
    if llm:
        parts += conversations.parts(step.request.body, llm)
        if not llm.understood and not parts and step.status == 200:  # such as audio
            parts.append(("call", "sent", _body(step.request, most)))
    elif step.tool:
        parts.append(("call", f"calls {step.tool}", step.arguments))
    elif step.request.body:
        parts.append(("call", "sent", _body(step.request, most)))
    if step.response.body and not step.refusal and not (llm and llm.understood):
        parts.append(("result", "received", (operation and operation.result) or _body(step.response, most)))
    return parts


def _notes(step: TracedStep) -> list[str]:
    gap = f"not read: {step.unread}" if step.unread else step.why_uncounted and f"not counted: {step.why_uncounted}"
    if not (llm := step.llm):
        return [gap] if gap else []
    counts = {"in": llm.input_tokens, "out": llm.output_tokens}
    tokens = ", ".join(f"{count:,} {side}" for side, count in counts.items() if count is not None)
    return [note for note in (tokens, llm.streamed and "streamed", llm.finish, gap) if note]


def _step(step: TracedStep, conversations: _Conversations, most: int) -> Json:
    target = step.path + (f"?{step.query}" if step.query else "")
    name = (step.llm and step.llm.model) or step.tool or f"{step.method} {target[:200]}"
    return {
        **{
            key: getattr(step, key)
            for key in ("kind", "source", "status", "fault", "fault_detail", "refusal", "timing")
        },
        "diff": step.diff or None,
        "basis": step.basis or None,
        "title": f"{step.upstream} {name}",
        "notes": _notes(step),
        "broken": step.response.broken,
        "parts": [
            (style, label, _clipped(text, most + 100)) for style, label, text in _parts(step, conversations, most)
        ],
        "raw": [
            _raw(f"{step.method} {target[:2000]}", step.request, most),
            _raw(str(step.status or "no response"), step.response, most),
        ],
    }


def page(trace: Trace, budget: int = BUDGET) -> Json:
    most = min(_MOST, max(_LEAST, budget // (4 * max(1, len(trace.steps)))))
    conversations, manifest = _Conversations(), trace.manifest
    return {
        "page": "run",
        "title": manifest.labels.get("scenario") or manifest.cassette or "run",
        "manifest": manifest if manifest.started else {"cassette": manifest.cassette},  # a cassette is no run
        "counts": trace.counts if manifest.started else {"recorded": trace.counts.recorded},
        "limit": trace.outcome.limit,
        "findings": trace.findings,
        "state": _clipped(trace.state, most) if trace.state else None,
        "steps": [_step(step, conversations, most) for step in trace.steps],
    }
