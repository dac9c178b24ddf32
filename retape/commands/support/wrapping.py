"""Running COMMAND inside a run, and reporting how the run ended."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from retape.base import files
from retape.cassettes.storage.recovery import unsaved_advice
from retape.commands.support import options
from retape.commands.support.terminal import say
from retape.proxy.doors.http.gateway import Gateway, listen
from retape.proxy.process import launch, starting, tuning
from retape.proxy.runs import Runs
from retape.sandbox.modes import Mode
from retape.sandbox.run import Run
from retape.traces.summary import Outcome

WRAPS_COMMAND = {"allow_interspersed_args": False}
command_argument = click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")


async def wrap(arguments: tuple[str, ...], mode: Mode, given: dict[str, Any]) -> int:
    settings = options.settings(mode, {**given, "command": arguments})
    command = launch.Command(arguments, settings.config.limits.seconds, stoppable=settings.on_miss == "stop")
    listener, runs = listen("127.0.0.1", 0), Runs()
    with ExitStack() as stack:
        async with Gateway(listener, runs) as gateway:
            pipeline = await runs.start(settings, default=True)
            pipeline.stop_agent = command.stop
            if settings.modes.some.replaces and (left := unsaved_advice(settings.cassette)):
                say(f"warning: if this recording succeeds, it supersedes an earlier one. {left}")
            stack.enter_context(command.receiving_signals())
            await starting.start(command, pipeline, runs, gateway, listener, isolate=given["isolate"])
            tuning.for_serving()
            if (status := await command.wait()) is None:
                pipeline.run.budget.out_of_time()
        outcome = await runs.end(pipeline, succeeded=status == 0, expects_traffic=status is not None)
        if (
            pipeline.run.events.unrecorded
            and not settings.modes.some.replaces
            and (left := unsaved_advice(settings.cassette))
        ):
            say(left)
        report(pipeline.run, outcome, given["trace"])
    return outcome.status or status or 0


def report(run: Run, outcome: Outcome, trace_file: Path | None) -> None:
    for line in outcome.lines:
        say(line)
    if trace_file:
        files.write_json(trace_file, run.trace(outcome))
