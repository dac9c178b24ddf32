"""`retape merge`: report on several shards as one."""

from pathlib import Path
from typing import Any

import click

from retape.commands.support import options, outputs, reporting
from retape.suites import results


@click.command()
@click.argument("parts", nargs=-1, required=True, type=options.FILE, metavar="RESULTS.json...")
@reporting.report_options
def merge(parts: tuple[Path, ...], **given: Any) -> None:
    """Report on the results of several shards as one."""
    outputs.check(given)
    baseline = given["baseline"] and results.read(given["baseline"])
    raise SystemExit(reporting.publish(results.merge(parts), baseline, given, reporting.Traces(None, hold=False)))
