"""`retape verify`: check that results came from a pack or from these files."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import chdir, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import click
import msgspec
from msgspec import UNSET, structs

from retape.base import documents, files
from retape.base.wording import plural
from retape.commands.support import options, packs, reporting
from retape.commands.support.terminal import printable, say
from retape.errors import RetapeError
from retape.proxy.doors.http.gateway import Gateway, listen
from retape.proxy.runs import Runs
from retape.suites import loading, results, verifying
from retape.suites.judging.ratings import Ratings
from retape.suites.packs import making
from retape.suites.packs.opening import Pack
from retape.suites.results import Asked, Report, Result
from retape.suites.scenario import Task
from retape.suites.trial import Plan
from retape.traces import findings, history
from retape.traces.trace import Trace

_DIFFERS = 1
_CHECK_SECONDS = 300
_MOST_RUNS, _MOST_LINES = 3, 40


@click.command()
@click.argument("file", type=options.FILE, metavar="RESULTS")
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="PATH...")
@click.option("--faults", metavar="NAME|FILE", help="The profile that the sweep must have had.  [default: as it says]")
@click.option(
    "--seeds", type=click.IntRange(1, 10_000), metavar="N", help="How many seeds it must have had, from --seed up."
)
@click.option("--seed", type=int, metavar="N", help="Its first seed.")
@click.option("--fail-on", multiple=True, metavar="KIND", help="A finding that must have failed a run. Repeatable.")
@click.option(
    "--trace", type=click.Path(exists=True, file_okay=False, path_type=Path), help="The folder of its traces."
)
@options.cassette_option
@options.world_option
@options.config_option
@packs.trust_option
def verify(file: Path, **given: Any) -> None:
    """Check that RESULTS came from the pack or scenarios in PATH, and score their traces again.

    Exits with 1 if anything differs.
    """
    report = results.read(file)
    if report.explored or any(result.plan is not UNSET for result in report.results):
        raise RetapeError(f"{file} has planned faults, whose number depends on the agent. Verify a sweep of seeds.")
    asked = _asked(report, given)
    pack = packs.opened(given["paths"], given)
    plan, tasks = _suite(pack, asked, given)
    verifier = verifying.Verifier(plan, tasks, _finder(report, given["trace"]))
    by_difference = defaultdict(list)

    async def compare() -> None:
        async with Gateway(listen("127.0.0.1", 0), Runs()) as gateway:  # for the judge's recordings
            async for run, difference in verifier.differences(report, asked, gateway.runs):
                by_difference[difference].append(run)

    asyncio.run(compare())
    lines = [*(f"{_some(runs)}: {said}" for said, runs in by_difference.items()), *_of_whole(report, pack)]
    source = ", ".join(map(str, given["paths"]))
    if lines:
        more = [f"and {len(lines) - _MOST_LINES} more"] * (len(lines) > _MOST_LINES)
        click.echo(printable("\n  ".join([f"{file} does not fit {source}:", *lines[:_MOST_LINES], *more])))
        raise SystemExit(_DIFFERS)
    seeds = f"seed {asked.seeds[0]}" if len(asked.seeds) == 1 else f"the seeds {', '.join(map(str, asked.seeds))}"
    faults = f"the faults of {asked.faults}" if asked.faults else "no added faults"
    runs = f"{plural(len(report.results), 'run')} of {plural(len(tasks), 'scenario')}"
    click.echo(printable(f"{file} fits {source}: {runs}, with {seeds} and {faults}. Each scores as it says."))
    if asked.fail_on:
        click.echo(printable(f"note: these findings failed a run: {', '.join(asked.fail_on)}"))
    for caveat in verifying.caveats(report, verifier.live):
        click.echo(printable(f"note: {caveat}"))


def _asked(report: Report, given: dict[str, Any]) -> Asked:
    """What the user requires of the sweep, and otherwise what it says of itself."""
    faults = next((result.faults for result in report.results if not result.clean), None)
    stated = report.asked or Asked(seeds=[], faults=faults)
    seeds = list(dict.fromkeys(stated.seeds)) or sorted({result.seed for result in report.results}) or [0]
    if given["seeds"] or given["seed"] is not None:
        first = given["seed"] or 0
        seeds = list(range(first, first + (given["seeds"] or len(seeds))))
    fail_on = sorted({*stated.fail_on, *findings.kinds(given["fail_on"])})
    return structs.replace(stated, seeds=seeds, faults=given["faults"] or stated.faults, fail_on=fail_on)


def _suite(pack: Pack | None, asked: Asked, given: dict[str, Any]) -> tuple[Plan, list[Task]]:
    if pack:
        chosen = {"config_file": pack.config_file, "faults": pack.profile(asked.faults)}
        return Plan(chosen, (), None, _CHECK_SECONDS, folder=pack.folder), pack.tasks
    home, config_file = making.home_of(given["paths"], given["config_file"])
    faults = home / asked.faults if asked.faults and (home / asked.faults).is_file() else asked.faults
    world = given["world"] and given["world"].absolute()
    plan = Plan(
        {"config_file": config_file, "faults": faults and str(faults), "world": world}, (), None, _CHECK_SECONDS
    )
    paths, base = [path.absolute() for path in given["paths"]], plan.base
    with chdir(home):
        tasks = loading.load(paths, base.config, base.world)
    if click.get_current_context().get_parameter_source("cassette") is not click.core.ParameterSource.DEFAULT:
        tasks = [task if task.scenario.cassette else task._replace(cassette=given["cassette"]) for task in tasks]
    return replace(plan, folder=home), tasks


def _finder(report: Report, folder: Path | None) -> Callable[[Result], Trace | None]:
    @cache
    def in_folder() -> dict[str, Trace]:
        found = {}
        for file in sorted(folder.glob("*.json")) if folder else ():
            try:
                trace = msgspec.convert(documents.parse_json(files.read(file)), Trace)
            except (documents.NotJsonError, msgspec.ValidationError):
                say(f"warning: {file} is not a trace")
            else:
                found[trace.run] = trace
        return found

    def find(result: Result) -> Trace | None:
        if trace := in_folder().get(result.run) or (report.traces or {}).get(result.run):
            return trace
        with suppress(msgspec.DecodeError):
            return next((msgspec.json.decode(body, type=Trace) for body in history.bodies([result.run])), None)
        return None

    return find


def _of_whole(report: Report, pack: Pack | None) -> Iterator[str]:
    if report.interrupted:
        yield "the sweep was interrupted"
    if pack and report.asked and report.asked.pack not in (UNSET, pack.id):
        yield f"they came from the pack {report.asked.pack}, and this is {pack.id}"
    if report.asked and (named := {r.faults for r in report.results if not r.clean} - {report.asked.faults}):
        yield f"some runs name the faults {', '.join(sorted(map(str, named)))}, which are not the sweep's"
    again = structs.replace(report, results=list(report.results))
    reporting.summarise(again, Ratings())
    if report.judge:  # the ratings are the evaluator's, and are not here
        judged = structs.replace(report.judge, ratings={}, concordance={})
        report = structs.replace(report, judge=judged if again.judge or judged.scored else UNSET)
    yield from verifying.changes(report, again, ("format", "results", "traces"))


def _some(runs: list[str]) -> str:
    more = len(runs) - _MOST_RUNS
    return ", ".join(runs[:_MOST_RUNS]) + (f" and {plural(more, 'more run')}" if more > 0 else "")
