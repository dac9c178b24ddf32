"""What `--on-miss` does to a run while it lasts. The summary makes the exit status of it."""

from retape.sandbox.call import Call, Served, refused
from retape.traces.events import Refusal
from retape.traces.trace import OnMiss


class MissPolicy:
    def __init__(self, on_miss: OnMiss | None) -> None:
        self._on_miss = on_miss
        self.stopped = False

    def apply(self, call: Call, served: Served) -> Served:
        """What the agent gets for a refused call. The trace keeps the explanation, whatever the agent is told."""
        if not (served.refusal and served.refusal.is_miss):
            return served
        self.stopped |= self._on_miss == "stop"
        return served.but(response=call.protocol.unavailable()) if self._on_miss == "answer" else served

    def check(self, call: Call) -> Served | None:
        """The error that the call gets if the run has been stopped."""
        if not self.stopped:
            return None
        cause, remedy = "was refused: the run was stopped at its first miss.", "That is what --on-miss stop does."
        return refused(call, Refusal("blocked", str(call), cause, remedy)).but(refusal=None)  # the miss is the event
