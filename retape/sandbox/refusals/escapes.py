"""Connections that retape cannot see into: where each may go, and how it is counted."""

from typing import Literal
from urllib.parse import urlsplit

from retape.protocols.addresses import Route, normal
from retape.protocols.exchange import Request, Response
from retape.sandbox.refusals import hosts, misses
from retape.sandbox.run import Run

Way = Literal["intercept", "tunnel", "refuse"]


def way_for(run: Run, authority: str) -> Way:
    """Decide a CONNECT to `HOST:PORT`, and count it unless its requests will be counted one by one."""
    settings, origin = run.settings, normal(f"https://{authority}")
    route = Route(origin.replace("://", "/"), "/", origin, origin)
    request = Request(upstream=route.upstream, method="CONNECT", path="/")
    if hosts.passes(route, settings):
        run.count(request, "live", Response(status=200))
        return "tunnel"
    if settings.intercept:
        return "intercept"
    if hosts.drops(route, settings):
        return "refuse"  # nothing can be answered inside TLS, but nobody needs to hear of it
    names = [name for name, url in run.upstreams.urls.items() if urlsplit(url)[:2] == urlsplit(origin)[:2]]
    declared = settings.config.declared_upstreams()
    frozen = any(settings.modes.of(name) == "replay" for name in names or [route.upstream])
    guarded = any(name in declared and declared[name].writes == "block" for name in names)
    if frozen or guarded or settings.exposed or run.budget.passed:
        run.block(misses.escape(authority, hosts.advice(authority)), request)
        return "refuse"
    run.count(request, "live", Response(status=200))
    run.summary.tunnelled.add(authority)
    return "tunnel"
