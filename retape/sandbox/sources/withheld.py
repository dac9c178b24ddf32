"""Answers that a fault kept from the agent. The next identical request gets them, so that a retry can succeed."""

from collections.abc import Callable
from typing import NamedTuple

from retape.protocols.exchange import Request
from retape.sandbox.call import Call, Served
from retape.sandbox.sources.source import Source


class _Held(NamedTuple):
    request: Request
    served: Served
    is_due: Callable[[], bool]


class Withheld(Source):
    def __init__(self) -> None:
        self._held: dict[str, dict[int, _Held]] = {}  # by subject and call number

    def hold(self, call: Call, served: Served, is_due: Callable[[], bool] = lambda: True) -> None:
        self._held.setdefault(call.subject, {})[call.number] = _Held(call.sent, served, is_due)

    def delivered(self, call: Call) -> None:
        """The answer got through after all."""
        self._held[call.subject].pop(call.number, None)

    def answer(self, call: Call) -> Served | None:
        if not self._held or not (waiting := self._held.get(call.subject)):
            return None
        if (number := next((number for number, held in waiting.items() if held.is_due()), None)) is None:
            return None
        request, served, _ = waiting.pop(number)
        response = call.protocol.readdressed(served.response, lambda: request)
        source = "replayed" if served.source in ("recorded", "live") else served.source
        return Served(source, response, served.entry, served.basis)
