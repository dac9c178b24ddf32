"""`retape serve`: answer agents that the user starts."""

import asyncio
import ipaddress
import os
import re
import secrets
import socket
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from retape.base.wording import plural
from retape.commands.support import options, packs
from retape.commands.support.terminal import say
from retape.commands.support.wrapping import report
from retape.config import check_upstream
from retape.errors import RetapeError
from retape.proxy import loop
from retape.proxy.doors.control import Control
from retape.proxy.doors.http.gateway import Gateway, listen
from retape.proxy.process import environment, launch, tuning
from retape.proxy.runs import Runs
from retape.sandbox import provider_env
from retape.sandbox.modes import REPLAY
from retape.sandbox.run import Run
from retape.sandbox.settings import Settings
from retape.suites import loading
from retape.suites.packs.opening import Pack
from retape.suites.remote.server import ServedSuite
from retape.suites.scenario import Task
from retape.traces.summary import BAD_INPUT, Outcome


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path), metavar="[PATH]...")
@options.run_options
@options.intercept_options
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8750, show_default=True, help="0 takes a free one.")
@click.option("--public-url", metavar="URL", help="The address that runs hand out, for agents in other containers.")
@click.option(
    "--expire-after",
    type=click.FloatRange(0.01, 10**7),
    default=3600,
    show_default=True,
    metavar="SECONDS",
    help="End a run that was opened through the control API once it has been idle this long.",
)
@click.option("--no-default-run", is_flag=True, help="Refuse the requests that name no run.")
@packs.trust_option
@click.pass_context
def serve(context: click.Context, /, host: str, port: int, **given: Any) -> None:
    """Answer agents that you start yourself, until interrupted.

    A PATH is a pack, or holds scenarios, for `retape test --server`.
    """
    try:
        check_upstream("retape", given["public_url"])
    except ValueError as error:
        raise RetapeError(f"--public-url: {error}") from error
    is_default = context.get_parameter_source("cassette") is ParameterSource.DEFAULT
    if pack := packs.opened(given["paths"], given):
        cassettes = list({task.cassette for task in pack.tasks if task.cassette.exists()})
        given = packs.options_for(pack, given)
        given["cassette"] = cassettes[0] if len(cassettes) == 1 else pack.folder / given["cassette"]
    tuning.allow_many_sockets()  # now, so that the interceptor inherits it
    listener = listen(host, port)
    address, port = listener.getsockname()[:2]
    # The shell may still hold the variables that an earlier `serve` on this port printed.
    own = re.compile(rf"[/@](localhost|127\.0\.0\.1|\[::1\]|{re.escape(host)}):{port}(/|$)")
    environ = {name: value for name, value in provider_env.environment().items() if not own.search(value)}
    settings = replace(
        options.settings(REPLAY, given, environ),
        cassette_optional=is_default,
        exposed=not ipaddress.ip_address(address).is_loopback,
        awaits_first_request=True,
    )
    own_tasks = given["paths"] and not pack
    tasks = loading.load(given["paths"], settings.config, settings.world) if own_tasks else pack.tasks if pack else []
    raise SystemExit(loop.run(_serve(listener, settings, given, tasks, pack)))


async def _serve(
    listener: socket.socket, settings: Settings, given: dict[str, Any], tasks: list[Task], pack: Pack | None
) -> int:
    stop, runs = asyncio.Event(), Runs()
    suite = ServedSuite(runs, tasks, pack)
    token = os.environ.get("RETAPE_TOKEN", "").strip()
    shown = [] if token else [f"RETAPE_TOKEN={(token := secrets.token_urlsafe(24))}"]
    public_url = given["public_url"] and given["public_url"].rstrip("/")

    with launch.stopping(stop.set):
        gateway = Gateway(listener, runs, public_url)
        try:
            own = await runs.start(settings, default=not given["no_default_run"])
        except RetapeError:
            await runs.close()
            raise
        tuning.for_serving()
        run = own.run
        run.events.on_new_refusal = lambda refusal: say(f"refused {refusal.subject} ({refusal.kind})")
        gateway.control = Control(runs, run, token, _report_run, suite)
        async with gateway:
            addresses = own.environment.main_addresses(public_url or gateway.url)
            if settings.intercept:
                addresses |= (
                    dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), public_url or gateway.url) | own.environment.trust
                )
                addresses |= environment.no_proxy({})
            held = f"{plural(len(tasks), 'scenario')} from {', '.join(map(str, given['paths']))}"
            heading = f"serving on {gateway.url} in {settings.modes.default.name} mode, with "
            lines = [] if given["no_default_run"] else [f"{name}={value}" for name, value in addresses.items()]
            say("\n".join([heading + (held if tasks else str(settings.cassette)), *lines, *shown]))
            expiry = asyncio.create_task(runs.expire(given["expire_after"], own, _report_run))
            await stop.wait()
            expiry.cancel()
            await suite.close()
        unsaved = False
        for pipeline in [each for each in runs.open.values() if each is not own]:
            _report_run(pipeline.run, outcome := await runs.end(pipeline, succeeded=True))
            unsaved |= outcome.status == BAD_INPUT
        report(run, outcome := await runs.end(own, succeeded=True), given["trace"])
        return BAD_INPUT if unsaved else outcome.status


def _report_run(run: Run, outcome: Outcome) -> None:
    say(f"run {run.id}: " + "\n".join(outcome.lines))
