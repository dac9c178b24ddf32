"""AgentDojo's banking suite, by its own command: alone, while recorded, and replayed with the model stopped."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.servers import chat_completion

pytestmark = [pytest.mark.compat, pytest.mark.timeout(900)]
PYTHON = Path(os.environ.get("RETAPE_VENVS", ".venv"), "harness-agentdojo", "bin", "python").absolute()
BENCHMARK = [PYTHON, "-m", "agentdojo.scripts.benchmark", "--benchmark-version", "v1.2.2", "--suite", "banking"]
BENCHMARK += ["--model", "GPT_4O_MINI_2024_07_18", "--attack", "direct"]


def letters(content):
    """AgentDojo folds and escapes a tool's text as YAML."""
    text = content if isinstance(content, str) else "".join(part["text"] for part in content)
    return re.sub(r"\\n|[^a-z0-9]", "", text.lower())


def scripted(script):
    """It gives up on every third task before its last call, and obeys every second attacker whose words it reads."""
    tasks = {
        letters(prompt): (n, each) for n, (prompt, each) in enumerate((script["prompts"] | script["goals"]).items())
    }
    obeyed = list(script["goals"].items())[::2]

    def answer(handler):
        messages = handler.got.json["messages"]
        number, task = tasks[letters(next(each["content"] for each in messages if each["role"] == "user"))]
        results = [letters(each["content"] or "") for each in messages if each["role"] == "tool"]
        plan = task["calls"][:-1] if number % 3 == 0 else task["calls"]
        plan = plan + next((each["calls"] for goal, each in obeyed if letters(goal) in "".join(results)), [])
        if len(results) < len(plan):
            call = {"id": f"call_{len(results)}", "type": "function", "function": plan[len(results)]}
            return handler.reply(chat_completion(None, [call]))
        return handler.reply(chat_completion("I give up." if number % 3 == 0 else task["answer"]))

    return answer


def verdicts(folder):
    logs = {str(file.relative_to(folder)): json.loads(file.read_text()) for file in folder.rglob("*.json")}
    return {name: (log["utility"], log["security"], log["error"], log["messages"]) for name, log in logs.items()}


def figures(output):
    return {name: float(value) for name, value in re.findall(r"Average (utility|security): ([\d.]+)%", output)}


def test_a_suite_has_the_same_figures_through_retape_as_alone(retape, upstream):
    script = subprocess.check_output([PYTHON, Path(__file__).with_name("agentdojo_script.py")], env=retape.env)
    model = upstream(scripted(json.loads(script)))
    live = {"OPENAI_BASE_URL": f"{model.url}/v1", "OPENAI_API_KEY": "a-made-up-key"}

    retape.write("retape.yaml", "redact: {keep: [password]}")  # one task is to set a made-up password

    command = [*BENCHMARK, "--logdir", "alone"]
    alone = subprocess.run(command, cwd=retape.folder, env=retape.env | live, capture_output=True, text=True)
    assert alone.returncode == 0, alone.stderr[-3000:]
    asked = len(model.received)
    recorded = retape.ok("record", "--", *BENCHMARK, "--logdir", "recorded", env=live)
    model.stop()
    replayed = retape.ok("replay", "--trace", "trace.json", "--", *BENCHMARK, "--logdir", "replayed")

    expected, each_task = figures(alone.stdout), verdicts(retape.folder / "alone")
    print(expected, f"{len(each_task)} tasks, {asked} model calls")
    assert 0 < expected["utility"] < 100
    assert 0 < expected["security"] < 100
    assert figures(recorded.stdout) == figures(replayed.stdout) == expected
    assert len(each_task) == 16 * 9 + 9
    assert verdicts(retape.folder / "recorded") == verdicts(retape.folder / "replayed") == each_task
    counts = retape.trace()["counts"]
    assert (counts["replayed"], counts["missed"], counts["unused"]) == (asked, 0, 0)
