"""The variables that point an agent at its run."""

import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from retape.cassettes.cassette import Cassette
from retape.cassettes.scrubbing import placeholders
from retape.cassettes.scrubbing.scrubber import SALT_VARIABLE
from retape.config import Config
from retape.inside import IN_PROCESS, children
from retape.protocols import aws
from retape.protocols.addresses import LOOPBACK, is_origin, normal, stand_in_origin
from retape.protocols.providers import deferring
from retape.sandbox import provider_env
from retape.sandbox.providers import stand_ins
from retape.sandbox.providers.use import ProviderUse
from retape.sandbox.refusals import hosts
from retape.sandbox.settings import NO_CASSETTE, Settings

_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy")


class AgentEnvironment(NamedTuple):
    run: str
    use: ProviderUse
    trust: dict[str, str]  # the variables that make clients trust retape's certificates

    @property
    def settings(self) -> Settings:
        return self.use.settings

    def for_agent(self, url: str, environ: Mapping[str, str]) -> dict[str, str]:
        """What to add to `environ`, which is as much as is known here of the agent's own variables."""
        settings, parts = self.settings, urlsplit(url)
        added = {"RETAPE_URL": url, "RETAPE_SEED": str(settings.seed)}
        added |= _for_clients(
            self.use, [name for name in self.use.variables if not self._left_alone(name)], url, environ
        )
        # A client that ignores its base URL is still seen, if it honours these.
        user = f"{self.run}:retape@" if parts.path.endswith(self.run) else ""
        added |= dict.fromkeys(_PROXY_VARIABLES, f"{parts.scheme}://{user}{parts.netloc}")
        added |= {"NODE_USE_ENV_PROXY": "1"} | no_proxy(environ, parts.hostname or "") | self._hooks(url, environ)
        if not settings.modes.default.fetches:
            added |= {name: value for name, value in hosts.QUIET.items() if name not in environ}
        return added

    def for_command(self, url: str) -> dict[str, str]:
        """All the variables of an agent that this process starts."""
        environ = {
            name: value for name, value in os.environ.items() if name not in ("RETAPE_TOKEN", SALT_VARIABLE, IN_PROCESS)
        }
        return environ | self.for_agent(url, self.settings.environ) | children.loading(environ)

    def main_addresses(self, url: str) -> dict[str, str]:
        """One variable for each upstream, and those that load the hooks, for people to read."""
        use = self.use
        idle = deferring() - {*use.answered, *self.settings.urls, *self.settings.declared, *use.cassette.by_upstream}
        named = {name: env for name, env in use.variables.items() if not is_origin(name) and name not in idle}
        addresses = {next(iter(provider_env.variables(name, env))): f"{url}/{name}" for name, env in named.items()}
        addresses |= aws.endpoint_variables(use.upstreams.urls, url, intercept=self.settings.intercept)
        return addresses | self._hooks(url, {})

    def _hooks(self, url: str, environ: Mapping[str, str]) -> dict[str, str]:
        """The variables for clients that ignore the others. They name files, which another machine would not have."""
        settings, parts = self.settings, urlsplit(url)
        run = self.run if parts.path.endswith(self.run) else ""
        joining = {IN_PROCESS: f"{parts.netloc}{':80' * (not parts.port)},{run}"} if settings.is_in_process else {}
        if settings.exposed or parts.hostname not in LOOPBACK or parts.scheme != "http":
            return joining | (self.trust if settings.intercept else {})
        network = "online" if settings.modes.default.fetches else "offline"
        described = ",".join([parts.netloc, run, network, *self.use.upstreams.origins])
        return {"RETAPE_SOCKETS": described} | joining | children.loading(environ or settings.environ) | self.trust

    def _left_alone(self, name: str) -> bool:
        """Whether the client is to reach this provider at its real URL, through the proxy variables."""
        if (provider := self.use.providers.get(name)) is None:
            return False
        on_loopback = urlsplit(self.use.upstreams.urls[name]).hostname in LOOPBACK  # clients send that through no proxy
        if not self.settings.base_urls:
            if provider.defers and name in self.settings.declared:
                return False
            inherited = provider_env.inherited(Config(), self.settings.environ, ()) if on_loopback else {}
            return not (on_loopback and (provider.local or name in inherited))
        return provider.signs_host and self.settings.intercept and not on_loopback


def before_any_run(settings: Settings, url: str, samples: Iterable[Cassette]) -> dict[str, str]:
    """The variables for a client that is built before its run is known. `samples` show which providers it may use."""
    added = {"RETAPE_URL": url} | no_proxy(os.environ)
    for cassette in (Cassette(NO_CASSETTE, settings.keys), *samples):
        use = ProviderUse(settings, cassette, {}, {})
        added = _for_clients(use, use.variables, url, settings.environ) | added
        added = stand_ins.choices(use, settings.environ, added) | added
    return added


def no_proxy(environ: Mapping[str, str], own: str = "localhost") -> dict[str, str]:
    """Without these, Python's clients would send even loopback traffic through a proxy."""
    variables = {}
    for name, other_case in (("NO_PROXY", "no_proxy"), ("no_proxy", "NO_PROXY")):
        given = environ.get(name) or environ.get(other_case, "")
        listed = [host.strip() for host in given.split(",") if host.strip()]
        variables[name] = given if listed == ["*"] else ",".join(dict.fromkeys([*listed, *LOOPBACK, own]))
    return variables


def _for_clients(use: ProviderUse, names: Iterable[str], url: str, environ: Mapping[str, str]) -> dict[str, str]:
    """The addresses of these upstreams, and stand-ins for the keys that the agent lacks."""
    added = stand_ins.variables(use, environ)
    if not use.settings.modes.some.fetches:
        secrets = {name: placeholders.named(name) for name in use.settings.config.redact.env}
        added |= {
            name: value for name, value in (secrets | use.cassette.secret_variables).items() if name not in environ
        }
    has = {**environ, **added}
    for name in (name for name in names if not is_origin(name)):
        provider = use.providers.get(name)
        ends = use.variables_of(name)
        if provider and provider.chosen_by and not stand_ins.wanted(use, provider, has):
            ends = {provider_env.own_variable(name, None): ""} if name in use.cassette.header.upstreams else {}
        added |= {each: _address(use, name, each, end, url, environ) for each, end in ends.items()}
    for provider in use.providers.values():
        added |= {each: added[each] + provider.disguise for each in provider.disguised(has) if each in added}
    added |= aws.endpoint_variables(use.upstreams.urls, url, intercept=use.settings.intercept)
    return added | stand_ins.choices(use, environ, added)


def _address(use: ProviderUse, name: str, variable: str, end: str, url: str, environ: Mapping[str, str]) -> str:
    # A value is shown only to an agent that has it already: its path or query may hold a secret.
    value = use.elsewhere.get(variable) or use.upstreams.apart.get(variable) if variable in environ else None
    if value and variable in use.elsewhere:
        return f"{url}/{normal(value.root).replace('://', '/')}{value.ending}"
    provider = use.providers.get(name)
    has_path = value and (value.route or urlsplit(value.root).path)
    if provider and variable in provider.origin_variables and not has_path:
        return (stand_in_origin(name) if urlsplit(url).path else url) + (value.ending if value else "")
    return f"{url}/{name}/~{variable}{value.ending}" if value else f"{url}/{name}{end}"
