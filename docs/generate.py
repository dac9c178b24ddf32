"""Writes the pages that follow from the code. `make docs` runs it, and a test checks that they are current."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from inspect import cleandoc
from pathlib import Path
from typing import Any

import click

from retape.cli import main
from retape.protocols.providers import reference

DOCS = Path(__file__).parent
GENERATED = "This page is generated from the code, by `make docs`."
GUIDES = {
    "upstreams": "running.md#upstreams",
    "match": "matching.md",
    "redact": "secrets.md",
    "pin": "sandbox.md#pins",
    "limits": "sandbox.md#limits",
    "hosts": "interception.md#hosts-to-pass-or-drop",
    "in_process": "in-process.md",
    "judge": "judge.md",
    "prices": "suites.md",
    "mocks": "sandbox.md",
    "state": "sandbox.md#state",
    "world": "worlds.md",
    "handlers": "worlds.md",
}
KINDS = {"string": "text", "integer": "whole number", "number": "number", "boolean": "true or false"}


def _row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"


def _commands(group: click.Group, parent: click.Context) -> Iterator[click.Context]:
    for name in group.list_commands(parent):
        context = click.Context(command := group.get_command(parent, name), parent, name)
        yield from _commands(command, context) if isinstance(command, click.Group) else [context]


def _options(context: click.Context) -> list[tuple[str, str]]:
    records = (each.get_help_record(context) for each in context.command.params if isinstance(each, click.Option))
    return [record for record in records if record]


def _option_table(options: list[tuple[str, str]]) -> list[str]:
    rows = [_row(f"`{flags}`", text) for flags, text in options]
    return ["| Option | Meaning |", "|---|---|", *rows, ""] if rows else []


def commands() -> str:
    every = list(_commands(main, click.Context(main, info_name="retape")))
    by_name = {context.command_path: context for context in every}
    # An option that all of these have is listed once, under the first.
    families = (["retape replay", "retape record", "retape serve", "retape test", "retape explore", "retape shrink"],)
    families += (["retape test", "retape explore"],)
    lines = [
        "# Commands",
        "",
        f"{GENERATED} `retape COMMAND --help` says the same.",
        "",
        "| Command | Does |",
        "|---|---|",
    ]
    lines += [
        _row(f"[`{name}`](#{name.replace(' ', '-')})", each.command.get_short_help_str(200))
        for name, each in by_name.items()
    ]
    lines.append("")
    for name, context in by_name.items():
        usage = " ".join([name, *context.command.collect_usage_pieces(context)])
        lines += [f"## {name}", "", "```text", usage, "```", "", cleandoc(context.command.help).replace("\b\n", ""), ""]
        options, sources = _options(context), []
        for first in (family[0] for family in families if name in family[1:]):
            if shared := [each for each in options if each in _options(by_name[first])]:
                options = [each for each in options if each not in shared]
                flags = ", ".join(f"`{re.search(r'--[a-z-]+', flags)[0]}`" for flags, _ in shared)
                sources.append(f"As for [`{first}`](#{first.replace(' ', '-')}): {flags}.\n")
        lines += [*_option_table(options), *sources]
    return "\n".join(lines).rstrip() + "\n"


def _kind(schema: dict[str, Any], named: list[str]) -> str:
    """What a value may be, in words. The mappings that it names are added to `named`."""
    if "$ref" in schema:
        named.append(name := schema["$ref"].rpartition("/")[2])
        return f"*{name}*"
    if "anyOf" in schema:
        return " or ".join(_kind(each, named) for each in schema["anyOf"] if each.get("type") != "null")
    if "enum" in schema:
        return ", ".join(f"`{each}`" for each in schema["enum"] if each is not None)
    if schema.get("type") == "array":
        return f"a list of {_kind(schema.get('items', {}), named)}"
    if schema.get("type") == "object":
        return f"names, each with {_kind(schema.get('additionalProperties', {}), named)}"
    return KINDS.get(schema.get("type", ""), "any value")


def _keys(name: str, definitions: dict[str, Any], named: list[str]) -> list[str]:
    lines = ["| Key | Takes | Default | Meaning |", "|---|---|---|---|"]
    for key, schema in definitions[name]["properties"].items():
        default = schema.get("default")
        shown = "" if default in (None, [], {}, "") else f"`{json.dumps(default).strip(chr(34))}`"
        inner = definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else {}
        meaning = schema.get("description") or inner["description"]
        lines.append(
            _row(
                f"`{key}`", _kind(schema, named), "Required" if key in definitions[name]["required"] else shown, meaning
            )
        )
    return [*lines, ""]


def config(schema: dict[str, Any]) -> str:
    definitions, done = schema["$defs"], set()
    lines = [
        "# retape.yaml",
        "",
        f"{GENERATED} Every key at the top is optional. `retape init` writes a file to start from.",
        "",
    ]
    lines += ["For completion in an editor, use [retape.schema.json](../retape.schema.json).", ""]
    for key, value in definitions["Config"]["properties"].items():
        named: list[str] = []
        kind = _kind(value, named)
        meaning = value.get("description") or definitions[named[0]]["description"]
        takes = "" if "$ref" in value else f" It takes {kind}."
        lines += [f"## {key}", "", f"{meaning}{takes} See the [guide]({GUIDES[key]}).", ""]
        for number, name in enumerate(named):  # it grows as each is described
            if name not in done:
                done.add(name)
                lines += [] if "$ref" in value and not number else [f"*{name}*: {definitions[name]['description']}", ""]
                lines += _keys(name, definitions, named)
    return "\n".join(lines).rstrip() + "\n"


def _retape(*arguments: str) -> str:
    return subprocess.check_output([sys.executable, "-m", "retape", *arguments], encoding="utf-8")


def pages() -> dict[Path, str]:
    schema, providers = _retape("schema"), (DOCS / "providers.md").read_text(encoding="utf-8")
    return {
        DOCS / "commands.md": commands(),
        DOCS / "config.md": config(json.loads(schema)),
        DOCS / "fault-reference.md": _retape("faults", "--markdown"),
        DOCS / "providers.md": re.sub(
            r"\| Upstream \| Public URL.*\n(\|.*\n)+", lambda _: reference.table(), providers
        ),
        DOCS.parent / "retape.schema.json": schema,
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
