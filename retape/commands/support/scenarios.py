"""The options and set-up of the commands that run scenarios against an agent."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from retape.commands.support import options, packs
from retape.errors import RetapeError
from retape.proxy.process import launch
from retape.suites import loading
from retape.suites.packs.opening import Pack
from retape.suites.scenario import Task
from retape.suites.trial import Plan

_PATHS = click.argument("paths", nargs=-1, type=click.Path(path_type=Path), metavar="PATH... -- AGENT_COMMAND...")


class WithAgent(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:end])
        ctx.params["command"] = tuple(args[end + 1 :])
        return rest


def agent_options(command: options.F) -> options.F:
    for option in (
        click.option("--id", "ids", multiple=True, help="Only this scenario. Repeatable."),
        click.option("--agent-url", metavar="URL", help="Post each input to this running agent, instead of a command."),
        click.option(
            "--timeout",
            type=click.FloatRange(0, min_open=True),
            default=300,
            show_default=True,
            metavar="SECONDS",
            help="For each answer.",
        ),
        packs.trust_option,
        options.isolate_option,
        options.intercept_options,
        options.run_options,
        _PATHS,
    ):
        command = option(command)
    return command


def agent_plan(given: dict[str, Any]) -> Plan:
    if bool(given["command"]) == bool(given["agent_url"]):
        raise RetapeError("give the agent either as a command after --, or with --agent-url")
    if given["agent_url"] and (given["isolate"] or not given["agent_url"].startswith(("http://", "https://"))):
        raise RetapeError("--agent-url takes an http:// or https:// URL, and retape cannot --isolate what runs there")
    shared = options.plain(given)
    del shared["cassette"], shared["prune"]
    return Plan(shared, given["command"], given["agent_url"], given["timeout"], given["isolate"])


def prepare(given: dict[str, Any]) -> tuple[Plan, list[Task], Pack | None]:
    if not given["paths"]:
        raise click.UsageError("Missing argument 'PATH...'. Name a file or folder of scenarios, or a pack.")
    plan = agent_plan(given)
    if pack := packs.opened(given["paths"], given):
        return replace(agent_plan(packs.options_for(pack, given)), folder=pack.folder), pack.tasks, pack
    tasks = loading.load(given["paths"], plan.base.config, plan.base.world)
    if click.get_current_context().get_parameter_source("cassette") is not click.core.ParameterSource.DEFAULT:
        tasks = [task if task.scenario.cassette else task._replace(cassette=given["cassette"]) for task in tasks]
    return plan, tasks, None


def interruptibly(work: Coroutine[Any, Any, None]) -> bool:
    """Return whether a signal stopped it. On Python's own loop, which starts processes far faster than uvloop."""

    async def main() -> bool:
        task = asyncio.ensure_future(work)

        with launch.stopping(lambda: task.cancelling() or task.cancel()), suppress(asyncio.CancelledError):
            await task
        return task.cancelled()

    return asyncio.run(main())
