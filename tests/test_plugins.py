"""Plug-ins, found through their entry points as an installed package's are."""

import json
import subprocess
import sys
import zipfile

import pytest

from tests import ROOT
from tests.support.cli import python
from tests.support.conversations import Chat
from tests.support.servers import chat_completion

MOCKS = "mocks: [{when: {upstream: api}, reply: {text: one two three}}]"
TWICE = python("print(get(env['API_BASE_URL'] + '/a')); print(get(env['API_BASE_URL'] + '/a'))")
ONCE = python("print(get(env['API_BASE_URL'] + '/a'))")
HALF = """
from retape.plugins import *
@add_fault
class Half(Fault, frozen=True, tag="half"):
    effect = Effect.REPLACES
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    built = tmp_path_factory.mktemp("plugin")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", built]
    subprocess.run(build, cwd=ROOT / "examples" / "plugin", check=True, capture_output=True)
    with zipfile.ZipFile(next(built.glob("*.whl"))) as archive:
        archive.extractall(built)
    return built


@pytest.fixture
def teashop(retape, wheel):
    retape.env["PYTHONPATH"] = str(wheel)
    retape.write("retape.yaml", MOCKS)


@pytest.fixture
def install(retape):
    def install(source):
        retape.write("site/mine.py", source)
        retape.write("site/mine-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: mine\nVersion: 1\n")
        retape.write("site/mine-1.dist-info/entry_points.txt", "[retape.plugins]\nmine = mine\n")
        retape.write("retape.yaml", MOCKS)
        retape.env["PYTHONPATH"] = str(retape.folder / "site")

    return install


def test_a_fault_is_listed_and_strikes_and_a_finding_fails_the_run(retape, teashop):
    assert "Answers 418" in retape.ok("faults").stdout
    assert "teapot" in retape.ok("schema", "profile").stdout
    retape.write("tea.yaml", retape.ok("faults", "teapot").stdout)
    retape.write("once.yaml", "rules: [{fault: teapot, attempts: 1, message: No coffee}]")
    assert "I am a teapot" in retape.ok("replay", "--faults", "tea.yaml", "--fail-on", "any", *ONCE).stdout
    result = retape.run("replay", "--faults", "once.yaml", "--fail-on", "asked_teapot_again", "--trace", "t", *TWICE)
    assert result.returncode != 0
    assert "No coffee" in result.stdout
    assert [step["status"] for step in retape.trace("t")["steps"]] == [418, 200]
    assert [(each["kind"], each["steps"]) for each in retape.trace("t")["findings"]] == [("asked_teapot_again", [0, 1])]


def test_a_provider_is_recorded_through_its_variable_and_replays_without_its_key(retape, teashop, upstream):
    model = upstream(lambda handler: handler.reply(chat_completion("Earl Grey")))
    agent = python(
        "headers = {'Authorization': 'Bearer ' + env['TEASHOP_API_KEY'], 'Content-Type': 'application/json'}\n"
        "url = env['TEASHOP_BASE_URL'] + '/chat/completions'\n"
        """print(get(urllib.request.Request(url, b'{"model": "m", "messages": []}', headers)))"""
    )
    recorded = retape.ok("record", *agent, env={"TEASHOP_BASE_URL": model.url, "TEASHOP_API_KEY": "c7Hq2mZp9Lw4Xv8R"})
    assert retape.ok("replay", "--trace", "trace.json", *agent).stdout == recorded.stdout
    [step] = retape.trace()["steps"]
    assert (step["upstream"], step["llm"]["text"], len(model.received)) == ("teashop", "Earl Grey", 1)
    assert retape.files_holding("c7Hq2mZp9Lw4Xv8R") == []


def test_an_expectation_scores_a_scenario_and_checks_its_value(retape, teashop):
    retape.write("s.yaml", "- {id: a, input: x, max_words: 3}\n- {id: b, input: x, max_words: 2}")
    assert retape.run("test", "s.yaml", "--json", "out.json", *ONCE).returncode == 1
    results = retape.trace("out.json")["results"]
    assert [(each["outcome"], each["message"]) for each in results] == [
        ("passed", ""),
        ("failed", "the answer has 3 words"),
    ]
    retape.write("s.yaml", "{id: a, input: x, max_words: few}")
    refused = retape.run("test", "s.yaml", *ONCE)
    assert (refused.returncode, "max_words" in refused.stderr) == (2, True)


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("import no_such_module", "No module named 'no_such_module'"),
        ("raise SystemExit('two\\nlines')", "two lines"),
        ("@add_fault\nclass Mine(Half, frozen=True, tag='timeout'): pass", "already a fault called `timeout`"),
    ],
)
def test_a_broken_plugin_is_named_in_one_line_and_stops_only_the_runs_that_need_it(retape, install, ending, cause):
    install(HALF + ending)
    [line] = [line for line in retape.ok("replay", *ONCE).stderr.splitlines() if "mine" in line]
    assert cause in line
    retape.write("half.yaml", "rules: [{fault: half}]")
    stopped = retape.run("replay", "--faults", "half.yaml", *ONCE)
    assert (stopped.returncode, stopped.stdout) == (2, "")
    assert "It may belong to the plug-in `mine`" in stopped.stderr


def test_a_finding_or_an_expectation_that_raises_never_passes(retape, install):
    install(
        "from retape.plugins import *\n"
        "@add_finding\nclass Buggy(Detector):\n    kind = 'buggy'\n    def see(self, step): 1 / 0\n"
        "@add_expectation\ndef polite(wanted: bool, seen): 1 / 0\n"
    )
    result = retape.run("replay", "--fail-on", "buggy", *ONCE)
    assert (result.returncode != 0, "ZeroDivisionError" in result.stderr) == (True, True)
    retape.write("s.yaml", json.dumps({"id": "a", "input": "x", "polite": True}))
    result = retape.run("test", "s.yaml", *ONCE)
    assert (result.returncode, "polite could not be checked" in result.stdout) == (1, True)


@pytest.mark.parametrize(
    "body", ["{}[1]", "Response(status=200)", "Damage(None)", "Damage(Response(status=200, body=''))"]
)
def test_a_fault_that_goes_wrong_is_named_and_fails_the_run(retape, install, body):
    install(f"{HALF}    def apply(self, scene): return {body}")
    retape.write("half.yaml", "rules: [{fault: half}]")
    result = retape.run("replay", "--faults", "half.yaml", "--trace", "trace.json", *ONCE)
    assert (result.returncode, "Fix mine.Half" in result.stderr, "Traceback" in result.stderr) == (3, True, False)
    assert retape.trace()["counts"]["blocked"] == 1


def test_the_guide_shows_the_example_itself():
    guide = (ROOT / "docs" / "plugins.md").read_text(encoding="utf-8")
    for part in ("fault", "provider", "finding", "expectation"):
        assert (ROOT / "examples" / "plugin" / "retape_teashop" / f"{part}.py").read_text() in guide


SHOUT = """
from retape.plugins import *
@add_fault
class Shout(Fault, frozen=True, tag="shout"):
    effect = Effect.ALTERS
    def apply(self, scene):
        return Damage(scene.response.but(body=scene.response.body.upper() * scene.request.json["times"]))
"""


def test_a_data_fault_works_on_a_result_inside_a_model_request(retape, install):
    install(SHOUT)
    retape.write("retape.yaml", "mocks: [{reply: {text: done}}]")
    retape.write("f.yaml", "rules: [{fault: shout, when: {kind: tool_result}}]")
    retape.forks = False
    with retape.serve("--faults", "f.yaml", "--trace", "trace.json") as server:
        sdk = Chat(server.url)
        sdk.send(sdk.user("Go") + sdk.turn(("a", "say", {"times": 2}, "ho"), ("b", "say", {}, "hum")))
    trace = retape.trace()
    assert [result["content"] for result in trace["steps"][0]["llm"]["tool_results"]] == ["HOHO", "hum"]
    assert trace["outcome"]["status"] == 3
    assert "the result of say met `shout`, which raised KeyError" in server.stderr


def test_a_plugin_keeps_the_name_of_a_provider_that_is_now_built_in(retape, install):
    install(
        "from retape.plugins import *\n"
        "@add_provider\nclass Groq(Provider):\n"
        "    name, url, dialects = 'groq', 'https://groq.example', (OpenAIChat(),)\n"
        "    variables = {'MY_GROQ': '/mine'}\n"
    )
    result = retape.ok("record", *python("print(env['MY_GROQ'], 'GROQ_API_BASE' in env)"))
    assert result.stdout.endswith("/groq/mine False\n")
