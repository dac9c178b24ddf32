import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def run_pytest(retape):
    def run(*arguments, env=None):
        plugins = ["-p", "retape", "-p", "xdist", "-p", "asyncio"]
        path = os.pathsep.join([".", str(Path(__file__).parents[2])])
        env = retape.env | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": path, **(env or {})}
        command = [sys.executable, "-m", "pytest", "-q", *plugins, *arguments]
        return subprocess.run(command, cwd=retape.folder, env=env, capture_output=True, text=True).stdout

    return run
