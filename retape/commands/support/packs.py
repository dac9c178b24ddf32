"""A pack in place of PATH, for the commands that take one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from retape.commands.support.terminal import say
from retape.errors import RetapeError
from retape.sandbox import provider_env
from retape.sandbox.modes import Modes
from retape.suites import loading
from retape.suites.packs import archive
from retape.suites.packs.opening import Pack

trust_option = click.option("--trust", is_flag=True, help="Let a pack run its `check` commands and handlers.")
_ITS_OWN = {"config_file": "--config", "world": "--world", "cassette": "-c", "prune": "--prune"}


def opened(paths: Sequence[Path], given: dict[str, Any]) -> Pack | None:
    """The pack among the `paths`, if there is one, and the options allow it."""
    if not (packs := list(filter(archive.is_pack, paths))):
        return None
    if paths[1:]:
        raise RetapeError(f"{packs[0]} is a pack, which has its own config. Name no other PATH beside it.")
    context = click.get_current_context()
    for name, flag in _ITS_OWN.items():
        if context.get_parameter_source(name) not in (None, ParameterSource.DEFAULT):
            raise RetapeError(f"{packs[0]} is sealed, so it takes no {flag}. Unzip it to change it.")
    pack = Pack.open(packs[0])
    chosen = loading.select(pack.tasks, given.get("ids", ()), given.get("tags", ()), None)
    if lines := pack.check_trust(chosen, trusted=given["trust"]):
        say("\n".join([f"running the code of {pack.source}:", *lines]))
    for warning in pack.other_versions():
        say(f"warning: {warning}")
    return pack


def options_for(pack: Pack, given: dict[str, Any]) -> dict[str, Any]:
    """The options that run it."""
    live = pack.live_urls(Modes().with_options(given["mode"]), given["upstream"], provider_env.environment())
    return given | {
        "config_file": pack.config_file,
        "faults": pack.profile(given["faults"]),
        "upstream": (*given["upstream"], *live),
    }
