"""New dialects and corrected pins change nothing for what the first release recorded, or for its seeds."""

import shutil
import sys
from pathlib import Path

import pytest

from tests.released.dialects_agent import UPSTREAMS

HERE = Path(__file__).parent
AGENT = ["--faults", "faults.yaml", "--seed", "3", "--", sys.executable, HERE / "dialects_agent.py"]


def answer(handler):
    handler.reply({"asked": handler.path.rpartition("/")[2]})


@pytest.fixture
def released(retape):
    shutil.copytree(HERE / "dialects", retape.folder, dirs_exist_ok=True)
    return lambda name: (retape.folder / f"{name}.txt").read_text()


@pytest.mark.parametrize("mode", ["replay", "auto"])
@pytest.mark.parametrize("name", ["plain", "pinned"])
def test_a_released_cassette_replays_with_its_faults(retape, released, upstream, name, mode):
    service = upstream(answer)
    options = ["--mode", mode, "--config", f"{name}.config.yaml", *(f"-u{each}={service.url}" for each in UPSTREAMS)]
    replayed = retape.ok("replay", "-c", f"{name}.yaml", *options, *AGENT)
    assert (replayed.stdout, service.received) == (released(name), [])
    told = "pin.seed was left out for command-a: an earlier release recorded its requests without it."
    assert (told in replayed.stderr) == (name == "pinned")


def test_a_seed_strikes_the_same_requests_in_a_new_recording(retape, released, upstream):
    service = upstream(answer)
    assert retape.ok("record", *(f"-u{each}={service.url}" for each in UPSTREAMS), *AGENT).stdout == released("plain")
