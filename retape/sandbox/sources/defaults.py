"""Answers for traffic that needs no recording: telemetry, and a protocol's own business."""

from retape.protocols.failures import json_response
from retape.protocols.providers import PROVIDERS
from retape.sandbox.call import Call, Served
from retape.sandbox.sources.source import Source

_EMPTY = Served("mocked", json_response(200, {}))


class Defaults(Source):
    def answer(self, call: Call) -> Served | None:
        if call.dropped:
            provider = PROVIDERS.all().get(call.route.upstream)
            own = provider.dropped_answer(call.clean) if provider else None
            return Served("mocked", own) if own else _EMPTY
        usual = None if call.mode.fetches else call.protocol.usual_answer()
        return Served("mocked", usual) if usual else None
