"""`retape init`: write a starter retape.yaml."""

from pathlib import Path

import click

from retape import config
from retape.base import files
from retape.commands.support.terminal import say
from retape.errors import RetapeError


@click.command()
def init() -> None:
    """Write a commented retape.yaml."""
    if existing := config.find():
        raise RetapeError(f"{existing} exists already. Move it away to get a fresh one.")
    files.write(config.DEFAULT_FILE, files.read(Path(__file__).with_name("starter.yaml")))
    say(f"wrote {config.DEFAULT_FILE}. Every key in it is optional.")
