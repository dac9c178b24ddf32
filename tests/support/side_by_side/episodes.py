"""A seeded agent's calls to a service, and the answers that it got."""

import json
import random
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from msgspec import Struct

from tests.support.cli import send

# What clients act on
HEADERS = (
    *("content-type", "location", "link", "etag", "retry-after"),
    *("next-page", "total-records", "total-objects", "x-total-count"),
)


class Call(Struct, frozen=True):
    route: str
    method: str
    path: str
    query: dict[str, str]
    body: Any
    form: bool
    write: bool

    @property
    def target(self):
        return f"{self.path}?{urlencode(self.query)}" if self.query else self.path

    def __str__(self):
        return f"{self.method} {self.target}" + ("" if self.body is None else f" {json.dumps(self.body)}")


class Answer(Struct, frozen=True):
    status: int
    headers: dict[str, str]
    body: Any
    missed: bool = False

    @property
    def ok(self):
        return self.status < 300


class Step(Struct, frozen=True):
    call: Call
    answer: Answer


class Client:
    """Calls the service at `origin`, by way of `base` if there is one. Links in its answers all lead to `origin`."""

    def __init__(self, origin, base=None, headers=()):
        self.origin, self.base, self.headers, self.steps = origin, base or origin, dict(headers), []

    def send(self, call):
        headers, body = dict(self.headers), None
        if call.body is not None:
            headers["Content-Type"] = "application/x-www-form-urlencoded" if call.form else "application/json"
            body = (urlencode if call.form else json.dumps)(call.body)
        reply = send(self.base + call.target, call.method, body=body, headers=headers)
        kept = {name: reply.headers[name].replace(self.base, self.origin) for name in HEADERS if name in reply.headers}
        content = reply.body.decode(errors="replace").replace(self.base, self.origin)
        if "json" in kept.get("content-type", ""):
            try:
                content = json.loads(content)
            except ValueError:
                content = f"not JSON: {content}"
        self.steps.append(Step(call, Answer(reply.status, kept, content, reply.miss is not None)))
        return self.steps[-1].answer

    def __call__(self, route, *values, query=(), body=None, form=False, write=None):
        """`route` is like "GET /books/{}", and `values` fill its braces."""
        method, template = route.split()[:2]
        path = template.format(*(quote(str(value), safe="") for value in values))
        query = {name: as_text(value) for name, value in dict(query).items()}
        if form and body is not None:
            body = {name: as_text(value) for name, value in body.items()}
        return self.send(Call(route, method, path, query, body, form, method != "GET" if write is None else write))

    def follow(self, url):
        """Go to a link in the last answer."""
        parts = urlsplit(url)
        return self.send(
            Call(self.steps[-1].call.route, "GET", parts.path, dict(parse_qsl(parts.query)), None, *[False] * 2)
        )


def as_text(value):
    return value if isinstance(value, str) else json.dumps(value)


def links(header):
    """A Link header's addresses, by relation."""
    pairs = (part.split(">", 1) for part in header.split("<")[1:])
    return {rest.partition("rel=")[2].strip(' ,"'): url for url, rest in pairs}


class Agent:
    """Makes weighted random moves, each of a few calls, until its episode is long enough."""

    moves = {}  # the weight of each method, by name

    def __init__(self, api, seed):
        self.api, self.dice = api, random.Random(seed)

    def run(self):
        length = self.dice.randint(10, 14)
        while len(self.api.steps) < length:
            getattr(self, self.dice.choices(list(self.moves), list(self.moves.values()))[0])()
        return self.api.steps

    def chance(self, share):
        return self.dice.random() < share

    def pick(self, options):
        return self.dice.choice(list(options))

    def some(self, options, least=0, most=2):
        """A few of a dict's items."""
        return dict(self.dice.sample(list(options.items()), min(len(options), self.dice.randint(least, most))))

    def search_word(self, texts, otherwise):
        """A word that it has read or thought of, as a person would type it."""
        seen = [word for text in texts for word in text.split() if len(word) > 3 and word.isalpha()]
        word = self.pick(seen if seen and self.chance(0.6) else otherwise)
        return self.pick([word, word, word.lower(), word.capitalize(), word[:4]])
