"""Writing a page to the file that `-o` names."""

from pathlib import Path

import click

from retape.base import files
from retape.commands.support import options
from retape.errors import RetapeError

output_option = click.option("-o", "--output", type=options.FILE, help="Write one self-contained HTML file.")


def write_page(output: Path, page: bytes, sources: tuple[str, ...]) -> None:
    if any(output.resolve() == Path(source).resolve() for source in sources):
        raise RetapeError(f"-o {output} would overwrite what is being viewed. Choose another file.")
    files.write(output, page)
