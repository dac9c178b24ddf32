"""What a release stored opens, whole, in every later one. The files beside this are never regenerated."""

import shutil
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
AGENT = ["--", sys.executable, HERE / "agent.py"]


@pytest.mark.parametrize("release", sorted(folder.name for folder in HERE.glob("format-*")))
def test_a_released_cassette_trace_and_result_still_open(retape, release):
    shutil.copytree(HERE / release, retape.folder, dirs_exist_ok=True)
    replayed = retape.ok("replay", "-c", "cassette.yaml", "--trace", "today.json", *AGENT)
    assert replayed.stdout == (retape.folder / "output.txt").read_text()
    assert retape.ok("diff", "trace.json", "today.json").stdout == "No difference in 5 steps.\n"
    retape.ok("check", "cassette.yaml")
    retape.ok("view", "results.json", "-o", "results.html")
    gated = retape.ok("test", "scenario.yaml", "--baseline", "results.json", *AGENT)
    assert "success changed by +0.0 points over 1 scenario," in gated.stdout


@pytest.mark.parametrize("timing", ["r0", "r3"])
def test_a_released_recording_of_parallel_writes_replays_whatever_the_timing(retape, timing):
    shutil.copytree(HERE / "parallel", retape.folder, dirs_exist_ok=True)
    replayed = retape.ok("replay", "-c", "cassette.yaml", "--", sys.executable, HERE / "parallel_agent.py", timing)
    assert replayed.stdout == (retape.folder / "output.txt").read_text()
