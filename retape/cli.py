"""The `retape` command. Each subcommand is imported only when it is asked for."""

import gc
from importlib import import_module
from typing import Any, cast

import click

from retape import __version__
from retape.commands.terminal import say
from retape.errors import OUT_OF_MEMORY, RetapeError, suggest

_COMMANDS = {
    "record": "running:record",
    "replay": "running:replay",
    "serve": "serving:serve",
    "mcp": "mcp:mcp",
    "test": "testing:test",
    "shrink": "testing:shrink",
    "merge": "testing:merge",
    "view": "viewing:view",
    "diff": "viewing:diff",
    "drift": "viewing:drift",
    "show": "inspecting:show",
    "recover": "inspecting:recover",
    "faults": "faults:faults",
    "check": "upkeep:check",
    "init": "upkeep:init",
    "schema": "upkeep:schema",
    "import": "transfer:import_command",
    "export": "transfer:export_command",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            if ctx.resilient_parsing:
                return None
            ctx.fail(f"No such command `{cmd_name}`. {suggest(cmd_name, _COMMANDS)}")
        module, _, name = _COMMANDS[cmd_name].partition(":")
        # Modules last as long as the process, and searching them for cycles would take a seventh of a short run.
        gc.disable()
        command = getattr(import_module(f"retape.commands.{module}"), name)
        gc.freeze()
        gc.enable()
        return cast(click.Command, command)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (RetapeError, MemoryError) as error:
            say(f"error: {str(error) or OUT_OF_MEMORY}")
            ctx.exit(2)
        except OSError as error:
            if error.filename is None:
                raise
            say(f"error: cannot use {error.filename}: {error.strerror}")  # even looking for a file can be refused
            ctx.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="retape")
def main() -> None:
    """Record an AI agent's model and tool calls, replay them offline, and inject seeded faults."""
