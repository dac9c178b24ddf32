"""`--in-process` with each framework that has a script in agents/. agents/harness.py describes the scripts."""

import json
import os
import re
import subprocess
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import groupby
from pathlib import Path

import pytest

from tests.compat.function_tools import scripted

pytestmark = [pytest.mark.compat, pytest.mark.timeout(900)]
HERE = Path(__file__).parent
FRAMEWORKS = sorted(file.stem.removeprefix("with_") for file in HERE.glob("agents/with_*.py"))
ENV = {
    "OPENAI_API_KEY": "test",
    "OTEL_SDK_DISABLED": "true",
    "DO_NOT_TRACK": "1",
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "AGNO_TELEMETRY": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}
TOOL_ERROR = {"rules": [{"fault": "tool_error", "text": "out of order", "when": {"upstream": "functions"}}]}
WRONG_VALUE = {"rules": [{"fault": "wrong_value", "field": "$.number", "when": {"tool": "send_email"}}]}
LIVE_MODEL = {"openai": "live"}


@dataclass
class Played:
    answer: str
    ran: list  # the tools whose bodies ran, sorted
    requests: list  # those that reached the model
    trace: dict

    @property
    def heard(self):
        return "\n".join(scripted.texts(self.requests))

    @property
    def announced(self):
        found = re.search(r"these tools ran for real: (.*?)\.(\s|$)", "\n".join(scripted.texts(self.trace)))
        return sorted(re.findall(r"[\w-]+", found[1])) if found else []


class Agent:
    """A framework's script, in a warm process, with a model and an API."""

    def __init__(self, command, process, retape, upstream):
        self.command, self._process, self._retape = command, process, retape
        self.model = scripted.Model()
        self.api = upstream(scripted.api)
        self.upstreams = [f"-uopenai={upstream(self.model).url}", f"-uapi={self.api.url}"]
        self.cases = self._read()

    def _read(self):
        line = self._process.stdout.readline()
        assert line, "the agent exited; see its stderr"
        return json.loads(line)

    def take_ran(self):
        log = self._retape.folder / "ran.log"
        names = sorted(log.read_text().split()) if log.exists() else []
        log.unlink(missing_ok=True)
        return names

    def play(self, server, case, **options):
        run = server.open(**options)
        task = {"case": case, "folder": str(self._retape.folder), "env": run["env"]}
        print(json.dumps(task), file=self._process.stdin, flush=True)
        report = self._read()
        played = Played(report.get("answer"), self.take_ran(), self.model.take_requests(), server.close(run))
        if refusals := [step["refusal"] for step in played.trace["steps"] if step["refusal"]]:
            pytest.fail(f"with {options}: {refusals[0]}")
        if "error" in report:
            pytest.fail(f"with {options}: {report['error']}")
        return played


@pytest.fixture(params=FRAMEWORKS)
def agent(request, retape, upstream):
    pins = request.param if (HERE / "requirements" / f"{request.param}.txt").exists() else "shared"
    python = Path(os.environ.get("RETAPE_VENVS", ""), f"agents-{pins}", "bin", "python")
    if not python.exists():
        pytest.skip("needs the frameworks, which `make compat` installs")
    command = [python, HERE / "agents" / f"with_{request.param}.py"]
    retape.env |= ENV
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=retape.folder, env=retape.env, **pipes) as process:
        yield Agent(command, process, retape, upstream)
        process.kill()


def weeks_earlier(cassette, weeks):
    """The cassette as it would be had it been recorded that much earlier."""
    return re.sub(r"\d{4}-\d\d-\d\d", lambda day: str(date.fromisoformat(day[0]) - timedelta(weeks=weeks)), cassette)


def test_an_agent_records_once_replays_anywhere_on_any_day_and_meets_faults(agent, retape):
    recorded = retape.ok("record", "--in-process", *agent.upstreams, "--", *agent.command, "errand")
    assert agent.take_ran() == ["send_email"]
    heard = "\n".join(scripted.texts(agent.model.take_requests()))
    number = re.search(r"number\W+(\d+)", heard)[1]
    assert re.search(r"Today is \w+ \d{4}-", heard) and re.search(r"id\W+[0-9a-f-]{36}", heard)

    cassette = retape.cassette.read_text()
    retape.folder /= "elsewhere"
    retape.write("cassettes/default.yaml", weeks_earlier(cassette, 60))
    replayed = retape.ok("replay", "--", *agent.command, "errand")
    assert "All done." in recorded.stdout and "All done." in replayed.stdout
    assert (agent.take_ran(), agent.model.take_requests()) == ([], [])

    with retape.serve(*agent.upstreams) as server:
        for weeks in range(1, 58, 3):
            retape.write(f"{weeks}.yaml", weeks_earlier(cassette, weeks))
            played = agent.play(server, "errand", cassette=f"{weeks}.yaml")
            assert ("All done." in played.answer, played.ran, played.requests) == (True, [], [])
            assert [name for name, count in played.trace["counts"].items() if count] == ["replayed"]

        failed = agent.play(server, "errand", mode=LIVE_MODEL, faults=TOOL_ERROR)
        assert "out of order" in failed.heard and number not in failed.heard
        misled = agent.play(server, "errand", mode=LIVE_MODEL, faults=WRONG_VALUE)
        assert re.search(r"number\W+(\d+)", misled.heard)[1] != number
        assert failed.ran == misled.ran == [] and "All done." in failed.answer and "All done." in misled.answer


def test_every_kind_of_tool_tells_the_model_the_same_in_replay(agent, retape, subtests):
    wanted = os.environ.get("CASES")  # to try only some, as in CASES=errand,streams
    for case in wanted.split(",") if wanted else agent.cases:
        with subtests.test(case):
            retape.write("retape.yaml", agent.cases[case]["config"] or "")
            with retape.serve(*agent.upstreams) as server:
                check(agent, server, case, **agent.cases[case])


def in_order(request):
    """Some frameworks list the results of parallel tools as they finish.

    The prompt's time of day is left out: a live model may take longer than it did, and the clock then shows that.
    """
    request = json.loads(re.sub(r"(and it is [\d-]+)T[\d:.]+", r"\1", json.dumps(request)))
    groups = groupby(request.get("messages", ()), lambda message: message["role"] == "tool")
    return {**request, "messages": [sorted(group, key=json.dumps) if tools else list(group) for tools, group in groups]}


def check(agent, server, case, runs, again, hears, announced, asks, config, fails, exact):
    cassette = f"{case}.yaml"
    recorded = agent.play(server, case, cassette=cassette, mode="record", in_process=True)
    assert recorded.ran == sorted(runs)
    assert [text for text in hears if text not in recorded.heard] == [], recorded.heard
    assert "api" not in {step["upstream"] for step in recorded.trace["steps"]}
    asked = [[step["tool"], step["request"]["body"]] for step in recorded.trace["steps"] if step["tool"]]
    assert [each for each in asks if each not in asked] == [], asked
    fetched = len(agent.api.received)

    replayed = agent.play(server, case, cassette=cassette)
    assert (replayed.answer, replayed.ran, replayed.requests) == (recorded.answer, sorted(again), [])
    assert replayed.announced == sorted(announced)

    # A hit forgives some differences, so the requests themselves are compared.
    asked_again = agent.play(server, case, cassette=cassette, mode=LIVE_MODEL)
    new = [each for each in map(in_order, asked_again.requests) if each not in map(in_order, recorded.requests)]
    assert new == [] or not exact
    assert len(asked_again.requests) == sum(step["upstream"] == "openai" for step in recorded.trace["steps"])

    if fails:
        failed = agent.play(server, case, cassette=cassette, mode=LIVE_MODEL, faults=TOOL_ERROR)
        assert "out of order" in failed.heard
        assert set(failed.ran) <= set(again)
    assert len(agent.api.received) == fetched
