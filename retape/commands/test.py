"""`retape test`: run scenarios and score them."""

import os
import shlex
import sys
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from retape.base import files
from retape.base.wording import plural
from retape.commands.support import reporting
from retape.commands.support.scenarios import WithAgent, agent_options, interruptibly, prepare
from retape.commands.support.terminal import say
from retape.sandbox import provider_env
from retape.suites import loading, results, sweep
from retape.suites.results import Report, Result
from retape.suites.scenario import Task
from retape.suites.trial import TrialOutput, Use
from retape.traces.shared_warnings import Warnings


@click.command(cls=WithAgent)
@agent_options
@click.option("--tag", "tags", multiple=True, help="Only scenarios with this tag. Repeatable.")
@click.option("--seeds", type=click.IntRange(1, 10_000), default=1, metavar="N", help="Run N seeds, from --seed up.")
@click.option("-j", "--jobs", type=click.IntRange(1, 4096), help="Runs at once.  [default: one for each core]")
@click.option("--shard", metavar="I/N", help="Only the Ith of N parts of the suite. See `retape merge`.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@reporting.report_options
def test(**given: Any) -> None:
    """Run the scenarios in each PATH against an agent, and score them."""
    plan, everything = prepare(given)
    tasks = loading.select(everything, given["ids"], given["tags"], given["shard"])
    sweep.check_modes(plan, everything)
    for output in ("trace", "json", "junit", "markdown", "html"):
        files.check_writable(given[output])
    baseline = given["baseline"] and results.read(given["baseline"])
    trials = sweep.trials_of(tasks, range(given["seed"], given["seed"] + given["seeds"]), faulted=bool(given["faults"]))
    report = Report(format=results.FORMAT, started=datetime.now(UTC).isoformat(timespec="microseconds"), results=[])
    report.shards = [given["shard"]] if given["shard"] else []
    report.subsets = loading.subsets(everything, given["ids"], given["tags"], given["shard"])
    scrubber, started = provider_env.scrubber(plan.base.config, plan.base.environ), time.monotonic()
    uses: list[Use] = []
    warnings = Warnings()
    traces = reporting.Traces(given["trace"], hold=bool(given["html"]))

    async def main() -> None:
        cluster = given["scheduler"]
        jobs = given["jobs"] or (256 if cluster else os.cpu_count() or 1)
        with click.progressbar(
            length=len(trials), label="retape", show_pos=True, file=sys.stderr, hidden=not sys.stderr.isatty()
        ) as bar:

            def take(done: TrialOutput) -> None:
                if done.result.outcome != "passed" or done.result.missed:
                    done.result.reproduce = scrubber.scrub_text(_reproduction(done.result, given))
                report.results.append(done.result)
                uses.extend(done.uses if given["prune"] else ())
                traces.keep(done)
                warnings.add(done.warned)
                bar.update(1)

            async with sweep.on_cluster(plan, cluster) if cluster else sweep.here(plan) as performer:
                await sweep.sweep(trials, performer, jobs, take, recording=plan.base.modes.some.stores)

    report.interrupted = interruptibly(main())
    report.seconds = round(time.monotonic() - started, 3)
    for line in warnings.lines():
        say(line)
    if given["prune"] and not report.interrupted:
        say(f"pruned {plural(sweep.prune(uses, _spared(everything, tasks, report)), 'unused exchange')}")
    raise SystemExit(reporting.publish(report, baseline, given, traces))


def _reproduction(result: Result, given: dict[str, Any]) -> str:
    """The command that runs just this again, or that records what it lacked."""
    words = ["retape", "test", result.file, "--id", result.id, "--seed", str(result.seed)]
    words += [] if result.clean else ["--faults", given["faults"]]
    # Running it again must not record again.
    modes = [mode for mode in given["mode"] if not mode.endswith("record")]
    modes += [f"{name}=auto" for name in result.unrecorded if result.outcome == "unrecorded"]
    repeated = {"-u": given["upstream"], "--mode": modes, "--fail-on": given["fail_on"]}
    words += [word for flag, values in repeated.items() for value in values for word in (flag, value)]
    context = click.get_current_context()
    for option in context.command.params:
        stated = context.get_parameter_source(option.name or "") is not click.core.ParameterSource.DEFAULT
        if stated and option.name in (
            "cassette",
            "config_file",
            "pace",
            "on_miss",
            "world",
            "timeout",
            "agent_url",
            "intercept",
            "isolate",
            "base_urls",
            "in_process",
        ):
            value = given[option.name]
            words += (
                option.secondary_opts if value is False else [option.opts[-1], *([] if value is True else [str(value)])]
            )
    return shlex.join([*words, *(["--", *given["command"]] if given["command"] else [])])


def _spared(everything: Sequence[Task], run: Sequence[Task], report: Report) -> list[Path]:
    """The cassettes whose whole use this sweep did not see."""
    cut_short = {
        r.id for r in report.results if r.outcome == "unrecorded" or r.missed or (r.clean and r.outcome == "failed")
    }
    complete = {task.id for task in run} - cut_short
    return [task.cassette for task in everything if task.id not in complete]
