"""`retape world`: learn a model of the tools, and check it."""

from pathlib import Path

import click

from retape import config
from retape.base import files
from retape.base.wording import plural
from retape.commands.support import options
from retape.commands.support.terminal import printable, say
from retape.errors import RetapeError
from retape.sandbox import provider_env
from retape.worlds import loading, scoring, writing
from retape.worlds.file import WorldFile
from retape.worlds.learning import sources

_MOST_CONTRADICTIONS = 10
cassettes_argument = click.argument(
    "cassettes", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="CASSETTE..."
)


@click.group()
def world() -> None:
    """Learn a model of the tools from cassettes, to evaluate any agent offline."""


@world.command()
@cassettes_argument
@click.option("-o", "--output", type=options.FILE, required=True, help="The world to write.")
@click.option("--openapi", type=options.FILE, multiple=True, help="An OpenAPI file that names the routes. Repeatable.")
@options.config_option
def learn(cassettes: tuple[Path, ...], output: Path, openapi: tuple[Path, ...], config_file: Path | None) -> None:
    """Learn a world from cassettes, or folders of them. Each must have been recorded from the same starting state."""
    loaded = config.load(config_file)
    read = sources.read(cassettes, provider_env.scrubber(loaded, provider_env.environment()))
    if not writing.may_replace(output):
        raise RetapeError(f"-o names {output}, which is not a world, and would be overwritten. Choose another file.")
    files.check_writable(output)
    learned = sources.learn(read, loaded, openapi)
    writing.write(output, learned)
    report(learned, f"learned {output} from {plural(len(read.paths), 'cassette')}")


def report(learned: WorldFile, heading: str) -> None:
    """What the world can answer, route by route."""
    shown = learned.contradictions[:_MOST_CONTRADICTIONS]
    for each in shown:
        say(f"warning: the cassettes contradict each other: {each}")
    if shown:
        if more := len(learned.contradictions) - len(shown):
            say(f"and {more} more, which the file lists")
        say("what is in doubt is not answered. Leave out the older cassettes, or record them again.")
    records = sum(len(table.records) for each in learned.upstreams.values() for table in each.tables.values())
    say(f"{heading}: {plural(len(learned.summary), 'route')}, {plural(records, 'record')}")
    for name, coverage in learned.summary.items():
        click.echo(
            printable(
                f"{name}\n  answers: {coverage.answers}" + f"\n  cannot:  {coverage.cannot}" * bool(coverage.cannot)
            )
        )


@world.command()
@click.argument("file", type=options.FILE)
@cassettes_argument
@options.config_option
def check(file: Path, cassettes: tuple[Path, ...], config_file: Path | None) -> None:
    """Play cassettes against the world in FILE, and compare the answers. Exits with 1 on a wrong one."""
    loaded = config.load(config_file)
    read = sources.read(cassettes, provider_env.scrubber(loaded, provider_env.environment()))
    score = scoring.score(loading.load(file), sources.episodes(read.recordings, loaded))
    if not score.calls:
        raise RetapeError(f"these cassettes hold no call of a tool, so they say nothing about {file}")
    click.echo(printable("\n".join(score.lines())))
    raise SystemExit(1 if score.wrong else 0)
