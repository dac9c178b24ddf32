"""Which recorded answer a request gets, in one run.

Only an equal key is ever a hit. Nearness serves to explain a miss, and to recognise a secret.
"""

from collections.abc import Container, Iterable
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

from retape.base.json_values import to_sorted_json
from retape.cassettes.cassette import Cassette
from retape.cassettes.matching import suggestions
from retape.cassettes.matching.bindings import Bindings
from retape.cassettes.matching.differences import Difference, differences, sketch
from retape.cassettes.matching.keys import Keyed
from retape.cassettes.matching.neighbours import Neighbours
from retape.cassettes.matching.suggestions import Rule
from retape.cassettes.scrubbing import placeholders
from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.cassettes.storage.index import Entry
from retape.protocols.exchange import Exchange, Identity, Request, Response
from retape.protocols.text import rewriting
from retape.protocols.text.edits import Edit

_CLOSELY_COMPARED = 5


class Found(NamedTuple):
    keyed: Keyed
    answers: list[Entry]  # every recorded answer to this request, in order
    entry: Entry | None  # the first of them that this run has not had

    @property
    def id(self) -> str:
        """What faults are drawn from."""
        return (self.entry or self.answers[-1]).row.id if self.answers else self.keyed.loose


class Miss(NamedTuple):
    kind: Literal["changed", "used-up", "unknown"]
    differences: tuple[Difference, ...] = ()
    conflict: str = ""  # why volatile values that are all that differs still do not fit
    rules: frozenset[Rule] = frozenset()  # what would make it a hit


class Playback:
    def __init__(self, cassette: Cassette, scrubber: Scrubber) -> None:
        self.cassette, self._keys, self._scrubber = cassette, cassette.keys, scrubber
        self.used: set[Identity] = set()
        self.bindings = Bindings()
        self._latest: Found | None = None  # what `find` last returned, while that still holds
        self._passed: WeakKeyDictionary[Neighbours, int] = WeakKeyDictionary()  # how many at the start are used

    def find(self, request: Request, clean: Request, exact_match: Entry | None) -> Found:
        """Look up `request`, whose scrubbed form is `clean`. Nothing is used up or bound until `take`."""
        if exact_match:
            row = exact_match.row
            found = self._answers(Keyed(row.key, row.loose, row.values, {}))
        else:
            found = self._find(request, clean)
        self._latest = self._for_asker(found, request)
        return self._latest

    def may_need_search(self, found: Found, request: Request) -> bool:
        """Whether `search` could find what `find` did not."""
        return not found.answers and request.upstream in self.cassette.tagged

    def search(self, found: Found, request: Request) -> Found:
        """Compare the request closely with recordings that hold secrets. It takes as long as explaining a miss."""
        return self._for_asker(self._with_recognised_secrets(request) or found, request)

    def again(self, keyed: Keyed, request: Request) -> Found:
        """What there is now for a request that was looked up before."""
        if (latest := self._latest) and latest.keyed is keyed:
            return latest
        return self._for_asker(self._answers(keyed), request)

    def _for_asker(self, found: Found, request: Request) -> Found:
        """If several credentials asked this, each has its own answers. Any other credential takes them all in order."""
        if len(found.answers) > 1 and all(entry.row.asker for entry in found.answers):
            askers = self._scrubber.asker(request), self._scrubber.stored_asker(request)
            if own := [entry for entry in found.answers if entry.row.asker in askers]:
                return self._found(found.keyed, own)
        return found

    def _find(self, request: Request, clean: Request) -> Found:
        found = self._lookup(clean)
        if found.answers or not self.cassette.entries:
            return found
        changed = (clean.body, clean.target) != (request.body, request.target)
        for reading in self._scrubber.other_readings(request, changed=changed):
            if (other := self._lookup(self._keys.stored(reading))).answers:
                return other
        if not changed:
            return found
        # Older releases stored a secret that was data as if it were the caller's own.
        if (data := self._scrubber.known.data) and (bare := self._lookup(_untagged(clean, data))).answers:
            return bare
        # The recording may be older than what this run knows. Today's dummy key can be an ordinary word in it.
        plainly = self._lookup(self._keys.stored(request))
        return plainly if plainly.answers else found

    def take_in(self, borrowed: Iterable[Exchange]) -> None:
        """Add what the cassette's file has gained, and what other runs have fetched but not saved yet."""
        self._latest = None
        self.cassette.catch_up()
        for exchange in borrowed:
            self.cassette.add(exchange)

    def take(self, entry: Entry, keyed: Keyed) -> Response:
        """Use up `entry` as the answer to the request. Return its response, in today's values."""
        self.used.add(entry.identity)
        self._latest = None
        if not keyed.values and not self._keys.volatile.kinds:
            return entry.response
        pairs = self.bindings.bind(keyed.loose, entry.row.values, keyed.values)
        if entry.reply_values is None:
            entry.reply_values = list(set(self._keys.volatile.values(rewriting.readable_text(entry.response))))
        self.bindings.replayed(entry.reply_values, pairs)
        return self.bindings.as_today(entry.response, pairs)

    def explain(self, found: Found) -> Miss:
        if found.answers:
            return Miss("used-up")
        today = found.keyed.blanked
        same_path = self.cassette.neighbours(today["upstream"], today["method"], today["path"])
        if not (alike := same_path or self.cassette.neighbours(today["upstream"], today["method"])):
            return Miss("unknown")
        entry, changes = self._nearest(found.keyed, alike)
        if not changes:
            return Miss("changed", conflict=self._conflict(entry, found.keyed))
        rules = suggestions.rules_for(changes)
        return Miss("changed", changes, rules=rules) if same_path or rules else Miss("unknown")

    def unused(self) -> list[Entry]:
        """An answer that the agent gave up on counts with the one that it got instead."""
        entries = self.cassette.entries.values()
        asked = {entry.row.key for entry in entries if entry.identity in self.used}
        return [e for e in entries if e.identity not in self.used and not (e.row.abandoned and e.row.key in asked)]

    def _lookup(self, request: Request) -> Found:
        return self._answers(self._keys.of(request))

    def _answers(self, keyed: Keyed) -> Found:
        answers = self.cassette.by_key.get(keyed.key, [])
        if keyed.values and not answers:
            loose = self.cassette.by_loose_key.get(keyed.loose, [])
            answers = [entry for entry in loose if not self._conflict(entry, keyed)]
        # The agent went on from the answer to its retry, not from the one that it gave up waiting for.
        if len(answers) > 1:
            answers = [entry for entry in answers if not entry.row.abandoned] or answers
        return self._found(keyed, answers)

    def _found(self, keyed: Keyed, answers: list[Entry]) -> Found:
        for entry in answers:
            if entry.identity not in self.used:
                return Found(keyed, answers, entry)
        return Found(keyed, answers, None)

    def _conflict(self, entry: Entry, keyed: Keyed) -> str:
        return self.bindings.conflict(keyed.loose, entry.row.values, keyed.values, self.cassette.values, entry.row.at)

    def _nearest(self, keyed: Keyed, among: Neighbours) -> tuple[Entry, tuple[Difference, ...]]:
        likely = among.nearest(sketch(to_sorted_json(keyed.blanked)), _CLOSELY_COMPARED)

        def changes_from(entry: Entry) -> tuple[Difference, ...]:
            recorded = self._keys.of(self._keys.stored(entry.request())).blanked
            return tuple(change.narrowed() for change in differences(recorded, keyed.blanked))

        def distance(changes: tuple[Difference, ...]) -> int:
            return min(1, len(changes)) if suggestions.rules_for(changes) else sum(change.size for change in changes)

        compared = [(entry, changes_from(entry)) for entry in dict.fromkeys(self._due(among) + likely)]
        return min(compared, key=lambda pair: distance(pair[1]))

    def _due(self, among: Neighbours) -> list[Entry]:
        """The first that this run has not had, if any."""
        entries, passed = among.entries, self._passed.get(among, 0)
        while passed < len(entries) and entries[passed].identity in self.used:
            passed += 1
        self._passed[among] = passed
        return entries[passed : passed + 1]

    def _with_recognised_secrets(self, request: Request) -> Found | None:
        """Recording can know a value for a secret that nothing in today's run has given away yet.

        Such a value is recognised by its tag. If it was the upstream's only credential, any value stands for it.
        """
        if not (entries := self.cassette.tagged.get(request.upstream)):
            return None
        _, changes = self._nearest(self._keys.of(request), Neighbours(entries))
        credentials = {each for entry in entries for each in entry.row.credentials if "=" not in each}
        values = {
            value: placeholder
            for _, recorded, today in changes
            if isinstance(recorded, str) and isinstance(today, str)
            for placeholder, value in placeholders.fillers(recorded, today)
            if self._scrubber.known.tag(value) == placeholder or (credentials == {placeholder} and " " not in value)
        }
        if not values or not (found := self._lookup(self._scrubber.assuming(values).scrub(request))).answers:
            return None
        for value, placeholder in values.items():
            self._scrubber.known.assume(value, placeholder)
        return found


def _untagged(request: Request, tags: Container[str]) -> Request:
    def find(text: str) -> list[Edit]:
        return [Edit(*tag.span(), placeholders.OWN) for tag in placeholders.TAGGED.finditer(text) if tag[0] in tags]

    return rewriting.edit_message(request, find)
