"""How a report names its agent."""

import re
import shlex

import pytest

from retape.suites import agent_names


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
