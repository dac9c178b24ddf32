"""A value that the user gave a provider's variable, and how a client that read it still gets there."""

import re
from typing import NamedTuple

from retape.protocols.providers.provider import VERSION, Provider, below


class Value(NamedTuple):
    """`https://host/team/v1/messages?x=1` has the root `https://host/team`, and `/v1`, `/messages` and `?x=1`."""

    provider: Provider
    variable: str
    root: str
    version: str
    route: str
    query: str

    @classmethod
    def of(cls, provider: Provider, variable: str, given: str) -> "Value":
        url, mark, query = given.strip().partition("?")
        url = provider.base_url(url.rstrip("/")).replace("http://:", "http://127.0.0.1:")
        origin, path = re.fullmatch(r"([^/]*(?://[^/]*)?)(.*)", url, re.S).groups()  # type: ignore[union-attr]
        path, route = _split(path, provider.whole_url)
        api = re.compile(f"{re.escape(provider.api)}$")
        path, version = _split(path, api if provider.api and api.search(path) else VERSION)
        return cls(provider, variable, origin + path, version, route, mark + query)

    @property
    def usual(self) -> str:
        """What the variable ends in when the user gives it no value."""
        return self.provider.variables.get(self.variable, "")

    @property
    def is_shared(self) -> bool:
        """Whether the variable is one of the provider's `fallbacks`, whose URL serves other services too."""
        return self.variable not in self.provider.variables

    @property
    def base(self) -> str:
        """The upstream's URL, by this value."""
        return self.root if self.usual and not self.provider.defers else self.root + self.version

    @property
    def ending(self) -> str:
        """Clients go by how a URL ends, so retape's address for this value ends in the same way."""
        return self.version + self.route + self.query

    def is_reached_through(self, base: str) -> bool:
        """Whether the variable's usual address, on an upstream with that URL, leads just where this value does."""
        provider, sent = self.provider, self.usual + "/x"
        if self.route or self.query or (provider.optional_v1 and self.version != "/v1" and self.base.count("/") > 2):
            return False
        if provider.optional_v1:
            return base == self.base
        return provider.real_url(base, sent, provider.stored_path(sent)) == f"{self.root}{self.version}/x"

    def paths(self, sent: str) -> tuple[str, str]:
        """The real URL of a request to this value's address, and the path that it would have had at the usual one."""
        rest = below(sent, self.version)
        if rest is None:
            return self.root + sent, sent
        if self.version and (once := below(rest, self.version)) is not None:  # the client added it again
            rest = once
        return self.root + self.version + rest, self.usual + rest


def _split(path: str, ending: re.Pattern[str]) -> tuple[str, str]:
    start = found.start() if (found := ending.search(path)) else len(path)
    return path[:start], path[start:]
