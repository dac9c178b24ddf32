"""What must never reach a real service."""

from urllib.parse import urlsplit

from retape.cassettes.scrubbing import tokens
from retape.protocols.addresses import PUBLIC_URLS, Upstreams, is_origin
from retape.sandbox.call import Call
from retape.sandbox.refusals import hosts, misses
from retape.sandbox.refusals.misses import Refusal
from retape.sandbox.settings import Settings
from retape.traces.summary import Summary

_READS = ("GET", "HEAD", "OPTIONS")
_OVERRIDES = ("x-http-method-override", "x-http-method", "x-method-override")


def objection(call: Call, settings: Settings, upstreams: Upstreams, summary: Summary) -> Refusal | None:
    name, request = call.route.upstream, call.sent
    if (
        settings.exposed
        and not hosts.passes(call.route, settings)
        and (is_origin(name) or (name not in settings.urls and call.route.base == PUBLIC_URLS["ollama"]))
    ):
        return misses.unconfigured(call)
    if request.method not in _READS or any(
        request.header(header).upper() not in ("", *_READS) for header in _OVERRIDES
    ):
        for guarded, upstream in settings.config.declared_upstreams().items():
            # Its origin counts too, or /https/HOST/… would be a way around.
            same_origin = (
                is_origin(name) and urlsplit(upstreams.urls.get(guarded, ""))[:2] == urlsplit(call.route.base)[:2]
            )
            if upstream.writes == "block" and (guarded == name or same_origin):
                return misses.blocked_write(call, guarded)
    if not call.door.proxied and request.header("authorization").startswith("AWS4-"):
        if urlsplit(call.route.base).netloc.endswith(".amazonaws.com"):
            return misses.signed(call)
        summary.warn(f"{name} is sent SigV4 signatures for retape's address. If it checks them, use --intercept.")
    return misses.stale_token(call) if tokens.sent(request) else None
