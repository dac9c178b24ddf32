"""Which recorded answer a request gets, in one run.

Only an equal key is ever a hit. Nearness serves to explain a miss, and to recognise a secret.
"""

from heapq import nsmallest
from typing import Literal, NamedTuple

from retape.cassettes import placeholders
from retape.cassettes.cassette import Cassette
from retape.cassettes.differences import Difference, differences, sketch
from retape.cassettes.index import Entry
from retape.cassettes.keys import Canonical, digest
from retape.cassettes.scrubber import Scrubber
from retape.protocols.bodies import to_sorted_json
from retape.protocols.exchange import Request

_CLOSELY_COMPARED = 5


class Found(NamedTuple):
    id: str  # what faults are drawn from
    canonical: Canonical
    answers: list[Entry]  # every recorded answer to this request, in order
    entry: Entry | None  # the first of them that this run has not had


class Miss(NamedTuple):
    kind: Literal["changed", "used-up", "unknown"]
    differences: tuple[Difference, ...] = ()


class Playback:
    def __init__(self, cassette: Cassette, scrubber: Scrubber) -> None:
        self.cassette, self._keys, self._scrubber = cassette, cassette.keys, scrubber
        self.used: set[tuple[int, str]] = set()

    def identify(self, clean: Request) -> str:
        """The id that an exchange of this scrubbed request would be stored with."""
        return digest(self._keys.canonical(clean))

    def find(self, request: Request, clean: Request) -> Found:
        """Look up `request`, whose scrubbed form is `clean`. Nothing is used up until `take`."""
        found = self._lookup(clean)
        if found.answers or not self.cassette.entries:
            return found
        # Today's credential may be an ordinary word of the recording, such as the dummy key "placeholder-key".
        if clean is not request and (unscrubbed := self._lookup(request)).answers:
            return unscrubbed
        return self._with_recognised_secrets(request) or found

    def take(self, entry: Entry) -> None:
        self.used.add(entry.identity)

    def explain(self, found: Found) -> Miss:
        if found.answers:
            return Miss("used-up")
        nearest = self._nearest(found.canonical, self._same_endpoint(found.canonical))
        return Miss("changed", nearest[1]) if nearest else Miss("unknown")

    def unused(self) -> list[Entry]:
        entries = self.cassette.entries.values()
        return [entry for entry in entries if entry.identity not in self.used and not entry.row.abandoned]

    def _lookup(self, request: Request) -> Found:
        canonical = self._keys.canonical(request)
        key = digest(canonical)
        answers = self.cassette.by_key.get(key, [])
        # The agent went on from the answer to its retry, not from the one that it gave up waiting for.
        answers = [entry for entry in answers if not entry.row.abandoned] or answers
        entry = next((entry for entry in answers if entry.identity not in self.used), None)
        return Found(answers[0].row.id if answers else key, canonical, answers, entry)

    def _same_endpoint(self, canonical: Canonical) -> list[Entry]:
        entries = self.cassette.by_upstream.get(canonical["upstream"], [])
        method, path = canonical["method"], canonical["path"]
        return [entry for entry in entries if entry.row.path == path and entry.row.method == method]

    def _nearest(self, canonical: Canonical, entries: list[Entry]) -> tuple[Entry, tuple[Difference, ...]] | None:
        today = sketch(to_sorted_json(canonical))
        likely = nsmallest(_CLOSELY_COMPARED, entries, key=lambda entry: (entry.sketch ^ today).bit_count())
        due = [entry for entry in entries if entry.identity not in self.used][:1]
        compared = [
            (entry, tuple(differences(self._keys.canonical(self._keys.stored(entry.request())), canonical)))
            for entry in dict.fromkeys(due + likely)
        ]
        return min(compared, key=lambda pair: sum(change.size for change in pair[1]), default=None)

    def _with_recognised_secrets(self, request: Request) -> Found | None:
        """Recording can know a value for a secret that nothing in today's run has given away yet.

        Such a value is recognised by its tag. If it was the upstream's only credential, any value stands for it.
        """
        entries = [entry for entry in self.cassette.by_upstream.get(request.upstream, []) if entry.row.tagged]
        nearest = self._nearest(self._keys.canonical(request), entries) if entries else None
        if nearest is None:
            return None
        credentials = {placeholder for entry in entries for placeholder in entry.row.credentials}
        values = {
            value: placeholder
            for _, recorded, today in nearest[1]
            if isinstance(recorded, str) and isinstance(today, str)
            for placeholder, value in placeholders.fillers(recorded, today)
            if self._scrubber.tag(value) == placeholder or (credentials == {placeholder} and " " not in value)
        }
        if not values or not (found := self._lookup(self._scrubber.assuming(values).scrub(request))).answers:
            return None
        for value, placeholder in values.items():
            self._scrubber.assume(value, placeholder)
        return found
