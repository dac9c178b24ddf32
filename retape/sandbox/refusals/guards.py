"""What may reach a real service, and in what form."""

from base64 import b64encode
from collections.abc import Collection
from urllib.parse import unquote, urlsplit

from retape.cassettes.scrubbing import placeholders, tokens
from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.protocols import aws
from retape.protocols.addresses import Upstreams, is_origin
from retape.protocols.exchange import Request
from retape.protocols.providers import PROVIDERS
from retape.protocols.providers.provider import NO_PUBLIC_URL
from retape.protocols.providers.values import Value
from retape.protocols.wire import sigv4
from retape.sandbox.call import Call, Served, refused
from retape.sandbox.refusals import hosts, misses
from retape.sandbox.settings import Settings
from retape.traces.events import Refusal

_READS = ("GET", "HEAD", "OPTIONS")
_OVERRIDES = ("x-http-method-override", "x-http-method", "x-method-override")


class Guards:
    def __init__(self, settings: Settings, upstreams: Upstreams, names: Collection[str], scrubber: Scrubber) -> None:
        self._settings, self._upstreams, self._names = settings, upstreams, names
        self._scrubber = scrubber

    def check(self, call: Call) -> Served | None:
        """The error that the call gets if it must not be fetched."""
        if not call.route.base:
            return refused(call, misses.unaddressed(call, self._names))
        guards = (
            self._unconfigured,
            self._no_url,
            self._scrubbed_url,
            self._blocked_write,
            self._signature_broken,
            self._stale_token,
        )
        for guard in guards:
            if objection := guard(call):
                return refused(call, Refusal("blocked", str(call), f"was not sent: {objection[0]}.", objection[1]))
        return None

    def outgoing(self, call: Call) -> Request:
        """The request to send: without replayed cookies, and with any password from its upstream's URL."""
        wire, url = tokens.without_stale_cookies(call.wire), self._settings.urls.get(call.route.upstream, "")
        for value in self._upstreams.apart.values():
            if (value.provider.name, value.base) == (call.route.upstream, call.route.base):
                with_password = self._settings.environ.get(value.variable, value.root)
                url = Value.of(value.provider, value.variable, with_password).root
        given = urlsplit(url)
        if given.username is None or wire.header("authorization"):
            return wire
        basic = b64encode(unquote(f"{given.username}:{given.password or ''}").encode()).decode()
        wire = wire.but(headers=(*wire.headers, ("Authorization", f"Basic {basic}")))
        self._scrubber.scrub(wire.but(body=b""))  # so that it knows the password, should the answer repeat it
        return wire

    # Each guard returns the cause and the way out, if it objects.

    def _unconfigured(self, call: Call) -> tuple[str, str] | None:
        settings, name = self._settings, call.route.upstream
        if not settings.exposed or hosts.passes(call.route, settings.config.hosts):
            return None
        provider = PROVIDERS.all().get(name)
        on_this_machine = provider and provider.local and name not in settings.urls and call.route.base == provider.url
        if not (is_origin(name) or on_this_machine):
            return None
        return (
            "a server that other machines can reach forwards only to configured upstreams",
            "Name this one with -u NAME=URL.",
        )

    def _no_url(self, call: Call) -> tuple[str, str] | None:
        if call.route.base != NO_PUBLIC_URL:
            return None
        name = call.route.upstream
        variable = next(iter(PROVIDERS.all()[name].variables))
        return f"{name} has no public URL", f"Set {variable} to yours, or give it with -u {name}=URL."

    def _scrubbed_url(self, call: Call) -> tuple[str, str] | None:
        if placeholders.OWN not in call.route.base:
            return None
        remedy = f"Give the real one with -u {call.route.upstream}=URL."
        return "the cassette has a placeholder for the secret in its upstream's URL", remedy

    def _blocked_write(self, call: Call) -> tuple[str, str] | None:
        name, request = call.route.upstream, call.sent
        if request.method in _READS and all(request.header(header).upper() in ("", *_READS) for header in _OVERRIDES):
            return None
        origin = urlsplit(call.route.base)[:2]
        for guarded, upstream in self._settings.config.declared_upstreams().items():
            # Its origin counts too, or /https/HOST/… would be a way around the guard.
            same_origin = is_origin(name) and urlsplit(self._upstreams.urls.get(guarded, ""))[:2] == origin
            if upstream.writes == "block" and (guarded == name or same_origin):
                remedy = "Answer it with a mock or with `state`, or remove `writes: block` from retape.yaml."
                return f"{guarded} has `writes: block`", remedy
        return None

    def _signature_broken(self, call: Call) -> tuple[str, str] | None:
        if not (call.rewritten and call.door.proxied and sigv4.in_header(call.sent) and aws.is_aws(call.route.base)):
            return None
        remedy = "Record through the base URL, where retape signs again, or set AWS_BEARER_TOKEN_BEDROCK."
        return "a `pin` or a `tool_result` fault changed it, so AWS would reject its SigV4 signature", remedy

    def _stale_token(self, call: Call) -> tuple[str, str] | None:
        if not tokens.sent(call.sent):
            return None
        option = self._settings.caller.mode_option
        remedy = f"Let the upstream that issues the token answer live, with {option} NAME=live, or record both again."
        return "it carries the placeholder of a token from a replayed answer, not the token", remedy
