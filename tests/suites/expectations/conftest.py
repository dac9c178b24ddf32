from contextlib import closing, suppress
from http.client import HTTPException

import msgspec
import pytest

from retape.suites import expectations
from retape.suites.expectations.observed import Observed
from retape.traces.trace import Trace
from tests.support.cli import Retape, send
from tests.support.model_output import Sent, Stream
from tests.support.servers import Upstream

UPSTREAMS = ("openai", "anthropic", "gemini", "bedrock", "ollama", "files", "other")


class Wire:
    """One retape in front of an upstream that says what it is told to."""

    def __init__(self, retape):
        self.retape, self.next = retape, None
        self.upstream = Upstream(self._answer)
        named = [part for name in UPSTREAMS for part in ("-u", f"{name}={self.upstream.url}")]
        self.server = retape.serve("--mode", "live", *named)

    def _answer(self, handler):
        answer = self.next.answer
        if isinstance(answer, Stream):
            handler.stream(answer.events, answer.media_type)
        elif isinstance(answer, int):
            handler.reply({"error": {"message": "no"}}, answer)
        else:
            handler.reply(answer, headers=self.next.headers)

    def observe(self, exchanges, **options):
        """What an expectation is shown of a run that makes these exchanges."""
        run = self.server.open(**options)
        for self.next in [exchanges] if isinstance(exchanges, Sent) else exchanges:
            with suppress(HTTPException, OSError):  # a fault may drop the connection
                send(run["url"] + self.next.path, json=self.next.body)
        trace = msgspec.convert(self.server.close(run), Trace)
        assert not {"missed", "blocked"} & {step.source for step in trace.steps}
        return Observed(dict(enumerate(trace.steps)), "", {})


@pytest.fixture(scope="module")
def wire(tmp_path_factory):
    with closing(Retape(tmp_path_factory.mktemp("wire"))) as retape:
        wire = Wire(retape)
        with wire.server:
            yield wire
        wire.upstream.stop()


@pytest.fixture
def outcome():
    def of(seen, **expected):
        unmet = list(filter(None, expectations.verdicts(expected, seen)))
        assert "crash" not in [each.label for each in unmet], unmet
        return "passed" if not unmet else "unknown" if all(each.unknown for each in unmet) else "failed"

    return of
