"""`retape calibrate`: find the `match` rules that an agent needs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from retape import config
from retape.base import files
from retape.base.wording import plural
from retape.calibration import calibrating, config_file
from retape.calibration.calibrating import Calibration
from retape.calibration.replays import Agent, Replay, piped_input
from retape.cassettes.matching import suggestions
from retape.commands.support import options
from retape.commands.support.terminal import printable, say
from retape.commands.support.wrapping import WRAPS_COMMAND, command_argument
from retape.errors import RetapeError
from retape.proxy import loop
from retape.sandbox.settings import build
from retape.traces.summary import MISSED

_MOST_SHOWN = 10
_OWN_FILES = (".retape", "retape.y", "cassettes")


@click.command(context_settings=WRAPS_COMMAND)
@click.option("--write", is_flag=True, help="Add the rules to the config file, keeping its comments.")
@options.cassette_option
@options.world_option
@options.upstream_option
@options.config_option
@options.intercept_options
@options.isolate_option
@command_argument
def calibrate(command: tuple[str, ...], write: bool, isolate: bool, **given: Any) -> None:
    """Find the rules under which COMMAND replays on any day, in any folder.

    It replays COMMAND offline a few times, and prints the `match` section that it needs.
    """
    target: Path = given["config_file"] or config.find() or config.DEFAULT_FILE
    if write:
        files.check_writable(target)
    if write and not target.exists():
        given["config_file"] = None
    settings = build(**given)
    if not settings.cassette.exists():
        raise RetapeError(f"there is no cassette at {settings.cassette}. {settings.caller.how_to_record}")
    if settings.config.hosts.pass_:
        say("warning: calibrate is offline, so the hosts under `hosts.pass` get empty answers")
    agent = Agent(command, settings, piped_input(), isolate)
    found = loop.run(calibrating.calibrate(agent, lambda number: say(f"replay {number}")))
    scrub, last = found.last.run.scrubber.scrub_text, found.last

    for line in _report(found):
        say(scrub(line))
    if found.rules:
        click.echo(printable(suggestions.as_yaml(found.rules, settings.config.match)))
        if write:
            config_file.add(target, found.rules)
        count = plural(len(found.rules), "rule")
        say(f"added {count} to {target}" if write else f"--write adds the {count} to {target}")
    status = MISSED if last.missed else last.outcome.status or last.status or 0
    if not status:
        hits = plural(len(last.asked), "request")
        say(f"with {'these rules' if found.rules else 'no further rule'}, the last replay hit with all {hits}")
    raise SystemExit(status)


def _report(found: Calibration) -> Iterator[str]:
    last = found.last
    for (key, item), reason in sorted(found.rules.items()):
        yield f"{key} {suggestions.scalar(item)}, for {reason}"
    moved = {other for each in last.asked for path, other in each.move.items() if path != other}
    if moved and found.rules:
        yield f"note: today's folders are taken to stand for the recorded {' and '.join(sorted(moved))}"
    for doubt in found.doubts[:_MOST_SHOWN]:
        yield f"note: {doubt}. It has no rule, since the answer may depend on it."
    yield from _unexplained(last)
    if last.outcome.status and not last.run.events.refusals:
        yield from last.outcome.lines[:-1]
    if found.only_first_fitted:
        yield "only the first replay fitted. If COMMAND changes files, have it put them back when it starts."
    elif last.missed:
        yield (
            "no rule can safely cover that. If the change is intended, record again. "
            "If it comes from a Python function that the model calls, record with --in-process."
        )
    if unused := last.run.counts().unused:
        yield f"warning: the agent did not ask for {plural(unused, 'recording')}, so no replay has tried those"
    if last.status and not last.missed:
        yield f"COMMAND exited with {last.status}" + (f". Its output ended:\n{last.output}" if last.output else "")


def _unexplained(last: Replay) -> Iterator[str]:
    """Each change once, though a conversation repeats it in every later turn."""
    lines: dict[object, str] = {}
    for call, changes, conflict in last.missed:
        for change in changes:
            lines.setdefault((change.field, change.change), f"{call} {change}")
        if conflict:
            lines.setdefault(conflict, f"{call}: {conflict}")
    for refusal in last.run.events.refusals.values():  # the rules that a miss suggests have not been checked
        lines[refusal.signature] = f"{refusal.subject} {refusal.cause}" if refusal.rules else str(refusal)
    for line in list(lines.values())[:_MOST_SHOWN]:
        yield f"unexplained: {line}"
    if (more := len(lines) - _MOST_SHOWN) > 0:
        yield f"and {more} more"
    if any(name in line for line in lines.values() for name in _OWN_FILES):
        yield "the agent seems to see retape's own files. Have it work in a subfolder that does not hold them."
