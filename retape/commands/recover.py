"""`retape recover`: save what the journal still holds."""

from pathlib import Path

import click

from retape import config
from retape.base.wording import plural
from retape.cassettes.storage import recorder, recovery
from retape.commands.support import options
from retape.commands.support.terminal import say
from retape.errors import RetapeError
from retape.protocols.addresses import Upstreams
from retape.sandbox import provider_env


@click.command()
@options.cassette_option
@options.upstream_option
@options.config_option
@click.option("--earlier", is_flag=True, help="Take a recording even if the cassette's own is later.")
def recover(cassette: Path, upstream: tuple[str, ...], config_file: Path | None, earlier: bool) -> None:
    """Write what a failed or killed recording left in the journal, in place of the cassette's own."""
    declared = Upstreams(provider_env.declared(config.load(config_file), upstream))
    done = recovery.recover(cassette, declared, earlier=earlier)
    rest = (
        f"the journal has {plural(done.earlier, 'exchange')} from before the recording in {cassette}. "
        f"To go back one recording: {recorder.recovery_command(cassette)} --earlier"
    )
    if not done.exchanges:
        raise RetapeError(f"nothing to recover that is new, but {rest}")
    replaced = f", in place of {done.replaced}" if done.replaced else ""
    say(f"recovered {plural(done.exchanges, 'exchange')} to {cassette}{replaced}")
    if done.earlier:
        say(rest)
