"""`retape view`: show runs in the browser."""

import asyncio
import socket
import sys
import webbrowser
from functools import partial
from pathlib import Path
from typing import Any

import click
from aiohttp import web

from retape import config
from retape.commands.support import options
from retape.commands.support.page_output import output_option, write_page
from retape.commands.support.terminal import say
from retape.compare import comparison
from retape.compare.sources import is_world
from retape.proxy import loop
from retape.proxy.doors.http.gateway import listen, url_of
from retape.proxy.process import launch
from retape.sandbox import provider_env
from retape.viewer import address, pages
from retape.viewer.rating import Rater
from retape.viewer.server import Viewer


@click.command()
@click.argument("sources", nargs=-1, metavar="[FILE|RUN] [FILE|RUN]")
@output_option
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, help="On 127.0.0.1.  [default: the last one, or a free one]"
)
@click.option("--open/--no-open", "browse", default=None, help="Open a browser.  [default: in a terminal]")
@click.option("--ratings", "file", type=options.FILE, help="Where ratings are saved.  [default: ratings.jsonl]")
@click.option("--by", metavar="NAME", help="Who rates.  [default: git's user.name]")
@options.config_option
def view(
    sources: tuple[str, ...],
    output: Path | None,
    port: int,
    browse: bool | None,
    config_file: Path | None,
    **rating: Any,
) -> None:
    """Show the run history, a trace, a cassette, a world or suite results in the browser; or two runs side by side."""
    if len(sources) > 2:
        raise click.UsageError("give one file or run to view, or two to compare")
    if output and not sources:
        raise click.UsageError("-o writes one file or run as a page, not the whole history. Name the one to write.")
    loaded, page = config.load(config_file), None
    if len(sources) == 1 and is_world(Path(sources[0])):
        page = pages.of_world(sources[0], loaded)
    elif len(sources) == 1:
        page = pages.of(sources[0], ratings_file=rating["file"], served=not output)
    elif sources:
        page = pages.of_comparison(comparison.of((sources[0], sources[1]), loaded))
    if output and page:
        write_page(output, page, sources)
        return
    scrub = provider_env.scrubber(loaded, provider_env.environment()).scrub_text
    rater = Rater(sources[0] if len(sources) == 1 else None, scrub=scrub, **rating)
    viewer = Viewer(lambda: page or pages.of_history(), loaded, rater)
    with address.held(sources, port, partial(listen, "127.0.0.1"), say) as (listener, viewer.path):
        loop.run(_serve(viewer, listener, sys.stderr.isatty() if browse is None else browse))


async def _serve(viewer: Viewer, listener: socket.socket, browse: bool) -> None:
    stop = asyncio.Event()
    with launch.stopping(stop.set):
        server = await asyncio.get_running_loop().create_server(web.Server(viewer.handle), sock=listener)
        say(f"serving on {url_of(listener)}{viewer.path} until Ctrl-C")
        if browse:
            await asyncio.to_thread(webbrowser.open, url_of(listener) + viewer.path)
        await stop.wait()
        server.close()
