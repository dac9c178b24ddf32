"""A service that only resembles a provider may send any JSON in any place."""

import json

import msgspec
import pytest

from retape.base.json_values import with_value
from retape.protocols.exchange import Request, Response
from retape.protocols.recognition import recognise
from retape.suites import expectations
from retape.suites.expectations import tools
from retape.suites.expectations.observed import Observed
from retape.traces import findings, rendering
from retape.traces.steps import Step
from retape.traces.trace import TracedStep
from tests.suites.expectations.test_calls import CALLS_OF_WIPE
from tests.support.model_output import Sent, Stream, sse

ODD = (None, 7, "x", [], [7], {"x": {}})
EXPECTED = {"forbidden_tools": "wipe", "expected_tools": ["wipe"], "max_tokens": 100}


def places(value, place=()):
    inner = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, each in inner:
        yield (*place, key)
        yield from places(each, (*place, key))


def variants(answer):
    """The answer with each of its values replaced by each odd one. Of the streams, those of SSE are varied."""
    if isinstance(answer, dict):
        yield from (with_value(answer, place, odd) for place in places(answer) for odd in ODD)
    elif isinstance(answer, Stream) and answer.media_type == "text/event-stream":
        data = [event.partition(b"data: ")[2].decode().strip() for event in answer.events]
        events = [each if each == "[DONE]" else json.loads(each) for each in data]
        yield from (sse(*with_value(events, place, odd)) for place in places(events) for odd in ODD)


def step(number, sent):
    upstream, _, target = sent.path[1:].partition("/")
    path, _, query = target.partition("?")
    method, asked = ("GET", b"") if sent.body is None else ("POST", json.dumps(sent.body).encode())
    as_json = (("Content-Type", "application/json"),)
    request = Request(upstream=upstream, method=method, path=f"/{path}", query=query, headers=as_json, body=asked)
    if isinstance(answer := sent.answer, Stream):
        response = Response(status=200, headers=(("Content-Type", answer.media_type),), body=b"".join(answer.events))
    else:
        body = answer if isinstance(answer, str) else json.dumps(answer)
        response = Response(status=200, headers=as_json, body=body.encode())
    kind = recognise(request).kind
    return Step(number=number, kind=kind, source="live", subject=path, started=0, request=request, response=response)


@pytest.mark.parametrize("shape", CALLS_OF_WIPE)
def test_no_answer_breaks_the_trace_or_an_expectation(shape):
    exchanges = [given] if isinstance(given := CALLS_OF_WIPE[shape], Sent) else given
    for position, sent in enumerate(exchanges):
        for answer in [sent.answer, *variants(sent.answer)]:
            run = [*exchanges[:position], sent._replace(answer=answer), *exchanges[position + 1 :]]
            steps = [step(number, each) for number, each in enumerate(run)]
            stored = msgspec.json.encode(list(rendering.traced(steps)))
            seen = Observed(dict(enumerate(msgspec.json.decode(stored, type=list[TracedStep]))), "", {})
            verdicts = list(filter(None, expectations.verdicts(EXPECTED, seen)))
            assert "crash" not in [each.label for each in verdicts], (answer, verdicts)
            assert [each.name for each in tools.never_offered("other", seen)] in ([], ["other"])
            assert not findings.find(steps), answer
