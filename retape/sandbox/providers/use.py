"""Which providers a run has, and which of them its agent is known to use."""

from collections.abc import Mapping
from functools import cached_property
from urllib.parse import urlsplit

from retape.base.json_values import dropping
from retape.cassettes.cassette import Cassette
from retape.cassettes.storage.index import Entry
from retape.protocols.addresses import Route, Upstreams, is_origin, normal
from retape.protocols.exchange import Request
from retape.protocols.providers import PROVIDERS, deferring
from retape.protocols.providers.provider import Provider
from retape.protocols.providers.values import Value
from retape.protocols.recognition import recognise
from retape.sandbox import provider_env
from retape.sandbox.providers import aws_config
from retape.sandbox.refusals import hosts
from retape.sandbox.settings import Settings

_FIRST_CALLS = 20  # a model's upstream has a model call among so many


class ProviderUse:
    def __init__(
        self, settings: Settings, cassette: Cassette, recorded: Mapping[str, str], envs: Mapping[str, str]
    ) -> None:
        """`recorded` and `envs` have the URL and the own variable of the upstreams that were recorded."""
        self.settings, self.cassette, self._recorded = settings, cassette, recorded
        config = settings.config
        urls = provider_env.regional(settings.environ) | settings.fallback_urls | dict(recorded) | settings.urls
        own = provider_env.names(config, [*settings.given, *recorded], envs)
        absent = {name for name in deferring() - own.keys() if self._is_taken(PROVIDERS.all()[name], urls.get(name))}
        values = [each for each in provider_env.values(own, settings.environ) if each.provider.name not in absent]
        self.elsewhere = {value.variable: value for value in values if self._is_elsewhere(value)}
        shared = _shared_values({**aws_config.as_variables(settings.environ), **settings.environ})
        inherited = (value for value in (*values, *shared) if value.provider.name not in settings.given)
        self.upstreams = Upstreams(dropping(urls, absent), inherited, absent)
        self.variables = provider_env.names(config, self.upstreams.urls, envs)
        self._usable = {value.variable for value in values}
        self._owners = {provider_env.own_variable(name, env): name for name, env in own.items() if _is_own(name, env)}

    @cached_property
    def providers(self) -> dict[str, Provider]:
        """All but those whose name belongs to an upstream with a variable of its own."""
        every = self.upstreams.providers
        return {name: each for name, each in every.items() if not (each.defers and self.variables[name])}

    def variables_of(self, name: str) -> dict[str, str]:
        """The variables that are to carry this upstream's address, each with the path that it usually ends in."""
        usual, provider = provider_env.variables(name, self.variables[name]), self.providers.get(name)
        if provider is None:
            return usual
        for variable, fallback in provider.fallbacks.items():
            if value := self.upstreams.apart.get(fallback):
                usual = usual | {variable: f"/~{fallback}{value.version}"}
        environ = self.settings.environ if provider.defers else {}
        recorded = self.answered.get(name) if provider.defers and name not in self.settings.urls else None
        return {
            variable: provider.ending(variable, recorded) if recorded else end
            for variable, end in usual.items()
            if self._owners.get(variable, name) == name
            and (variable in self._usable or variable not in environ or name in self.settings.given)
        }

    def first_call(self, name: str) -> Request | None:
        """The first call to a model that the cassette has for this upstream."""
        requests = (entry.request() for entry in self.cassette.by_upstream.get(name, ())[:_FIRST_CALLS])
        return next((request for request in requests if recognise(request).model_call), None)

    @cached_property
    def calls(self) -> dict[str, list[Request]]:
        """For each provider, the first call at each path of its models, under whichever name the cassette has it."""
        found: dict[str, list[Request]] = {}
        for name in filter(self.first_call, self.providers):
            firsts: dict[str, Entry] = {}
            for entry in self.cassette.by_upstream[name]:
                if entry.row.method == "POST":
                    firsts.setdefault(entry.row.path, entry)
            for call in (entry.request() for entry in firsts.values()):
                if recognise(call).model_call:
                    found.setdefault(self.upstreams.owner_of(call.path) or name, []).append(call)
        return found

    @cached_property
    def answered(self) -> dict[str, Request | None]:
        """The providers that the cassette or a mock answers for, with the first call if there is one."""
        mocked = {mock.when.upstream for mock in self.settings.config.mocks if mock.when.kind != "tool"}
        calls = {name: self.first_call(name) for name in self.providers}
        answered = {name: call for name, call in calls.items() if call or name in mocked}
        return {name: each[0] for name, each in self.calls.items() if name in self.providers} | answered

    def _is_taken(self, provider: Provider, url: str | None) -> bool:
        """Whether the user already deals with this provider's hosts in another way, which must go on working."""
        urls = [url or provider.url, *provider.other_urls]
        if any(hosts.passes(Route("https/", "/", each, each), self.settings.config.hosts) for each in urls):
            return True
        is_inherited = provider.name in self.settings.inherited
        for name, recorded in self._recorded.items():
            if self.settings.modes.of(name).replaces or (is_inherited and name in PROVIDERS.all()):
                continue
            origin = _origin(recorded)
            if (origin in map(_origin, urls) or provider.serves(origin)) and (is_origin(name) or self.first_call(name)):
                return True
        return False

    def _is_elsewhere(self, value: Value) -> bool:
        """Whether the upstream of this provider's name is the user's own, and the value is for another service."""
        provider, name = value.provider, value.provider.name
        if not provider.defers or name not in self.settings.given:
            return False
        origin = _origin(self.settings.urls[name])
        is_provider = provider.serves(origin) or origin in map(_origin, (value.root, provider.url))
        return not is_provider and value.variable != provider_env.own_variable(name, None)


def _shared_values(environ: Mapping[str, str]) -> list[Value]:
    """Those that a client would have read, had retape not set the provider's own variable."""
    found = (
        Value.of(provider, fallback, environ[fallback])
        for provider in PROVIDERS.all().values()
        for variable, fallback in provider.fallbacks.items()
        if fallback in environ and variable not in environ
    )
    return [value for value in found if provider_env.is_url(value.base)]


def _is_own(name: str, env: str | None) -> bool:
    return bool(env) or not (name in PROVIDERS.all() or is_origin(name))


def _origin(url: str) -> str:
    return "://".join(urlsplit(normal(url))[:2])
