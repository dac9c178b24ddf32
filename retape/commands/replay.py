"""`retape replay`: run an agent against its cassette."""

from typing import Any

import click

from retape.commands.support import options
from retape.commands.support.wrapping import WRAPS_COMMAND, command_argument, wrap
from retape.proxy import loop
from retape.sandbox.modes import REPLAY


@click.command(context_settings=WRAPS_COMMAND)
@options.run_options
@options.intercept_options
@options.isolate_option
@command_argument
def replay(command: tuple[str, ...], **given: Any) -> None:
    """Run COMMAND offline, answering it from the cassette."""
    raise SystemExit(loop.run(wrap(command, REPLAY, given)))
