"""Connections that retape cannot see into: where each may go, and how it is counted."""

from typing import Literal
from urllib.parse import urlsplit

from retape.protocols.addresses import Route, Upstreams, normal
from retape.protocols.exchange import Request
from retape.sandbox.refusals import hosts
from retape.sandbox.settings import Settings
from retape.sandbox.tracing import Tracer
from retape.traces.events import Events, Refusal, Tunnelled

Way = Literal["intercept", "tunnel", "refuse"]


class Escapes:
    def __init__(self, settings: Settings, upstreams: Upstreams, tracer: Tracer, events: Events) -> None:
        self._settings, self._upstreams, self._tracer, self._events = settings, upstreams, tracer, events

    def way_for(self, authority: str) -> Way:
        """Decide a CONNECT to `HOST:PORT`. It counts as a step, unless its requests will be seen one by one."""
        settings, origin = self._settings, normal(f"https://{authority}")
        route = Route(origin.replace("://", "/"), "/", origin, origin)
        request = Request(upstream=route.upstream, method="CONNECT", path="/")
        if hosts.passes(route, settings.config.hosts):
            self._tracer.let_through(request)
            return "tunnel"
        if settings.intercept:
            return "intercept"
        if hosts.drops(route, settings.config.hosts):
            return "refuse"  # retape cannot answer inside TLS, but the user need not hear of this one
        if self._must_be_seen(route) or settings.exposed or self._events.limit:
            remedy = "Record and replay with --intercept to capture it, or list it under `hosts.pass` or `hosts.drop`."
            refusal = Refusal(
                "blocked", f"HTTPS to {authority}", "would have left the run.", remedy + hosts.advice(authority)
            )
            self._tracer.block(refusal, request)
            return "refuse"
        self._tracer.let_through(request)
        self._events.add(Tunnelled(authority))
        return "tunnel"

    def _must_be_seen(self, route: Route) -> bool:
        """Whether the host is being replayed, or has `writes: block`."""
        names = [name for name, url in self._upstreams.urls.items() if urlsplit(url)[:2] == urlsplit(route.base)[:2]]
        declared = self._settings.config.declared_upstreams()
        replayed = not all(self._settings.modes.of(name).fetches for name in names or [route.upstream])
        return replayed or any(name in declared and declared[name].writes == "block" for name in names)
