"""The support agent and its evaluator, run as examples/README.md says."""

import shutil
import subprocess
import sys

import pytest

from tests import ROOT, node

EXAMPLES = ROOT / "examples"
AGENT = [sys.executable, "agent.py"]


@pytest.fixture(autouse=True)
def in_the_support_folder(retape):
    shutil.copytree(EXAMPLES / "support", retape.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))


@pytest.mark.parametrize(("flags", "ids", "findings"), [([], [4, 5], ["duplicate_write"]), (["--idempotent"], [4], [])])
def test_a_lost_response_leaves_a_duplicate_ticket_unless_the_write_is_idempotent(retape, flags, ids, findings):
    result = retape.ok("replay", "--faults", "lost-response.yaml", "--trace", "trace.json", "--", *AGENT, *flags)
    trace = retape.trace()
    assert result.stdout == f"I opened ticket {ids[-1]} for you.\n"
    assert trace["counts"]["faults"] == 1
    assert [ticket["id"] for ticket in trace["state"]["crm"]["/tickets"] if ticket["title"] == "Printer on fire"] == ids
    assert [finding["kind"] for finding in trace["findings"]] == findings


def test_the_evaluator_judges_an_agent_by_the_final_state_of_each_seed(retape):
    command = node.command(EXAMPLES / "evaluator" / "evaluate.mjs")

    def evaluate(seeds, *agent):
        env = retape.env | {"RETAPE_SERVER": server.url, "SEEDS": seeds}
        result = subprocess.run([*command, *agent], cwd=retape.folder, env=env, stdout=subprocess.PIPE, text=True)
        return result.returncode, result.stdout.splitlines()

    with retape.serve() as server:
        assert evaluate("0,2", *AGENT) == (
            1,
            ["seed 0: pass tickets=1 faults=0 exit=0 retape=0", "seed 2: FAIL tickets=2 faults=1 exit=0 retape=0"],
        )
        assert evaluate("2", *AGENT, "--idempotent") == (0, ["seed 2: pass tickets=1 faults=1 exit=0 retape=0"])
        only_says_so = "import os; assert 'RETAPE_TOKEN' not in os.environ; print('I opened ticket 4 for you.')"
        assert evaluate("0", sys.executable, "-c", only_says_so) == (
            1,
            ["seed 0: FAIL tickets=0 faults=0 exit=0 retape=0"],
        )
