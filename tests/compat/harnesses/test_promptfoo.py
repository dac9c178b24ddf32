"""The real promptfoo, on examples/promptfoo."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.servers import chat_completion

HERE = Path(__file__).parent
PROMPTFOO = HERE / "node_modules" / ".bin" / "promptfoo"
pytestmark = [pytest.mark.compat, pytest.mark.skipif(not PROMPTFOO.exists(), reason="needs Node")]
QUIET = ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")


@pytest.fixture
def evaluate(retape):
    shutil.copytree(HERE.parents[2] / "examples" / "promptfoo", retape.folder, dirs_exist_ok=True)
    retape.write("retape.mjs", subprocess.check_output([sys.executable, "-m", "retape.harnesses.promptfoo"]))
    retape.env |= {f"PROMPTFOO_DISABLE_{each}": "1" for each in QUIET}
    retape.env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{retape.env['PATH']}"

    def run(*arguments, **env):
        (retape.folder / "out.json").unlink(missing_ok=True)
        command = [PROMPTFOO, "eval", "--output", "out.json", *arguments]
        done = subprocess.run(command, cwd=retape.folder, env=retape.env | env, capture_output=True, text=True)
        assert (retape.folder / "out.json").exists(), done.stdout + done.stderr
        results = retape.trace("out.json")["results"]
        stats = results["stats"]
        return (done.returncode, stats["successes"], stats["failures"], stats["errors"]), results["results"]

    return run


def edit(retape, name, old, new):
    text = (retape.folder / name).read_text()
    assert old in text
    retape.write(name, text.replace(old, new))


def test_each_case_and_repeat_of_the_example_has_its_own_run(evaluate):
    totals, results = evaluate("--repeat", "2")
    assert totals == (0, 4, 0, 0), results
    runs = [each["response"]["metadata"]["retape"] for each in results]
    assert sorted((run["seed"], run["counts"]["mocked"]) for run in runs) == [(0, 2), (0, 2), (1, 2), (1, 2)]
    assert len({run["cassette"] for run in runs}) == 2


@pytest.mark.parametrize("options", [[], ["--on-miss", "answer"]])
def test_a_miss_is_an_error_though_the_answer_would_pass_and_did_before(retape, evaluate, options):
    edit(retape, "promptfooconfig.yaml", "agent.py]", f"agent.py]\n      options: {json.dumps(options)}")
    assert evaluate()[0] == (0, 2, 0, 0)
    edit(retape, "retape.yaml", "/orders/1001", "/orders/1003")
    totals, results = evaluate()
    assert totals == (100, 1, 0, 1)
    assert "/orders/1001" in next(each["error"] for each in results if not each["success"])


def test_cases_are_recorded_and_then_replay_with_the_services_stopped(retape, upstream, evaluate):
    model = upstream(lambda h: h.reply(chat_completion(h.got.json["messages"][0]["content"])))
    shop = upstream(lambda h: h.reply({"status": "shipped" if h.got.target.endswith("1") else "packed"}))
    retape.write("retape.yaml", json.dumps({"upstreams": {"openai": model.url, "shop": shop.url}}))
    totals, results = evaluate("--repeat", "2", RETAPE_MODE="record", OPENAI_API_KEY="a-made-up-key")
    assert (totals, len(model.received)) == ((0, 4, 0, 0), 2), results
    model.stop()
    shop.stop()
    assert evaluate()[0] == (0, 2, 0, 0)

    edit(retape, "promptfooconfig.yaml", "Where is", "Find")
    totals, results = evaluate()
    assert totals == (100, 0, 0, 2)
    assert "Where is" in results[0]["error"]


def test_a_bad_config_or_a_broken_agent_is_an_error_that_names_the_cause(retape, evaluate):
    causes = {
        "no key `comand`": {"comand": ["true"]},
        "must be a list": {"command": "python agent.py"},
        "no program `no-such-retape`": {"command": ["true"], "retape": ["no-such-retape"]},
        "flakey": {"command": ["true"], "options": ["--faults", "flakey"]},
        "status 7": {"command": ["sh", "-c", "python agent.py; exit 7"]},
        "no answer in": {"command": ["sleep", "100"], "timeout": 1},
    }
    providers = [
        {"id": "file://retape.mjs", "label": f"p{n}", "config": each} for n, each in enumerate(causes.values())
    ]
    retape.write(
        "promptfooconfig.yaml", json.dumps({"prompts": ["order 1001"], "providers": providers, "tests": [{"vars": {}}]})
    )
    totals, results = evaluate()
    assert totals == (100, 0, 0, len(causes))
    errors = {each["provider"]["label"]: each["error"] for each in results}
    for n, cause in enumerate(causes):
        assert cause in errors[f"p{n}"]
