"""Putting out a suite's results."""

import secrets
from pathlib import Path
from typing import Any

import click
from msgspec import UNSET

from retape.base import files
from retape.base.json_values import digest
from retape.commands.support import options
from retape.commands.support.terminal import printable, say
from retape.suites import figures, gate, reports, results
from retape.suites.judging import ratings, tallies
from retape.suites.results import Report
from retape.suites.safety import rates as safety
from retape.suites.trial import TrialOutput
from retape.traces import history
from retape.traces.summary import FOUND, MISSED
from retape.traces.trace import Trace
from retape.viewer import pages

INTERRUPTED = 130
_PERCENT = click.FloatRange(0)


def report_options(command: options.F) -> options.F:
    for option in (
        click.option(
            "--max-latency-rise", type=_PERCENT, metavar="PERCENT", help="Of recorded latency, against --baseline."
        ),
        click.option("--max-token-rise", type=_PERCENT, metavar="PERCENT", help="Against --baseline."),
        click.option(
            "--max-drop",
            type=_PERCENT,
            default=5,
            show_default=True,
            metavar="POINTS",
            help="Of success, against --baseline.",
        ),
        click.option(
            "--baseline", type=options.FILE, help="An earlier --json. The comparison then decides the exit status."
        ),
        click.option(
            "--ratings",
            type=options.FILE,
            help="People's ratings of answers.  [default: ratings.jsonl, if there is one]",
        ),
        click.option("--html", type=options.FILE, help="Write the report and every run as one web page."),
        click.option("--markdown", type=options.FILE, help="Write the report as Markdown."),
        click.option("--junit", type=options.FILE, help="Write the results as JUnit XML."),
        click.option("--json", type=options.FILE, help="Write the figures and every result."),
    ):
        command = option(command)
    return command


class Traces:
    """Where each run's trace goes."""

    def __init__(self, folder: Path | None, *, hold: bool) -> None:
        self._folder, self._hold = folder, hold
        self.held: dict[str, Trace] = {}

    def keep(self, done: TrialOutput) -> None:
        if self._hold:
            self.held[done.result.run] = done.trace
        if self._folder:
            result = done.result
            faults = (
                ".".join([*(each.fault for each in result.plan), digest(result.order)[:8]])
                if result.plan
                else "faulted"
            )
            name = f"{files.safe_name(result.id)}.seed{result.seed}{'' if result.clean else f'.{faults}'}.json"
            files.write_json(self._folder / name, done.trace)


def summarise(report: Report, rated: ratings.Ratings) -> None:
    """Work out all that follows from the results."""
    report.results.sort(key=lambda result: result.order)
    report.format = results.format_of(report.results)
    report.figures = figures.of(report.results, interrupted=report.interrupted)
    report.safety = safety.of(report.results, interrupted=report.interrupted)
    tallies.add(report, rated)


def publish(report: Report, baseline: Report | None, given: dict[str, Any], traces: Traces) -> int:
    """Return the exit status."""
    summarise(report, rated := ratings.read(given["ratings"]))
    if baseline:
        bounds = gate.Bounds(given["max_drop"], given["max_token_rise"], given["max_latency_rise"])
        report.gate = gate.of(baseline, report, bounds)
    elif given["max_token_rise"] is not None or given["max_latency_rise"] is not None:
        say("--max-token-rise and --max-latency-rise check nothing without --baseline")
    click.echo(printable(reports.text(report)))
    if given["json"]:
        files.write_json(given["json"], report)
    held, report.traces = traces.held | (report.traces or {}), UNSET
    if given["junit"]:
        files.write(given["junit"], reports.junit(report))
    if given["markdown"]:
        files.write(given["markdown"], printable(reports.markdown(report)).encode())
    if given["html"]:
        files.write(given["html"], pages.of_suite(report, held, rated))
    if report.results and not report.interrupted:
        heading = results.heading(report) | {"verdict": reports.verdict(report)}
        history.keep_suite(secrets.token_hex(12), heading, report, [result.score for result in report.results])
    outcomes = {result.outcome for result in report.results}
    failed = not report.gate.passed if report.gate else "failed" in outcomes
    # An exploration is a search: a bug that it has found stands, whatever else it could not score.
    is_unsure = "unrecorded" in outcomes and not (report.explored and failed and "failed" in outcomes)
    return INTERRUPTED if report.interrupted else MISSED if is_unsure else FOUND if failed else 0
