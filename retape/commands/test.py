"""`retape test`: run scenarios and score them."""

from typing import Any

import click

from retape.commands.support.scenarios import WithAgent
from retape.commands.support.sweeping import Sweep, sweep_options
from retape.errors import RetapeError
from retape.suites.exploring import saved
from retape.suites.sweep import trials_of


@click.command(cls=WithAgent)
@sweep_options
@click.option("--plan", metavar="FILE", help="Run just the plans that `retape explore --save` wrote.")
@click.option(
    "--server", metavar="URL", help="Use the cassettes of this `retape serve`, and let it score. Needs RETAPE_TOKEN."
)
def test(plan: str | None, **given: Any) -> None:
    """Run the scenarios in each PATH against an agent, and score them. A PATH may be a pack."""
    if given["server"]:
        from retape.commands.support.on_server import RemoteSweep

        remote = RemoteSweep(given)
        remote.run()
        raise SystemExit(remote.publish())
    sweep = Sweep({**given, "plan": plan})
    if plan is None:
        trials = trials_of(sweep.tasks, sweep.seeds, faulted=bool(given["faults"]))
    else:
        _check_beside_plan(given)
        known = None if given["ids"] else [task.id for task in sweep.everything]
        if not (trials := saved.trials(plan, sweep.tasks, known, given["seed"])) and not given["shard"]:
            raise RetapeError(f"{plan} has no plan for the scenarios that were chosen, so nothing would be tested")
    sweep.run([trials])
    raise SystemExit(sweep.publish())


def _check_beside_plan(given: dict[str, Any]) -> None:
    if given["faults"] or given["seeds"] > 1:
        raise RetapeError("a plan says which faults strike, and under which seed. Leave out --faults and --seeds.")
    if given["prune"] or any(mode.endswith("record") for mode in given["mode"]):
        raise RetapeError(
            "--plan runs only a part of what the cassettes hold, so it can neither prune nor replace them. "
            "--mode auto adds what they lack."
        )
