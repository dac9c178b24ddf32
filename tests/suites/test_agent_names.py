"""How a report names its agent."""

import re
import shlex

import pytest

from retape.suites import agent_names
from tests.support.cli import python


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (
            "/opt/venv/bin/python -m shop.agent --model gpt-4o --max-tokens 9",
            "python -m shop.agent --model gpt-4o --max-tokens 9",
        ),
        (
            "agent --token sesame --password=sesame --openai-key sesame",
            "agent --token REDACTED --password=REDACTED --openai-key REDACTED",
        ),
        ("env MY_KEY=sesame MODE=fast agent", "env MY_KEY=REDACTED MODE=fast agent"),
        ("agent -p sesame 9f8a7b6c5d4e3f2a1b0c9d8e", "agent -p TAG TAG"),
        ("sh -c 'agent --secret sesame'", "sh -c TAG"),
        ("agent '--header=Authorization: Bearer sesame'", "agent --header=TAG"),
        ("agent --db postgres://me:sesame@db/shop?x=sesame", "agent --db postgres://db/shop"),
    ],
)
def test_a_command_is_named_without_what_may_be_secret(command, name):
    assert re.sub(r"REDACTED-\w+", "TAG", agent_names.of(shlex.split(command), None, str)) == name


def test_a_url_is_named_without_its_credentials():
    assert agent_names.of((), "http://me:sesame@localhost:8000/ask?key=sesame", str) == "http://localhost:8000/ask"


def test_no_file_or_message_keeps_a_secret_from_the_agents_command(retape, upstream):
    retape.write("s.yaml", "- {id: a, input: x, expected_answer_contains: never}")
    api = upstream()
    retape.ok("record", "-u", f"api={api.url}", *python("get(env['API_BASE_URL'] + '/old')"))
    harmless = ["-p", "8080", "-n", "gpt-4o-2024-08-06", "-p", "say hello 2 times"]
    agent = [
        *python("get(env['API_BASE_URL'] + '/new'); dict(password='sesame1a')"),
        *("-p", "sesame2b", "-k", "9f8a7b6c5d4e3f2a1sesame3c", "--token", "sesame", "MY_KEY=sesame", *harmless),
    ]
    replayed = retape.run("replay", "--trace", "trace.json", *agent)
    tested = retape.run("test", "s.yaml", "-u", f"api={api.url}", "--json", "r.json", "--junit", "r.xml", *agent)
    for said in (replayed.stderr, tested.stdout):
        assert shlex.join(harmless) in said
        assert "sesame" not in said
    assert not retape.files_holding("sesame")
