"""`retape export`: write a cassette as HAR."""

from pathlib import Path

import click

from retape.base.wording import plural
from retape.cassettes import har_export
from retape.commands.support import options
from retape.commands.support.terminal import say


@click.command()
@click.argument("cassette", type=options.FILE)
@click.option("-o", "--output", required=True, type=options.FILE, help="The HAR file to write.")
def export(cassette: Path, output: Path) -> None:
    """Write a cassette as a HAR file."""
    say(f"exported {plural(har_export.export(cassette, output), 'exchange')} to {output}")
