"""Exports of real runs, under Harbor's own validator."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import conversations
from tests.support.cli import python, send

pytestmark = pytest.mark.compat
PYTHON = Path(os.environ.get("RETAPE_VENVS", ".venv"), "harness-harbor", "bin", "python").absolute()
VALIDATE = [PYTHON, "-m", "harbor.utils.trajectory_validator"]
MOCKS = """
mocks:
  - {when: {kind: llm, tool_result_contains: sunny}, reply: {text: It is sunny.}}
  - {when: {kind: llm, prompt_contains: Oslo}, reply: {tool: weather, arguments: {city: Oslo}}}
  - {when: {tool: weather}, reply: {text: sunny}}
  - {when: {upstream: api, path: /ok}, reply: {json: [1]}}
"""
AGENT = """
import openai, retape
@retape.tool
def weather(city): ...
client, history = openai.OpenAI(), [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Oslo?"}]
tools = [{"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}]
ask = lambda: client.chat.completions.create(model="m", messages=history, tools=tools).choices[0].message
history.append(message := ask())
history.append({"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": f"Sky: {weather('Oslo')}"})
ask()
"""
MCP_CLIENT = """
import json, subprocess, sys
server = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
def ask(id, method, **params):
    print(json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}), file=server.stdin, flush=True)
    while json.loads(server.stdout.readline()).get("id") != id: pass
ask(1, "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "c", "version": "1"})
print(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}), file=server.stdin, flush=True)
ask(2, "tools/call", name="stock", arguments={"item": "tea"})
server.stdin.close()
server.wait()
"""


@pytest.fixture(autouse=True)
def mocks(retape):
    retape.write("retape.yaml", MOCKS)


def is_valid(retape, name):
    done = subprocess.run([*VALIDATE, name], cwd=retape.folder, env=retape.env, capture_output=True, text=True)
    print(done.stdout, done.stderr)
    return done.returncode == 0


def exported(retape, source="trace.json"):
    retape.ok("export", source, "--format", "atif", "-o", "atif.json")
    assert is_valid(retape, "atif.json")
    trajectory = retape.trace("atif.json")
    if source == "trace.json":
        parts = [part for step in trajectory["steps"] for part in (step, *results(step))]
        named = [part["extra"]["retape"]["step"] for part in parts if "extra" in part]
        assert sorted(named) == list(range(len(retape.trace()["steps"])))
    return trajectory


def results(step):
    return step.get("observation", {}).get("results", [])


def said(trajectory):
    return [(step["source"], step["message"]) for step in trajectory["steps"]]


class Cohere(conversations.Chat):
    def __init__(self, url):
        self.url = url

    def send(self, history):
        send(f"{self.url}/cohere/v2/chat", json={"model": "m", "messages": history})


@pytest.mark.parametrize("dialect", [*conversations.DIALECTS, Cohere])
def test_a_tool_loop_is_the_same_trajectory_in_each_dialect(retape, dialect):
    with retape.serve("--trace", "trace.json") as server:
        client = dialect(server.url)
        client.send(question := client.user("Oslo?"))
        (call,) = server.control("GET", "/default").json["steps"][0]["llm"]["tool_calls"]
        client.send(question + client.turn((call["id"], "weather", {"city": "Oslo"}, "sunny")))
    trajectory = exported(retape)

    assert said(trajectory) == [("user", "Oslo?"), ("agent", ""), ("agent", "It is sunny.")]
    (call,), (result,) = trajectory["steps"][1]["tool_calls"], results(trajectory["steps"][1])
    assert (call["function_name"], call["arguments"]) == ("weather", {"city": "Oslo"})
    assert result["source_call_id"] == call["tool_call_id"]
    assert "sunny" in result["content"]
    tokens = sum(step["llm"]["input_tokens"] for step in retape.trace()["steps"])
    assert trajectory["final_metrics"]["total_prompt_tokens"] == tokens > 0


@pytest.mark.parametrize("dialect", conversations.DIALECTS)
def test_turns_from_before_the_run_are_copied_context(retape, dialect):
    with retape.serve("--trace", "trace.json") as server:
        client = dialect(server.url)
        turns = client.turn(("a", "weather", {"city": "Rome"}, "wet")) + client.turn(("b", "weather", {}, "sunny"))
        client.send(client.user("Rome?") + turns)
    steps = exported(retape)["steps"]
    assert [step.get("is_copied_context") for step in steps] == [True, True, True, None]
    assert "wet" in results(steps[1])[0]["content"]
    assert "sunny" in results(steps[2])[0]["content"]


def test_a_function_tool_is_one_call_and_a_retry_repeats_no_message(retape):
    retape.write("faults.yaml", "rules: [{fault: overloaded, when: {kind: llm}, attempts: 1}]")
    retape.ok("replay", "--in-process", "--faults", "faults.yaml", "--trace", "trace.json", *python(AGENT))
    trajectory = exported(retape)

    assert said(trajectory) == [
        ("system", "Be brief."),
        ("user", "Oslo?"),
        *[("agent", "")] * 3,
        ("agent", "It is sunny."),
    ]
    faults = [step["extra"]["retape"].get("fault", {}).get("kind") for step in trajectory["steps"][2:]]
    assert faults == ["overloaded", None, "overloaded", None]
    (result,) = results(trajectory["steps"][3])
    assert (result["content"], result["extra"]["retape"]["returned"]) == ("Sky: sunny", "sunny")
    assert trajectory["agent"]["tool_definitions"][0]["function"]["name"] == "weather"


def test_mcp_calls_of_a_trace_and_of_its_cassette(retape):
    server = [sys.executable, Path(conversations.__file__).with_name("mcp_server.py")]
    shim = [sys.executable, "-m", "retape", "mcp", "shop", "--", *server]
    retape.ok("record", "--trace", "trace.json", *python(MCP_CLIENT), *shim)
    for source in ("trace.json", "cassettes/default.yaml"):
        (step,) = (each for each in exported(retape, source)["steps"] if "tool_calls" in each)
        assert [(each["function_name"], each["arguments"]) for each in step["tool_calls"]] == [
            ("stock", {"item": "tea"})
        ]
        assert json.loads(results(step)[0]["content"]) == {"item": "tea", "count": 3}


def test_misses_and_odd_bodies_are_valid_and_marked(retape):
    with retape.serve("--trace", "trace.json") as server:
        server.send("/api/ok", body=b"\xff\x00")
        server.send("/api/unknown?a=1")
        for history in ([{"role": "user", "content": "Paris?"}], [7, {"role": "tool", "content": None}], None):
            server.send("/openai/chat/completions", json={"model": "m", "messages": history})
    trajectory = exported(retape)
    about = trajectory["extra"]["retape"]
    assert (about["counts"]["missed"], about["outcome"]["status"]) == (4, 3)
    assert results(trajectory["steps"][1])[0]["extra"]["retape"]["source"] == "missed"
    assert trajectory["steps"][3]["extra"]["retape"]["refusal"]


def test_an_empty_run_is_valid_and_the_validator_can_refuse(retape):
    retape.serve("--trace", "trace.json").stop()
    trajectory = exported(retape)
    retape.write("wrong.json", json.dumps(trajectory | {"steps": [{**trajectory["steps"][0], "step_id": 2}]}))
    assert not is_valid(retape, "wrong.json")


@pytest.mark.parametrize(
    ("content", "output", "cause"),
    [('{"steps": 1}', "out.json", "is no trace"), (None, "trace.json", "is the file to export")],
)
def test_bad_input_is_refused_and_nothing_is_lost(retape, content, output, cause):
    retape.serve("--trace", "trace.json").stop()
    before = retape.write("trace.json", content or (retape.folder / "trace.json").read_text()).read_text()
    result = retape.run("export", "trace.json", "--format", "atif", "-o", output)
    assert (result.returncode, cause in result.stderr) == (2, True)
    assert (retape.folder / "trace.json").read_text() == before
