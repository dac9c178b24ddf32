"""`retape compare`: have the judge compare two sweeps' answers, blind."""

import os
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click

from retape.base import files
from retape.commands.support import options, outputs
from retape.commands.support.reporting import INTERRUPTED
from retape.commands.support.scenarios import interruptibly
from retape.commands.support.terminal import printable, say
from retape.errors import RetapeError
from retape.proxy.doors.http.gateway import Gateway, listen
from retape.proxy.runs import Runs
from retape.sandbox import settings
from retape.suites import loading, reports, results
from retape.suites.judging import comparison, judge, tables
from retape.suites.judging.comparison import Comparison, Verdict, Wins
from retape.traces.summary import MISSED

_CASSETTE = Path("cassettes/comparisons/default.judge.yaml")
_MOST_LISTED = 30


@click.command()
@click.argument("a", type=options.FILE, metavar="A.json")
@click.argument("b", type=options.FILE, metavar="B.json")
@click.option("--rubric", metavar="NAME|FILE", help="What makes an answer better.  [default: the config's]")
@click.option("-c", "--cassette", type=options.FILE, default=_CASSETTE, show_default=True, help="The judge's calls.")
@click.option("--mode", multiple=True, metavar="[NAME=]MODE", help="replay, auto, record or live. Repeatable.")
@options.upstream_option
@options.config_option
@click.option("-j", "--jobs", type=click.IntRange(1, 256), default=4, show_default=True, help="Questions at once.")
@click.option("--json", type=options.FILE, help="Write the figures and every verdict.")
def compare(
    *,
    a: Path,
    b: Path,
    rubric: str | None,
    cassette: Path,
    mode: tuple[str, ...],
    upstream: tuple[str, ...],
    config_file: Path | None,
    jobs: int,
    json: Path | None,
) -> None:
    """Have the judge compare the answers in two results files, blind and in both orders.

    Exits with 3 if a pair has no verdict.
    """
    if not cassette.name.endswith(".judge.yaml"):
        cassette = cassette.with_suffix(".judge.yaml")
    if json and os.path.realpath(json) in map(os.path.realpath, (a, b, cassette)):
        raise RetapeError(f"--json {json} would replace a file that the comparison reads. Choose another name.")
    outputs.check({"json": json, "config_file": config_file})
    sides = [results.read(path) for path in (a, b)]
    for path, report in zip((a, b), sides, strict=True):
        comparison.check(report, str(path))
    pairs = comparison.paired(*sides)
    base = settings.build(upstream=upstream, config_file=config_file, mode=mode)
    base.modes.check(judge.upstreams(base))
    try:
        dimensions = loading.rubric(rubric or base.config.judge.rubric, Path())
    except ValueError as error:
        raise RetapeError(f"rubric: {error}") from error
    own = replace(judge.settings_of(base), cassette=cassette).recording_together(time.time_ns() // 1000)
    verdicts: list[Verdict] = []
    missed: set[str] = set()

    async def main() -> None:
        async with Gateway(listen("127.0.0.1", 0), Runs()) as gateway:
            panel = judge.Judge(gateway.runs, own, dimensions, base.config.judge.samples)
            verdicts.extend(await comparison.decide(pairs, panel, jobs))
            missed.update(name for run in panel.runs for name in run.events.unrecorded)

    if interruptibly(main()):
        raise SystemExit(INTERRUPTED)
    found = comparison.summed((str(a), str(b)), dimensions, pairs, verdicts)
    click.echo(printable("\n\n".join(filter(None, _text(found)))))
    if json:
        files.write_json(json, found)
    if missed:
        say(f"{cassette} lacks some verdicts. Add --mode auto to record them.")
    raise SystemExit(MISSED if any(each.winner == "unknown" for each in verdicts) else 0)


def _text(found: Comparison) -> Iterator[str]:
    yield f"A is {found.a}, and B is {found.b}."
    unknown = [each for each in found.verdicts if each.winner == "unknown"]
    lines = [f"UNKNOWN {v.id} [seed {v.seed}, {v.section}]: {v.message.splitlines()[0]}" for v in unknown]
    more = [f"and {len(lines) - _MOST_LISTED} more"] if lines[_MOST_LISTED:] else []
    yield "\n".join([*lines[:_MOST_LISTED], *more])
    columns = [_column(wins) for wins in found.figures.values()]
    yield reports.aligned([["", *found.figures], *([row, *(each[row] for each in columns)] for row in columns[0])])
    if found.position_bias:
        rows = [
            [name, str(bias.pairs), tables.rate(bias.rate), str(bias.to_first), str(bias.to_second)]
            for name, bias in found.position_bias.items()
        ]
        yield reports.aligned([["position bias", "pairs", "flipped", "to the first", "to the second"], *rows])
    if found.agreement:
        yield f"The judges' agreement (alpha): {tables.estimate(found.agreement)}"
    yield "\n".join(f"{name}: {_conclusion(wins)}" for name, wins in found.figures.items())


def _column(wins: Wins) -> dict[str, str]:
    return {
        "pairs": str(wins.pairs),
        "identical, so tied": str(wins.identical),
        "unknown": str(wins.unknown),
        "A wins (95% interval)": tables.rate(wins.a),
        "B wins": tables.rate(wins.b),
        "ties": tables.rate(wins.tie),
        "preference for B": tables.rate(wins.preference),
    }


def _conclusion(wins: Wins) -> str:
    low, high = wins.preference.interval
    return "B is better" if low > 0.5 else "A is better" if high < 0.5 else "neither is shown to be better"
