"""`retape mcp`: stand in for a stdio MCP server."""

from collections.abc import Sequence
from typing import Any

import click
from click.core import ParameterSource

from retape.commands.support import options
from retape.commands.support.terminal import say
from retape.commands.support.wrapping import report
from retape.config import check_upstream
from retape.errors import RetapeError
from retape.proxy import loop
from retape.proxy.doors.http.gateway import Gateway, listen
from retape.proxy.doors.stdio import rendezvous
from retape.proxy.doors.stdio.shim import Shim
from retape.proxy.process import launch
from retape.proxy.runs import Runs
from retape.sandbox.modes import REPLAY


@click.command()
@options.run_options
@click.argument("name")
@click.argument("command", nargs=-1, required=True, metavar="-- SERVER_COMMAND...")
@click.pass_context
def mcp(context: click.Context, /, name: str, command: tuple[str, ...], **given: Any) -> None:
    """Stand in for the stdio MCP server SERVER_COMMAND, as the upstream NAME.

    Inside a run it joins that run. Otherwise it needs -c, and is a run of its own.
    """
    try:
        check_upstream(name, None)
    except ValueError as error:
        raise RetapeError(str(error)) from error
    stated = [key for key in given if context.get_parameter_source(key) is not ParameterSource.DEFAULT]
    if url := rendezvous.surrounding_run():
        if stated:
            say(f"{name} has joined the surrounding run, whose options apply instead of its own")
        loop.run(_converse(f"{url}/{name}", command))
    elif "cassette" in stated:
        given |= {"command": command, "upstream": (*given["upstream"], (name, rendezvous.STDIO_URL))}
        raise SystemExit(loop.run(_stand_alone(name, given)))
    else:
        raise RetapeError(
            "`retape mcp` is not inside a run, and will not go live by itself. "
            "Start the agent with `retape record` or `retape replay`, or give a cassette with -c."
        )


async def _converse(url: str, command: Sequence[str]) -> None:
    shim = Shim(url, command)

    with launch.stopping(shim.stop):
        await shim.run()


async def _stand_alone(name: str, given: dict[str, Any]) -> int:
    runs = Runs()
    # Clients send SIGTERM soon after they close stdin. The cassette must still be saved.
    with launch.stopping(lambda: None):
        async with Gateway(listen("127.0.0.1", 0), runs) as gateway:
            pipeline = await runs.start(options.settings(REPLAY, given), default=True)
            await _converse(f"{gateway.url}/{name}", given["command"])
        outcome = await runs.end(pipeline, succeeded=True)
    report(pipeline.run, outcome, given["trace"])
    return outcome.status
