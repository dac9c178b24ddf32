import json
import sys

import pytest

from tests.support.cli import Retape
from tests.support.servers import chat_completion

AGENT = """
import json, os, sys, urllib.error, urllib.request
def post(url, body):
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    return json.load(urllib.request.urlopen(request))
asked = {"model": "m", "messages": [{"role": "user", "content": sys.stdin.read()}]}
print(post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", asked)["choices"][0]["message"]["content"])
"""
SCENARIOS = """
- {id: greets, input: hi, expected_answer_contains: hello, tags: core}
- {id: sums, input: 1 + 1, expected_answer: two}
- id: chats
  turns: [{input: hi, expected_answer_contains: hello}, {input: bye, forbidden_phrases: [oops]}]
"""


@pytest.fixture
def agent():
    return ["--", sys.executable, "-c", AGENT]


@pytest.fixture
def team(retape, upstream, agent):
    """A folder with three recorded scenarios, of which `sums` fails."""
    retape.model = upstream(lambda h: h.reply(chat_completion(f"hello, {h.got.json['messages'][0]['content']}")))
    retape.write("scenarios/all.yaml", SCENARIOS)
    retape.write("half.yaml", "rules: [{fault: error, rate: 0.5}]")
    result = retape.run("test", "scenarios", "--mode", "record", "-u", f"openai={retape.model.url}", *agent)
    assert result.returncode == 1, result.stderr
    return retape


@pytest.fixture
def evaluator(tmp_path_factory):
    """Someone else, in an empty folder."""
    command = Retape(tmp_path_factory.mktemp("evaluator"))
    yield command
    command.close()


@pytest.fixture
def scores():
    def read(retape, name="results.json"):
        """The results, without what differs from one sweep to the next."""
        report = json.loads((retape.folder / name).read_text())
        for result in report["results"]:
            del result["run"], result["seconds"], result["reproduce"], result["manifest"]["started"]
        return report["results"], report["figures"]

    return read
