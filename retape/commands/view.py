"""`retape view`: show runs in the browser."""

import asyncio
import sys
import webbrowser
from collections.abc import Callable
from pathlib import Path

import click
from aiohttp import web

from retape import config
from retape.commands.support import options
from retape.commands.support.page_output import output_option, write_page
from retape.commands.support.terminal import say
from retape.config import Config
from retape.proxy import loop
from retape.proxy.doors.http.gateway import listen, url_of
from retape.proxy.process import launch
from retape.viewer import pages
from retape.viewer.server import Viewer


@click.command()
@click.argument("sources", nargs=-1, metavar="[FILE|RUN] [FILE|RUN]")
@output_option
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
        write_page(output, page, sources)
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
