"""What the replays showed: the recorded requests, today's, and where they differ."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from msgspec import structs

from retape.base import json_paths
from retape.base.json_paths import Place
from retape.base.json_values import at
from retape.calibration.replays import Replay
from retape.cassettes.matching import folders, masks, suggestions
from retape.cassettes.matching.differences import Difference, differences
from retape.cassettes.matching.keys import Canonical, Keys
from retape.cassettes.matching.suggestions import Rule
from retape.cassettes.matching.voices import Voice, Voices, is_models
from retape.cassettes.matching.volatile import CONTENT, VERSIONS
from retape.cassettes.storage.index import Entry
from retape.protocols.recognition import recognise
from retape.protocols.text import edits, rewriting
from retape.sandbox.settings import Settings


class Text(NamedTuple):
    """A string or a number that the agent put into a request."""

    entry: Entry
    place: Place
    voice: Voice
    text: str
    prompt: bool  # it is the user's or the agent's word to a model, not something that is handed on


class Change(NamedTuple):
    replay: int
    entry: Entry
    difference: Difference
    today: Canonical


class Evidence:
    """Seen under the user's rules and some more. What those cover is blanked out."""

    def __init__(
        self, replays: Sequence[Replay], settings: Settings, rules: Iterable[Rule] = (), *, hopeful: bool = False
    ) -> None:
        """If `hopeful`, a value that only one replay has got to is taken to vary, for the next replay to try out."""
        self._hopeful = hopeful
        self.replays, self._settings, self._rules = replays, settings, tuple(rules)
        self.playback = replays[-1].run.playback
        config = structs.replace(settings.config, match=suggestions.with_rules(settings.config.match, self._rules))
        self._keys = Keys(config, settings.keys.upstreams, settings.environ)
        self._entries = sorted(self.playback.cassette.entries.values(), key=lambda each: each.row.at)
        self._replies: dict[Entry, str] = {}

    def under(self, rules: Iterable[Rule]) -> "Evidence":
        return Evidence(self.replays, self._settings, (*self._rules, *rules), hopeful=self._hopeful)

    def varies(self, entry: Entry, by_replay: dict[int, str]) -> bool:
        """Whether a value in the request for `entry` differs from one replay to the next."""
        if len(set(by_replay.values())) > 1:
            return True
        return self._hopeful and sum(entry.identity in reached for reached in self._reached) == 1

    @cached_property
    def _reached(self) -> list[set[tuple[int, str]]]:
        return [{each.entry.identity for each in replay.asked} for replay in self.replays]

    @cached_property
    def _recorded(self) -> dict[tuple[int, str], Canonical]:
        return {each.identity: self._keys.of(self._keys.stored(each.request())).blanked for each in self._entries}

    @cached_property
    def changes(self) -> list[Change]:
        """Today's folders do not count."""
        found = []
        for number, replay in enumerate(self.replays):
            for entry, request, move in replay.asked:
                today = self._keys.of(folders.moved(move, request)).blanked
                found += [Change(number, entry, d, today) for d in differences(self._recorded[entry.identity], today)]
        return found

    @cached_property
    def recorded(self) -> list[Text]:
        return _texts((entry, self._recorded[entry.identity]) for entry in self._entries)

    @cached_property
    def today(self) -> list[Text]:
        asked = (each for replay in self.replays for each in replay.asked)
        return _texts((each.entry, self._keys.of(each.request).blanked) for each in asked)

    def was_given(self, value: str, to: Text, *, by_models: bool = True) -> bool:
        """Whether an earlier recorded reply holds the value. Then the agent gets it again in every replay."""
        word = re.compile(rf"(?<![0-9A-Za-z.]){re.escape(value)}(?![0-9A-Za-z]|\.\d)")
        earlier = reversed(self._entries[: bisect_left(self._entries, to.entry.row.at, key=lambda each: each.row.at)])
        replies = (self._reply(each) for each in earlier if by_models or each.row.footprint is not None)
        return any(value in reply and word.search(reply) for reply in replies)

    def _reply(self, entry: Entry) -> str:
        if entry not in self._replies:
            self._replies[entry] = rewriting.readable_text(entry.response.but(headers=()))
        return self._replies[entry]


def _texts(requests: Iterable[tuple[Entry, Canonical]]) -> list[Text]:
    """Each once, though a conversation repeats it in every later turn."""
    found: dict[tuple[object, ...], Text] = {}
    for entry, canonical in sorted(requests, key=lambda pair: pair[0].row.at):
        voices, conversation = Voices(canonical), recognise(entry.request()).conversation
        for place, value in _agents_own(canonical):
            voice = voices.at(place, value)
            text = edits.unescaped(masks.as_text(value, place, voice)) or (str(value) if type(value) is int else "")
            found.setdefault((voice, text), Text(entry, place, voice, text, conversation and voice < Voice.RESULT))
    return list(found.values())


def _agents_own(canonical: Canonical) -> Iterator[tuple[Place, Any]]:
    for place, value in json_paths.leaves({part: canonical[part] for part in CONTENT if part in canonical}):
        if place[:2] not in VERSIONS and not is_models(at(canonical, *place[:3])):
            yield place, value
