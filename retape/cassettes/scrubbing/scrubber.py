"""Keeps secrets out of everything that retape writes.

Invariant: scrubbing what is scrubbed changes nothing.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import partial
from itertools import islice, product
from urllib.parse import unquote

from msgspec import structs

from retape.cassettes.scrubbing import (
    callers,
    credentials,
    declared_fields,
    environment,
    free_text,
    placeholders,
    screening,
    tokens,
)
from retape.cassettes.scrubbing.credentials import Name
from retape.cassettes.scrubbing.detection import urls
from retape.cassettes.scrubbing.known import MIN_HUNTED, KnownSecrets
from retape.cassettes.scrubbing.personal_data import PersonalData
from retape.config import Config
from retape.protocols.addresses import Route
from retape.protocols.exchange import Exchange, Headers, Request, without
from retape.protocols.text import edits, rewriting
from retape.protocols.text.edits import Edit
from retape.protocols.text.rewriting import M
from retape.protocols.wire import bodies

SALT_VARIABLE = "RETAPE_SALT"
SLOW_ASKER = "scrypt:"
_LEAST_UNGUESSABLE = 24  # characters
_DEEPEST = 4  # encodings within encodings
_MOST_READINGS = 27  # all that three variables in one request allow
_MOST_HEADS, _MOST_HEADERS = 32, 512
_MOST_HARMLESS, _LONGEST_HARMLESS = 32, 100_000
_SCHEME = re.compile(r"([A-Za-z][\w-]{1,19}) +(.+)")
_BEARER = re.compile(r"(?:Bearer|Basic|Token) +(?=\S+$)", re.IGNORECASE)
_SIGNED = re.compile(r"AWS4-|Digest ")  # new for each request, and of no use to anyone else
_AWS_OPERATION = re.compile(r"[A-Za-z][\w.]*\.[A-Z][A-Za-z0-9]+")  # such as DynamoDB_20120810.GetItem
_URL_ENCODED = re.compile(r'[^\s"{=]+=[^\s"]*')
_MORE_THAN_ADDRESS = re.compile(r"[@=]|hook|/[^/.]{16}")
_NOT_UTF8 = re.compile("[\udc80-\udcff]")


class Scrubber:
    """One run's scrubbing. What it knows grows with each message."""

    def __init__(
        self,
        config: Config,
        environ: Mapping[str, str],
        own: Iterable[str] = (),
        recorded: Mapping[str, str] | None = None,
    ) -> None:
        """`recorded` has the placeholder of each variable whose value the cassette's requests held."""
        self._rules = config.redact
        self._kept = {name.lower() for name in config.redact.keep}
        # `$..name` holds at any depth, so it can also be found in what is not quite JSON.
        self._anywhere = {path[3:] for path in self._rules.fields if re.fullmatch(r"\$\.\.[\w-]+", path)}
        self._counted = {name.lower() for name in config.match.headers}
        self._secret_headers = {name.lower() for name in config.redact.headers}
        self.known = KnownSecrets(environ.get(SALT_VARIABLE, "").encode(errors="surrogateescape"))
        self._personal = PersonalData(self._rules.pii, self.known.salt)
        self._in_request = True
        self._request: Request | None = None  # the latest
        self._is_own: Callable[[str], bool] | None = None  # of its fields, once that is needed
        self._split: set[str] = set()
        self._heads: dict[object, tuple[Headers, str, str]] = {}
        self._seen_headers: dict[object, tuple[str, str]] = {}
        self._harmless: set[object] = set()
        self._last_harmless: dict[bool, tuple[int, object]] = {}  # a request and a response, with `known.changes`
        self._last_asker: tuple[object, str] = (None, "")
        for name in self._rules.env:
            if value := environ.get(name, "").strip():
                self.known.assume(value, placeholders.named(name), declared=True)
        for value in own:
            self.known.learn(value, own=True)
        self._depth = 0  # of the encodings around the text that is being searched
        self._second_pass = True
        self._variables = environment.Variables(environ, recorded or {}, self.known)
        for value in environ.values():
            if "://" in value and _MORE_THAN_ADDRESS.search(value):  # a password in DATABASE_URL, or a webhook
                self._find_inside(value)

    def scrub(self, message: M) -> M:
        """The message without its secrets; the same object if it has none."""
        self._in_request = isinstance(message, Request)
        if isinstance(message, Request):
            self._request, self._is_own = message, None
        changes, last = self._last_harmless.get(self._in_request, (0, None))
        if last is message and changes == self.known.changes:
            return message
        changes, clean = self.known.changes, self._scrubbed(message)
        if clean is message and len(message.body) < _LONGEST_HARMLESS and not self._rules.pii:
            self._last_harmless[self._in_request] = changes, message
        return clean

    def _scrubbed(self, message: M) -> M:
        clean = message.with_headers(self._headers(message.headers))
        while True:
            # A secret that the body gives away may also be in a header, or earlier in the body.
            hunted = len(self.known.hunted)
            edited = self._edited(clean)
            if len(self.known.hunted) == hunted:
                return edited

    def _edited(self, message: M) -> M:
        """A request's head is screened value by value, since most of the values were in the request before."""
        inside = self._find_inside if self._second_pass else None
        if isinstance(message, Request) and self.are_harmless([message.path, message.query, *message.header_values]):
            body = message.body and rewriting.edit_body(message, self._find, inside)
            return message if body is message.body else rewriting.changed(message, body=body)
        return rewriting.edit_message(message, self._find, inside)

    def are_harmless(self, texts: Sequence[str]) -> bool:
        """True only if scrubbing would neither change any of the texts nor learn from it."""
        if self._rules.fields or self._rules.pii or not screening.are_clear(texts):
            return False
        return not self.known.hunted.held_by(edits.unescaped("\n".join(texts)))

    def scrub_head(self, request: Request) -> Request:
        """Scrub all but the body. An agent sends the same head again and again, so the last few are remembered."""
        head = (self.known.changes, request.headers, request.path, request.query)
        if (parts := self._heads.get(head)) is None:
            if len(self._heads) >= _MOST_HEADS:
                self._heads.clear()
            clean = self.scrub(request.bodiless)
            parts = self._heads[head] = clean.headers, clean.path, clean.query
        return structs.replace(request, headers=parts[0], path=parts[1], query=parts[2])

    def scrub_text(self, text: str) -> str:
        return edits.apply(text, self._find(text))

    def scrub_exchange(self, exchange: Exchange) -> Exchange:
        """The exchange as it may be stored. Later, `known.stale` names those that need this again."""
        changes = self.known.changes
        request = self.scrub(exchange.request)
        for token in tokens.plainly_issued(exchange.request, exchange.response, self._kept):
            self.known.learn(token)
        response = self.scrub(exchange.response)
        if self.known.changes != changes:  # the request may hold what the response gives away
            request = self.scrub(exchange.request)
        sent = request.target + bodies.legible(request.body) if self.known.maybe_own else ""
        own = self.known.maybe_own.intersection(placeholders.ANY.findall(sent)).union(exchange.credentials)
        own |= self._variables.notes(exchange.request, request)
        asker = exchange.asker or self.stored_asker(exchange.request)
        clean = exchange.but(request=request, response=response, credentials=tuple(sorted(own)), asker=asker)
        if exchange.drawn:  # an agent may have made a password of a fresh id
            spellings = {key: f"{value[:36]} {value[:36].replace('-', '')}" for key, value in exchange.drawn.items()}
            clean = clean.but(
                drawn={k: v for k, v in exchange.drawn.items() if not any(self.known.echoes(spellings[k]))}
            )
        self.known.watch(clean)
        return clean

    def learn_route(self, route: Route) -> None:
        """A request's path may be the end of a webhook whose beginning is in the upstream's URL."""
        if urls.may_lead_to_secret(route.base):
            self._find(route.url)

    def other_readings(self, request: Request, *, changed: bool) -> Iterator[Request]:
        """How else a cassette may have stored the request. `changed`: scrubbing changes its URL or body."""
        if changed and self.known.inferred:
            yield from self._as_older_releases(request)
        if credentials.looks_random(operation := request.header("x-amz-target")):  # older releases hid it
            hidden = ("X-Amz-Target", self._mask(operation))
            yield self.scrub(request.but(headers=(*without(request.headers, {"x-amz-target"}), hidden)))
        if self._variables.dummies:
            trial = self.assuming({})
            for value, placeholder in self._variables.dummies.items():
                trial.known.assume(value, placeholder, declared=True)
            yield trial.scrub(request)

    def _as_older_releases(self, request: Request) -> Iterator[Request]:
        """They knew no inferred value, and hid a variable's only if the run sent it as a credential."""
        older = self.assuming({})
        older.known.forget(self.known.inferred)
        older._second_pass = False
        held = self._variables.held_by(request)
        for ways in islice(product(("plain", "own", "tagged"), repeat=len(held)), _MOST_READINGS):
            hidden = {
                value: placeholders.OWN if way == "own" else self.known.tag(value)
                for value, way in zip(held, ways, strict=True)
                if way != "plain"
            }
            yield older.assuming(hidden).scrub(request)

    def stored_asker(self, request: Request) -> str:
        """The `asker` as it may be stored. Where a password is among the credentials, guessing is made slow."""
        if not (passwords := callers.passwords(request)):
            return self.asker(request)
        unnamed = sorted(value for value in passwords if not placeholders.ANY.fullmatch(self._mask(value, value)))
        return SLOW_ASKER + self.known.slow_tag("\n".join(unnamed))[-8:] if unnamed else ""

    def asker(self, request: Request) -> str:
        """A tag of the credentials in the request, which reads the same for a token and its placeholder."""
        presented: object = (request.headers, request.query, hash(request.body))
        if "messages" in request.fields:
            presented = [pair for pair in request.headers if credentials.header_name(pair[0]) is Name.CREDENTIAL]
        if self._last_asker[0] != (asked := (self.known.changes, presented)):
            self._last_asker = asked, self._asker(request)
        return self._last_asker[1]

    def _asker(self, request: Request) -> str:
        return self.known.tag(presented)[-8:] if (presented := self._presented(request)) else ""

    def _presented(self, request: Request) -> str:
        values = [
            _SCHEME.sub(r"\2", value)
            for name, value in request.headers
            if credentials.header_name(name) is Name.CREDENTIAL and not _SIGNED.match(value)
        ]
        if "messages" not in request.fields:
            body = "" if screening.was_clear(text := bodies.legible(request.body)) else text
            fields = (*credentials.fields(request.query), *credentials.fields(body))
            values += [field.value for field in fields if field.name is Name.CREDENTIAL and not field.quoted]
        issued = {value: tag for value in values if placeholders.TAGGED.fullmatch(tag := self._mask(value, ""))}
        return "\n".join(sorted(issued.get(value, value) for value in values))

    def scrub_all(self, exchanges: Iterable[Exchange]) -> list[Exchange]:
        """The exchanges, which have distinct times, each scrubbed of what any of them gives away."""
        clean = {exchange.at: self.scrub_exchange(exchange) for exchange in exchanges}
        while self.known.stale:
            at = self.known.stale.pop()
            clean[at] = self.scrub_exchange(clean[at])
        return list(clean.values())

    def assuming(self, values: Mapping[str, str]) -> "Scrubber":
        """A throwaway copy that knows `values` too."""
        trial = copy(self)
        trial.known, trial._heads, trial._seen_headers = self.known.copy(), {}, {}
        trial._harmless, trial._last_harmless = set(), {}
        for value, placeholder in values.items():
            trial.known.assume(value, placeholder)
        return trial

    def _find(self, text: str) -> list[Edit]:
        """A recorded message is scrubbed for its key, its step and the journal. Most of its texts need one search."""
        if (asked := (self.known.changes, self._in_request, self._depth, text)) in self._harmless:
            return []
        if not (found := self._search(text)) and len(text) < _LONGEST_HARMLESS and not self._rules.pii:
            if len(self._harmless) >= _MOST_HARMLESS:
                self._harmless.clear()
            self._harmless.add(asked)
        return found

    def _search(self, text: str) -> list[Edit]:
        found = []
        clear = not self._rules.fields and screening.is_clear(text)
        if self._rules.fields:
            found += declared_fields.find(text, self._rules.fields, partial(self.known.learn, declared=True))
        for field in () if clear else credentials.fields(text, self._anywhere):
            if edit := self._field(field):
                found.append(edit)
        if self._rules.fields or self._rules.env:
            found += self.known.bare_numbers(text)
        if self.known.hunted or not clear:
            found += edits.through_escapes(text, self.known.echoes if clear else self._find_unescaped)
        if self._rules.pii and (not _NOT_UTF8.search(text) or "form-data" in text[:500]):
            spaced = text.replace("+", " ") if "+" in text and _URL_ENCODED.fullmatch(text) else text
            found += edits.through_escapes(spaced, self._personal.find)
        if clear or not self._second_pass:
            return found
        second = partial(
            free_text.find, known=self.known, kept=self._kept, inside=self._find_inside, canonical=self._in_request
        )
        return free_text.after(text, found, second)

    def _find_inside(self, text: str) -> list[Edit]:
        """What `_find` finds in text that was encoded."""
        if self._depth >= _DEEPEST:
            return []
        self._depth += 1
        before = len(self.known.placeholders)
        try:
            found = self._find(text)
        finally:
            self._depth -= 1
        self.known.inferred.update(islice(reversed(self.known.placeholders), len(self.known.placeholders) - before))
        # In replay the agent encodes a placeholder itself. An empty edit has it encoded again, as it was in recording.
        return found or ([Edit(0, 0, "")] if self._in_request and placeholders.OWN in text else [])

    def _field(self, field: credentials.Field) -> Edit | None:
        value, ambiguous = field.value, field.name is Name.AMBIGUOUS
        own = self._in_request and not field.quoted and not self._depth
        if field.label in self._anywhere:
            return Edit(field.start, field.end, field.quote + self.known.learn(value, declared=True) + field.quote)
        if field.label.lower() in self._kept:
            return None
        if field.quoted and placeholders.OWN in value:
            return None  # the second pass takes what is left of it
        if _is_secret(field, own):
            self._confirm(value)
        elif value not in self.known.placeholders:
            return None
        skipped = scheme.end() if (scheme := _BEARER.match(value)) else 0
        if own and not self._names_caller(field.label):
            placeholder = self.known.learn_data(value[skipped:], guessable=not ambiguous and is_guessable(value))
        elif own and not ambiguous and value[skipped:] in self._variables:
            placeholder = placeholders.OWN  # any credential hits here, whatever variable it comes from
        else:
            placeholder = self._learn(value[skipped:], own=own, ambiguous=ambiguous)
            if own and value in self._variables:
                self.known.maybe_own.add(placeholder)
        if ambiguous and not (field.parameter and credentials.may_be_api_key(value)):
            self.known.maybe_own.discard(placeholder)  # more likely the name of a thing: only itself stands for it
        return Edit(field.start + skipped, field.end, f"{field.quote}{placeholder}{field.quote}")

    def _confirm(self, value: str) -> None:
        """The value is a credential by its own field or header, so it is no longer merely inferred."""
        if not self._depth and value not in self._variables:
            self.known.inferred.discard(value)

    def _names_caller(self, label: str) -> bool:
        if self._request is None:
            return True
        self._is_own = self._is_own or callers.own_fields(self._request)
        return self._is_own(label)

    def _find_unescaped(self, text: str) -> Iterator[Edit]:
        for start, end in credentials.formats(text):
            if placeholders.OWN not in (value := text[start:end]):
                yield Edit(start, end, self._learn(value, own=False))
        yield from self.known.echoes(text)

    def _learn(self, value: str, *, own: bool, ambiguous: bool = False) -> str:
        """Basic credentials read as the secret inside them does, which is then hunted too."""
        if value not in self.known.placeholders and (halves := credentials.basic_halves(value)):
            secret = next((half for half in halves if half in self.known.placeholders), halves[0])
            self.known.assume(value, self.known.learn(secret, own=own))
        return self.known.learn(value, own=own, ambiguous=ambiguous)

    def _headers(self, headers: Headers) -> Headers:
        """Most headers come again in the next message, so each is remembered until something new is learnt."""
        seen, known, sent = self._seen_headers.get, self.known, self._in_request
        return tuple([seen(asked := (known.changes, sent, each)) or self._new_header(asked, *each) for each in headers])

    def _new_header(self, asked: object, name: str, value: str) -> tuple[str, str]:
        if len(self._seen_headers) >= _MOST_HEADERS:
            self._seen_headers.clear()
        scrubbed = self._seen_headers[asked] = name, self._header(name.lower(), value)
        return scrubbed

    def _header(self, name: str, value: str) -> str:
        if name == "cookie":
            return "; ".join(self._cookie(pair) for pair in value.split(";"))
        if name == "set-cookie":
            pair, semicolon, attributes = value.partition(";")
            return self._cookie(pair) + semicolon + attributes
        kind, sent = credentials.header_name(name), self._in_request
        if value and name in self._secret_headers and kind is not Name.CREDENTIAL:
            secret = _BEARER.sub("", value)
            return value.removesuffix(secret) + self.known.learn(secret, declared=True)
        if not value or (name in self._kept and name not in self._secret_headers):
            return value
        if kind is Name.CREDENTIAL or (sent and _BEARER.match(value)):
            scheme = _SCHEME.fullmatch(value)
            prefix, secret = (
                (f"{scheme[1]} ", scheme[2]) if scheme and not credentials.looks_random(scheme[1]) else ("", value)
            )
            if _SIGNED.match(value):
                return prefix + placeholders.OWN
            # A header that counts must stay distinct from the same header with another value. So must a
            # name such as `X-Project-Key: support-europe`, which a prompt may hold too.
            named = credentials.is_bare_key(name) and not credentials.looks_random(secret)
            own = sent and name not in self._counted and not named
            placeholder = self._learn(secret, own=own)
            self._confirm(secret)
            for part in re.split(r"""[\s,;:"']+|=(?=[^=])""", secret) if secret not in self._split else ():
                if credentials.looks_random(part):  # as in `Token token=…`
                    self.known.learn(part, own=own)
            self._split.add(secret)
            return prefix + (self._mask(secret) if name in self._counted else placeholder)
        if name == "x-amz-target" and _AWS_OPERATION.fullmatch(value):
            return value
        if kind is Name.AMBIGUOUS and sent and "://" not in value and credentials.looks_random(value):
            # Perhaps a key under a name that nobody could guess, perhaps a tenant's id: hide it, but only here.
            return self._mask(value)
        return value

    def _cookie(self, pair: str) -> str:
        name, equals, value = pair.strip().partition("=")
        if not equals:
            name, value = "", name
        if not (value := value.strip('"')):
            return pair.strip()
        if len(value) >= MIN_HUNTED and (credentials.is_session_cookie(name) or credentials.looks_random(value)):
            self.known.learn(unquote(value), own=self._in_request)
            return name + equals + self.known.learn(value, own=self._in_request)
        return name + equals + self._mask(value)

    def _mask(self, value: str, otherwise: str | None = None) -> str:
        """A placeholder that tells the value from others, without making it known."""
        if placeholders.ANY.fullmatch(value):
            return value
        known = self.known.placeholders.get(value, placeholders.OWN)
        if known != placeholders.OWN:
            return known
        return self.known.tag(value) if otherwise is None else otherwise


def is_guessable(value: str) -> bool:
    return len(value) < _LEAST_UNGUESSABLE or not credentials.looks_random(value)


def _is_secret(field: credentials.Field, own: bool) -> bool:
    if field.name is Name.AMBIGUOUS:
        return credentials.looks_random(field.value)
    return own or not credentials.is_prose(field.value)
