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
        for step in today[name]["steps"]:
            step.pop("diff", None)  # a field that traces have gained since
        assert json.dumps(today[name], indent=1) == json.dumps(trace, indent=1), name


def test_a_matching_rule_added_later_changes_neither_faults_nor_mocked_data(retape):
    retape.write("retape.yaml", 'mocks: [{when: {upstream: api}, reply: {text: "{{ fake.random_int(10, 99) }}"}}]')
    retape.write("faults.yaml", "rules: [{fault: error, status: 503, rate: 0.5}]")
    with retape.serve("--faults", "faults.yaml", "--seed", 3) as server:
        replies = [server.send(f'/api/{n}?where={{"b":1,"a":2}}', headers={"Accept": "text/csv"}) for n in range(10)]
    released = [83, 51, 503, 503, 48, 503, 503, 503, 67, 58]
    assert [int(reply.body) if reply.status == 200 else reply.status for reply in replies] == released
