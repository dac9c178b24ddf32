"""Keeps secrets out of everything that retape writes.

Invariants: scrubbing what is scrubbed changes nothing, and within a run one value always gets one
placeholder. So an agent that passes on a replayed placeholder sends the request that was stored.
"""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from retape.cassettes import credentials, placeholders
from retape.cassettes.credentials import Name
from retape.protocols import edits
from retape.protocols.edits import Edit, M
from retape.protocols.exchange import Headers, Request, Response

# A shorter value, such as the dummy key "test", could be any word of a prompt.
MIN_HUNTED = 12
_SCHEME = re.compile(r"(Bearer|Basic|Token|Key|Api-?Key|Digest|OAuth|AWS4-HMAC-SHA256) +(.+)", re.IGNORECASE)
_SESSION_COOKIE = re.compile(r"sess|sid|auth|token|key|secret|login|jwt", re.IGNORECASE)


class Scrubber:
    """One run's knowledge of secrets, which grows with each message."""

    def __init__(self, own: Iterable[str] = ()) -> None:
        self._known: dict[str, str] = {}
        self._hunted: dict[str, str] = {}  # every spelling of the values that are searched for
        self._stored: dict[int, tuple[str, str]] = {}
        self._in_request = True
        self.maybe_own: set[str] = set()  # tagged placeholders that may stand for the agent's credentials
        self.stale: set[int] = set()  # when each stored exchange that holds a newly learnt secret arrived
        for value in own:
            self._learn(value, own=True)

    def scrub(self, message: M) -> M:
        """The message without its secrets; the same object if it has none."""
        self._in_request = isinstance(message, Request)
        clean = edits.changed(message, headers=self._headers(message.headers))
        while True:
            # A secret that the body gives away may also be in a header, or earlier in the body.
            hunted = len(self._hunted)
            edited = edits.edit_message(clean, self._find)
            if len(self._hunted) == hunted:
                return edited

    def scrub_text(self, text: str) -> str:
        return edits.apply(text, self._find(text))

    def watch(self, at: int, request: Request, response: Response) -> None:
        """Put `at` in `stale` if either scrubbed message turns out to hold a secret after all."""
        self.stale.discard(at)
        self._stored[at] = (edits.readable_text(request), edits.readable_text(response))

    def tag(self, value: str) -> str:
        return placeholders.tagged(value)

    def assume(self, value: str, placeholder: str) -> None:
        """From now on, `value` reads `placeholder`."""
        self._known[value] = placeholder
        if len(value) >= MIN_HUNTED:
            for spelling in (value, edits.unescaped(value), value.replace(" ", "+"), value.replace("+", " ")):
                self._hunted[spelling] = placeholder

    def assuming(self, values: dict[str, str]) -> "Scrubber":
        """A throwaway copy that knows `values` too."""
        trial = Scrubber()
        trial._known, trial._hunted = dict(self._known), dict(self._hunted)
        for value, placeholder in values.items():
            trial.assume(value, placeholder)
        return trial

    def _learn(self, value: str, *, own: bool, ambiguous: bool = False) -> str:
        if placeholders.ANY.fullmatch(value):
            return value
        if value not in self._known:
            earlier = self._sightings(value) if len(value) >= MIN_HUNTED else []
            # Replay meets those earlier messages before it can know the value for a credential.
            # A tag lets it recognise the value there; a bare REDACTED would not.
            placeholder = placeholders.OWN if own and not (earlier or ambiguous) else self.tag(value)
            if own and placeholder != placeholders.OWN and (not earlier or earlier[0][1] == 0):
                self.maybe_own.add(placeholder)
            self.stale.update(at for at, _ in earlier)
            self.assume(value, placeholder)
        return self._known[value]

    def _sightings(self, value: str) -> list[tuple[int, int]]:
        """Each stored exchange that holds `value`, oldest first, with 0 for its request or 1 for its response."""
        view = edits.unescaped(value)
        return sorted(
            (at, side)
            for at, texts in self._stored.items()
            for side, text in enumerate(texts)
            if view in text or value in text
        )

    def _find(self, text: str) -> list[Edit]:
        found = []
        for field in credentials.fields(text):
            ambiguous = field.name is Name.AMBIGUOUS
            if not ambiguous or field.value in self._known or credentials.looks_random(field.value):
                scheme = _SCHEME.fullmatch(field.value)
                value, start = (scheme[2], field.start + scheme.start(2)) if scheme else (field.value, field.start)
                own = self._in_request and not field.quoted
                found.append(Edit(start, field.end, self._learn(value, own=own, ambiguous=ambiguous)))
        return found + edits.through_escapes(text, self._find_unescaped)

    def _find_unescaped(self, text: str) -> Iterator[Edit]:
        for start, end in credentials.formats(text):
            yield Edit(start, end, self._learn(text[start:end], own=False))
        for value, placeholder in self._hunted.items():
            if value in text:
                yield from edits.occurrences(text, value, placeholder)

    def _headers(self, headers: Headers) -> Headers:
        return tuple((name, self._header(name, value)) for name, value in headers)

    def _header(self, name: str, value: str) -> str:
        if name.lower() == "cookie":
            return "; ".join(self._cookie(pair) for pair in value.split(";"))
        if name.lower() == "set-cookie":
            pair, semicolon, attributes = value.partition(";")
            return self._cookie(pair) + semicolon + attributes
        kind, own = credentials.header_name(name), self._in_request
        scheme = _SCHEME.fullmatch(value) if own or kind is Name.CREDENTIAL else None
        if scheme and (kind is Name.CREDENTIAL or scheme[1].lower() == "bearer"):
            if scheme[1].lower() == "basic" and (secret := credentials.basic_secret(scheme[2])):
                self.assume(scheme[2], self._learn(secret, own=own))
            return f"{scheme[1]} {self._learn(scheme[2], own=own)}"
        if kind is Name.CREDENTIAL and value:
            return self._learn(value, own=own)
        if kind is Name.AMBIGUOUS and own and credentials.looks_random(value):
            # Perhaps a key under a name that nobody could guess, perhaps a tenant's id: hide it, but only here.
            return self._mask(value)
        return value

    def _cookie(self, pair: str) -> str:
        name, equals, value = pair.strip().partition("=")
        if not equals:
            name, value = "", name
        if not (value := value.strip('"')):
            return pair.strip()
        if len(value) >= MIN_HUNTED and (_SESSION_COOKIE.search(name) or credentials.looks_random(value)):
            self._learn(unquote(value), own=self._in_request)
            return name + equals + self._learn(value, own=self._in_request)
        return name + equals + self._mask(value)

    def _mask(self, value: str) -> str:
        return (
            value if placeholders.ANY.fullmatch(value) or "://" in value else self._known.get(value) or self.tag(value)
        )
