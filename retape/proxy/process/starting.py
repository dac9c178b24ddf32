"""Starting COMMAND inside a run."""

import socket

from retape.errors import RetapeError
from retape.proxy.doors.http.gateway import Gateway
from retape.proxy.pipeline import Pipeline
from retape.proxy.process.launch import Command
from retape.proxy.runs import Runs


async def start(
    command: Command, pipeline: Pipeline, runs: Runs, gateway: Gateway, listener: socket.socket, *, isolate: bool
) -> None:
    """If COMMAND cannot be started, the run is ended."""
    environ = pipeline.environment.for_command(gateway.url)
    try:
        if isolate:
            await gateway.accept(command.start_isolated(environ, listener.getsockname()[1]))
        else:
            command.start(environ)
    except RetapeError:
        await runs.end(pipeline, succeeded=False)
        raise
