"""`retape check`: validate cassettes and look for secrets in them."""

from pathlib import Path

import click

from retape import config
from retape.base.wording import plural
from retape.cassettes import audit
from retape.commands.support import options
from retape.commands.support.terminal import say
from retape.errors import RetapeError
from retape.sandbox import provider_env
from retape.traces import history

_LEAKS = 1
_INVALID = 2


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path), metavar="[PATH]...")
@click.option("--fix", is_flag=True, help="Apply today's redaction rules to the cassettes.")
@options.config_option
def check(paths: tuple[Path, ...], fix: bool, config_file: Path | None) -> None:
    """Validate cassettes, and fail on anything secret-like in them.

    A PATH is a cassette or a folder of them; the default is this folder. Exits with 1 for a secret,
    and 2 for a file that is not a valid cassette.
    """
    loaded, environ = config.load(config_file), provider_env.environment()
    cassettes = list(audit.cassettes_in(paths or [Path()]))
    if not cassettes:
        raise RetapeError(f"there is no cassette in {', '.join(map(str, paths)) or 'this folder'}")
    for name in loaded.redact.env:
        if name not in environ:
            say(f"warning: redact.env names {name}, which is not set, so its value cannot be looked for")
    status = 0
    for cassette in cassettes:
        try:
            if leaks := audit.leaks(cassette, provider_env.scrubber(loaded, environ)):
                if fix:
                    audit.fix(cassette, provider_env.scrubber(loaded, environ))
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
