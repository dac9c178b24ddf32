"""`check`, `init` and `schema`."""

from pathlib import Path

import click
import msgspec

from retape import config, files
from retape.cassettes import audit
from retape.commands import options
from retape.commands.terminal import say
from retape.errors import RetapeError
from retape.sandbox import history, upstreams
from retape.sandbox.summary import plural

_LEAKS, _INVALID = 1, 2


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path), metavar="PATH...")
@click.option("--fix", is_flag=True, help="Apply today's redaction rules to the cassettes.")
@options.config_option
def check(paths: tuple[Path, ...], fix: bool, config_file: Path | None) -> None:
    """Validate cassettes, and fail on anything secret-like in them.

    A PATH is a cassette or a folder of them; the default is this folder. Exits with 1 for a secret,
    and 2 for a file that is not a valid cassette.
    """
    loaded, environ = config.load(config_file), upstreams.environment()
    cassettes = list(audit.cassettes_in(paths or [Path()]))
    if not cassettes:
        raise RetapeError(f"there is no cassette in {', '.join(map(str, paths)) or 'this folder'}")
    for name in loaded.redact.env:
        if name not in environ:
            say(f"warning: redact.env names {name}, which is not set, so its value cannot be looked for")
    status = 0
    for cassette in cassettes:
        try:
            if leaks := audit.leaks(cassette, upstreams.scrubber(loaded, environ)):
                if fix:
                    audit.fix(cassette, upstreams.scrubber(loaded, environ))
                    history.clear()  # its traces were scrubbed by the old rules
                else:
                    status = max(status, _LEAKS)
                say("\n".join([f"{cassette}: {'scrubbed' if fix else 'secret-like values in'}", *leaks]))
        except RetapeError as error:
            status = _INVALID
            say(f"error: {error}")
    if status == _LEAKS:
        say("`retape check --fix` scrubs them. Revoke any real key that has been committed.")
    say(f"checked {plural(len(cassettes), 'cassette')}")
    raise SystemExit(status)


@click.command()
def init() -> None:
    """Write a commented retape.yaml."""
    if config.DEFAULT_FILE.exists():
        raise RetapeError(f"{config.DEFAULT_FILE} exists already. Move it away to get a fresh one.")
    files.write(config.DEFAULT_FILE, files.read(Path(__file__).with_name("starter.yaml")))
    say(f"wrote {config.DEFAULT_FILE}. Every key in it is optional.")


@click.command()
def schema() -> None:
    """Print the JSON Schema of retape.yaml, for editors."""
    generated = {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(config.Config)}
    click.echo(msgspec.json.format(msgspec.json.encode(generated)))
