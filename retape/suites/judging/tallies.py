"""The judges' figures for a sweep: their scores, their agreement, people's ratings beside them, and goal drift."""

from collections.abc import Callable, Sequence
from statistics import fmean

from msgspec import UNSET

from retape.base.groups import grouped
from retape.suites.judging import statistics
from retape.suites.judging.ratings import LEVELS, Ratings
from retape.suites.judging.records import Dimension, Estimate, GoalDrift, Judged, JudgeFigures, Rated
from retape.suites.results import Report, Result


def add(report: Report, ratings: Ratings) -> None:
    watched = grouped((r for r in report.results if _judged(r).goal), lambda r: "clean" if r.clean else "faulted")
    report.goal_drift = {name: _drift(runs, report) for name, runs in sorted(watched.items())} or UNSET
    report.judge = _figures(report, ratings) or UNSET


def _judged(result: Result) -> Judged:
    return result.judged or Judged()


def _agreement(runs: Sequence[Result], votes: Callable[[Judged], list[float]]) -> Estimate | None:
    """An answer that got the same verdicts under several seeds counts once."""
    units = {(run.id, run.answer_id, tuple(votes(_judged(run)))) for run in runs}
    shared = [(id, unit) for id, _, unit in units if len(unit) > 1]
    return statistics.estimate(statistics.alpha, shared) if shared else None


def _drift(runs: list[Result], report: Report) -> GoalDrift:
    goals = [_judged(run).goal for run in runs]
    counted = [
        (run.id, None if goal == "unknown" else goal == "drifted") for run, goal in zip(runs, goals, strict=True)
    ]
    return GoalDrift(
        runs=len(runs),
        drifted=goals.count("drifted"),
        unknown=goals.count("unknown"),
        rate=None if report.interrupted else statistics.rate(counted),
        agreement=None if report.interrupted else _agreement(runs, lambda judged: list(judged.drift.values())),
    )


def _dimension(name: str, scored: list[Result], *, whole: bool) -> Dimension:
    runs = [run for run in scored if name in run.judge]
    given = grouped((item for run in runs for item in _judged(run).scores.items()), lambda item: item[0])
    return Dimension(
        means={judge: round(fmean(s[name] for _, s in these), 3) if whole else None for judge, these in given.items()},
        agreement=_agreement(runs, lambda judged: [scores[name] for scores in judged.scores.values()]),
    )


def _averages(runs: Sequence[Result]) -> dict[str, float]:
    """Each judge's mean over the dimensions, and then over these runs."""
    given = (item for run in runs if not _judged(run).unscored for item in _judged(run).scores.items())
    return {
        judge: round(fmean(fmean(scores.values()) for _, scores in these), 3)
        for judge, these in grouped(given, lambda item: item[0]).items()
    }


def _rated(answers: list[list[Result]]) -> Rated:
    runs = [run for these in answers for run in these]
    return Rated(len(answers), len(runs), sum(run.outcome == "passed" for run in runs), _averages(runs))


def _figures(report: Report, ratings: Ratings) -> JudgeFigures | None:
    scored = [run for run in report.results if _judged(run).scores and not _judged(run).unscored]
    unscored = sum(_judged(run).unscored for run in report.results)
    answers = grouped(filter(ratings.of, report.results), lambda run: (run.id, run.answer_id)).values()
    if not (scored or unscored or answers):
        return None
    by_rating = {
        name: [runs for runs in answers if any(each.rating == name for each in ratings.of(runs[0]))]
        for name in reversed(LEVELS)
    }
    beside = [
        (judge, runs[0].id, (fmean(LEVELS[each.rating] for each in ratings.of(runs[0])), score))
        for runs in answers
        for judge, score in _averages(runs).items()
    ]
    names, whole = dict.fromkeys(name for run in scored for name in run.judge), not (unscored or report.interrupted)
    return JudgeFigures(
        scored=len(scored),
        unscored=unscored,
        dimensions={name: _dimension(name, scored, whole=whole) for name in names},
        ratings={name: _rated(these) for name, these in by_rating.items() if these},
        concordance={
            judge: statistics.estimate(statistics.concordance, [each[1:] for each in these])
            for judge, these in grouped(beside, lambda each: each[0]).items()
        },
    )
