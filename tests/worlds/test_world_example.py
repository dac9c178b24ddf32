"""examples/world, run as its README says."""

import shutil
import subprocess
import sys

from tests import ROOT

HASTY_FAILS = {
    "price-teapot",
    "cheapest-kitchen",
    "cancel-all-two",
    "redirect-shipped",
    "buy-teapot",
    "buy-out-of-stock",
}


def test_a_world_from_one_agent_gives_another_the_verdicts_of_the_live_shop(retape):
    made = shutil.ignore_patterns(".*", "recorded", "world.yaml", "results.json")
    shutil.copytree(ROOT / "examples" / "world", retape.folder, dirs_exist_ok=True, ignore=made)
    demo = subprocess.run(
        [sys.executable, "demo.py"], cwd=retape.folder, env=retape.env, capture_output=True, text=True
    )
    assert demo.returncode == 0, demo.stdout + demo.stderr
    rows = [line.split() for line in demo.stdout.splitlines()[1:]]
    assert len(rows) == 23
    for id, thorough, live, offline in rows:
        assert thorough == "passed"
        assert live == offline == ("failed" if id in HASTY_FAILS else "passed"), id
