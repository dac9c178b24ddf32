"""`retape pack`: seal a suite into one file, to hand over."""

from pathlib import Path

import click

from retape.base import files
from retape.base.wording import plural
from retape.commands.support import options
from retape.commands.support.terminal import say
from retape.errors import RetapeError
from retape.suites.packs import archive, code, making

_LEAKS = 1


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="PATH...")
@click.option("-o", "--output", type=options.FILE, required=True, help="The pack, such as shop.retape.")
@click.option("--faults", type=options.FILE, multiple=True, help="Add this profile. Those in a PATH are found.")
@click.option(
    "--include",
    type=click.Path(path_type=Path),
    multiple=True,
    help="Add this file or folder, such as the data of a check. Repeatable.",
)
@options.config_option
def pack(
    paths: tuple[Path, ...], output: Path, faults: tuple[Path, ...], include: tuple[Path, ...], config_file: Path | None
) -> None:
    """Write the scenarios in each PATH, and all that they need, as one file.

    Exits with 1 if there is anything secret-like in them.
    """
    for path in filter(archive.is_pack, paths):
        raise RetapeError(f"{path} is a pack already. Unzip it to change it.")
    if output.is_file() and output.stat().st_size and not archive.is_pack(output):
        raise RetapeError(f"-o {output} would replace a file that is not a pack. Choose another name.")
    files.check_writable(output)
    try:
        made = making.make(paths, config_file, faults, include)
    except making.SecretsError as error:
        say(f"error: {error}")
        raise SystemExit(_LEAKS) from error
    files.write(output, made.data)
    sealed = made.pack
    if made.unrecorded:
        say(f"warning: nothing is recorded for {', '.join(made.unrecorded)}. Record them, and pack again.")
    if lines := code.listed(sealed.tasks, sealed.config):
        say("\n".join(["it runs only with --trust, because it holds code:", *lines]))
    counts = f"{plural(len(sealed.tasks), 'scenario')} and {plural(len(sealed.contents.files), 'file')}"
    say(f"packed {counts} into {output}, with the id {sealed.id}")
