"""Programs that tests run with Node."""

import shutil
from pathlib import Path

import pytest

_FOLDER = Path(__file__).parent


def command(script):
    """The command that runs `script` of this folder. Skips the test if it cannot run here."""
    node = shutil.which("node")
    if not node:
        pytest.skip("needs Node 20 or newer")
    if not (_FOLDER / "node_modules").is_dir():
        pytest.skip("needs the npm packages in tests/node, which `make test` installs if npm is there")
    return [node, str(_FOLDER / script)]
