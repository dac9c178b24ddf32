"""`retape import`: add other recorders' files to a cassette."""

from collections import defaultdict
from pathlib import Path

import click

from retape import config
from retape.base.wording import plural
from retape.cassettes.importers.importing import Report, Skipped, import_files
from retape.commands.support import options
from retape.commands.support.terminal import say
from retape.sandbox import provider_env

_MOST_SHOWN = 10  # a browser's HAR can lack hundreds of bodies


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=options.FILE, metavar="FILE...")
@options.cassette_option
@options.upstream_option
@options.config_option
def import_(files: tuple[Path, ...], cassette: Path, upstream: tuple[str, ...], config_file: Path | None) -> None:
    """Add vcrpy cassettes, HAR files and OpenTelemetry traces to a cassette, without their secrets."""
    loaded = config.load(config_file)
    reports = import_files(files, cassette, loaded, provider_env.declared(loaded, upstream), provider_env.environment())
    for report in reports:
        say("\n".join(_lines(report) if isinstance(report, Report) else report.lines()))
    say(f"added {plural(sum(report.imported.total() for report in reports), 'exchange')} to {cassette}")


def _lines(report: Report) -> list[str]:
    by_upstream = ", ".join(f"{name} {count}" for name, count in report.imported.items())
    lines = [f"{report.path}: imported {plural(report.imported.total(), 'exchange')} ({by_upstream})"]
    by_reason: defaultdict[str, list[Skipped]] = defaultdict(list)
    for skipped in report.skipped:
        by_reason[skipped.reason].append(skipped)
    for reason, entries in by_reason.items():
        lines.append(f"skipped {len(entries)}: {reason}")
        lines += [f"  entry {each.number}  {each.request}".rstrip() for each in entries[:_MOST_SHOWN]]
        if len(entries) > _MOST_SHOWN:
            lines.append(f"  and {len(entries) - _MOST_SHOWN} more")
    return lines
