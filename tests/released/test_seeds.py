"""What a seed yields is a promise. The traces in `seeds/` were made by a release, and are never regenerated."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from tests.released import seeded_agent

STORED = Path(__file__).with_name("seeds")


@pytest.mark.parametrize("mode", ["replay", "record"])
def test_each_built_in_profile_gives_the_released_trace_under_five_seeds(retape, upstream, mode):
    shutil.copy(STORED / "cassette.yaml", retape.folder)
    with seeded_agent.serving(retape, upstream(seeded_agent.services)) as server:
        today = seeded_agent.traces(server, mode)
    released = json.loads(gzip.decompress((STORED / f"{mode}.json.gz").read_bytes()))
    assert list(today) == list(released)
    for name, trace in released.items():
        assert json.dumps(today[name], indent=1) == json.dumps(trace, indent=1), name
