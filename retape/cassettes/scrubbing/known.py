"""The secrets that one run has met so far.

Invariant: within a run one value always gets one placeholder. So an agent that passes on a
replayed placeholder sends the request that was stored.
"""

import html
import re
from collections.abc import Collection, Iterator
from typing import Self

from retape.cassettes.scrubbing import placeholders
from retape.protocols.exchange import Exchange
from retape.protocols.text import edits, rewriting
from retape.protocols.text.edits import Edit
from retape.protocols.text.searching import Replacements, Texts

# A shorter credential, such as the dummy key "test", could be any word of a prompt.
MIN_HUNTED = 12
# What the user declares secret is hunted as a whole word, down to these lengths.
_MIN_DECLARED, _MIN_DECLARED_NUMBER = 4, 6


class KnownSecrets:
    def __init__(self, salt: bytes) -> None:
        self.salt = salt
        self.changes = 0  # how often it has learnt something
        self.placeholders: dict[str, str] = {}
        self.hunted = Replacements()  # every spelling of the values that are searched for
        self.maybe_own: set[str] = set()  # tagged placeholders that may stand for the agent's credentials
        self.data: set[str] = set()  # tagged placeholders of requests' data, where older cassettes have a bare one
        self.inferred: set[str] = set()  # the values that only free text or the environment gave away
        self.hurried = False  # a slow tag raises NeedsTimeError
        self.stale: set[int] = set()  # when each stored exchange that holds a newly learnt secret arrived
        self._unsearched: dict[int, Exchange] = {}
        self._texts: Texts[tuple[int, int]] = Texts()  # of the stored exchanges that have been searched

    def copy(self) -> Self:
        other = type(self)(self.salt)
        other.placeholders, other.hunted = dict(self.placeholders), self.hunted.copy()
        return other

    def forget(self, values: Collection[str]) -> None:
        self.changes += 1
        gone = {self.placeholders.pop(value) for value in values}
        for spelling in [spelling for spelling, each in self.hunted.items() if each in gone]:
            del self.hunted[spelling]

    def tag(self, value: str) -> str:
        return placeholders.tagged(value, self.salt)

    def learn(self, value: str, *, own: bool = False, ambiguous: bool = False, declared: bool = False) -> str:
        """The placeholder of a secret. `own`: it is a credential that the agent sent."""
        if placeholders.ANY.fullmatch(value):
            return value
        if value not in self.placeholders:
            earlier = self._sightings(value) if _is_hunted(value, declared) else []
            # Replay meets those earlier messages before it can know the value for a credential.
            # A tag lets it recognise the value there; a bare REDACTED would not.
            placeholder = placeholders.OWN if own and not (earlier or ambiguous) else self.tag(value)
            if own and placeholder != placeholders.OWN and (not earlier or earlier[0][1] == 0):
                self.maybe_own.add(placeholder)
            self.stale.update(at for at, _ in earlier)
            self.assume(value, placeholder, declared=declared)
        return self.placeholders[value]

    def learn_from_text(self, value: str, *, hunt: bool) -> str:
        """The placeholder of a secret that its surroundings gave away. Unless it is to `hunt` it, only there."""
        if value not in self.placeholders:
            self.inferred.add(value)
            if not hunt:
                self.changes += 1
                self.placeholders[value] = self.tag(value)
        return self.learn(value, declared=True)

    def slow_tag(self, value: str) -> str:
        return placeholders.slowly_tagged(value, self.salt, hurried=self.hurried)

    def learn_data(self, value: str, *, guessable: bool) -> str:
        """The placeholder of a secret that a request carries as data, so that it must stay distinct from others."""
        if value in self.placeholders or placeholders.ANY.fullmatch(value):
            return self.learn(value)
        if guessable and not (_is_hunted(value, False) and self._sightings(value)):
            self.assume(value, self.slow_tag(value))
        self.data.add(placeholder := self.learn(value))
        return placeholder

    def assume(self, value: str, placeholder: str, *, declared: bool = False) -> None:
        """From now on, `value` reads `placeholder`."""
        self.changes += 1
        self.placeholders[value] = placeholder
        if _is_hunted(value, declared):
            spaced = value.replace(" ", "+"), value.replace("+", " ")
            for spelling in (value, edits.unescaped(value), html.escape(value), html.escape(value, False), *spaced):
                self.hunted[spelling] = placeholder

    def echoes(self, text: str) -> Iterator[Edit]:
        """Where unescaped `text` holds a known secret."""
        for value, placeholder in self.hunted.held_by(text):
            anywhere = len(value) >= MIN_HUNTED and not value.isdigit()
            yield from (edits.occurrences if anywhere else edits.whole_words)(text, value, placeholder)

    def bare_numbers(self, text: str) -> Iterator[Edit]:
        """Where raw `text` has a known secret as a JSON number, whose placeholder needs quotes."""
        for value, placeholder in self.hunted.held_by(text):
            if value.isdigit():
                for found in re.finditer(rf'(\\*")\s*:\s*({value})(?=\s*[,}}])', text):
                    yield Edit(*found.span(2), found[1] + placeholder + found[1])

    def watch(self, exchange: Exchange) -> None:
        """Put its time in `stale` if the scrubbed exchange turns out to hold a secret after all."""
        self.stale.discard(exchange.at)
        self._unsearched[exchange.at] = exchange

    def _sightings(self, value: str) -> list[tuple[int, int]]:
        """Each stored exchange that holds `value`, oldest first, with 0 for its request or 1 for its response."""
        while self._unsearched:
            at, exchange = self._unsearched.popitem()
            ids = "".join(f" {value} {value.replace('-', '')}" for value in exchange.drawn.values())
            self._texts[at, 0] = rewriting.decoded_text(exchange.request) + ids
            self._texts[at, 1] = rewriting.decoded_text(exchange.response)
        return sorted({place for each in {value, edits.unescaped(value)} for place in self._texts.holding(each)})


def _is_hunted(value: str, declared: bool) -> bool:
    return len(value) >= ((_MIN_DECLARED_NUMBER if value.isdigit() else _MIN_DECLARED) if declared else MIN_HUNTED)
