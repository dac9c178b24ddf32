"""A run's page."""

from collections.abc import Iterator

import msgspec

from retape.base.json_values import Json
from retape.suites.results import Report
from retape.traces import history
from retape.traces.summary import MISSED
from retape.traces.trace import Trace, TracedStep
from retape.viewer.model import state_changes
from retape.viewer.model.packing import packed
from retape.viewer.model.steps import exchanges, numbers, raw
from retape.viewer.model.steps.conversation import Conversations
from retape.viewer.model.steps.parts import Part, part, text_of

__all__ = ["Json", "page", "scored"]

_LONGEST_TARGET = 200  # characters in a step's title


def page(trace: Trace) -> Json:
    conversations, manifest = Conversations(), trace.manifest
    shown = manifest if manifest.started else {"cassette": manifest.cassette}  # a cassette is no run
    return {
        "page": "run",
        "title": manifest.labels.get("scenario") or manifest.cassette or "run",
        "manifest": shown,
        "manifest_text": numbers.indented(shown),
        "seed": None if manifest.seed is None else str(manifest.seed),  # JavaScript would round a large one
        "counts": trace.counts if manifest.started else {"recorded": trace.counts.recorded},
        "limit": trace.outcome.limit,
        "findings": trace.findings,
        "changes": None if trace.changes is msgspec.UNSET else list(map(state_changes.change, trace.changes)),
        "state": text_of(trace.state) if trace.state else None,
        "steps": [_step(step, conversations) for step in trace.steps],
        "raw": packed(raw.of(trace.steps)),
    }


def scored(trace: Trace) -> Json | None:
    """How the run ended, from the history. A trace has neither its score nor the seed that the user typed."""
    row = history.run_row(trace.run) or {}
    score = {key: row.get(key) for key in ("scenario", "seed", "outcome", "label", "message")}
    score["seed"] = None if score["seed"] is None else str(score["seed"])
    if not score["message"] and trace.outcome.status:
        # The summary's further lines are a terminal's diff. The refused step shows that properly.
        headlines = (entry.partition("\n")[0] for entry in trace.outcome.summary)
        score["message"] = "\n".join(headlines)
        score["outcome"] = score["outcome"] or ("unrecorded" if trace.outcome.status == MISSED else "failed")
        score["step"] = next((number for number, step in enumerate(trace.steps) if step.refusal), None)
    for body in history.bodies([row["suite"]] if row.get("suite") else []):
        for result in msgspec.json.decode(body, type=Report).results:
            if result.run == trace.run:
                score |= {key: getattr(result, key) for key in ("step", "answer", "reproduce")} | {
                    "suite": row["suite"]
                }
    return score if any(value is not None for value in score.values()) else None


def _step(step: TracedStep, conversations: Conversations) -> Json:
    named, target = (step.llm and step.llm.model) or step.tool, raw.target(step)
    is_cut = not named and len(target) > _LONGEST_TARGET
    name = named or f"{step.method} {target[:_LONGEST_TARGET]}{'…' * is_cut}"
    is_function = exchanges.is_function(step)
    return {
        **{
            key: getattr(step, key)
            for key in ("kind", "source", "status", "failed", "fault", "fault_detail", "refusal", "timing")
        },
        "diff": step.diff or None,
        "result_diff": step.result_diff or None,
        "basis": step.basis or None,
        "title": f"{name}()" if is_function else f"{step.upstream} {_method(step) or name}",
        "function": is_function,
        "notes": _notes(step),
        "broken": step.response.broken,
        "parts": [*[part("call", "URL", target)] * is_cut, *_parts(step, conversations)],
    }


def _method(step: TracedStep) -> str | None:
    """That of an MCP message which calls no tool."""
    return step.operation.method if step.operation and not step.tool else None


def _parts(step: TracedStep, conversations: Conversations) -> Iterator[Part]:
    yield from (step.llm and conversations.sent(numbers.body(step.request))) or exchanges.asked(step)
    answer = list(conversations.answered(step, step.llm)) if step.llm else []
    yield from answer if answer or step.refusal else exchanges.received(step)


def _notes(step: TracedStep) -> list[str]:
    gap = f"not read: {step.unread}" if step.unread else step.why_uncounted and f"not counted: {step.why_uncounted}"
    if not (llm := step.llm):
        return [gap] if gap else []
    counts = {"in": llm.input_tokens, "out": llm.output_tokens}
    if llm.output_tokens is None and not (llm.understood or step.why_uncounted):  # an embedding has no output
        del counts["out"]
    if all(count is None for count in counts.values()):
        tokens = "tokens unknown" if step.status == 200 else ""
    else:
        tokens = ", ".join(f"{'unknown' if count is None else f'{count:,}'} {side}" for side, count in counts.items())
    return [note for note in (tokens, llm.streamed and "streamed", llm.finish, gap) if note]
