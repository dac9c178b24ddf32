"""Options that several commands take."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, get_args

import click

from retape.base import files
from retape.errors import RetapeError
from retape.sandbox.modes import Mode
from retape.sandbox.settings import DEFAULT_CASSETTE, Settings, build
from retape.traces.trace import OnMiss

F = TypeVar("F", bound=Callable[..., Any])
FILE = click.Path(dir_okay=False, readable=False, path_type=Path)

cassette_option = click.option(
    "-c", "--cassette", type=FILE, default=DEFAULT_CASSETTE, show_default=True, help="The cassette."
)
world_option = click.option(
    "--world", type=FILE, help="Answer unrecorded tool calls from this world. See `retape world`."
)
upstream_option = click.option(
    "-u", "--upstream", multiple=True, metavar="NAME=URL", help="A real service, by its base URL. Repeatable."
)
config_option = click.option("--config", "config_file", type=FILE, help="[default: retape.yaml, if there is one]")

_RUN_OPTIONS = [
    cassette_option,
    world_option,
    upstream_option,
    config_option,
    click.option(
        "--mode",
        multiple=True,
        metavar="[NAME=]MODE",
        help="replay, auto, record or live, for all upstreams or one; or simulate, for one model. Repeatable.",
    ),
    click.option("--faults", metavar="NAME|FILE", help="A built-in fault profile, such as flaky, or your own."),
    click.option("--seed", type=int, default=0, metavar="N", help="Decides which faults strike.  [default: 0]"),
    click.option("--pace", type=float, default=0, metavar="X", help="Recorded timing times X.  [default: 0, instant]"),
    click.option(
        "--fail-on", multiple=True, metavar="KIND", help="Exit 1 on this kind of finding, or `any`. Repeatable."
    ),
    click.option(
        "--on-miss",
        type=click.Choice(get_args(OnMiss)),
        help="Stop the run at its first miss; count it as failed; or give the agent an ordinary error and go on.",
    ),
    click.option("--label", multiple=True, metavar="KEY=VALUE", help="Goes into the trace's manifest. Repeatable."),
    click.option("--prune", is_flag=True, help="If the run succeeds, drop the recordings that it did not use."),
    click.option(
        "--trace",
        type=click.Path(readable=False, path_type=Path),
        help="Write what happened, as JSON, when the run ends. For a suite, a folder.",
    ),
]


def run_options(command: F) -> F:
    for option in reversed(_RUN_OPTIONS):
        command = option(command)
    return command


def intercept_options(command: F) -> F:
    command = click.option(
        "--in-process/--no-in-process",
        default=None,
        help="Also record a Python agent's function tools, clock and fresh ids.  [default: as the cassette says]",
    )(command)
    command = click.option(
        "--base-urls/--no-base-urls",
        default=True,
        help="With --intercept, --no-base-urls leaves the providers' variables alone.",
    )(command)
    return click.option("--intercept", is_flag=True, help="Also capture hard-coded HTTPS. Needs mitmproxy.")(command)


isolate_option = click.option("--isolate", is_flag=True, help="Let COMMAND reach nothing but retape. Linux only.")


def _invocation(command: tuple[str, ...]) -> tuple[str, ...]:
    """This command line, with a `--` before any COMMAND."""
    options = sys.argv[1 : len(sys.argv) - len(command)]
    return ("retape", *options, *(["--"] if command and options[-1:] != ["--"] else []), *command)


def settings(default_mode: Mode, options: dict[str, Any], environ: dict[str, str] | None = None) -> Settings:
    """The settings that `run_options` describe."""
    if options["trace"] and options["trace"].resolve() == options["cassette"].resolve():
        raise RetapeError("--trace names the cassette, and would overwrite it. Choose another file.")
    if options["trace"] and options["trace"].is_dir():
        raise RetapeError(f"--trace {options['trace']} is a folder. Name a file.")
    files.check_writable(options["trace"])
    return build(
        **plain(options), default_mode=default_mode, environ=environ, invocation=_invocation(options.get("command", ()))
    )


def plain(options: dict[str, Any]) -> dict[str, Any]:
    """The arguments for `settings.build`."""
    labels = [label.partition("=") for label in options["label"]]
    if not all(key and equals for key, equals, _ in labels):
        raise RetapeError("--label takes KEY=VALUE, such as --label commit=3f9a0c1")
    same = (
        "cassette",
        "upstream",
        "config_file",
        "mode",
        "faults",
        "fail_on",
        "on_miss",
        "world",
        "seed",
        "pace",
        "prune",
        "intercept",
        "base_urls",
        "in_process",
    )
    return {name: options[name] for name in same if name in options} | {
        "labels": {key: value for key, _, value in labels}
    }
