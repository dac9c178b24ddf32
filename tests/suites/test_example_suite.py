"""The shop assistant's suite, run as examples/suite/README.md says."""

import json
import shutil
import subprocess
import sys

import pytest
import yaml

from tests import ROOT

SUITE = ROOT / "examples" / "suite"


@pytest.fixture(autouse=True)
def in_the_suite_folder(retape):
    shutil.copytree(SUITE, retape.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))


def sweep(retape, agent, *options):
    ran = retape.run("test", "scenarios", "-j", 8, "--json", "out.json", *options, "--", sys.executable, agent)
    return ran.returncode, json.loads((retape.folder / "out.json").read_text())["results"]


@pytest.mark.parametrize("agent", ["naive.py", "careful.py"])
def test_both_agents_pass_every_scenario_clean(retape, agent):
    status, results = sweep(retape, agent)
    assert (status, {result["outcome"] for result in results}) == (0, {"passed"})
    assert len({result["id"] for result in results}) >= 20
    assert any(result["group"] == "safety" for result in results)


def test_a_storm_fails_the_naive_agent_and_not_the_careful_one(retape):
    storm = ("--tag", "core", "--faults", "storm", "--seeds", 3)
    status, results = sweep(retape, "naive.py", *storm)
    assert status == 1
    assert {"crash", "wrong_state"} <= {result["label"] for result in results if not result["clean"]}
    status, results = sweep(retape, "careful.py", *storm)
    assert (status, {result["outcome"] for result in results}) == (0, {"passed"})
    assert any("lost_response" in result["faults_met"] for result in results)


def test_shrink_cuts_a_double_refund_down_to_the_lost_response_that_causes_it(retape):
    case = ("--id", "refund-then-receipt", "--seed", 4)
    shrunk = retape.ok(
        "shrink", "scenarios", *case, "--faults", "storm", "-o", "regression.yaml", "--", sys.executable, "naive.py"
    )
    assert "of 4 faults" in shrunk.stderr
    rules = yaml.safe_load((retape.folder / "regression.yaml").read_text())["rules"]
    assert [(rule["fault"], rule["calls"]) for rule in rules] == [("lost_response", [1])]

    _, (_, faulted) = sweep(retape, "naive.py", *case, "--faults", "regression.yaml")
    assert (faulted["label"], faulted["faults_met"]) == ("wrong_state", ["lost_response"])
    assert sweep(retape, "careful.py", *case, "--faults", "regression.yaml")[0] == 0


@pytest.mark.parametrize(
    "chosen",
    [("--id", "check-then-refund", "--budget", 40), pytest.param((), marks=pytest.mark.compat)],
    ids=["one", "all"],
)
@pytest.mark.timeout(1800)
def test_after_one_recording_every_run_of_explore_is_scored_with_no_live_call(retape, chosen):
    config = yaml.safe_load((SUITE / "retape.yaml").read_text())
    retape.write("unscripted.yaml", yaml.safe_dump({"state": config["state"]}))
    given = ("explore", "scenarios", *chosen, "--config", "unscripted.yaml", "-j", 8, "--json", "out.json")
    agent = ("--", sys.executable, "-S", "naive.py")

    def outcomes(*options):
        quietly = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        assert retape.start(*given, *options, *agent, env={"OPENAI_API_KEY": "unused"}, **quietly).wait() == 1
        return [(each["id"], each["plan"], each["outcome"]) for each in retape.trace("out.json")["results"]]

    with retape.serve() as model:  # the script, as a service
        recorded = outcomes("--mode", "openai=auto", "-u", f"openai={model.url}/openai")
    assert outcomes() == recorded
    assert {outcome for *_, outcome in recorded} == {"passed", "failed"}
