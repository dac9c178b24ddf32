"""Real Inspect tasks, whose samples run side by side in one process."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.cli import TOKEN
from tests.support.servers import chat_completion

pytestmark = pytest.mark.compat
PYTHON = Path(os.environ.get("RETAPE_VENVS", ".venv"), "harness-inspect", "bin", "python").absolute()
ITEMS = ["jam", "rye", "tea"]
PASSED = {"includes": "C", "counted": True}
MOCKS = """
mocks:
  - {when: {kind: llm, tool_result_contains: plenty}, reply: {text: plenty of tea}}
  - {when: {kind: llm}, reply: {tool: stock, arguments: {item: tea}}}
  - {when: {tool: stock}, reply: {text: plenty}}
"""


def clerk(handler):
    last = handler.got.json["messages"][-1]
    if last["role"] == "tool":
        return handler.reply(chat_completion(f"We have {last['content']}"))
    if "GRADE" in last["content"]:
        return handler.reply(chat_completion("GRADE: C"))
    function = {"name": "stock", "arguments": json.dumps({"item": last["content"].split()[-1]})}
    return handler.reply(chat_completion(None, [{"id": "call_1", "type": "function", "function": function}]))


@pytest.fixture
def model(retape, upstream):
    server = upstream(clerk)
    retape.env |= {"OPENAI_BASE_URL": f"{server.url}/v1"}
    return server


@pytest.fixture(scope="module")
def warm(tmp_path_factory):
    command, home = [PYTHON, Path(__file__).with_name("inspect_warm.py")], tmp_path_factory.mktemp("home")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=home, env={"HOME": str(home)}, **pipes) as process:
        yield process


@pytest.fixture
def evaluate(retape, warm):
    retape.env |= dict.fromkeys(
        ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY", "LOCAL_API_KEY"], "a-made-up-key"
    )

    def run(env=None, **given):
        (retape.folder / "tool-ran").unlink(missing_ok=True)
        print(json.dumps([str(retape.folder), retape.env | (env or {}), given]), file=warm.stdin, flush=True)
        assert warm.stdout.readline() == "0\n", (retape.folder / "output.txt").read_text()
        return sorted(
            retape.trace("result.json")["samples"], key=lambda each: (each["task"], each["id"], each["epoch"])
        )

    return run


def assert_passed(samples, count, scores=PASSED):
    assert [(each["error"], each["scores"]) for each in samples] == [(None, scores)] * count


def test_samples_that_run_together_are_recorded_apart_and_replay_with_no_model_or_tool(retape, model, evaluate):
    task = {"together": 3, "scorers": ["includes", "counted", "graded"], "retape": {"trace": "traces/{id}.json"}}
    scores = PASSED | {"model_graded_qa": "C"}
    assert_passed(evaluate(env={"RETAPE_MODE": "record"}, **task), 3, scores)
    model.stop()
    samples = evaluate(**task | {"together": 6}, eval={"epochs": 2})

    assert_passed(samples, 6, scores)
    assert not (retape.folder / "tool-ran").exists()
    assert [(each["retape"]["seed"], each["retape"]["counts"]["replayed"]) for each in samples] == [(0, 4), (1, 4)] * 3
    assert all(each["events"] == [each["retape"]] for each in samples)
    assert [each["warnings"] for each in samples] == [[]] * 6
    assert len({each["uuid"] for each in samples}) == 6
    for item in ITEMS:
        for file in (f"cassettes/shop/{item}.yaml", f"traces/{item}.json"):
            text = (retape.folder / file).read_text()
            assert [each for each in ITEMS if f"of {each}" in text] == [item]
    assert not retape.files_holding("a-made-up-key")


def test_epochs_record_into_one_cassette_and_a_new_recording_replaces_it(retape, model, evaluate):
    for ask in ("Count", "Tally"):
        assert_passed(evaluate(ask=ask, solver="react", retape={"mode": "record"}, eval={"epochs": 3}), 9)
    assert len(model.received) == 2 * 3 * 2
    assert "Count tea" not in (retape.folder / "cassettes/shop/tea.yaml").read_text()


@pytest.mark.parametrize(
    "how", [{}, {"eval": {"score_on_error": True}, "solver": "plain"}, {"scorers": []}, {"retape": {"on_miss": "stop"}}]
)
def test_a_miss_is_an_error_even_if_the_solver_hides_it(model, evaluate, how):
    evaluate(items=["tea"], retape={"mode": "record"})
    asked = len(model.received)
    missed, unrecorded = evaluate(**{"items": ["tea", "yam"], "ask": "Tally", "solver": "guess", "retape": {}} | how)
    assert (missed["scores"], unrecorded["scores"], len(model.received)) == ({}, {}, asked)
    assert missed["error"]
    assert "Tally" in missed["retape"]["misses"][0]["message"]
    assert "yam.yaml" in unrecorded["error"]


def test_on_miss_fail_scores_a_lucky_guess_as_wrong(model, evaluate):
    evaluate(items=["tea"], retape={"mode": "record"})
    (sample,) = evaluate(items=["tea"], ask="Tally", solver="guess", retape={"on_miss": "fail"})
    assert (sample["error"], sample["scores"]) == (None, {"includes": "I", "counted": False})


def test_each_epoch_meets_the_faults_of_its_seed(model, evaluate):
    faults = {"rules": [{"fault": "tool_error", "when": {"tool": "stock"}, "rate": 0.5}]}

    def outcomes(mode, seed, epochs):
        samples = evaluate(
            items=["tea"], retape={"mode": mode, "faults": faults, "seed": seed}, eval={"epochs": epochs}
        )
        return [(each["retape"]["counts"]["faults"], each["scores"]["includes"]) for each in samples]

    recorded = outcomes("auto", 0, 8)
    model.stop()
    assert set(recorded) == {(0, "C"), (1, "I")}
    assert outcomes("replay", 3, 5) == recorded[3:]


def test_findings_are_in_the_log_and_fail_on_fails_the_sample(model, evaluate):
    task = {"items": ["tea"], "scorers": ["includes"]}
    evaluate(**task, retape={"mode": "record"})
    evaluate(**task, ask="Tally", retape={"mode": "auto"})
    (sample,) = evaluate(**task, retape={"fail_on": "unused"})
    assert [each["kind"] for each in sample["retape"]["findings"]] == ["unused"]
    assert sample["scores"] == {"includes": "I"}


def test_a_world_answers_tools_that_this_sample_never_recorded(retape, model, upstream, evaluate):
    shop = upstream(lambda h: h.reply({"id": (id := h.got.target.split("/")[-1]), "note": f"plenty of {id}"}))
    task = {"http": True, "together": 3}
    options = {"in_process": False, "upstreams": {"shop": shop.url}}
    assert_passed(evaluate(**task, retape=options | {"mode": "record"}), 3)
    shop.stop()
    retape.ok("world", "learn", "cassettes", "-o", "world.yaml")
    samples = evaluate(
        **task, retape=options | {"cassette": "new/{id}.yaml", "world": "world.yaml", "mode": "openai=auto"}
    )
    assert_passed(samples, 3)
    assert [each["retape"]["counts"]["simulated"] for each in samples] == [1, 1, 1]


def test_runs_may_be_on_a_server(retape, model, evaluate):
    with retape.serve("--mode", "auto") as server:
        options = {"server": server.url, "token": TOKEN}
        assert_passed(evaluate(together=3, retape=options | {"mode": "record"}), 3)
        model.stop()
        samples = evaluate(together=3, retape=options | {"mode": "replay"})
    assert_passed(samples, 3)
    assert [each["retape"]["counts"]["replayed"] for each in samples] == [3, 3, 3]
    assert TOKEN not in retape.trace("result.json")["log"]


@pytest.mark.parametrize("name", ["anthropic/claude-sonnet-4-5", "google/gemini-2.5-flash", "openai-api/local/m"])
def test_other_providers_reach_the_run(retape, upstream, evaluate, name):
    real = upstream()
    retape.env |= dict.fromkeys(["LOCAL_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_BASE_URL"], real.url)
    retape.write("retape.yaml", MOCKS)
    (sample,) = evaluate(items=["tea"], scorers=["includes"], retape={}, eval={"model": name})
    assert_passed([sample], 1, {"includes": "C"})
    assert (sample["retape"]["counts"]["mocked"], real.received) == (3, [])


def test_a_model_that_cannot_be_led_to_the_run_is_not_called(retape, evaluate):
    (sample,) = evaluate(items=["tea"], solver="guess", retape={"mode": "record"}, eval={"model": "unroutable/m"})
    assert "would be called for real" in sample["error"]
    assert (sample["scores"], (retape.folder / "model-ran").exists()) == ({}, False)


def test_a_task_without_retape_is_left_alone_even_beside_one_with_it(retape, model, evaluate):
    evaluate(retape={"mode": "record"})
    samples = evaluate(plain=True, together=6, retape={})
    assert_passed(samples, 6)
    assert [each["retape"] is None for each in samples] == [True] * 3 + [False] * 3
    assert (len(model.received), sorted((retape.folder / "tool-ran").read_text().split())) == (12, ITEMS)


def test_installing_retape_patches_and_prints_nothing(retape):
    code = """
import sys
from inspect_ai import Task, eval
from inspect_ai._util.entrypoints import ensure_entry_points
from inspect_ai.model import Model
ensure_entry_points()
assert eval(Task(), model="none", display="none")
assert "retape.harnesses.inspect_ai" in sys.modules
assert "retape.api" not in sys.modules and "api" not in vars(Model)
"""
    done = subprocess.run([PYTHON, "-c", code], cwd=retape.folder, env=retape.env, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
