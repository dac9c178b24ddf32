"""Real traffic is read and counted. It is reported as unknown only where it truly leaves something open."""

import json
import re
from contextlib import closing

import pytest

from retape.compare import sources
from retape.suites.expectations import costs, gaps
from retape.suites.expectations.observed import Observed
from tests.support import corpus
from tests.support.cli import Retape

pytestmark = corpus.needed
MODEL_CALL = re.compile(
    r"/(completions|responses|messages|embeddings|transcriptions|converse(-stream)?|invoke[\w-]*|api/chat)$"
    r"|:(stream)?[gG]enerateContent$"
)


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    with closing(Retape(tmp_path_factory.mktemp("readings"))) as retape:
        retape.ok("import", *(corpus.FOLDER / name for name in corpus.names()))
        return sources.read(str(retape.cassette)).steps


def test_only_a_hosted_agent_and_a_stream_that_ended_in_an_error_are_unread(steps):
    unread = [(step.upstream, step.unread) for step in steps if step.unread]
    assert unread == [
        (
            "https/bedrock-agent-runtime.ap-south-1.amazonaws.com",
            "it looks like a model call, in a dialect that retape does not know",
        ),
        ("openrouter", "its stream ended in an error: Token limit reached"),
    ]


def test_every_other_model_call_is_counted_unless_it_reports_no_usage(steps):
    calls = [step for step in steps if step.method == "POST" and MODEL_CALL.search(step.path)]
    assert len(calls) > 40
    assert all(step.llm for step in calls)
    answered = [step for step in calls if step.status == 200 and not (step.unread or step.llm.awaits)]
    assert [step.path for step in answered if step.why_uncounted] == ["/audio/transcriptions"]
    assert [step.path for step in answered if not step.llm.input_tokens] == ["/audio/transcriptions"]


def test_a_search_that_the_provider_ran_is_a_call(steps):
    searched = [step for step in steps if '\\"type\\":\\"server_tool_use\\"' in json.dumps(step.response.body)]
    assert searched
    for step in searched:
        assert [(call.name, list(call.arguments)) for call in step.llm.hosted_calls] == [("web_search", ["query"])]


def test_a_background_response_is_unknown_until_its_end_is_fetched(steps):
    id = next(step.llm.awaits for step in steps if step.llm and step.llm.awaits)
    *waiting, end = [step for step in steps if step.llm and id in (step.llm.awaits, step.llm.completes)]
    early, whole = (Observed(dict(enumerate(run)), "", {}) for run in (waiting, [*waiting, end]))
    assert "never fetched" in gaps.in_calls(early)[1]
    assert (costs.total_tokens(early), gaps.in_calls(whole)) == (None, None)
    assert costs.total_tokens(whole) == end.response.body["usage"]["total_tokens"]
