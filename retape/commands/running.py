"""`record` and `replay`."""

from pathlib import Path
from typing import Any

import click
import msgspec

from retape import files
from retape.commands import options
from retape.commands.terminal import say
from retape.proxy import environment, launch, loop
from retape.proxy.gateway import Gateway, listen, url_of
from retape.proxy.runs import Runs
from retape.sandbox import trace
from retape.sandbox.modes import Mode
from retape.sandbox.outcome import Outcome, conclude
from retape.sandbox.run import Run, open_cassette

_WRAPS_COMMAND = {"allow_interspersed_args": False}
_command_argument = click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")


@click.command(context_settings=_WRAPS_COMMAND)
@options.run_options
@_command_argument
def record(command: tuple[str, ...], **given: Any) -> None:
    """Run COMMAND, recording its model and tool calls."""
    raise SystemExit(_wrap(command, "record", given))


@click.command(context_settings=_WRAPS_COMMAND)
@options.run_options
@_command_argument
def replay(command: tuple[str, ...], **given: Any) -> None:
    """Run COMMAND offline, answering it from the cassette."""
    raise SystemExit(_wrap(command, "replay", given))


def _wrap(arguments: tuple[str, ...], mode: Mode, given: dict[str, Any]) -> int:
    settings = options.settings(mode, {**given, "command": arguments})
    run, command = Run(settings, open_cassette(settings)), launch.Command(arguments)
    listener = listen("127.0.0.1", 0)

    async def main() -> int:
        runs = Runs()
        runs.add(run, default=True)
        with command.receiving_signals():
            try:
                async with Gateway(listener, runs):
                    environ = environment.for_command(run, url_of(listener))
                    if (status := await command.run(environ, settings.config.limits.seconds)) is None:
                        run.budget.out_of_time()
            except BaseException:
                conclude(run, succeeded=False)
                raise
            outcome = conclude(run, succeeded=status == 0, expects_traffic=status is not None)
            report(run, outcome, given["trace"])
            return outcome.status or status or 0

    return loop.run(main())


def report(run: Run, outcome: Outcome, trace_file: Path | None) -> None:
    for line in outcome.lines:
        say(line)
    if trace_file:
        files.write(trace_file, msgspec.json.format(msgspec.json.encode(trace.of(run, outcome))) + b"\n")
