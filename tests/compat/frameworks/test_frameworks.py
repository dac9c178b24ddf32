"""Agents on real frameworks, with a date in the prompt, a fresh UUID in a tool's result and two parallel tools."""

import json
import re
import subprocess
import sys
from datetime import date, timedelta
from importlib.util import find_spec
from pathlib import Path

import pytest

from retape import Run
from tests import node
from tests.compat.frameworks import scripted

pytestmark = pytest.mark.compat
RECORDED_ON = date(2026, 12, 25)
# Every weekday and every month, days of one digit and of two, and three years.
REPLAYED_ON = [RECORDED_ON + timedelta(days=1 + 23 * n) for n in range(20)]
TOOL_ORDERS = [["forecast", "reserve"], ["reserve", "forecast"]]
PYTHON_AGENTS = {
    "openai-agents": ("agents", "with_openai_agents.py"),
    "pydantic-ai": ("pydantic_ai", "with_pydantic_ai.py"),
    "langgraph": ("langgraph", "with_langgraph.py"),
}


class Agent:
    """One warm process. agents/trip.py describes the lines in and out."""

    def __init__(self, process):
        self._process = process

    def ask(self, url, day, first="forecast", manner="brief"):
        instructions = f"You plan trips. Today is {day:%A, %B} {day.day}, {day.year}. Be {manner} and exact."
        task = {"url": url, "instructions": instructions, "question": "Get me to Oslo.", "first": first}
        print(json.dumps(task), file=self._process.stdin, flush=True)
        report = self._process.stdout.readline()
        assert report, "the agent exited; see its stderr"
        return json.loads(report)


def command_of(framework):
    if framework == "vercel-ai":
        return node.command("vercel_ai_agent.js")
    module, script = PYTHON_AGENTS[framework]
    if not find_spec(module):
        pytest.skip(f"needs {framework}, which `make compat` installs")
    return [sys.executable, Path(__file__).parent / "agents" / script]


@pytest.fixture(params=[*PYTHON_AGENTS, "vercel-ai"])
def agent(request, retape):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command_of(request.param), cwd=retape.folder, env=retape.env, **pipes) as process:
        yield Agent(process)
        process.kill()


def replay(ask, *arguments):
    """Call `ask(url, *arguments)` in a fresh run of this folder's cassette. Returns its result and the counts."""
    with Run() as run:
        result = ask(run.url, *arguments)
    return result, run.trace["counts"]


def answer(day, report):
    return f"It is sunny on {day}. Your reservation is {report['reservation']}."


# One test for both promises, because a second could land on another worker and import the framework again.
def test_an_agent_replays_on_other_days_with_the_suggested_config_and_misses_on_one_changed_word(
    agent, retape, upstream, monkeypatch
):
    model, travel = upstream(scripted.model), upstream(scripted.travel_api)
    with retape.record(model, "-u", f"travel={travel.url}", name="openai") as server:
        report = agent.ask(server.url, RECORDED_ON)
    assert report.get("answer") == answer(RECORDED_ON, report), report
    assert "4 recorded" in server.stderr

    # The date stops the first turn, so the UUID in the second shows only once that is fixed.
    for _ in ("date", "uuid"):
        with retape.serve() as server:
            agent.ask(server.url, REPLAYED_ON[0])
        suggested = re.search(r"in retape\.yaml.*:\n((?: *match:\n)(?:  .*\n)+)", server.stderr)
        assert suggested, server.stderr
        retape.write("retape.yaml", suggested[1])

    monkeypatch.chdir(retape.folder)
    monkeypatch.delenv("RETAPE_HOME", raising=False)
    for number, day in enumerate(REPLAYED_ON):
        order = TOOL_ORDERS[number % 2]
        report, counts = replay(agent.ask, day, order[0])
        assert report.get("answer") == answer(day, report), report
        assert report["finished"] == order
        # These days are made up, so only `date` covers them, and the model's answers are marked.
        assert {name: count for name, count in counts.items() if count} == {"replayed": 1, "simulated": 3}

    with retape.serve() as server:
        report = agent.ask(server.url, REPLAYED_ON[-1], manner="chatty")
    assert server.returncode == 3
    for told in (report["error"], server.stderr):
        assert re.findall(r"\[-(?!was-)(.*?)-\]\{\+(.*?)\+\}", told) == [("brief", "chatty")], told
        assert "volatile" not in told
    assert len(model.received) == len(travel.received) == 2
