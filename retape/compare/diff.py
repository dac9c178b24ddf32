"""What differs between two runs, once volatile noise is set aside."""

from collections.abc import Callable
from hashlib import sha256
from typing import Any, Literal, NamedTuple

from msgspec import structs

from retape.base.json_values import digest
from retape.base.word_diffs import BRIEF, UNLIMITED, Contrast, Kind, WordDiff
from retape.base.wording import plural
from retape.cassettes.matching.differences import differences
from retape.cassettes.matching.keys import Keys
from retape.compare.pairing import Side, pairs
from retape.config import Config
from retape.protocols.addresses import Upstreams
from retape.protocols.recognition import recognise
from retape.traces.trace import Trace, TracedStep

_MOST_CHANGES = 8  # that the text shows of one step
_NOISE = ("uuid", "timestamp", "date", "tmp_path")


class Row(NamedTuple):
    kind: Literal["same", "changed", "removed", "added"]
    a: Side | None
    b: Side | None
    changes: list[Contrast]  # those that no earlier row has shown
    carried: int = 0  # the others: a changed message recurs in every later turn
    carried_from: int | None = None  # the row that shows the first of those


def _side(number: int, step: TracedStep, keys: Keys) -> Side:
    request = step.as_request()
    asked = keys.of(request).blanked
    answer: Any = step.response.body
    if (llm := step.llm) and llm.understood:
        calls = [{"name": call.name, "arguments": call.arguments} for call in llm.tool_calls + (llm.hosted_calls or [])]
        answer = {"model": llm.model, "text": llm.text, "tool_calls": calls, "finish": llm.finish, "error": llm.error}
    elif step.operation:
        answer = recognise(request).result(step.as_response())
    elif step.response.encoding:
        answer = {"sha256": sha256(step.response.content).hexdigest()}
    facts = {**asked, "status": step.status, "fault": step.fault and step.fault.kind}
    facts |= {"answer": keys.volatile.blank(answer, []), "broken": step.response.broken}
    if step.source in ("missed", "blocked"):  # the answer is retape's own, and says nothing about the run
        del facts["answer"]
        facts["refused"] = step.source
    name = f"{step.method} {step.upstream} {asked['path']} {step.tool or ''}".strip()
    return Side(number, name, step.method in ("GET", "HEAD"), facts, digest(asked))


def rows(a: Trace, b: Trace, config: Config) -> list[Row]:
    """In the order of the runs, so the first that is not `same` is where they part."""
    match = structs.replace(config.match, volatile=tuple(dict.fromkeys([*config.match.volatile, *_NOISE])))
    keys = Keys(structs.replace(config, match=match), Upstreams({}), {})
    sides = ([_side(number, step, keys) for number, step in enumerate(trace.steps)] for trace in (a, b))
    shown = _Shown()
    found: list[Row] = []
    for old, new in pairs(*sides):
        if old is None or new is None:
            found.append(Row("added" if old is None else "removed", old, new, []))
            continue
        fresh, earlier = [], []
        for change in differences(old.facts, new.facts):
            if change.place == ("answer",) and ("refused" in old.facts or "refused" in new.facts):
                continue
            contrast = change.contrast
            row = shown.first_row(contrast, len(found)) if change.place[0] == "json" else len(found)
            if row == len(found):
                fresh.append(contrast)
            else:
                earlier.append(row)
        kind: Literal["changed", "same"] = "changed" if fresh or earlier else "same"
        found.append(Row(kind, old, new, fresh, len(earlier), min(earlier, default=None)))
    return found


class _Shown:
    """The row that first showed each change of a request. A prompt that has only grown since shows nothing new."""

    def __init__(self) -> None:
        self._by_texts: dict[Contrast, int] = {}
        self._by_words: dict[WordDiff, int] = {}

    def first_row(self, contrast: Contrast, row: int) -> int:
        if contrast not in self._by_texts:
            words = contrast.diff(UNLIMITED)
            self._by_texts[contrast] = self._by_words.setdefault(words, row)
        return self._by_texts[contrast]


def text(found: list[Row], names: tuple[str, str], paint: Callable[[Kind, str], str]) -> str:
    """`paint` gets every piece of the text, and makes it fit for a terminal."""
    differing = [row for row in found if row.kind != "same"]
    if not differing:
        return f"No difference in {plural(len(found), 'step')}."
    legend = f"{paint('removed', f'[-{names[0]}-]')} {paint('added', f'{{+{names[1]}+}}')}"
    lines = [f"{legend}: {len(differing)} of {len(found)} steps differ."]
    for row in differing:
        numbers = " / ".join("-" if side is None else str(side.number) for side in (row.a, row.b))
        side, first = row.a or row.b, "First divergence: " * (row is differing[0])
        lines += ["", paint("same", f"{first}step {numbers}, {row.kind}: {side and side.line}")]
        if side and row.kind != "changed":
            fault = f", by the fault {side.facts['fault']}" if side.facts["fault"] else ""
            lines.append(paint("same", f"  {side.facts['status'] or 'no response'}{fault}"))
        for change in row.changes[:_MOST_CHANGES]:
            lines.append(f"  {paint('same', change.where)}: {change.diff(BRIEF).marked(paint)}")
        if len(row.changes) > _MOST_CHANGES:
            lines.append(f"  and {len(row.changes) - _MOST_CHANGES} more")
        if row.carried:
            lines.append(f"  {'and' if row.changes else 'only'} by what is shown above")
    return "\n".join(lines)
