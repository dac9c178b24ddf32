"""Connections that did not come by a base URL: where each may go, and how it is counted."""

from collections.abc import Collection
from typing import Literal
from urllib.parse import urlsplit

from retape.protocols.addresses import Route, Upstreams, normal
from retape.protocols.exchange import Request
from retape.sandbox.refusals import hosts
from retape.sandbox.settings import Settings
from retape.sandbox.tracing import Tracer
from retape.traces.events import Events, Notice, Refusal, Tunnelled

Way = Literal["open", "intercept", "tunnel", "refuse"]
SocketWay = Literal["direct", "answer", "reach", "refuse"]


class WentUnrecorded(Notice, frozen=True):
    wording = "a connection to {authority} was not recorded. Replay blocks it, unless it is listed under `hosts.pass`."
    authority: str


class Escapes:
    def __init__(self, settings: Settings, upstreams: Upstreams, tracer: Tracer, events: Events) -> None:
        self._settings, self._upstreams, self._tracer, self._events = settings, upstreams, tracer, events
        self.answered: set[str] = set()  # the authorities for which a request has come through retape's TLS

    def way_for(self, authority: str, *, can_open: bool) -> Way:
        """Decide TLS to `HOST:PORT`. It counts as a step, unless its requests will be seen one by one."""
        settings, route = self._settings, _route("https", authority)
        if self._passed(route):
            return "tunnel"
        if settings.intercept:
            return "intercept"
        if can_open and self._upstreams.origin_at(authority):
            return "open"
        if hosts.drops(route, settings.config.hosts):
            return "refuse"  # retape cannot answer inside TLS, but the user need not hear of this one
        if self._must_be_seen(route):
            remedy = (
                "Name it with -u NAME=URL and record again, record and replay with --intercept, "
                "or list it under `hosts.pass` or `hosts.drop`."
            )
            self._block(f"HTTPS to {authority}", "would have left the run.", remedy + hosts.advice(authority), route)
            return "refuse"
        self._tracer.let_through(_connect(route))
        self._events.add(Tunnelled(authority))
        return "tunnel"

    def way_for_socket(self, authority: str, recorded: Collection[str]) -> SocketWay:
        """Decide a socket that the agent is about to connect, before anyone knows what it will carry.

        With `answer` and `reach`, retape takes it and looks at the first bytes. Only `reach` may go on to the host.
        `recorded` are the cassette's upstreams.
        """
        config, routes = self._settings.config, [_route(scheme, authority) for scheme in ("https", "http")]
        if self._passed(routes[0]):
            return "direct"
        if self._upstreams.origin_at(authority) or hosts.may_drop(authority, config.hosts):
            return "answer"
        if not all(map(self._must_be_seen, routes)):
            return "reach"
        if config.mocks or self.is_known(authority, recorded):
            return "answer"
        self._block_socket(authority)
        return "refuse"

    def is_known(self, authority: str, recorded: Collection[str]) -> bool:
        """Whether this host is known to speak HTTP, so that a silent connection to it is merely idle."""
        names = (_route(scheme, authority).upstream for scheme in ("https", "http"))
        return bool(self._upstreams.origin_at(authority)) or any(name in recorded for name in names)

    def way_for_other(self, authority: str) -> Way:
        """Decide a socket that carries neither HTTP nor TLS, or that retape cannot take to its host."""
        route = _route("https", authority)
        if hosts.drops(route, self._settings.config.hosts):
            return "refuse"
        if self._must_be_seen(route) and self._must_be_seen(_route("http", authority)):
            self._block_socket(authority)
            return "refuse"
        self._tracer.let_through(_connect(route))
        self._events.add(WentUnrecorded(authority))
        return "tunnel"

    def distrusted(self, authority: str) -> None:
        remedy = (
            "Have it trust the CA in the file that RETAPE_CA names, give it the upstream's base URL, "
            "or list the host under `hosts.pass`."
        )
        cause = "failed: the client does not trust retape's CA, or left before its first request."
        self._block(f"HTTPS to {authority}", cause, remedy, _route("https", authority))

    def _passed(self, route: Route) -> bool:
        if passed := hosts.passes(route, self._settings.config.hosts):
            self._tracer.let_through(_connect(route))
        return passed

    def _block_socket(self, authority: str) -> None:
        remedy = (
            "If it is an HTTP service, name it with -u NAME=URL and record again. "
            "Otherwise list it under `hosts.pass` or `hosts.drop`."
        )
        subject, route = f"a connection to {authority}", _route("https", authority)
        self._block(subject, "would have left the run.", remedy + hosts.advice(authority), route)

    def _block(self, subject: str, cause: str, remedy: str, route: Route) -> None:
        self._tracer.block(Refusal("blocked", subject, cause, remedy), _connect(route))

    def _must_be_seen(self, route: Route) -> bool:
        """Whether the host is being replayed, has `writes: block`, or is closed for another reason."""
        if self._settings.exposed or self._events.limit:
            return True
        names = [name for name, url in self._upstreams.urls.items() if urlsplit(url)[:2] == urlsplit(route.base)[:2]]
        declared = self._settings.config.declared_upstreams()
        replayed = not all(self._settings.modes.of(name).fetches for name in names or [route.upstream])
        return replayed or any(name in declared and declared[name].writes == "block" for name in names)


def _route(scheme: str, authority: str) -> Route:
    origin = normal(f"{scheme}://{authority}")
    return Route(origin.replace("://", "/"), "/", origin, origin)


def _connect(route: Route) -> Request:
    return Request(upstream=route.upstream, method="CONNECT", path="/")
