"""The `retape` command. Each subcommand is imported only when it is asked for."""

from importlib import import_module
from keyword import iskeyword
from typing import Any, cast

import click

from retape import __version__
from retape.commands.support.terminal import say
from retape.errors import OUT_OF_MEMORY, RetapeError, suggest
from retape.proxy.process import tuning

# Each is a function of that name, in a file of that name under commands/.
_COMMANDS = (
    *("record", "replay", "calibrate", "serve", "mcp", "test", "explore", "shrink", "merge", "compare", "view", "diff"),
    *("drift", "world", "show", "recover", "faults", "check", "init", "schema", "import", "export", "pack", "verify"),
    "scenarios",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            if ctx.resilient_parsing:
                return None
            ctx.fail(f"No such command `{cmd_name}`. {suggest(cmd_name, _COMMANDS)}")
        name = f"{cmd_name}_" if iskeyword(cmd_name) else cmd_name
        with tuning.importing():
            return cast(click.Command, getattr(import_module(f"retape.commands.{name}"), name))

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
