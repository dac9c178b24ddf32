"""What `retape test` and `retape explore` share: their options, running trials, and the report on them."""

import os
import sys
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click
from msgspec import UNSET, structs

from retape.base.wording import plural
from retape.commands.support import options, outputs, repeating, reporting
from retape.commands.support.scenarios import agent_options, interruptibly, prepare
from retape.commands.support.terminal import say
from retape.sandbox import provider_env
from retape.suites import agent_names, loading, results, sweep
from retape.suites.judging import ratings
from retape.suites.results import Asked, Report
from retape.suites.scenario import Task
from retape.suites.trial import Trial, TrialOutput, Use
from retape.traces.shared_warnings import Warnings

_NOT_WARM = {
    "agent_url": "retape does not start an agent at a URL",
    "isolate": "the shared imports would run outside --isolate",
    "scheduler": "the runs are on a cluster",
    "server": "the server could not tell forked runs apart",
}


def sweep_options(command: options.F) -> options.F:
    for option in (
        reporting.report_options,
        click.option("--warm", is_flag=True, help="Do a Python agent's imports once, and fork each run. Linux only."),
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


class Collecting:
    """Gathers the results of trials, wherever they are performed, and reports on them."""

    def __init__(self, given: dict[str, Any], tasks: Sequence[Task], scrub: Callable[[str], str]) -> None:
        self._given, self.scrub = given, scrub
        outputs.check(given, tasks)
        self.seeds = range(given["seed"], given["seed"] + given["seeds"])
        self._baseline = given["baseline"] and results.read(given["baseline"])
        ratings.read(given["ratings"])  # a bad file must not cost a whole sweep
        started = datetime.now(UTC).isoformat(timespec="microseconds")
        self.report = Report(format=results.FORMAT, started=started, results=[])
        self.report.agent = agent_names.of(given["command"], given["agent_url"], scrub)
        self.report.shards = [given["shard"]] if given["shard"] else []
        self._warnings = Warnings()
        obstacle = next((why for name, why in _NOT_WARM.items() if given.get(name)), None)
        self._is_warm = given["warm"] and not obstacle
        if given["warm"] and obstacle:
            say(f"--warm: each run starts afresh, because {obstacle}")
        self._traces = reporting.Traces(given["trace"], hold=bool(given["html"]))

    def _collect(self, work: Coroutine[Any, Any, None]) -> None:
        started = time.monotonic()
        self.report.interrupted = interruptibly(work)
        self.report.seconds = round(time.monotonic() - started, 3)
        for line in self._warnings.lines():
            say(line)

    async def _round(
        self,
        trials: Sequence[sweep.T],
        performer: Callable[[sweep.T], Awaitable[TrialOutput]],
        take: Callable[[TrialOutput], None],
        *,
        recording: bool,
    ) -> None:
        jobs = self._given["jobs"] or (256 if self._given["scheduler"] else os.cpu_count() or 1)
        with click.progressbar(
            length=len(trials), label="retape", show_pos=True, file=sys.stderr, hidden=not sys.stderr.isatty()
        ) as bar:

            def count(done: TrialOutput) -> None:
                take(done)
                bar.update(1)

            await sweep.sweep(trials, performer, jobs, count, recording=recording)

    def _keep(self, done: TrialOutput, *, travels: bool) -> None:
        """Results that `travel` to someone else hold their traces. So do those of a run that the history leaves out."""
        if done.result.outcome != "passed" or done.result.missed:
            done.result.reproduce = self.scrub(repeating.reproduction(done.result, self._given))
        self.report.results.append(done.result)
        is_private = "privacy" in (done.result.safety or {})
        if self._given["json"] and (travels or not (done.trace.steps or is_private)):
            self.report.traces = self.report.traces or {}
            self.report.traces[done.result.run] = done.trace
        self._traces.keep(done)
        self._warnings.add(done.warned)

    def publish(self) -> int:
        """Return the exit status."""
        return reporting.publish(self.report, self._baseline, self._given, self._traces)


class Sweep(Collecting):
    """Whatever can be wrong with the options is found before anything runs."""

    def __init__(self, given: dict[str, Any]) -> None:
        self.plan, self.everything, self._pack = prepare(given)
        base, pack = self.plan.base, self._pack
        self.tasks = loading.select(self.everything, given["ids"], given["tags"], given["shard"])
        sweep.check_modes(self.plan, self.everything)
        super().__init__(given, self.everything, provider_env.scrubber(base.config, base.environ).scrub_text)
        self.report.subsets = loading.subsets(self.everything, given["ids"], given["tags"], given["shard"])
        asked = Asked(seeds=list(self.seeds), faults=base.faults, fail_on=sorted(base.fail_on))
        self.report.asked = structs.replace(pack.with_names(asked, "faults"), pack=pack.id) if pack else asked
        self._uses: list[Use] = []

    def run(self, rounds: Iterable[Sequence[Trial]], notice: Callable[[TrialOutput], None] = lambda _: None) -> None:
        """A round is asked for once `notice` has had all of the round before."""
        cluster, warm = self._given["scheduler"], say if self._is_warm else None

        def take(done: TrialOutput) -> None:
            done = self._pack.renamed(done) if self._pack else done
            self._keep(done, travels=bool(self._pack) and done.result.plan is UNSET)
            self._uses.extend(done.uses if self._given["prune"] else ())
            notice(done)

        async def main() -> None:
            async with sweep.on_cluster(self.plan, cluster) if cluster else sweep.here(self.plan, warm) as performer:
                for trials in rounds:
                    await self._round(trials, performer, take, recording=self.plan.base.modes.some.stores)

        self._collect(main())

    def publish(self) -> int:
        if self._given["prune"] and not self.report.interrupted:
            say(f"pruned {plural(sweep.prune(self._uses, self._spared()), 'unused exchange')}")
        return super().publish()

    def _spared(self) -> list[Path]:
        """The cassettes whose whole use this sweep did not see."""
        results, explored = self.report.results, self.report.explored
        cut_short = {
            r.id for r in results if r.outcome == "unrecorded" or r.missed or (r.clean and r.outcome == "failed")
        }
        cut_short |= {each.id for each in explored.untried} if explored else set()
        complete = {task.id for task in self.tasks} - cut_short
        return [task.cassette for task in self.everything if task.id not in complete]
