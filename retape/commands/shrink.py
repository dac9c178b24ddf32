"""`retape shrink`: find the fewest faults that make a scenario fail."""

from typing import Any

import click
import yaml

from retape.base import files
from retape.base.wording import plural
from retape.commands.support import options, outputs, reporting
from retape.commands.support.scenarios import WithAgent, agent_options, interruptibly, prepare
from retape.commands.support.terminal import say
from retape.errors import RetapeError
from retape.suites import loading, sweep
from retape.suites import shrink as shrinking
from retape.suites.trial import Trial


@click.command(cls=WithAgent)
@agent_options
@click.option("-o", "--output", type=options.FILE, help="Where to write the profile.  [default: stdout]")
def shrink(**given: Any) -> None:
    """Cut a failing --seed down to a minimal set of its faults, as an explicit profile."""
    plan, everything, _ = prepare(given)
    if len(tasks := loading.select(everything, given["ids"], (), None)) != 1:
        raise RetapeError("name the one scenario that fails with --id")
    if plan.base.modes.some.replaces:
        raise RetapeError("shrinking would replace the recording. Use --mode auto to add what it lacks.")
    outputs.check({"output": given["output"], "config_file": given["config_file"]}, everything)
    task, faulted = tasks[0], bool(given["faults"])
    trial = Trial(task, given["seed"], clean=not faulted)

    async def main() -> None:
        async with sweep.here(plan) as performer:
            rules = task.profile.rules + plan.base.profile.rules
            shrunk = await shrinking.shrink(trial, rules, len(task.profile.rules) * faulted, performer)
        result = shrunk.done.result
        profile = f"# {task.id} fails under these with --seed {trial.seed}: {result.label}\n"
        profile += yaml.safe_dump({"rules": shrunk.rules}, sort_keys=False, default_flow_style=None, allow_unicode=True)
        if given["output"]:
            files.write(given["output"], profile.encode())
        else:
            click.echo(profile, nl=False)
        kept = [f"{rule['fault']}" for rule in shrunk.rules for _ in rule["calls"]]
        say(
            f"of {plural(shrunk.before, 'fault')}, it takes only {', '.join(kept)} "
            f"({plural(shrunk.tried, 'subset')} tried)\n{result.message}"
        )
        if shrunk.unrecorded:
            say(
                f"warning: {plural(len(shrunk.unrecorded), 'subset')} counted as not failing because unrecorded: "
                f"{'; '.join(shrunk.unrecorded[:10])}. With --mode NAME=auto a smaller set may turn up."
            )

    raise SystemExit(reporting.INTERRUPTED if interruptibly(main()) else 0)
