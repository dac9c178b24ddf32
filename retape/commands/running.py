"""`record`, `replay` and `serve`."""

import asyncio
import re
import socket
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import msgspec
from click.core import ParameterSource

from retape import files
from retape.commands import options
from retape.commands.terminal import say
from retape.errors import RetapeError
from retape.proxy import environment, launch, loop
from retape.proxy.gateway import Gateway, listen, url_of
from retape.sandbox import upstreams
from retape.sandbox.modes import Mode
from retape.sandbox.run import Run, open_cassette

FOUND, BAD_INPUT, MISSED = 1, 2, 3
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


@click.command()
@options.run_options
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8750, show_default=True, help="0 takes a free one.")
@click.pass_context
def serve(context: click.Context, /, host: str, port: int, **given: Any) -> None:
    """Answer agents that you start yourself, until interrupted."""
    listener = listen(host, port)
    # The shell may still hold the variables that an earlier `serve` on this port printed.
    own = re.compile(rf"//(localhost|127\.0\.0\.1|\[::1\]|{re.escape(host)}):{listener.getsockname()[1]}(/|$)")
    environ = {name: value for name, value in upstreams.environment().items() if not own.search(value)}
    unnamed = context.get_parameter_source("cassette") is ParameterSource.DEFAULT
    settings = replace(options.settings("replay", given, environ), cassette_optional=unnamed)
    run = Run(settings, open_cassette(settings))
    run.summary.on_new_refusal = lambda refusal: say(f"refused {refusal.subject} ({refusal.kind})")
    raise SystemExit(loop.run(_serve(listener, run, given["trace"])))


async def _serve(listener: socket.socket, run: Run, trace: Path | None) -> int:
    stop, running = asyncio.Event(), asyncio.get_running_loop()

    def interrupt(_: object) -> None:
        running.call_soon_threadsafe(stop.set)

    with launch.catching(("SIGINT", "SIGTERM", "SIGHUP"), interrupt):
        async with Gateway(listener, run) as gateway:
            addresses = (f"{name}={value}" for name, value in environment.main_addresses(run, gateway.url).items())
            heading = f"serving on {gateway.url} in {run.settings.modes.default} mode, with {run.cassette.path}"
            say("\n".join([heading, *addresses]))
            await stop.wait()
        return _conclude(run, 0, trace)


def _wrap(arguments: tuple[str, ...], mode: Mode, given: dict[str, Any]) -> int:
    settings = options.settings(mode, {**given, "command": arguments}, upstreams.environment())
    run, command = Run(settings, open_cassette(settings)), launch.Command(arguments)
    listener = listen("127.0.0.1", 0)

    async def main() -> int:
        with command.receiving_signals():
            try:
                environ = environment.for_command(run, url_of(listener))
                async with Gateway(listener, run):
                    status = await command.run(environ)
            except BaseException:
                run.end(succeeded=False)
                raise
            if not run.steps.sources:
                run.summary.warn(
                    "no request reached retape. Did COMMAND fail early, or does it ignore OPENAI_BASE_URL "
                    "and the like (a hard-coded URL, or a .env file loaded with override)?"
                )
                status = MISSED if settings.modes.default == "replay" and run.cassette.entries else status
            return _conclude(run, status, given["trace"])

    return loop.run(main())


def _conclude(run: Run, status: int, trace: Path | None) -> int:
    """Save, report, and return the exit status."""
    errors, findings = [], run.findings()
    if any(finding.kind in run.settings.fail_on for finding in findings):
        status = FOUND
    try:
        run.end(succeeded=status == 0)
    except RetapeError as error:
        errors.append(error)
    try:
        if trace:
            files.write(trace, msgspec.json.format(msgspec.json.encode(run.trace())) + b"\n")
    except RetapeError as error:
        errors.append(error)
    for line in [*run.summary.lines(run.counts(), findings), *(f"error: {error}" for error in errors)]:
        say(run.scrubber.scrub_text(line))
    return BAD_INPUT if errors else MISSED if run.summary.refusals else status
