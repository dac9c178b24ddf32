"""Real coding agents, unmodified, replay in another folder after one `retape calibrate --write`."""

import os
import re
import shutil
import subprocess
import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.compat.coding_agents import scripted
from tests.compat.coding_agents.recipes import RECIPES, TASK

pytestmark = [pytest.mark.compat, pytest.mark.timeout(600)]
KEYS = {f"{name}_API_KEY": f"not-a-real-{name.lower()}-key" for name in ("OPENAI", "ANTHROPIC", "GEMINI")}
COMMAND = ["--", "sh", "agent.sh"]
PROJECT = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "test_calc.py": "import unittest\nfrom calc import add\n\n\nclass Add(unittest.TestCase):\n"
    "    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n",
    ".gitignore": ".aider*\n*.bak\n",
}


def set_up(retape, name, home, folder, days_ago):
    """A machine with the agent's settings, and the same project as any other, but committed at another time."""
    recipe, when = RECIPES[name], int(time.time()) - days_ago * 90_000
    retape.folder = folder
    for file, text in recipe.files.items():
        retape.write(home / file, text)
    for file, text in PROJECT.items():
        os.utime(retape.write(f"project/{file}", text), (when, when))
    retape.write("agent.sh", f"rm -rf work && cp -Rp project work && cd work && exec {recipe.command}\n")
    path = f"{recipe.program.parent}{os.pathsep}{os.environ['PATH']}"
    retape.env |= recipe.env | {"HOME": str(home), "PATH": path, "PYTHONDONTWRITEBYTECODE": "1"}
    env = retape.env | {"GIT_AUTHOR_DATE": f"@{when} +0000", "GIT_COMMITTER_DATE": f"@{when} +0000"}
    git = ["git", "-c", "user.name=Ada", "-c", "user.email=ada@example.org"]
    for arguments in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Add calc"]):
        subprocess.run([*git, *arguments], cwd=folder / "project", env=env, check=True, capture_output=True)


def backdated(cassette):
    """As if it had been recorded 40 days ago."""
    today = datetime.now(UTC)
    then = today - timedelta(days=40)
    for day, other in ((today, then), (today - timedelta(hours=1), then - timedelta(hours=1))):
        for spelling in ("{0:%Y-%m-%d}", "{0:%A, %B} {0.day}, {0.year}"):
            cassette = cassette.replace(spelling.format(day), spelling.format(other))
    return cassette


@pytest.mark.parametrize("name", RECIPES)
def test_an_agent_replays_on_another_day_in_another_folder_and_misses_on_another_task(retape, upstream, tmp_path, name):
    if not RECIPES[name].program.exists():
        pytest.skip(f"needs {name}, which `make compat` installs")
    first, second = tmp_path / "ada" / "src" / "calc", tmp_path / "builds" / "job-1" / "checkout"
    model = upstream(scripted.model(scripted.script(name, first / "work")))
    retape.env["TZ"] = "UTC"

    set_up(retape, name, tmp_path / "ada", first, days_ago=3)
    recorded = retape.ok("record", "-u", f"{RECIPES[name].upstream}={model.url}", *COMMAND, TASK, env=KEYS)
    assert (first / "work" / "calc.py").read_text() == scripted.FIXED
    exchanges, cassette = len(model.received), (first / "cassettes" / "default.yaml").read_text()
    assert f" {exchanges} recorded, 0 live" in recorded.stderr and exchanges > 1

    print(retape.ok("calibrate", "--write", *COMMAND, TASK).stderr, (first / "retape.yaml").read_text())
    assert (first / "cassettes" / "default.yaml").read_text() == cassette

    set_up(retape, name, tmp_path / "runner", second, days_ago=1)
    retape.write("cassettes/default.yaml", backdated(cassette))
    shutil.copy(first / "retape.yaml", second)
    shutil.rmtree(first)
    replayed = retape.ok("replay", *COMMAND, TASK)
    assert f"retape: {exchanges} replayed, 0 recorded, 0 live, 0 missed, 0 faults, 0 unused" in replayed.stderr
    assert (second / "work" / "calc.py").read_text() == scripted.FIXED
    assert not first.exists()

    changed = retape.run("replay", *COMMAND, TASK.replace("pass", "fail"))
    assert changed.returncode == 3 and re.search(r"\[-pass-\]\{\+fail\+\}", changed.stderr), changed.stderr
    assert len(model.received) == exchanges
