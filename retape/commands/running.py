"""`record` and `replay`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from retape import files
from retape.commands import options
from retape.commands.terminal import say
from retape.errors import RetapeError
from retape.proxy import environment, launch, loop, tuning
from retape.proxy.gateway import Gateway, listen
from retape.proxy.runs import Runs
from retape.sandbox import trace
from retape.sandbox.modes import Mode
from retape.sandbox.outcome import Outcome
from retape.sandbox.run import Run
from retape.sandbox.summary import unsaved

_WRAPS_COMMAND = {"allow_interspersed_args": False}
_command_argument = click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")


@click.command(context_settings=_WRAPS_COMMAND)
@options.run_options
@options.intercept_options
@options.isolate_option
@_command_argument
def record(command: tuple[str, ...], **given: Any) -> None:
    """Run COMMAND, recording its model and tool calls."""
    raise SystemExit(loop.run(_wrap(command, "record", given)))


@click.command(context_settings=_WRAPS_COMMAND)
@options.run_options
@options.intercept_options
@options.isolate_option
@_command_argument
def replay(command: tuple[str, ...], **given: Any) -> None:
    """Run COMMAND offline, answering it from the cassette."""
    raise SystemExit(loop.run(_wrap(command, "replay", given)))


async def _wrap(arguments: tuple[str, ...], mode: Mode, given: dict[str, Any]) -> int:
    settings = options.settings(mode, {**given, "command": arguments})
    command, listener, runs = launch.Command(arguments, settings.config.limits.seconds), listen("127.0.0.1", 0), Runs()
    with ExitStack() as stack:
        async with Gateway(listener, runs) as gateway:
            pipeline = await runs.start(settings, default=True)
            if settings.modes.any("record") and (left := unsaved(settings.cassette)):
                say(f"warning: if this recording succeeds, it supersedes an earlier one. {left}")
            stack.enter_context(command.receiving_signals())
            environ = environment.for_command(pipeline, gateway.url)
            try:
                if given["isolate"]:
                    await gateway.accept(command.start_isolated(environ, listener.getsockname()[1]))
                else:
                    command.start(environ)
            except RetapeError:
                await runs.end(pipeline, succeeded=False)
                raise
            tuning.for_serving()
            if (status := await command.wait()) is None:
                pipeline.run.budget.out_of_time()
        outcome = await runs.end(pipeline, succeeded=status == 0, expects_traffic=status is not None)
        if (
            pipeline.run.summary.unrecorded
            and not settings.modes.any("record")
            and (left := unsaved(settings.cassette))
        ):
            say(left)
        report(pipeline.run, outcome, given["trace"])
    return outcome.status or status or 0


def report(run: Run, outcome: Outcome, trace_file: Path | None) -> None:
    for line in outcome.lines:
        say(line)
    if trace_file:
        files.write_json(trace_file, trace.of(run, outcome))
