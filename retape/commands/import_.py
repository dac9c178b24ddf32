"""`retape import`: add other tools' recordings and stubs to a cassette."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import click

from retape import config
from retape.base.wording import plural
from retape.cassettes.importers.importing import import_files
from retape.cassettes.importers.report import Report, Skipped
from retape.commands.support import options
from retape.commands.support.terminal import say
from retape.sandbox import provider_env

_MOST_SHOWN = 10  # a browser's HAR can lack hundreds of bodies


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(readable=False, path_type=Path), metavar="FILE...")
@options.cassette_option
@options.upstream_option
@options.config_option
def import_(files: tuple[Path, ...], cassette: Path, upstream: tuple[str, ...], config_file: Path | None) -> None:
    """Add other tools' recordings, stubs and traces to a cassette, without their secrets.

    FILE is a vcrpy cassette, a HAR file, a mitmproxy flow file, a Hoverfly simulation, OpenTelemetry traces, or
    WireMock's mappings or root folder. Stubs that are patterns become mocks in retape.yaml.
    """
    config_file = config_file or config.find()
    loaded, config_file = config.load(config_file), config_file or config.DEFAULT_FILE
    urls, chosen = provider_env.declared(loaded, upstream), dict(map(provider_env.parse_option, upstream))
    reports = import_files(files, cassette, loaded, urls, provider_env.environment(), config_file, chosen)
    for report in reports:
        say("\n".join(_lines(report) if isinstance(report, Report) else report.lines()))
    for note in dict.fromkeys(note for report in reports if isinstance(report, Report) for note in report.notes):
        say(note)
    say(f"added {plural(sum(report.imported.total() for report in reports), 'exchange')} to {cassette}")
    if mocks := sum(report.mocks.total() for report in reports if isinstance(report, Report)):
        say(f"added {plural(mocks, 'mock')} to {config_file}. Mocks answer in every mode, before any cassette.")


def _lines(report: Report) -> Iterator[str]:
    mocks = f" and {_counted(report.mocks, 'mock')}" if report.mocks else ""
    repeated = f"; {report.repeated} imported before" if report.repeated else ""
    yield f"{report.path}: imported {_counted(report.imported, 'exchange')}{mocks}{repeated}"
    most = None if report.of_stubs else _MOST_SHOWN
    yield from _listed("skipped", report.skipped, most)
    yield from _listed("changed", report.changed, most)


def _counted(by_upstream: Counter[str], noun: str) -> str:
    each = ", ".join(f"{name} {count}" for name, count in by_upstream.items())
    return plural(by_upstream.total(), noun) + (f" ({each})" if each else "")


def _listed(verb: str, entries: list[Skipped], most: int | None) -> Iterator[str]:
    by_reason: defaultdict[str, list[Skipped]] = defaultdict(list)
    for entry in entries:
        by_reason[entry.reason].append(entry)
    for reason, alike in by_reason.items():
        yield f"{verb} {len(alike)}: {reason}"
        yield from (f"  entry {each.number}  {each.request}".rstrip() for each in alike[:most])
        if most and len(alike) > most:
            yield f"  and {len(alike) - most} more"
