"""Output for people. Recorded text is hostile, so escape codes in it stay text."""

import re

import click

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def say(message: str) -> None:
    """One message from retape itself, on stderr: stdout belongs to the agent."""
    prose, mark, settings = printable(message).partition("\nmatch:\n")  # lines to paste keep their indentation
    click.echo(click.style("retape: ", bold=True) + prose.replace("\n", "\n  ") + mark + settings, err=True)
