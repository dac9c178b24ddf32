"""`retape diff`: compare two runs."""

import re
from pathlib import Path

import click

from retape import config
from retape.commands.support import options
from retape.commands.support.page_output import output_option, write_page
from retape.commands.support.terminal import printable
from retape.compare import diff as diffing
from retape.viewer import pages


@click.command()
@click.argument("a")
@click.argument("b")
@output_option
@options.config_option
def diff(a: str, b: str, output: Path | None, config_file: Path | None) -> None:
    """Compare two traces, cassettes or runs of the history. Exits with 1 if they differ."""
    rows, page = pages.of_comparison((a, b), config.load(config_file))
    if output:
        write_page(output, page, (a, b))
    text = printable(diffing.text(rows, (a, b)))
    click.echo(
        re.sub(r"\[-.*?-\]|\{\+.*?\+\}", lambda m: click.style(m[0], fg="red" if m[0][0] == "[" else "green"), text)
    )
    raise SystemExit(any(row.kind != "same" for row in rows) + 0)
