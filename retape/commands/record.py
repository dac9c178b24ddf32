"""`retape record`: run an agent and record its calls."""

from typing import Any

import click

from retape.commands.support import options
from retape.commands.support.wrapping import WRAPS_COMMAND, command_argument, wrap
from retape.proxy import loop
from retape.sandbox.modes import RECORD


@click.command(context_settings=WRAPS_COMMAND)
@options.run_options
@options.intercept_options
@options.isolate_option
@command_argument
def record(command: tuple[str, ...], **given: Any) -> None:
    """Run COMMAND, recording its model and tool calls."""
    raise SystemExit(loop.run(wrap(command, RECORD, given)))
