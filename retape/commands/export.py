"""`retape export`: write a cassette as HAR, or a trace as ATIF."""

from pathlib import Path

import click

from retape.base import files
from retape.base.wording import plural
from retape.cassettes import har_export
from retape.commands.support import options
from retape.commands.support.terminal import say
from retape.errors import RetapeError


@click.command()
@click.argument("source", type=options.FILE)
@click.option("-o", "--output", required=True, type=options.FILE, help="The file to write.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["har", "atif"], case_sensitive=False),
    default="har",
    show_default=True,
    help="har takes a cassette. atif takes a trace, a run's id in the history, or a cassette.",
)
def export(source: Path, output: Path, form: str) -> None:
    """Write a cassette as a HAR file, or a trace as an ATIF trajectory."""
    if form == "atif":
        say(f"exported {plural(_as_atif(source, output), 'step')} to {output}")
    else:
        say(f"exported {plural(har_export.export(source, output), 'exchange')} to {output}")


def _as_atif(source: Path, output: Path) -> int:
    from retape.compare import sources
    from retape.traces.atif import trajectory
    from retape.traces.trace import Trace

    trace = sources.read(str(source))
    if not isinstance(trace, Trace):
        raise RetapeError(f"{source} holds a suite's results. `retape test --trace FOLDER` writes a trace of each run.")
    if output.resolve() == source.resolve():
        raise RetapeError(f"{output} is the file to export. Choose another with -o.")
    files.write_json(output, exported := trajectory.of(trace))
    return len(exported["steps"])
