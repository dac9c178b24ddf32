"""`retape scenarios`: draft scenarios from what real users asked."""

import os
from importlib.util import find_spec
from pathlib import Path

import click

from retape import config
from retape.base import files
from retape.base.wording import plural
from retape.commands.support import options
from retape.commands.support.terminal import say
from retape.drafting import drafts, logs, writing
from retape.drafting.privacy import Privacy
from retape.errors import RetapeError

_COUNT = click.IntRange(min=1)


@click.command()
@click.argument("paths", metavar="LOG...", nargs=-1, required=True, type=click.Path(readable=False, path_type=Path))
@click.option("-o", "--output", required=True, type=options.FILE, help="The YAML file to write.")
@click.option("--field", metavar="NAME", help="The column or key that holds the request, such as body.text.")
@click.option("--groups", type=_COUNT, metavar="N", help="How many groups to make.  [default: as many as are found]")
@click.option(
    "--min-size",
    type=_COUNT,
    metavar="N",
    help="The requests of a smaller group are one-offs.  [default: 2, or one in 1,000 if that is more]",
)
@click.option("--members", type=options.FILE, help="Also write a CSV file with each request's place and scenario.")
@click.option("--force", is_flag=True, help="Replace files that you have written or edited.")
@options.config_option
def scenarios(
    paths: tuple[Path, ...],
    output: Path,
    field: str | None,
    groups: int | None,
    min_size: int | None,
    members: Path | None,
    force: bool,
    config_file: Path | None,
) -> None:
    """Group users' requests by intent, and draft a scenario for each group.

    A LOG is CSV, JSON Lines, a cassette, a trace, OTLP JSON, or a folder of them. Nothing leaves this machine.
    """
    if not all(map(find_spec, ("sklearn", "wordllama"))):
        raise RetapeError("`retape scenarios` needs its extra. Install it with: pip install 'retape[scenarios]'")
    if output.suffix.lower() not in (".yaml", ".yml"):
        raise RetapeError(f"-o {output}: the drafts are YAML, so give a name that ends in .yaml")
    if groups and min_size:
        raise RetapeError("--groups puts every request in a group, so it cannot go with --min-size. Give one of them.")
    written = [output, *filter(None, [members])]
    for path in written:
        files.check_writable(path)
    if not force:
        writing.check_replaceable(output)
        writing.check_members_replaceable(members)
    privacy = Privacy(config.load(config_file), os.environ)
    log = logs.read(paths, field)
    for path in written:
        if [each.resolve() for each in (*log.files, *written)].count(path.resolve()) > 1:
            raise RetapeError(f"{path} is also a log or another output. Write to another file.")
    for line in (*log.notes, *log.skips()):
        say(line)

    from retape.drafting import grouping

    total = len(log.requests)
    least = min_size or max(2, total // 1000)
    found = grouping.group([each.text for each in log.requests], least, groups)
    if not found:
        raise RetapeError(f"no {least} of the {plural(total, 'request')} are alike. --min-size 1 drafts one-offs too.")
    drafted = drafts.of([[log.requests[place] for place in group] for group in found], privacy)
    writing.write(output, drafted, total)
    if members:
        writing.write_members(members, drafted, log)

    say(writing.summary(drafted, total))
    if sum(map(len, found)) < total:
        say("--members FILE says where the one-offs are, and --min-size 1 drafts them too")
    say(f"wrote {plural(len(drafted), 'scenario')} to {output}")
    if unfinished := sum(not each.tools for each in drafted):
        say(f"{unfinished} of them cannot pass until you put an expectation in place of `todo`")
    say(f"read the file, and then record: retape test {output} --mode record -- COMMAND")
