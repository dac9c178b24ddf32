"""The plugin, in a project of a user's."""

import pytest

AGENT = """
import os, urllib.request, urllib.error
BASE = os.environ["API_BASE_URL"]  # read once, on import
def ask(text):
    try:
        return urllib.request.urlopen(BASE + "/ask", text.encode()).read().decode()
    except urllib.error.HTTPError as error:
        return f"error {error.code}"
"""

TESTS = """
import os, unittest, pytest, agent

@pytest.mark.retape
def test_marker_alone():
    assert os.environ["OPENAI_BASE_URL"] == os.environ["RETAPE_URL"] + "/openai"
    agent.ask(os.environ.get("QUESTION", "what is the capital"))

@pytest.mark.parametrize("city", ["oslo", "Oslo", "a/b:c?", "a:b/c?", "x" * 300, "北京"])
def test_names(retape, city):
    agent.ask(city)
    assert len(retape.trace["steps"]) == 1

@pytest.mark.asyncio
async def test_async(retape):
    assert "hello" in agent.ask("hello")

@pytest.mark.retape(faults={"rules": [{"fault": "error", "rate": 0.26, "calls": [1]}]}, seeds=4)
@pytest.mark.parametrize("word", ["a"])
def test_seeds(word):
    assert "error" not in agent.ask(word + str("error" in agent.ask("first")))[:5]

@pytest.mark.retape
class TestCase(unittest.TestCase):
    def test_method(self):
        agent.ask("from unittest")

@pytest.mark.retape(cassette="shared.yaml")
@pytest.mark.parametrize("word", ["one", "two"])
def test_shared(word):
    assert word in agent.ask(word)

def test_unmarked():
    assert "RETAPE_URL" not in os.environ
"""


@pytest.mark.compat
def test_a_suite_records_under_xdist_then_replays_and_a_miss_fails_its_test(retape, upstream, run_pytest):
    service = upstream()
    retape.write("retape.yaml", f"upstreams: {{api: '{service.url}'}}")
    retape.write("agent.py", AGENT)
    retape.write("tests/conftest.py", "import agent")
    retape.write("tests/test_agent.py", TESTS)
    assert "Make it with `pytest --retape-mode record`" in run_pytest("-k", "marker_alone")
    assert not service.received

    for _ in range(2):  # the second replaces the first
        output = run_pytest("-n2", "--retape-mode", "record")
        assert "16 passed" in output, output
    service.stop()
    names = sorted(file.name for file in (retape.folder / "tests" / "cassettes" / "test_agent").iterdir())
    assert len({name.lower() for name in names}) == 10
    assert {"test_marker_alone.yaml", "test_names[oslo].yaml", "test_seeds[a].yaml"} < set(names)
    assert len(retape.ok("show", "tests/cassettes/test_agent/test_seeds[a].yaml").stdout.splitlines()) == 1 + 3

    output = run_pytest(env={"QUESTION": "what is the currency"})
    assert "1 failed, 15 passed" in output, output
    assert "what is the [-capital-]{+currency+}" in output
    assert "--retape-mode api=auto" in output


def test_installed_but_unused_it_changes_nothing_and_imports_nothing_heavy(retape, run_pytest):
    retape.write(
        "test_plain.py",
        "import os, sys, threading\n"
        "def test_plain():\n"
        "    assert 'retape.pytest_plugin' in sys.modules\n"
        "    assert not {'aiohttp', 'yaml', 'msgspec', 'click', 'faker'} & sys.modules.keys()\n"
        "    assert not [name for name in os.environ if 'BASE_URL' in name] and threading.active_count() == 1\n",
    )
    assert "1 passed" in run_pytest()
    assert not (retape.folder / ".retape").exists()


def test_on_miss_answer_lets_a_test_pass_and_the_summary_names_it(retape, run_pytest):
    retape.write("retape.yaml", "mocks: [{when: {upstream: api, path: /other}, reply: {text: ok}}]")
    retape.write("agent.py", AGENT)
    case = "@pytest.mark.retape(on_miss='{0}')\ndef test_{0}():\n    assert agent.ask('hi') == 'error 503'\n"
    retape.write("test_a.py", "import pytest, agent\n" + "".join(map(case.format, ["answer", "fail", "anwser"])))
    output = run_pytest()
    assert "2 failed, 1 passed" in output
    assert "test_a.py::test_answer: passed, with 1 missed" in output
    assert "on_miss cannot be `anwser`" in output
