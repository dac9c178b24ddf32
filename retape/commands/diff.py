"""`retape diff`: compare two runs."""

from pathlib import Path

import click

from retape import config
from retape.base.word_diffs import Kind
from retape.commands.support import options
from retape.commands.support.page_output import output_option, write_page
from retape.commands.support.terminal import printable
from retape.compare import comparison
from retape.compare import diff as diffing
from retape.viewer import pages

_COLOURS = {"removed": "red", "added": "green"}


@click.command()
@click.argument("a")
@click.argument("b")
@output_option
@options.config_option
def diff(a: str, b: str, output: Path | None, config_file: Path | None) -> None:
    """Compare two traces, cassettes or runs of the history. Exits with 1 if they differ."""
    compared = comparison.of((a, b), config.load(config_file))
    if output:
        write_page(output, pages.of_comparison(compared), (a, b))
    click.echo(diffing.text(compared.rows, (str(compared.a), str(compared.b)), _painted))
    raise SystemExit(any(row.kind != "same" for row in compared.rows) + 0)


def _painted(kind: Kind, text: str) -> str:
    return click.style(printable(text), fg=_COLOURS[kind]) if kind in _COLOURS else printable(text)
