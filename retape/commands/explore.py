"""`retape explore`: try each fault at each place where it can strike."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from retape.base.wording import plural
from retape.commands.support import options, repeating
from retape.commands.support.scenarios import WithAgent
from retape.commands.support.sweeping import Sweep, sweep_options
from retape.commands.support.terminal import printable, say
from retape.errors import RetapeError
from retape.sandbox.modes import Modes
from retape.suites.exploring import saved
from retape.suites.exploring.search import Search
from retape.suites.results import Explored
from retape.suites.trial import Trial

_DEFAULT_PROFILE = "storm"


@click.command(cls=WithAgent)
@click.option(
    "--depth", type=click.IntRange(1, 10), default=1, metavar="N", help="The most faults in a run.  [default: 1]"
)
@click.option("--budget", type=click.IntRange(1), metavar="N", help="The most runs, clean ones included.")
@click.option("--save", type=options.FILE, help="Add the failing plans to this file, for `retape test --plan`.")
@sweep_options
def explore(save: Path | None, **given: Any) -> None:
    """Run each scenario in PATH clean, then once for each fault at each call where it can strike.

    The faults are those of --faults, by default storm. Their rates are ignored.
    """
    given["faults"] = given["faults"] or _DEFAULT_PROFILE
    sweep = Sweep({**given, "save": save})
    if save:
        saved.kept_in(save)
    search, report = Search(sweep.tasks, sweep.seeds, given["depth"], given["budget"]), sweep.report
    sweep.run(_announced(search.rounds(), sweep.plan.base.modes), search.take)
    report.explored = Explored(given["faults"], given["depth"], search.untried())
    if save:
        new, kept = saved.add(save, sorted(report.results, key=lambda result: result.order))
    status = sweep.publish()
    if save:
        say(f"added {plural(new, 'failing plan')} to {save}, which now has {kept}")
    if lacking := sorted({name for r in report.results if r.outcome == "unrecorded" for name in r.unrecorded}):
        say("to record the branches that are missing:")
        click.echo(printable(f"  {sweep.scrub(repeating.recording_of(lacking, given))}"), err=True)
    tried_none = not (status or any(result.plan for result in report.results))
    if tried_none and report.explored.untried:
        clean = len(sweep.tasks) * len(sweep.seeds)
        raise RetapeError(
            f"--budget {given['budget']} was spent before any fault was tried. It counts "
            f"{plural(clean, 'run')} without a fault, so give more than {clean}."
        )
    if tried_none and not given["shard"]:
        raise RetapeError(
            f"no fault of {given['faults']} can strike any call of these runs, so nothing was tested. Check each "
            "rule's `when`, and that the agent's calls reach retape."
        )
    raise SystemExit(status)


def _announced(rounds: Iterator[list[Trial]], modes: Modes) -> Iterator[list[Trial]]:
    """Say what each round takes before it starts, since that may cost money."""
    live = [name for name, mode in modes.named.items() if mode.fetches] + ["any upstream"] * modes.default.fetches
    for size, trials in enumerate(rounds):
        runs = plural(len(trials), "run") + (f" with {plural(size, 'fault')}" if size else " without a fault")
        say(runs + f", which may call {' and '.join(live)} live" * bool(live))
        yield trials
