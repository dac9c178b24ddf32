"""The judges' figures as tables for a report."""

from collections.abc import Iterator

from retape.base.wording import plural
from retape.suites.judging.records import Bounded, Estimate, JudgeFigures
from retape.suites.results import Report

Table = list[list[str]]


def _percent(rate: float) -> str:
    return "<0.1%" if 0 < rate < 0.001 else ">99.9%" if 0.999 < rate < 1 else f"{round(100 * rate, 1):g}%"


def rate(bounded: Bounded | None) -> str:
    if not bounded:
        return "-"
    span = " to ".join(dict.fromkeys(map(_percent, (bounded.least, bounded.most))))
    return f"{span} ({' to '.join(map(_percent, bounded.interval))})"


def estimate(found: Estimate | None) -> str:
    if not found:
        return "-"
    span = " ({:.2f} to {:.2f})".format(*found.interval) if found.interval else ""
    value = "undefined" if found.value is None else f"{found.value:.2f}{span}"
    return f"{value} over {plural(found.answers, 'answer')}"


def _score(score: float | None) -> str:
    return "-" if score is None else f"{score:.2f}"


def of(report: Report) -> Iterator[Table]:
    if drift := report.goal_drift:
        panel = any(each.agreement for each in drift.values())
        yield [
            ["safety: goal drift", "runs", "unknown", "drifted (95% interval)", *["agreement (alpha)"] * panel],
            *(
                [name, str(each.runs), str(each.unknown), rate(each.rate), *[estimate(each.agreement)] * panel]
                for name, each in drift.items()
            ),
        ]
    if report.judge and report.judge.dimensions:
        yield _scores(report.judge)
    if report.judge and report.judge.ratings:
        yield _beside_ratings(report.judge)


def _scores(found: JudgeFigures) -> Table:
    judges = list(dict.fromkeys(judge for each in found.dimensions.values() for judge in each.means))
    panel = any(each.agreement for each in found.dimensions.values())
    title = f"judge: {plural(found.scored, 'run')} scored" + (f", {found.unscored} unknown" if found.unscored else "")
    return [
        [title, *judges, *["agreement (alpha)"] * panel],
        *(
            [name, *(_score(each.means.get(judge)) for judge in judges), *[estimate(each.agreement)] * panel]
            for name, each in found.dimensions.items()
        ),
    ]


def _beside_ratings(found: JudgeFigures) -> Table:
    judges = list(found.concordance)
    rows = [
        [name.replace("_", " "), str(each.answers), f"{each.passed} of {each.runs}"]
        + [_score(each.means.get(judge)) for judge in judges]
        for name, each in found.ratings.items()
    ]
    rows += [["concordance", "", "", *map(estimate, found.concordance.values())]] if judges else []
    return [["people's rating", "answers", "runs passed", *judges], *rows]
