"""Aligns the steps of two runs, and says what differs once volatile noise is set aside."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from hashlib import sha256
from itertools import groupby
from typing import Any, Literal, NamedTuple

from msgspec import structs

from retape.base.json_values import digest
from retape.base.wording import plural
from retape.cassettes.matching.differences import Difference, differences
from retape.cassettes.matching.keys import Keys
from retape.config import Config
from retape.protocols.addresses import Upstreams
from retape.protocols.recognition import recognise
from retape.traces.trace import Trace, TracedStep

_NOISE = ("uuid", "timestamp", "date", "tmp_path")


class Side(NamedTuple):
    number: int  # in its trace
    line: str
    reads: bool
    facts: dict[str, Any]
    key: str


class Row(NamedTuple):
    kind: Literal["same", "changed", "removed", "added"]
    a: Side | None
    b: Side | None
    changes: list[Difference]  # those that no earlier row has shown; a changed message recurs in every later turn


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
    name = f"{step.method} {step.upstream} {asked['path']} {step.tool or ''}".strip()
    return Side(number, name, step.method in ("GET", "HEAD"), facts, digest(asked))


def _sides(trace: Trace, keys: Keys) -> list[Side]:
    sides = [_side(number, step, keys) for number, step in enumerate(trace.steps)]
    # Reads that are made side by side arrive in any order.
    runs = groupby(sides, key=lambda side: side.reads)
    return [side for reads, run in runs for side in (sorted(run, key=lambda s: (s.line, s.key)) if reads else run)]


def _pairs(a: list[Side], b: list[Side], by: str = "key") -> Iterator[tuple[Side | None, Side | None]]:
    """Identical requests first, then among the rest those for the same endpoint."""
    matcher = SequenceMatcher(None, [getattr(s, by) for s in a], [getattr(s, by) for s in b], autojunk=False)
    for operation, i, j, k, m in matcher.get_opcodes():
        if operation == "equal":
            yield from zip(a[i:j], b[k:m], strict=True)
        elif operation == "replace" and by == "key":
            yield from _pairs(a[i:j], b[k:m], "line")
        else:
            yield from [*((side, None) for side in a[i:j]), *((None, side) for side in b[k:m])]


def rows(a: Trace, b: Trace, config: Config) -> list[Row]:
    match = structs.replace(config.match, volatile=tuple(dict.fromkeys([*config.match.volatile, *_NOISE])))
    keys = Keys(structs.replace(config, match=match), Upstreams({}), {})
    shown: set[str] = set()
    found = []
    for old, new in _pairs(_sides(a, keys), _sides(b, keys)):
        if old is None or new is None:
            found.append(Row("added" if old is None else "removed", old, new, []))
            continue
        changes = list(differences(old.facts, new.facts))
        fresh = [change for change in changes if change.place[0] != "json" or str(change) not in shown]
        shown.update(map(str, changes))
        found.append(Row("changed" if changes else "same", old, new, fresh))
    return found


def text(found: list[Row], names: tuple[str, str]) -> str:
    differing = [row for row in found if row.kind != "same"]
    if not differing:
        return f"No difference in {plural(len(found), 'step')}."
    lines = [f"[-{names[0]}-] {{+{names[1]}+}}: {len(differing)} of {len(found)} steps differ."]
    for row in differing:
        numbers = " / ".join("-" if side is None else str(side.number) for side in (row.a, row.b))
        side, first = row.a or row.b, "First divergence: " * (row is differing[0])
        lines.append(f"\n{first}step {numbers}, {row.kind}: {side and side.line}")
        if side and row.kind != "changed":
            fault = f", by the fault {side.facts['fault']}" if side.facts["fault"] else ""
            lines.append(f"  {side.facts['status'] or 'no response'}{fault}")
        lines += [f"  {change}" for change in row.changes[:8]]
        if len(row.changes) > 8:
            lines.append(f"  and {len(row.changes) - 8} more")
        elif row.kind == "changed" and not row.changes:
            lines.append("  only by what is shown above")
    return "\n".join(lines)
