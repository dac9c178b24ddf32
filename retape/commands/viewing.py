"""`view`, `diff` and `drift`."""

import asyncio
import re
import sys
import webbrowser
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import msgspec
from aiohttp import web

from retape import config, files
from retape.cassettes import store
from retape.commands import options
from retape.commands.terminal import printable, say
from retape.compare import diff as diffing
from retape.compare import drift as drifting
from retape.config import Config
from retape.errors import RetapeError
from retape.proxy import launch, loop
from retape.proxy.gateway import listen, url_of
from retape.proxy.upstream import UpstreamClient
from retape.sandbox import settings, upstreams
from retape.sandbox.summary import plural
from retape.viewer import pages
from retape.viewer.server import Viewer

_output_option = click.option("-o", "--output", type=options.FILE, help="Write one self-contained HTML file.")


def _write(output: Path, page: bytes, sources: tuple[str, ...]) -> None:
    if any(output.resolve() == Path(source).resolve() for source in sources):
        raise RetapeError(f"-o {output} would overwrite what is being viewed. Choose another file.")
    files.write(output, page)


@click.command()
@click.argument("sources", nargs=-1, metavar="[FILE|RUN] [FILE|RUN]")
@_output_option
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="On 127.0.0.1.  [default: a free one]")
@click.option("--open/--no-open", "browse", default=None, help="Open a browser.  [default: in a terminal]")
@options.config_option
def view(
    sources: tuple[str, ...], output: Path | None, port: int, browse: bool | None, config_file: Path | None
) -> None:
    """Show the run history, a trace, a cassette or suite results in the browser; or two runs side by side."""
    if len(sources) > 2:
        raise click.UsageError("give one file or run to view, or two to compare")
    if output and not sources:
        raise click.UsageError("-o writes one file or run as a page, not the whole history. Name the one to write.")
    loaded, page = config.load(config_file), None
    if sources:
        page = pages.of(sources[0]) if len(sources) == 1 else pages.of_comparison((sources[0], sources[1]), loaded)[1]
    if output and page:
        _write(output, page, sources)
    else:
        loop.run(
            _serve(lambda: page or pages.of_history(), loaded, port, sys.stderr.isatty() if browse is None else browse)
        )


async def _serve(front: Callable[[], bytes], loaded: Config, port: int, browse: bool) -> None:
    viewer, listener, stop = Viewer(front, loaded), listen("127.0.0.1", port), asyncio.Event()
    with launch.stopping(stop.set):
        server = await asyncio.get_running_loop().create_server(web.Server(viewer.handle), sock=listener)
        say(f"serving on {url_of(listener)}{viewer.path} until Ctrl-C")
        if browse:
            await asyncio.to_thread(webbrowser.open, url_of(listener) + viewer.path)
        await stop.wait()
        server.close()


@click.command()
@click.argument("a")
@click.argument("b")
@_output_option
@options.config_option
def diff(a: str, b: str, output: Path | None, config_file: Path | None) -> None:
    """Compare two traces, cassettes or runs of the history. Exits with 1 if they differ."""
    rows, page = pages.of_comparison((a, b), config.load(config_file))
    if output:
        _write(output, page, (a, b))
    text = printable(diffing.text(rows, (a, b)))
    click.echo(
        re.sub(r"\[-.*?-\]|\{\+.*?\+\}", lambda m: click.style(m[0], fg="red" if m[0][0] == "[" else "green"), text)
    )
    raise SystemExit(any(row.kind != "same" for row in rows) + 0)


@click.command()
@options.cassette_option
@options.upstream_option
@options.config_option
@click.option("--writes", is_flag=True, help="Also send the tools' writes. They take effect.")
@click.option("--dry-run", is_flag=True, help="Only say what would be sent.")
@click.option(
    "--json", "json_file", is_flag=False, flag_value="-", metavar="[FILE]", help="Write JSON, to stdout by default."
)
def drift(cassette: Path, writes: bool, dry_run: bool, json_file: str | None, **given: Any) -> None:
    """Send a cassette's requests to the real upstreams, and report what no longer holds. Exits with 1 on drift."""
    if json_file and Path(json_file).resolve() == cassette.resolve():
        raise RetapeError("--json names the cassette, and would overwrite it. Choose another file.")
    world = settings.build(cassette=cassette, **given)
    scrub = upstreams.scrubber(world.config, world.environ).scrub_text
    probes, skips = drifting.plan(store.read(cassette), world, writes=writes, dry=dry_run)
    hosts = sorted({probe.url.split("/")[2] for probe in probes})
    heading = f"{'would make' if dry_run else 'making'} {plural(len(probes), 'call')} to {', '.join(hosts) or 'nobody'}"
    say("\n".join([heading, *(f"skipping {skip.number} ({skip.request[:100]}): {skip.reason}" for skip in skips)]))
    if dry_run:
        return

    async def ask_all() -> list[dict[str, Any]]:
        network = UpstreamClient()
        try:
            return [
                {
                    "exchange": probe.number,
                    "request": str(probe.exchange.request),
                    "kind": kind,
                    "message": scrub(message),
                }
                for probe in probes
                for kind, message in await drifting.ask(probe, network, world.environ)
            ]
        finally:
            await network.close()

    found = loop.run(ask_all())
    report = {"format": 1, "calls": len(probes), "skipped": [skip._asdict() for skip in skips], "drift": found}
    if json_file == "-":
        click.echo(msgspec.json.format(msgspec.json.encode(report)))
    else:
        for each in found:
            click.echo(printable(f"{each['exchange']} {each['request'][:100]}: {each['kind']}: {each['message']}"))
        if json_file:
            files.write_json(Path(json_file), report)
    say(f"{len({each['exchange'] for each in found})} of {plural(len(probes), 'call')} drifted")
    raise SystemExit(1 if found else 0)
