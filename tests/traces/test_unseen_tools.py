"""The summary names the tools that ran where retape could not see them."""

import json

import pytest

from tests.support import model_output
from tests.support.cli import python
from tests.support.conversations import DIALECTS, Chat, Responses

CONFIG = """
upstreams: {api: {}, files: {}}
mocks:
  - {when: {kind: llm}, reply: {tools: [{tool: mail}, {tool: mcp__files__read_file}]}}
  - {when: {kind: tool}, reply: {text: ok}}
"""
RESULTS = ("a", "mail", {}, "sent"), ("b", "mcp__files__read_file", {}, "text")


def warned_of(server, run):
    outcome = server.close(run)["outcome"]
    assert outcome["status"] == 0
    lines = [line for line in outcome["summary"] if line.startswith("warning:") and "--in-process" in line]
    return [line.partition("see run: ")[2].partition(". ")[0] for line in lines]


def test_results_that_no_step_explains_are_named_once(retape):
    retape.write("retape.yaml", CONFIG)
    with retape.serve() as server:
        for dialect in DIALECTS:
            sdk = dialect((run := server.open())["url"])
            for turns in range(3):
                sdk.send(sdk.user("Go") + sdk.turn(*RESULTS) * turns)
            assert warned_of(server, run) == ["mail, mcp__files__read_file"], dialect

        sdk = Responses((run := server.open())["url"])
        answer = sdk.send("Go")
        output = {"type": "function_call_output", "call_id": answer.output[0].call_id, "output": "sent"}
        sdk.send([output], previous_response_id=answer.id)
        assert warned_of(server, run) == ["mail"]


def test_only_a_tool_step_between_the_call_and_its_result_explains_it(retape):
    retape.write("retape.yaml", CONFIG)
    mcp = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "read.file", "arguments": {}}}
    traffic = {
        "http": ("/api/send", {}),
        "mcp": ("/files/mcp", mcp),
        "ping": ("/files/mcp", {"jsonrpc": "2.0", "id": 1, "method": "ping"}),
        "telemetry": ("/https/api.smith.langchain.com/runs", {}),
    }
    both = ["mail, mcp__files__read_file"]
    cases = {"ask http tell tell": [], "ask mcp tell": ["mail"], "http ask ping telemetry tell http": both, "ask": []}
    with retape.serve() as server:
        for events, expected in cases.items():
            sdk = Chat((run := server.open())["url"])
            for event in events.split():
                if event in traffic:
                    path, body = traffic[event]
                    assert server.send(f"/_run/{run['id']}{path}", json=body).status == 200
                else:
                    sdk.send(sdk.user("Go") + (sdk.turn(*RESULTS) if event == "tell" else []))
            assert warned_of(server, run) == expected, events


AGENT = """
import openai
client, history = openai.OpenAI(), [{"role": "user", "content": "Go"}]
said = client.chat.completions.create(model="m", messages=history).choices[0].message
history += [said, *({"role": "tool", "tool_call_id": each.id, "content": "done"} for each in said.tool_calls)]
client.chat.completions.create(model="m", messages=history)
"""


@pytest.mark.parametrize(("config", "warns"), [("{}", True), ("redact: {keep: [password]}", False)])
def test_a_tool_that_runs_for_real_on_a_placeholder_is_named(retape, upstream, config, warns):
    arguments = {"set_password": {"password": "1j1l-2k3j"}, "mail": {"to": "Ann"}}
    calls = [
        {"id": name, "type": "function", "function": {"name": name, "arguments": json.dumps(given)}}
        for name, given in arguments.items()
    ]
    model = upstream(lambda handler: handler.reply(model_output.chat({"tool_calls": calls}).answer))
    retape.write("retape.yaml", config)
    recorded = retape.ok("record", "-u", f"openai={model.url}", *python(AGENT), env={"OPENAI_API_KEY": "made-up"})
    for done in (recorded, retape.ok("replay", *python(AGENT))):
        assert ("scrubbed from the model's call of set_password. In replay" in done.stderr) is warns
