"""What `retape test` and `retape explore` share: their options, running trials, and the report on them."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from retape.base import files
from retape.base.wording import plural
from retape.commands.support import options, repeating, reporting
from retape.commands.support.scenarios import agent_options, interruptibly, prepare
from retape.commands.support.terminal import say
from retape.errors import RetapeError
from retape.sandbox import provider_env
from retape.suites import loading, results, sweep
from retape.suites.judging import ratings
from retape.suites.results import Report
from retape.suites.scenario import Task
from retape.suites.trial import Trial, TrialOutput, Use
from retape.traces.shared_warnings import Warnings


def sweep_options(command: options.F) -> options.F:
    for option in (
        reporting.report_options,
        click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
        click.option("--shard", metavar="I/N", help="Only the Ith of N parts of the suite. See `retape merge`."),
        click.option("-j", "--jobs", type=click.IntRange(1, 4096), help="Runs at once.  [default: one for each core]"),
        click.option(
            "--seeds", type=click.IntRange(1, 10_000), default=1, metavar="N", help="Run N seeds, from --seed up."
        ),
        click.option("--tag", "tags", multiple=True, help="Only scenarios with this tag. Repeatable."),
        agent_options,
    ):
        command = option(command)
    return command


def _check_outputs(given: dict[str, Any], tasks: Sequence[Task]) -> None:
    """No output replaces an input, or another output. A baseline may be written anew."""
    inputs = [(given.get(name), f"the file of --{name}") for name in ("plan", "faults", "world")]
    inputs.append((given["ratings"] or ratings.DEFAULT_FILE, "the ratings"))
    for task in tasks:
        inputs += [(task.file, "a file of scenarios"), (task.cassette, "a cassette"), (task.world, "a world")]
    # Path.is_file raises on an inline plan, which is too long for a name.
    taken = {os.path.realpath(path): what for path, what in inputs if path and os.path.isfile(path)}  # noqa: PTH113
    for name in ("trace", "json", "junit", "markdown", "html", "save"):
        files.check_writable(path := given.get(name))
        if not path or (path.exists() and not path.is_file()):  # such as /dev/stdout
            continue
        if what := taken.get(real := os.path.realpath(path)):
            raise RetapeError(f"--{name} {path} would replace {what}. Choose another name.")
        taken[real] = f"what --{name} writes"


class Sweep:
    """Whatever can be wrong with the options is found before anything runs."""

    def __init__(self, given: dict[str, Any]) -> None:
        self._given = given
        self.plan, self.everything = prepare(given)
        self.tasks = loading.select(self.everything, given["ids"], given["tags"], given["shard"])
        self.seeds = range(given["seed"], given["seed"] + given["seeds"])
        sweep.check_modes(self.plan, self.everything)
        _check_outputs(given, self.everything)
        self._baseline = given["baseline"] and results.read(given["baseline"])
        ratings.read(given["ratings"])  # a bad file must not cost a whole sweep
        started = datetime.now(UTC).isoformat(timespec="microseconds")
        self.report = Report(format=results.FORMAT, started=started, results=[])
        self.report.shards = [given["shard"]] if given["shard"] else []
        self.report.subsets = loading.subsets(self.everything, given["ids"], given["tags"], given["shard"])
        self.scrub = provider_env.scrubber(self.plan.base.config, self.plan.base.environ).scrub_text
        self._uses: list[Use] = []
        self._warnings = Warnings()
        self._traces = reporting.Traces(given["trace"], hold=bool(given["html"]))

    def run(self, rounds: Iterable[Sequence[Trial]], notice: Callable[[TrialOutput], None] = lambda _: None) -> None:
        """A round is asked for once `notice` has had all of the round before."""
        started, cluster = time.monotonic(), self._given["scheduler"]
        jobs = self._given["jobs"] or (256 if cluster else os.cpu_count() or 1)

        async def run_round(trials: Sequence[Trial], performer: sweep.Performer) -> None:
            with click.progressbar(
                length=len(trials), label="retape", show_pos=True, file=sys.stderr, hidden=not sys.stderr.isatty()
            ) as bar:

                def take(done: TrialOutput) -> None:
                    self._keep(done)
                    notice(done)
                    bar.update(1)

                await sweep.sweep(trials, performer, jobs, take, recording=self.plan.base.modes.some.stores)

        async def main() -> None:
            async with sweep.on_cluster(self.plan, cluster) if cluster else sweep.here(self.plan) as performer:
                for trials in rounds:
                    await run_round(trials, performer)

        self.report.interrupted = interruptibly(main())
        self.report.seconds = round(time.monotonic() - started, 3)
        for line in self._warnings.lines():
            say(line)

    def _keep(self, done: TrialOutput) -> None:
        if done.result.outcome != "passed" or done.result.missed:
            done.result.reproduce = self.scrub(repeating.reproduction(done.result, self._given))
        self.report.results.append(done.result)
        self._uses.extend(done.uses if self._given["prune"] else ())
        self._traces.keep(done)
        self._warnings.add(done.warned)

    def publish(self) -> int:
        """Return the exit status."""
        if self._given["prune"] and not self.report.interrupted:
            say(f"pruned {plural(sweep.prune(self._uses, self._spared()), 'unused exchange')}")
        return reporting.publish(self.report, self._baseline, self._given, self._traces)

    def _spared(self) -> list[Path]:
        """The cassettes whose whole use this sweep did not see."""
        results, explored = self.report.results, self.report.explored
        cut_short = {
            r.id for r in results if r.outcome == "unrecorded" or r.missed or (r.clean and r.outcome == "failed")
        }
        cut_short |= {each.id for each in explored.untried} if explored else set()
        complete = {task.id for task in self.tasks} - cut_short
        return [task.cassette for task in self.everything if task.id not in complete]
