"""`test`, `merge` and `shrink`."""

import asyncio
import os
import shlex
import sys
import time
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click
import yaml

from retape import files
from retape.commands import options, reporting
from retape.commands.terminal import say
from retape.errors import RetapeError
from retape.proxy import launch
from retape.sandbox import upstreams
from retape.sandbox.summary import plural
from retape.suites import loading, results, sweep
from retape.suites import shrink as shrinking
from retape.suites.results import Report, Result
from retape.suites.scenario import Task
from retape.suites.trial import Done, Plan, Trial, Use

_PATHS = click.argument(
    "paths", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="PATH... -- AGENT_COMMAND..."
)


class _WithAgent(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:end])
        ctx.params["command"] = tuple(args[end + 1 :])
        return rest


def _agent_options(command: options.F) -> options.F:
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
        options.isolate_option,
        options.intercept_options,
        options.run_options,
        _PATHS,
    ):
        command = option(command)
    return command


def _prepare(given: dict[str, Any]) -> tuple[Plan, list[Task]]:
    if bool(given["command"]) == bool(given["agent_url"]):
        raise RetapeError("give the agent either as a command after --, or with --agent-url")
    if given["agent_url"] and (given["isolate"] or not given["agent_url"].startswith(("http://", "https://"))):
        raise RetapeError("--agent-url takes an http:// or https:// URL, and retape cannot --isolate what runs there")
    shared = options.plain(given)
    del shared["cassette"], shared["prune"]
    plan = Plan(shared, given["command"], given["agent_url"], given["timeout"], given["isolate"])
    tasks = loading.load(given["paths"], plan.base.config)
    if click.get_current_context().get_parameter_source("cassette") is not click.core.ParameterSource.DEFAULT:
        tasks = [task if task.scenario.cassette else task._replace(cassette=given["cassette"]) for task in tasks]
    return plan, tasks


def _interruptibly(work: Coroutine[Any, Any, None]) -> bool:
    """Return whether a signal stopped it. On Python's own loop, which starts processes far faster than uvloop."""

    async def main() -> bool:
        task = asyncio.ensure_future(work)

        with launch.stopping(lambda: task.cancelling() or task.cancel()), suppress(asyncio.CancelledError):
            await task
        return task.cancelled()

    return asyncio.run(main())


def _reproduction(result: Result, given: dict[str, Any]) -> str:
    """The command that runs just this again, or that records what it lacked."""
    words = ["retape", "test", result.file, "--id", result.id, "--seed", str(result.seed)]
    words += [] if result.clean else ["--faults", given["faults"]]
    # Running it again must not record again.
    modes = [mode for mode in given["mode"] if not mode.endswith("record")] + [
        f"{name}=auto" for name in result.unrecorded
    ]
    repeated = {"-u": given["upstream"], "--mode": modes, "--fail-on": given["fail_on"]}
    words += [word for flag, values in repeated.items() for value in values for word in (flag, value)]
    context = click.get_current_context()
    for option in context.command.params:
        stated = context.get_parameter_source(option.name or "") is not click.core.ParameterSource.DEFAULT
        if stated and option.name in (
            "cassette",
            "config_file",
            "pace",
            "timeout",
            "agent_url",
            "intercept",
            "isolate",
            "base_urls",
        ):
            value = given[option.name]
            words += (
                option.secondary_opts if value is False else [option.opts[-1], *([] if value is True else [str(value)])]
            )
    return shlex.join([*words, *(["--", *given["command"]] if given["command"] else [])])


@click.command(cls=_WithAgent)
@_agent_options
@click.option("--tag", "tags", multiple=True, help="Only scenarios with this tag. Repeatable.")
@click.option("--seeds", type=click.IntRange(1, 10_000), default=1, metavar="N", help="Run N seeds, from --seed up.")
@click.option("-j", "--jobs", type=click.IntRange(1, 4096), help="Runs at once.  [default: one for each core]")
@click.option("--shard", metavar="I/N", help="Only the Ith of N parts of the suite. See `retape merge`.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@reporting.report_options
def test(**given: Any) -> None:
    """Run the scenarios in each PATH against an agent, and score them."""
    plan, everything = _prepare(given)
    tasks = loading.select(everything, given["ids"], given["tags"], given["shard"])
    sweep.check_modes(plan, everything)
    for output in ("trace", "json", "junit", "markdown", "html"):
        files.check_writable(given[output])
    baseline = given["baseline"] and results.read(given["baseline"])
    trials = sweep.trials_of(tasks, range(given["seed"], given["seed"] + given["seeds"]), faulted=bool(given["faults"]))
    report = Report(format=results.FORMAT, started=datetime.now(UTC).isoformat(timespec="microseconds"), results=[])
    report.shards = [given["shard"]] if given["shard"] else []
    scrubber, started = upstreams.scrubber(plan.base.config, plan.base.environ), time.monotonic()
    uses: list[Use] = []
    traces = reporting.Traces(given["trace"], hold=bool(given["html"]))

    async def main() -> None:
        cluster = given["scheduler"]
        jobs = given["jobs"] or (256 if cluster else os.cpu_count() or 1)
        with click.progressbar(
            length=len(trials), label="retape", show_pos=True, file=sys.stderr, hidden=not sys.stderr.isatty()
        ) as bar:

            def take(done: Done) -> None:
                if done.result.outcome != "passed":
                    done.result.reproduce = scrubber.scrub_text(_reproduction(done.result, given))
                report.results.append(done.result)
                uses.extend(done.uses if given["prune"] else ())
                traces.keep(done)
                bar.update(1)

            async with sweep.on_cluster(plan, cluster) if cluster else sweep.here(plan) as performer:
                await sweep.sweep(trials, performer, jobs, take, recording=plan.base.modes.any("record", "auto"))

    report.interrupted = _interruptibly(main())
    report.seconds = round(time.monotonic() - started, 3)
    if given["prune"] and not report.interrupted:
        say(f"pruned {plural(sweep.prune(uses, _spared(everything, tasks, report)), 'unused exchange')}")
    raise SystemExit(reporting.publish(report, baseline, given, traces))


def _spared(everything: Sequence[Task], run: Sequence[Task], report: Report) -> list[Path]:
    """The cassettes whose whole use this sweep did not see."""
    cut_short = {r.id for r in report.results if r.outcome == "unrecorded" or (r.clean and r.outcome == "failed")}
    complete = {task.id for task in run} - cut_short
    return [task.cassette for task in everything if task.id not in complete]


@click.command()
@click.argument("parts", nargs=-1, required=True, type=options.FILE, metavar="RESULTS.json...")
@reporting.report_options
def merge(parts: tuple[Path, ...], **given: Any) -> None:
    """Report on the results of several shards as one."""
    baseline = given["baseline"] and results.read(given["baseline"])
    raise SystemExit(reporting.publish(results.merge(parts), baseline, given, reporting.Traces(None, hold=False)))


@click.command(cls=_WithAgent)
@_agent_options
@click.option("-o", "--output", type=options.FILE, help="Where to write the profile.  [default: stdout]")
def shrink(**given: Any) -> None:
    """Cut a failing --seed down to a minimal set of its faults, as an explicit profile."""
    plan, everything = _prepare(given)
    if len(tasks := loading.select(everything, given["ids"], (), None)) != 1:
        raise RetapeError("name the one scenario that fails with --id")
    if plan.base.modes.any("record"):
        raise RetapeError("shrinking would replace the recording. Use --mode auto to add what it lacks.")
    task, faulted = tasks[0], bool(given["faults"])
    trial = Trial(task, given["seed"], clean=not faulted)

    async def main() -> None:
        async with sweep.here(plan) as performer:
            rules = task.profile.rules + plan.base.profile.rules
            shrunk = await shrinking.shrink(trial, rules, len(task.profile.rules) * faulted, performer)
        result = shrunk.done.result
        profile = f"# {task.id} fails under these with --seed {trial.seed}: {result.label}\n"
        profile += yaml.safe_dump({"rules": shrunk.rules}, sort_keys=False, default_flow_style=None, allow_unicode=True)
        if given["output"]:
            files.write(given["output"], profile.encode())
        else:
            click.echo(profile, nl=False)
        kept = [f"{rule['fault']}" for rule in shrunk.rules for _ in rule["calls"]]
        say(
            f"of {plural(shrunk.before, 'fault')}, it takes only {', '.join(kept)} "
            f"({plural(shrunk.tried, 'subset')} tried)\n{result.message}"
        )
        if shrunk.unrecorded:
            say(
                f"warning: {plural(len(shrunk.unrecorded), 'subset')} counted as not failing because unrecorded: "
                f"{'; '.join(shrunk.unrecorded[:10])}. With --mode NAME=auto a smaller set may turn up."
            )

    raise SystemExit(reporting.INTERRUPTED if _interruptibly(main()) else 0)
