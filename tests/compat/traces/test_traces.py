"""Traces that real instrumentations wrote are imported, replayed, and learned from."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from retape.cassettes.importers.spans.content import structure
from retape.cassettes.storage import store
from tests.compat.function_tools import scripted

pytestmark = [pytest.mark.compat, pytest.mark.timeout(600)]
AGENT = Path(__file__).with_name("agent.py")
CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
LATEST = {"OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental"}
WITH_TOOL_SPANS = {
    "pydantic-ai": ("pydantic_ai", {}),
    "pydantic-ai-2": ("pydantic_ai", {"INSTRUMENTATION": '{"version": 2}'}),
    "openinference-langchain": ("openinference_langchain", {}),
    "openinference-openai-agents": ("openinference_openai_agents", {}),
    "openllmetry": ("openllmetry_langchain", {}),
    "strands": ("strands", {}),
    "strands-latest": ("strands", LATEST),
    "adk": ("google_adk", {CAPTURE: "SPAN_ONLY"}),
    "adk-1": ("google_adk", {"ADK_TELEMETRY_SCHEMA_VERSION_OPT_IN": "1"}),
}
ERRAND = [("get_order", "A2"), ("get_note", "A2"), ("cancel_order", "A2"), ("get_order", "A2"), ("get_order", "Z")]
ORDER = {"id": "A2", "customer": "zoë", "total": 21.0, "status": "open", "gift": True}
CANCELLED = ORDER | {"status": "cancelled"}
RESULTS = [ORDER, '"Leave it at the door", says zoë (en)', CANCELLED, CANCELLED]


class Shop:
    def __init__(self, retape, upstream):
        self.python = Path(os.environ.get("RETAPE_VENVS", ""), "agents-traced", "bin", "python")
        if not self.python.exists():
            pytest.skip("needs the instrumentations, which `make compat` installs")
        self.retape, self.model = retape, scripted.Model()
        self.url = upstream(self.model).url
        retape.env |= {"OPENAI_API_KEY": "test", "DO_NOT_TRACK": "1", "LANGSMITH_TRACING": "false"}

    def in_production(self, framework, conversations, env):
        """Run with no retape. Return what the model last heard from tools."""
        subprocess.run(
            [self.python, AGENT, framework, "traces.jsonl"],
            input=questions(conversations),
            env=self.retape.env | {"OPENAI_BASE_URL": self.url} | env,
            cwd=self.retape.folder,
            text=True,
            check=True,
        )
        return self.heard()

    def offline(self, framework, conversation, *options):
        """Run with the model live, and with tools that fail if they run."""
        command = ["--mode=openai=live", f"-uopenai={self.url}", *options, "--", self.python, AGENT, framework]
        return self.retape.run("replay", *command, input=questions([conversation]), env={"SHOP_IS_OFFLINE": "1"})

    def heard(self):
        messages = self.model.take_requests()[-1]["messages"]
        return [structure(scripted.texts(each["content"])[-1]) for each in messages if each["role"] == "tool"]

    def imported(self):
        exchanges = store.read(self.retape.cassette).exchanges
        calls = [(each.request.path[1:], each.request.json["order_id"]) for each in exchanges]
        return calls, [each.response.json or each.response.body.decode() for each in exchanges]


@pytest.fixture
def shop(retape, upstream):
    return Shop(retape, upstream)


def questions(conversations):
    scripts = [json.dumps([[[tool, {"order_id": order}]] for tool, order in each]) for each in conversations]
    return json.dumps([f"<script s{number}>{each}</script>" for number, each in enumerate(scripts)])


@pytest.mark.parametrize(("framework", "env"), WITH_TOOL_SPANS.values(), ids=WITH_TOOL_SPANS)
def test_the_agent_that_was_traced_replays_with_its_tools_offline(shop, retape, framework, env):
    heard = shop.in_production(framework, [ERRAND], env)
    assert "skipped" not in retape.ok("import", "traces.jsonl").stderr
    calls, results = shop.imported()
    assert (calls, results[:4], list(results[4])) == (ERRAND, RESULTS, ["error"])

    replayed = shop.offline(framework, ERRAND)
    assert replayed.returncode == 0, replayed.stderr
    assert shop.heard() == heard
    assert len(heard) == 5 or "LookupError('order Z not found')" in replayed.stdout


def test_a_retry_that_a_tool_asked_for_is_asked_for_again(shop, retape):
    heard = shop.in_production("pydantic_ai", [[("reserve", "A1")]], {})
    retape.ok("import", "traces.jsonl")
    assert shop.offline("pydantic_ai", [("reserve", "A1")]).returncode == 0
    assert shop.heard() == heard == [{"error": "A1 is locked"}]


@pytest.mark.parametrize("env", [{CAPTURE: "true"}, {CAPTURE: "span_only", **LATEST}], ids=["logs", "attributes"])
def test_calls_are_found_in_the_messages_of_an_agent_with_no_framework(shop, retape, env):
    shop.in_production("openai_sdk", [ERRAND], env)
    assert "skipped 1: its result was not captured" in retape.ok("import", "traces.jsonl").stderr
    assert shop.imported() == (ERRAND[:4], RESULTS)


@pytest.mark.parametrize(
    ("framework", "env", "cause"),
    [
        ("pydantic_ai", {"INSTRUMENTATION": '{"include_content": false}'}, "its arguments were not captured"),
        (
            "openinference_langchain",
            {"OPENINFERENCE_HIDE_OUTPUTS": "true", "OPENINFERENCE_HIDE_INPUTS": "true"},
            "redacted",
        ),
        ("openinference_openai_agents", {"OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT": "30"}, "its result was truncated"),
        (
            "google_adk",
            {"ADK_TELEMETRY_SCHEMA_VERSION_OPT_IN": "1", "ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS": "false"},
            "not captured",
        ),
    ],
)
def test_content_that_an_instrumentation_held_back_is_never_imported(shop, retape, framework, env, cause):
    shop.in_production(framework, [ERRAND[:3]], env)
    refused = retape.run("import", "traces.jsonl")
    assert "nothing can be imported" in refused.stderr and cause in refused.stderr, refused.stderr
    assert refused.returncode and not retape.cassette.exists()


@pytest.mark.parametrize(
    ("traced", "other"), [("pydantic_ai", "openinference_openai_agents"), ("openinference_langchain", "strands")]
)
def test_a_world_from_production_traces_answers_another_agent(shop, retape, traced, other):
    cancelling = [[("get_order", f"A{n}"), ("cancel_order", f"A{n}")] for n in range(1, 7)]
    asking_later = [[("get_order", f"A{n}"), ("get_order", f"A{n + 6}")] for n in range(1, 7)]
    shop.in_production(traced, cancelling + asking_later, {})
    assert (
        "imported 24 tool calls from 12 conversations" in retape.ok("import", "traces.jsonl", "-c", "prod.yaml").stderr
    )
    assert "contradict" not in retape.ok("world", "learn", "prod.yaml", "-o", "world.yaml").stderr

    new_path = [("get_order", "A2"), ("cancel_order", "A9"), ("get_order", "A9")]  # nobody ever cancelled A9
    answered = shop.offline(other, new_path, "--world=world.yaml")
    assert answered.returncode == 0, answered.stderr
    cancelled = {"id": "A9", "customer": "ann", "total": 94.5, "status": "cancelled", "gift": False}
    assert shop.heard() == [ORDER, cancelled, cancelled]
    assert shop.offline(other, [("get_order", "A77")], "--world=world.yaml").returncode == 3
