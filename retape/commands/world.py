"""`retape world`: learn a model of the tools, probe staging for more, and check it."""

import signal
from functools import partial
from pathlib import Path
from typing import Any

import click

from retape import config
from retape.base import files
from retape.base.wording import plural
from retape.cassettes.storage import store
from retape.commands.support import options
from retape.commands.support.terminal import printable, say
from retape.compare.signing import with_credentials
from retape.errors import RetapeError, suggest
from retape.sandbox import provider_env, settings
from retape.worlds import loading, scoring, writing
from retape.worlds.file import WorldFile
from retape.worlds.learning import sources
from retape.worlds.probing.history import History
from retape.worlds.probing.rounds import Probe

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
        say("what is in doubt is not answered. Leave out the cassettes that start from another state.")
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
    loaded, model = config.load(config_file), loading.load(file)
    read = sources.read(cassettes, provider_env.scrubber(loaded, provider_env.environment()))
    episodes, upstreams = sources.episodes(read.recordings, loaded), model.file.upstreams
    score = scoring.score(model, episodes)
    if not score.calls or upstreams.keys().isdisjoint(episodes):
        raise RetapeError(
            f"these cassettes hold no tool call to {' or '.join(upstreams)}, so they say nothing about {file}"
        )
    click.echo(printable("\n".join(score.lines())))
    raise SystemExit(1 if score.wrong else 0)


@world.command()
@click.argument("file", type=options.FILE)
@options.upstream_option
@options.config_option
@click.option("--writes", is_flag=True, help="Also try the tools' writes. They take effect.")
@click.option(
    "--budget",
    type=click.IntRange(min=0),
    default=500,
    show_default=True,
    metavar="N",
    help="The most requests to send.",
)
@click.option("--was-reset", is_flag=True, help="Staging is back at its starting state since a probe wrote to it.")
@click.option("--dry-run", is_flag=True, help="Only say what would be sent.")
def probe(file: Path, writes: bool, budget: int, was_reset: bool, dry_run: bool, **given: Any) -> None:
    """Ask staging what the world in FILE cannot answer yet, and add what it says to the file."""
    from retape.compare.staging import Staging  # only this command needs the network

    loaded = settings.build(**given)
    scrubber = partial(provider_env.scrubber, loaded.config, loaded.environ)
    history = History(file, loaded.config, loaded.environ, scrubber, was_reset=was_reset)
    for name, _ in map(provider_env.parse_option, given["upstream"]):
        if name not in history.world.upstreams:
            raise RetapeError(
                f"-u names `{name}`, which {file} does not have. {suggest(name, history.world.upstreams)}"
            )
    staging = Staging(history.world, loaded.urls, loaded.environ)
    probing = Probe(
        history, loaded.config, dict.fromkeys(staging.urls, staging.send), say, budget=budget, writes=writes
    )
    plan = [*probing.plan(staging.urls), *(f"nothing to {name}: {why}" for name, why in staging.skipped.items())]
    heading = f"{'would send' if dry_run else 'sending'} at most {plural(budget, 'request')}"
    say(scrubber().scrub_text("\n".join([heading, *plan])))
    if history.continued:
        say(
            f"an earlier probe wrote to staging ({history.continued}), so this one adds rules but no starting records. "
            "Once staging is back at its starting state, pass --was-reset."
        )
    if dry_run:
        return
    for request in probing.requests():  # a missing credential is found before anything is sent
        with_credentials(request, loaded.environ)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with store.held(history.cassette), staging.connected():
        try:
            probing.run()
        except KeyboardInterrupt:
            say("interrupted; learning from the answers so far")
            raise SystemExit(130) from None
        finally:
            _conclude(probing, history)
    if probing.problems:
        raise RetapeError(scrubber().scrub_text("\n".join(probing.problems)))


def _conclude(probing: Probe, history: History) -> None:
    probing.finish()
    if copy := history.write():
        say(f"your edits were kept, but not your comments. The file as it was is in {copy}")
    log = probing.log
    sent = plural(log.sent, "request") + f", {len(log.written)} of them to write" * bool(log.written)
    if log.exchanges:
        report(history.world, f"sent {sent}, kept the answers in {history.cassette}, and updated {history.path}")
    else:
        say(f"sent {sent}; {history.path} is unchanged")
    if probing.is_spent:
        say("the budget is spent, and questions remain. Probe again to go on.")
