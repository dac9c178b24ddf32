"""The variables that load retape's hooks into a new process."""

from __future__ import annotations

import os

from . import FOLDER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

_ENV_POSITION = 10  # among the arguments of Popen


def loading(environ: Mapping[str, str]) -> dict[str, str]:
    """PYTHONPATH and NODE_OPTIONS as `environ` has them, with the hooks first."""
    folder, script = os.path.join(FOLDER, "startup"), os.path.join(FOLDER, "sockets.cjs")
    path, options = environ.get("PYTHONPATH", ""), environ.get("NODE_OPTIONS", "")
    others = [each for each in path.split(os.pathsep) if each != folder] if path else []
    script = script.replace("\\", "\\\\").replace('"', '\\"')
    require = f'--require="{script}"' if " " in script or "\\" in script else f"--require={script}"
    return {
        "PYTHONPATH": os.pathsep.join([folder, *others]),
        "NODE_OPTIONS": options if require in options else f"{require} {options}".strip(),
    }


def patch_subprocess(subprocess: Any) -> None:
    """A child that is given the run's variables keeps the hooks, even if it is given a PYTHONPATH of its own."""
    from functools import wraps

    original = subprocess.Popen.__init__

    @wraps(original)
    def init(self: Any, *arguments: Any, **options: Any) -> None:
        environ = options.get("env")
        if environ is None and len(arguments) <= _ENV_POSITION:
            environ = os.environ
        if environ and "RETAPE_SOCKETS" in environ:
            given = {name: os.fsdecode(environ[name]) for name in ("PYTHONPATH", "NODE_OPTIONS") if name in environ}
            if (hooked := loading(given)) != given:
                options["env"] = {**environ, **hooked}
        original(self, *arguments, **options)

    subprocess.Popen.__init__ = init
