"""What retape could not read or count in a run. An expectation that rests on it is neither met nor failed."""

from collections.abc import Iterator

from retape.suites.expectations.observed import Observed, Unmet
from retape.suites.results import Label
from retape.traces.trace import TracedStep

Gap = tuple[int, str]  # a step, and why


def in_calls(seen: Observed) -> Gap | None:
    return min([*_in_both(seen), *((n, step.unread) for n, step in seen.steps.items() if step.unread)], default=None)


def in_traffic(seen: Observed) -> Gap | None:
    """Also a connection to any host that was let through unopened."""
    tunnels = (n for n, step in seen.steps.items() if step.method == "CONNECT" and step.source == "live")
    return in_calls(seen) or next(((n, "it was let through unopened") for n in tunnels), None)


def in_tokens(seen: Observed) -> Gap | None:
    uncounted = ((n, step.why_uncounted) for n, step in seen.steps.items() if step.why_uncounted)
    return min([*_in_both(seen), *uncounted], default=None)


def todo(note: str, seen: Observed) -> Unmet:
    """What is still to be written. The scenario runs, but it cannot pass while it has this key."""
    return Unmet("wrong_answer", None, f"this scenario is a draft until its `todo` is removed: {note}", unknown=True)


def unknown(key: str, label: Label, gap: Gap | None, seen: Observed) -> Unmet | None:
    """The verdict on the expectation `key`, if nothing that was read speaks against it."""
    if gap is None:
        return None
    number, why = gap
    step = seen.steps[number]
    request = " ".join(filter(None, (step.method, step.upstream, step.path[:200])))
    return Unmet(label, number, f"{key} cannot be judged because of step {number} ({request}): {why}", unknown=True)


def _in_both(seen: Observed) -> Iterator[Gap]:
    awaited: dict[str, int] = {}
    for number, step in seen.steps.items():
        if (llm := step.llm) and llm.completes:
            awaited.pop(llm.completes, None)
        if llm and llm.awaits:
            awaited.setdefault(llm.awaits, number)
    for id, number in awaited.items():
        yield number, f"its answer was left unfinished, and the end of {id} was never fetched"
    none_read = not any(map(_is_call, seen.whole_run or seen.steps.values()))
    if seen.steps and none_read and not any(step.unread for step in seen.steps.values()):
        yield min(seen.steps), "none of the run's requests was read as a model, MCP or function call"


def _is_call(step: TracedStep) -> bool:
    return bool(step.llm or step.operation or step.tool)
