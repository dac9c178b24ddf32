"""Which recorded answer a request gets, in one run.

Only an equal key is ever a hit. Nearness serves to explain a miss, and to recognise a secret.
"""

import time
from collections.abc import Container, Iterable, Iterator
from functools import partial
from itertools import product
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

from msgspec import Struct, structs

from retape.base.json_values import to_sorted_json
from retape.cassettes.answers import Answers
from retape.cassettes.cassette import Cassette
from retape.cassettes.choosing import Asking, Choosing
from retape.cassettes.matching import folders, present, suggestions
from retape.cassettes.matching.bindings import Bindings
from retape.cassettes.matching.differences import Difference, differences, sketch
from retape.cassettes.matching.draws import Draws, recorded_stretch
from retape.cassettes.matching.expiry import Expiries
from retape.cassettes.matching.keys import Keyed
from retape.cassettes.matching.neighbours import Neighbours
from retape.cassettes.matching.present import Stretch
from retape.cassettes.matching.suggestions import Rule
from retape.cassettes.matching.volatile import TIMES, Value
from retape.cassettes.order.progress import Mismatch
from retape.cassettes.scrubbing import placeholders
from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.cassettes.storage.index import Entry, ExactMatch
from retape.protocols.exchange import Exchange, Request, Response
from retape.protocols.text import rewriting
from retape.protocols.text.edits import Edit

_CLOSELY_COMPARED = 5


class Found(Struct, frozen=True):
    keyed: Keyed
    answers: Answers  # every recorded answer to this request from this caller, in order
    entry: Entry | None = None  # the first of them that this run has not had, and that holds in its state
    objection: str = ""  # why the answers that there are, are not for this caller

    @property
    def id(self) -> str:
        """What faults are drawn from."""
        return entry.row.id if (entry := self.entry or self.answers.last()) else self.keyed.id


class Miss(NamedTuple):
    kind: Literal["changed", "used-up", "unknown", "state"]
    differences: tuple[Difference, ...] = ()
    conflict: str = ""  # why a recording whose content fits is still not the answer
    rules: frozenset[Rule] = frozenset()  # what would make it a hit
    writes: Mismatch | None = None


class Playback:
    def __init__(self, cassette: Cassette, scrubber: Scrubber, draws: Draws | None = None) -> None:
        self.draws = draws
        self.cassette, self._keys, self._scrubber = cassette, cassette.keys, scrubber
        self.choosing = Choosing(cassette, scrubber)
        self.used = self.choosing.used
        self.bindings, self.expiries = Bindings(), Expiries()
        self.folders = folders.Folders(self._keys.config.match.volatile)
        self._started = time.time_ns() // 1000
        self._latest: Found | None = None  # what `find` last returned, while that still holds
        self._passed: WeakKeyDictionary[Neighbours, int] = WeakKeyDictionary()  # how many at the start are used

    def find(self, asking: Asking, exact_match: ExactMatch | None) -> Found:
        """Look up a request. Nothing is used up or bound until `take`."""
        if exact_match:
            row = (entry := exact_match.entry).row
            keyed = Keyed(row.key, row.loose, row.values, {}, lambda: self._keys.of(asking.clean).id)
            if self.choosing.stands_alone(entry):
                found = Found(keyed, Answers([entry], self.used, None), None if entry.identity in self.used else entry)
            else:
                found = self._chosen(self._answers(keyed), asking)
        else:
            found = self._chosen(self._find(asking.request, asking.clean), asking)
        self._latest = found
        return found

    def may_need_search(self, found: Found, request: Request) -> bool:
        """Whether `search` could find what `find` did not."""
        if found.answers or found.objection:
            return False
        return request.upstream in self.cassette.tagged or bool(self.folders.held_by(request))

    def search(self, found: Found, asking: Asking) -> Found:
        """Compare the request closely with recordings of other folders or secrets. It takes as long as a miss."""
        other = self._in_other_folders(found.keyed, asking.clean) or self._with_recognised_secrets(asking.request)
        return self._chosen(other or found, asking)

    def again(self, keyed: Keyed, asking: Asking) -> Found:
        """What there is now for a request that was looked up before."""
        if (latest := self._latest) and latest.keyed is keyed:
            return latest
        return self._chosen(self._answers(keyed), asking)

    def _chosen(self, found: Found, asking: Asking) -> Found:
        answers, objection = self.choosing.for_caller(found.answers, asking)
        return Found(found.keyed, answers, self.choosing.due(answers, asking), objection)

    def subject(self, keyed: Keyed) -> str:
        """Identical requests share this. Under `now`, a time that is not the present is part of the question."""
        if not keyed.values:
            return keyed.loose
        if not (kinds := self._keys.volatile.only_now):
            return keyed.subject
        today = self._today()
        fixed = (value.text for value in keyed.values if value.kind in kinds and not any(s.holds(value) for s in today))
        return "\n".join([keyed.subject, *fixed])

    def is_for_another_time(self, entry: Entry, keyed: Keyed) -> bool:
        """Whether the recording differs from the request in a date or time that is not the time of the run."""
        return bool(keyed.values) and any(self._other_times(entry, keyed, TIMES))

    def _other_times(self, entry: Entry, keyed: Keyed, kinds: Container[str]) -> Iterator[tuple[Value, Value]]:
        for old, new in zip(entry.row.values, keyed.values, strict=False):
            if old != new and old.kind in kinds and not self.both_now(entry, old, new):
                yield old, new

    def both_now(self, entry: Entry, old: Value, new: Value) -> bool:
        start = self.cassette.start_of_run(entry)
        recorded = filter(None, (Stretch.of(start, entry.row.at, entry.row.zone), recorded_stretch(entry, start)))
        return any(present.both_now(old, then, new, today) for then, today in product(recorded, self._today()))

    def _today(self) -> list[Stretch]:
        """By the real clock, and by the agent's if that is another."""
        shown = self.draws.stretch() if self.draws else None
        return [Stretch.of(self._started, time.time_ns() // 1000), *([shown] if shown else [])]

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

    def make(self, entry: Entry, asking: Asking, at: int) -> None:
        """Count the write that `entry` records as made, though something else answered it."""
        self.choosing.make(entry, asking, at)
        self._latest = None

    def take(self, entry: Entry, keyed: Keyed, asking: Asking, at: int) -> Response:
        """Use up `entry` as the answer to the request. Return its response, in today's values."""
        self.choosing.take(entry, asking, at)
        self._latest, response, row = None, entry.response, entry.row
        if (row.login or (row.footprint and response.header("set-cookie"))) and not (
            self.draws and self.draws.is_shifted
        ):
            response = self.expiries.as_today(response, row.at, in_body=row.login not in ("", "cookie"))
        if self.folders.today:
            self.folders.answered_by(entry.request())
            response = self.folders.as_today(response)
        if not keyed.values and not self._keys.volatile.kinds:
            return response
        pairs = self.bindings.bind(keyed.loose, entry.row.values, keyed.values)
        if entry.reply_values is None:
            entry.reply_values = list(set(self._keys.volatile.values(rewriting.readable_text(entry.response))))
        self.bindings.replayed(entry.reply_values, pairs)
        return self.bindings.as_today(response, pairs)

    def explain(self, found: Found, asking: Asking) -> Miss:
        if found.answers:
            writes = self.choosing.mismatch(found.answers, asking)
            return Miss("state", writes=writes) if writes else Miss("used-up")
        if found.objection:
            return Miss("changed", conflict=found.objection)
        if not (alike := self.alike(keyed := found.keyed)):
            return Miss("unknown")
        entry, changes = self.nearest(keyed, alike)
        if move := self.move_to(entry, asking.clean):
            changes = self.changes(entry, keyed := self.keyed(asking.clean, move))
        if not changes:
            return Miss("changed", conflict=self.conflict(entry, keyed))
        rules = self._rules_for(changes, entry, keyed)
        same_path = entry.row.path == keyed.blanked["path"]
        return Miss("changed", changes, rules=rules) if same_path or rules else Miss("unknown")

    def alike(self, keyed: Keyed) -> Neighbours | None:
        """The recordings at the request's endpoint, or else those with its method."""
        upstream, method, path = (keyed.blanked[part] for part in ("upstream", "method", "path"))
        return self.cassette.neighbours(upstream, method, path) or self.cassette.neighbours(upstream, method)

    def unused(self) -> list[Entry]:
        """An answer that the agent gave up on counts with the one that it got instead."""
        entries = self.cassette.entries.values()
        asked = {entry.row.key for entry in entries if entry.identity in self.used}
        left = (e for e in entries if e.identity not in self.used and e.identity not in self.cassette.retired)
        return [e for e in left if not (e.row.abandoned and e.row.key in asked)]

    def _lookup(self, request: Request) -> Found:
        found = self._answers(self.keyed(request))
        for move in reversed(self.folders.moves):  # the first comes last: a new exchange is saved in its folders
            found = found if found.answers else self._answers(self.keyed(request, move))
        return found

    def keyed(self, request: Request, move: folders.Move | None = None) -> Keyed:
        """The keys of a scrubbed request, had it been made in other folders."""
        keyed = self._keys.of(folders.moved(move or {}, request))
        if self.folders:
            return structs.replace(keyed, work_out_id=lambda: self._keys.of(self.folders.nowhere(request)).id)
        return keyed

    def move_to(self, entry: Entry, clean: Request) -> folders.Move:
        """The folders in which the entry may have been recorded, by today's."""
        if not self.folders:
            return {}
        recorded = entry.exchange()
        old, new = map(self._keys.canonical, (self._keys.stored(recorded.request), clean))
        move = folders.guess(self.folders.today, differences(old, new))
        return self.folders.allowed(move, recorded.request, recorded.folders)

    def _in_other_folders(self, keyed: Keyed, clean: Request) -> Found | None:
        if not self.folders or not (alike := self.alike(keyed)):
            return None
        if not (move := self.move_to(self.nearest(keyed, alike)[0], clean)):
            return None
        if not (found := self._answers(self.keyed(clean, move))).answers:
            return None
        self.folders.bind(move)
        return found

    def _answers(self, keyed: Keyed) -> Found:
        among = self.choosing.among
        answers = among(self.cassette.by_key.get(keyed.key, []))
        if keyed.values and not answers:
            answers = among(self.cassette.by_loose_key.get(keyed.loose, []))
            if answers.repeats:
                answers = among(
                    answers.repeats.with_values(self.bindings.required(keyed.values, self._constants(keyed)))
                )
            answers = answers.where(lambda entry: not self.conflict(entry, keyed))
        # The agent went on from the answer to its retry, not from the one that it gave up waiting for.
        if answers.repeats and answers.repeats.has_abandoned:
            answers = answers.where(lambda entry: not entry.row.abandoned) or answers
        return Found(keyed, answers)

    def _constants(self, keyed: Keyed) -> Container[str]:
        """Holds the request's values that are in the cassette's requests already, and so are not fresh."""
        if not self.draws:
            return self.cassette.values
        return {text for _, text in keyed.values if text in self.cassette.values and text not in self.draws.ids}

    def conflict(self, entry: Entry, keyed: Keyed) -> str:
        for old, new in self._other_times(entry, keyed, self._keys.volatile.only_now):
            return f"it has {new.text} for the recorded {old.text}, and those are not both the time of the run"
        if self.draws:
            ids = self.draws.ids
            for old, new in zip(entry.row.values, keyed.values, strict=False) if self._keys.only_drawn_ids else ():
                if old != new and old.kind == "uuid" and not {old.text.lower(), new.text.lower()} <= ids:
                    return f"it has {new.text} for the recorded {old.text}. `match.volatile: [uuid]` allows that"
        return self.bindings.conflict(keyed.loose, entry.row.values, keyed.values, self._constants(keyed), entry.row.at)

    def nearest(self, keyed: Keyed, among: Neighbours) -> tuple[Entry, tuple[Difference, ...]]:
        likely = among.nearest(sketch(to_sorted_json(keyed.blanked)), _CLOSELY_COMPARED)

        def distance(entry: Entry, changes: tuple[Difference, ...]) -> int:
            volatile = self._rules_for(changes, entry, keyed)
            return min(1, len(changes)) if volatile else sum(change.size for change in changes)

        compared = [(entry, self.changes(entry, keyed)) for entry in dict.fromkeys(self._due(among) + likely)]
        return min(compared, key=lambda pair: distance(*pair))

    def changes(self, entry: Entry, keyed: Keyed) -> tuple[Difference, ...]:
        recorded = self._keys.of(self._keys.stored(entry.request())).blanked
        return tuple(change.narrowed() for change in differences(recorded, keyed.blanked))

    def _rules_for(self, changes: tuple[Difference, ...], entry: Entry, keyed: Keyed) -> frozenset[Rule]:
        return suggestions.rules_for(changes, partial(self.both_now, entry), keyed.blanked, self._keys.config.match)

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
        _, changes = self.nearest(self._keys.of(request), Neighbours(entries))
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
