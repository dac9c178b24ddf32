"""Two runs, side by side."""

from retape.compare.diff import Row
from retape.traces.trace import Trace
from retape.viewer.model import run
from retape.viewer.model.run import BUDGET, Json


def page(a: Trace, b: Trace, rows: list[Row], names: tuple[str, str]) -> Json:
    return {
        "page": "comparison",
        "title": f"{names[0]} and {names[1]}",
        "names": names,
        "sides": [run.page(side, BUDGET // 2)["steps"] for side in (a, b)],
        "rows": [
            {
                "kind": row.kind,
                "steps": [side and side.number for side in (row.a, row.b)],
                "changes": list(map(str, row.changes[:30])),
            }
            for row in rows
        ],
    }
