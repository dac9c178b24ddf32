"""Two runs, side by side."""

from retape.base.word_diffs import FULL
from retape.compare.comparison import Compared, Comparison
from retape.compare.diff import Row
from retape.traces.step_diffs import MOST_VALUES
from retape.traces.trace import StepDiff
from retape.viewer.model import run
from retape.viewer.model.run import Json


def page(comparison: Comparison) -> Json:
    a, b, rows = comparison
    return {
        "page": "comparison",
        "title": f"Two runs of {a.title}" if a.title == b.title else f"{a.title} and {b.title}",
        "sides": [_side(a), _side(b)],
        "rows": list(map(_row, rows)),
    }


def _side(side: Compared) -> Json:
    return {
        "title": side.title,
        "conditions": side.conditions,
        "started": side.trace.manifest.started,
        "id": side.trace.run[:6],
        "run": run.page(side.trace),
    }


def _row(row: Row) -> Json:
    shown = [change.diff(FULL) for change in row.changes[:MOST_VALUES]]
    return {
        "kind": row.kind,
        "steps": [side and side.number for side in (row.a, row.b)],
        "diff": StepDiff(shown, len(row.changes) - len(shown)),
        "carried": row.carried,
        "carried_from": row.carried_from,
    }
