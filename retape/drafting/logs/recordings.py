"""Logs that also show what the agent did: cassettes, retape's traces and OTLP traces."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, groupby
from pathlib import Path

import msgspec

from retape.base import documents
from retape.cassettes.importers.spans import messages, otlp
from retape.cassettes.importers.spans.calls import is_control_flow
from retape.cassettes.importers.spans.content import Limits, structure
from retape.cassettes.importers.spans.conversations import Conversations
from retape.compare import sources
from retape.config import JUDGE_UPSTREAM
from retape.drafting.logs import chats
from retape.drafting.logs.log import Log
from retape.errors import RetapeError
from retape.suites.expectations import gaps
from retape.suites.expectations.calls import calls_in
from retape.suites.expectations.observed import Observed
from retape.traces.trace import Trace, TracedStep

_LATER_TURN = "it is a later turn of a conversation"
Steps = dict[int, TracedStep]


def read_run(path: Path, log: Log) -> None:
    _read(path, sources.read(str(path)), log)


def read_trace(path: Path, data: bytes, log: Log) -> None:
    try:
        whole = documents.parse_json(data)
        _read(path, None if "results" in whole else msgspec.convert(whole, Trace), log)
    except (documents.NotJsonError, msgspec.ValidationError) as error:
        raise RetapeError(f"{path} is no trace that this retape reads: {error}") from error


def _read(path: Path, trace: object, log: Log) -> None:
    """Each conversation's first turn is one request."""
    if not isinstance(trace, Trace):
        raise RetapeError(f"{path} holds a suite's results. Give the traces that `retape test --trace FOLDER` writes.")
    asked: list[tuple[str, Steps]] = []
    turns: dict[tuple[str, ...], Steps] = {}  # by all that the user has said so far
    openings: dict[tuple[str, ...], object] = {}  # the body of each turn's first request
    current: Steps = {}
    for number, step in enumerate(trace.steps):
        body = step.request.body
        if JUDGE_UPSTREAM.fullmatch(step.upstream):
            continue
        if step.llm and isinstance(body, dict) and (said := tuple(chats.user_texts(body))):
            # The same opening again is another user's, unless it is a retry.
            again = openings.get(said) == body and not _last_call(turns[said]).failed
            if said not in turns or again:
                turns[said], openings[said] = {}, body
                if said[:-1] in turns or body.get("previous_response_id"):
                    log.skipped[_LATER_TURN].append(f"{path} step {number}")
                else:
                    asked.append((said[-1], turns[said]))
            current = turns[said]
        current[number] = step
    for text, steps in asked:
        log.add(text, f"{path} step {min(steps)}", _tools(steps))
    if not asked:
        judged = any(JUDGE_UPSTREAM.fullmatch(step.upstream) for step in trace.steps)
        log.skipped["it holds a judge's calls" if judged else "it has no conversation with a model"].append(str(path))


def _last_call(steps: Steps) -> TracedStep:
    return next(step for step in reversed(steps.values()) if step.llm)


def _tools(steps: Steps) -> tuple[str, ...] | None:
    """None if the turn was disturbed, failed or was not read whole: it is then no example of what should happen."""
    disturbed = any(step.fault or step.source in ("missed", "blocked") for step in steps.values())
    if disturbed or _last_call(steps).failed or gaps.in_calls(Observed(steps, "", {})):
        return None
    return _without_repeats(call.name for call in calls_in(steps) if call.whole)


def read_spans(opened: Sequence[otlp.File], log: Log) -> None:
    """Each trace is one request. One without tool calls proves nothing, since tools may not be instrumented."""
    spans = otlp.read(opened).spans
    conversations = Conversations(spans, Limits(spans))
    traces, tools = defaultdict[str, list[otlp.Span]](list), defaultdict[str, list[str]](list)
    for span in spans:
        traces[span.trace].append(span)
    for call in (call for calls in conversations.calls.values() for call in calls):
        if not call.left_out and not is_control_flow(call.name):
            tools[call.span.trace].append(call.name)
    models, known = set(conversations.models), set[tuple[str, ...]]()
    for trace, own in traces.items():
        histories = (chats.user_texts(messages.history(span)) for span in own if span in models)
        roots = (chats.user_texts(structure(span.first("input.value"))) for span in own if not span.parent)
        known.add(said := tuple(next((each for each in chain(histories, roots) if each), [""])))
        if said[:-1] in known:
            log.skipped[_LATER_TURN].append(own[0].where)
            continue
        failed = any(span.error is not None for span in own if not span.parent)
        log.add(said[-1], own[0].where, None if failed else _without_repeats(tools[trace]) or None)


def _without_repeats(names: Iterable[str]) -> tuple[str, ...]:
    """How often a tool is called in a row depends on retries and pages, not on the intent."""
    return tuple(name for name, _ in groupby(names))
