"""A run's page."""

from collections.abc import Iterator

import msgspec

from retape.base.json_values import Json
from retape.suites.results import Report
from retape.traces import history
from retape.traces.summary import MISSED
from retape.traces.trace import Trace, TracedStep
from retape.viewer.model import state_changes
from retape.viewer.model.steps import exchanges
from retape.viewer.model.steps.conversation import Conversations
from retape.viewer.model.steps.parts import Part, text_of

__all__ = ["BUDGET", "Json", "page", "scored"]
BUDGET, _LEAST, _MOST = 6_000_000, 1_500, 100_000  # characters of raw bodies: for a page, and for any one


def page(trace: Trace, budget: int = BUDGET) -> Json:
    most = min(_MOST, max(_LEAST, budget // (4 * max(1, len(trace.steps)))))
    conversations, manifest = Conversations(), trace.manifest
    return {
        "page": "run",
        "title": manifest.labels.get("scenario") or manifest.cassette or "run",
        "manifest": manifest if manifest.started else {"cassette": manifest.cassette},  # a cassette is no run
        "counts": trace.counts if manifest.started else {"recorded": trace.counts.recorded},
        "limit": trace.outcome.limit,
        "findings": trace.findings,
        "changes": None if trace.changes is msgspec.UNSET else list(map(state_changes.change, trace.changes)),
        "state": text_of(trace.state) if trace.state else None,
        "steps": [_step(step, conversations, most) for step in trace.steps],
    }


def scored(trace: Trace) -> Json | None:
    """How the run ended, from the history. A trace has neither its score nor the seed that the user typed."""
    row = history.run_row(trace.run) or {}
    score = {key: row.get(key) for key in ("scenario", "seed", "outcome", "label", "message")}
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


def _step(step: TracedStep, conversations: Conversations, most: int) -> Json:
    target = step.path + (f"?{step.query}" if step.query else "")
    name = (step.llm and step.llm.model) or step.tool or f"{step.method} {target[:200]}"
    is_function = exchanges.is_function(step)
    return {
        **{
            key: getattr(step, key)
            for key in ("kind", "source", "status", "failed", "fault", "fault_detail", "refusal", "timing")
        },
        "diff": step.diff or None,
        "basis": step.basis or None,
        "title": f"{name}()" if is_function else f"{step.upstream} {_method(step) or name}",
        "function": is_function,
        "notes": _notes(step),
        "broken": step.response.broken,
        "parts": list(_parts(step, conversations)),
        "raw": [
            exchanges.raw(f"{step.method} {target[:2000]}", step.request, most),
            exchanges.raw(str(step.status or "no response"), step.response, most),
        ],
    }


def _method(step: TracedStep) -> str | None:
    """That of an MCP message which calls no tool."""
    return step.operation.method if step.operation and not step.tool else None


def _parts(step: TracedStep, conversations: Conversations) -> Iterator[Part]:
    yield from (step.llm and conversations.sent(step.request.body)) or exchanges.asked(step)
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
