"""Which recording stands for a model request whose instructions have been edited.

The model's recordings are indexed a second time, under keys that leave the instructions out. So every other rule of
matching holds as it does in replay.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from retape.base import json_paths
from retape.base.json_values import to_sorted_json
from retape.cassettes.answers import Answers
from retape.cassettes.cassette import Cassette
from retape.cassettes.choosing import Asking
from retape.cassettes.matching.differences import sketch
from retape.cassettes.matching.keys import Canonical, Keyed, Keys
from retape.cassettes.matching.volatile import Value
from retape.cassettes.playback import Found, Miss, Playback
from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.cassettes.storage.index import Entry
from retape.protocols.dialects.instructions import without_instructions
from retape.protocols.exchange import Request, Response
from retape.protocols.recognition import recognise

_CLEAR = 0.8  # of the words that tell two recordings apart, the share in which a request must side with one
_TRIED_FOR_A_HINT = 5
_WORD = re.compile(r"[\u2e80-\u9fff]|[^\W\u2e80-\u9fff]+")  # Chinese and Japanese have no spaces


class StandIn(NamedTuple):
    found: Found  # among the recordings without their instructions
    entry: Entry | None = None  # the cassette's own
    versions: int = 0  # how many sets of instructions this conversation was recorded with
    objection: str = ""


class _BareKeys(Keys):
    def __init__(self, keys: Keys) -> None:
        vars(self).update(vars(keys))

    def _canonical(self, request: Request, equivalent: Callable[[Any], Any]) -> Canonical:
        parts = super()._canonical(request, equivalent)  # first, because `match.ignore` may count the messages
        if isinstance(body := parts.get("json"), dict):
            parts["json"] = equivalent(without_instructions(body))
        return parts


class _BareCassette(Cassette):
    """Some of a cassette's model calls, in memory only."""

    def __init__(self, whole: Cassette, entries: Iterable[Entry]) -> None:
        super().__init__(whole.path, _BareKeys(whole.keys))
        for entry in entries:
            if recognise(entry.request()).model_call:
                self.add(entry.exchange())
        self.values = whole.values

    def catch_up(self) -> None:
        pass


_INDEXED: WeakKeyDictionary[Cassette, dict[str, _BareCassette]] = WeakKeyDictionary()  # by upstream, for all runs


class EditedPrompts(Playback):
    """One run's view of one upstream. It shares the run's bindings, and its count of the recordings that are used."""

    def __init__(self, whole: Playback, scrubber: Scrubber, bare: _BareCassette) -> None:
        super().__init__(bare, scrubber, whole.draws)
        self._whole, self.bindings, self.folders = whole, whole.bindings, whole.folders
        self.used = self.choosing.used = whole.used
        self._stands_for: dict[str, str] = {}  # today's loose key, by the recorded one

    @classmethod
    def of(cls, whole: Playback, scrubber: Scrubber, upstream: str) -> "EditedPrompts":
        """The first call for a cassette reads all of the upstream's recordings."""
        indexed = _INDEXED.setdefault(whole.cassette, {})
        if upstream not in indexed:
            indexed[upstream] = _BareCassette(whole.cassette, whole.cassette.by_upstream.get(upstream, ()))
        return cls(whole, scrubber, indexed[upstream])

    @classmethod
    def would_answer(cls, whole: Playback, scrubber: Scrubber, keyed: Keyed, asking: Asking) -> bool:
        """Judged by the nearest recordings alone. It changes nothing in the run."""
        alike = whole.alike(keyed)
        nearest = alike.nearest(sketch(to_sorted_json(keyed.blanked)), _TRIED_FOR_A_HINT) if alike else []
        today = _instructions(asking.clean)
        if all(_instructions(entry.request()) == today for entry in nearest):  # most misses, which must stay quick
            return False
        trial = cls(whole, scrubber, _BareCassette(whole.cassette, nearest))
        trial.folders = deepcopy(whole.folders)
        found = trial._lookup(asking.clean)
        found = found if found.answers else trial._in_other_folders(found.keyed, asking.clean) or found
        return trial._choose(trial._chosen(found, asking), keyed, asking).entry is not None

    def stand_in(self, keyed: Keyed, asking: Asking) -> StandIn:
        """`keyed` has the request's ordinary keys. Nothing is used up until `serve`."""
        found = self.find(asking, None)
        if self.may_need_search(found, asking.request):
            found = self.search(found, asking)
        return self._choose(found, keyed, asking)

    def serve(self, stand_in: StandIn, keyed: Keyed, asking: Asking, at: int) -> Response:
        """The recorded response, in today's values. Those in the instructions count too, if they still line up."""
        entry, whole = stand_in.entry, self._whole
        assert entry is not None
        self._stands_for[entry.row.loose] = keyed.loose
        if move := whole.move_to(entry, asking.clean):
            self.folders.bind(move)
            keyed = whole.keyed(asking.clean, move)
        same_kinds = [value.kind for value in entry.row.values] == [value.kind for value in keyed.values]
        if same_kinds and not self.conflict(entry, keyed):
            return whole.take(entry, keyed, asking, at)
        return self.take(self.cassette.entries[entry.identity], stand_in.found.keyed, asking, at)

    def why_not(self, keyed: Keyed, asking: Asking) -> Miss:
        """What differs besides the instructions. It changes nothing in the run."""
        found = self._chosen(self._lookup(asking.clean), asking)
        if objection := self._choose(found, keyed, asking).objection:
            return Miss("changed", conflict=objection)
        return self.explain(found, asking)

    def both_now(self, entry: Entry, old: Value, new: Value) -> bool:
        return self._whole.both_now(entry, old, new)

    def _choose(self, found: Found, keyed: Keyed, asking: Asking) -> StandIn:
        versions: dict[str, list[Entry]] = {}
        for bare in found.answers:
            entry = self._whole.cassette.entries[bare.identity]
            versions.setdefault(entry.row.loose, []).append(entry)
        if not versions:
            return StandIn(found)
        if (answers := self._nearest_version(list(versions.values()), keyed)) is None:
            objection = (
                f"this conversation was recorded with {len(versions)} sets of instructions, "
                "and today's are not clearly an edit of one of them"
            )
            return StandIn(found, objection=objection)
        version = answers[0].row.loose
        had = version if any(entry.identity in self.used for entry in answers) else keyed.loose
        if self._stands_for.get(version, had) != keyed.loose:
            return StandIn(found, objection="its recording has answered other instructions in this run already")
        last = None if self._keys.config.match.repeats == "strict" else answers[-1]
        due = self._whole.choosing.due(Answers(answers, self.used, None), asking)
        return StandIn(found, due or last, len(versions))

    def _nearest_version(self, versions: Sequence[list[Entry]], keyed: Keyed) -> list[Entry] | None:
        if len(versions) == 1:
            return versions[0]
        keys, today = self._whole.cassette.keys, _words(keyed)
        recorded = [_words(keys.of(keys.stored(answers[0].request()))) for answers in versions]
        best = min(recorded, key=lambda words: (words - today).total() + (today - words).total())
        clear = all(_sides_with(today, best, other) for other in recorded if other is not best)
        return versions[recorded.index(best)] if clear else None


def _texts(value: object) -> Counter[str]:
    return Counter(leaf for _, leaf in json_paths.leaves(value) if isinstance(leaf, str))


def _instructions(request: Request) -> Counter[str]:
    return _texts(request.fields) - _texts(without_instructions(request.fields))


def _words(keyed: Keyed) -> Counter[str]:
    texts = _texts(keyed.blanked.get("json")).elements()
    return Counter(word for text in texts for word in _WORD.findall(text.casefold()))


def _sides_with(today: Counter[str], one: Counter[str], other: Counter[str]) -> bool:
    telling = [word for word in one | other if one[word] != other[word]]
    agreeing = sum(abs(today[word] - one[word]) < abs(today[word] - other[word]) for word in telling)
    return bool(telling) and agreeing >= _CLEAR * len(telling)
