"""A run's readings of model output, in which an answer that is fetched again counts once."""

from collections import Counter, defaultdict

from retape.protocols.readers.reading import NamedCall, Reading, Usage
from retape.traces.steps import Step


class Readings:
    """Show it the steps in order."""

    def __init__(self) -> None:
        self._calls: defaultdict[str, Counter[object]] = defaultdict(Counter)  # by the id of the answer that had them
        self._counted: set[str] = set()
        self._begun: set[str] = set()  # the ids that were awaited

    def new_in(self, step: Step) -> Reading | None:
        """What this step adds to the run."""
        reading = step.reading
        if reading and reading.awaits and reading.id not in (None, reading.awaits) and reading.id not in self._begun:
            return None  # a look at a batch that some other run started
        if reading and reading.awaits:
            self._begun.add(reading.awaits)
        if not reading or not (id := reading.id):
            return reading
        if step.protocol.model_call or reading.awaits == id:
            self._counted.discard(id)
        if step.protocol.model_call:  # a new answer, even if the service has used this id before
            self._calls.pop(id, None)
        if id in self._counted:
            reading = reading.but(usage=Usage(), uncounted="")
        elif None not in reading.usage:
            self._counted.add(id)
        if not reading.finished:
            return reading
        before, here = self._calls[id], Counter[object]()

        def is_new(call: NamedCall) -> bool:
            here[key := (call.id, call.name)] += 1
            return here[key] > before[key]

        reading = reading.but(calls=tuple(filter(is_new, reading.calls)), hosted=tuple(filter(is_new, reading.hosted)))
        before |= here
        return reading
