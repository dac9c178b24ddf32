"""A suite report."""

from retape.suites import figures, reports, results
from retape.suites.judging import tables as judge_tables
from retape.suites.judging import tallies
from retape.suites.judging.ratings import Ratings
from retape.suites.judging.records import Said
from retape.suites.results import Report, Result
from retape.suites.safety import rates as safety
from retape.traces.trace import Trace
from retape.viewer.model import exploration, history, run
from retape.viewer.model.packing import packed
from retape.viewer.model.run import Json

_TREND = 30
_AS_THEY_ARE = (
    *("id", "faults", "clean", "group", "outcome", "label", "step", "message"),
    *("faults_met", "findings", "judge", "reproduce"),
)
# By the first cell of a table. The charts and the ratings draw the others, and a new one needs no title to show.
_TITLES = {"safety": "Safety", "tag": "Success by tag", "plans with": "Plans", "safety: goal drift": "Goal drift"}


def _is_private(result: Result) -> bool:
    return "privacy" in (result.safety or {})


def _result(result: Result, trace: Trace | None) -> Json:
    shown = {key: getattr(result, key) for key in _AS_THEY_ARE} | {
        "seed": str(result.seed),  # JavaScript would round a large one
        "tags": result.tags or [],
        "plan": list(map(str, result.plan or ())),
        "struck": exploration.struck_step(result, trace),
        "simulated": result.simulated or 0,
        "missed": result.missed or 0,
        "private": _is_private(result),
        "answer_id": result.answer_id or None,
        "dialogue": result.dialogue or [Said("", result.answer)],
    }
    # Each run stays packed until it is opened, so that a thousand of them load at once.
    return shown | {"run": packed(run.page(trace)) if trace and not _is_private(result) else None}


def _trend(this: Json) -> list[Json]:
    earlier = [
        each for each in history.suites() if each["scope"] == this["scope"] and each["started"] < this["started"]
    ]
    return [*sorted(earlier, key=lambda each: each["started"])[1 - _TREND :], this]


def _tables(report: Report) -> list[tuple[str, reports.Table]]:
    """Those of the text report, less the ones that the page shows in another way."""
    drawn = [*judge_tables.of(report)]
    first, *others = [table for table in reports.tables(report) if table not in drawn] or [[]]
    titled = [(_TITLES.get(table[0][0], table[0][0]), table) for table in others if table[0][0] not in ("fault", "")]
    return [*titled, ("Figures", first)] if first else []


def judging(report: Report, rated: Ratings | None) -> Json:
    """All that a new rating changes. Without ratings, the figures stay as the results file has them."""
    given = []
    if rated is not None:
        tallies.add(report, rated)
        given = [rated.of(result) for result in report.results]
    titles = _TITLES | {"people's rating": "People's ratings beside the judge"}
    return {
        "tables": [(titles.get(table[0][0], "Judge"), table) for table in judge_tables.of(report)],
        "ratings": {f"{line.answer_id} {line.scenario}": lines for lines in given for line in lines[:1]},
    }


def page(report: Report, traces: dict[str, Trace], rated: Ratings | None) -> Json:
    # Worked out anew, since earlier releases left unrecorded runs out of their rates.
    report.figures = figures.of(report.results, interrupted=report.interrupted)
    report.safety = safety.of(report.results, interrupted=report.interrupted)
    heading = results.heading(report)
    return {
        "page": "suite",
        "title": "Suite report",
        "heading": heading,
        "verdict": reports.verdict(report),
        "figures": report.figures,
        "judging": judging(report, rated),
        "tables": _tables(report),
        "notes": reports.notes(report),
        "gate": report.gate,
        "trend": _trend(heading),
        "explored": exploration.of(report, report.explored, traces) if report.explored else None,
        "results": [_result(result, traces.get(result.run)) for result in report.results],
    }
