"""The commands that a report offers, with the options that the user gave."""

import shlex
from collections.abc import Container, Iterable, Iterator
from typing import Any

import click

from retape.cassettes.scrubbing import command_lines
from retape.suites.exploring import saved
from retape.suites.packs import archive
from retape.suites.results import Result

_KEPT = (
    *("cassette", "config_file", "pace", "on_miss", "world", "timeout"),
    *("agent_url", "intercept", "isolate", "base_urls", "in_process", "trust", "server"),
)


def reproduction(result: Result, given: dict[str, Any]) -> str:
    """The command that runs just this again, or that records what it lacked."""
    sealed = given.get("server") or any(map(archive.is_pack, given["paths"]))
    words = [
        "retape",
        "test",
        *(map(str, given["paths"]) if sealed else [result.file]),
        "--id",
        result.id,
        "--seed",
        str(result.seed),
    ]
    faults = ["--faults", given["faults"]] if given["faults"] and not result.clean else []
    words += ["--plan", saved.inline(result.plan)] if result.plan else faults
    return _with_options(words, result.unrecorded if result.outcome == "unrecorded" and not sealed else [], given)


def recording_of(upstreams: Iterable[str], given: dict[str, Any]) -> str:
    """The command that explores again, and records what those upstreams lacked."""
    words = ["retape", "explore", *map(str, given["paths"])]
    chosen = {"--id": given["ids"], "--tag": given["tags"]}
    words += [word for flag, values in chosen.items() for value in values for word in (flag, value)]
    return _with_options(
        [*words, *_stated(given, ("faults", "depth", "budget", "seed", "seeds", "shard"))], upstreams, given
    )


def _with_options(words: list[str], unrecorded: Iterable[str], given: dict[str, Any]) -> str:
    # Running it again must not record again.
    modes = [mode for mode in given["mode"] if not mode.endswith("record")]
    modes += [f"{name}=auto" for name in unrecorded]
    repeated = {"-u": given["upstream"], "--mode": modes, "--fail-on": given["fail_on"]}
    words = [*words, *(word for flag, values in repeated.items() for value in values for word in (flag, value))]
    command = command_lines.to_repeat(given["command"])
    return shlex.join([*words, *_stated(given, _KEPT), *(["--", *command] if command else [])])


def _stated(given: dict[str, Any], names: Container[str]) -> Iterator[str]:
    context = click.get_current_context()
    for option in context.command.params:
        is_stated = context.get_parameter_source(option.name or "") is not click.core.ParameterSource.DEFAULT
        if is_stated and option.name and option.name in names:
            value = given[option.name]
            yield from (
                option.secondary_opts if value is False else [option.opts[-1], *([] if value is True else [str(value)])]
            )
