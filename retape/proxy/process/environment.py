"""The variables that point an agent at its run."""

import os
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from retape.cassettes.scrubbing import placeholders
from retape.cassettes.scrubbing.scrubber import SALT_VARIABLE
from retape.config import Config
from retape.inside import IN_PROCESS, children
from retape.protocols import aws
from retape.protocols.addresses import LOOPBACK, Upstreams, is_origin
from retape.protocols.providers import PROVIDERS
from retape.sandbox import provider_env
from retape.sandbox.refusals import hosts
from retape.sandbox.settings import Settings

_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy")


class AgentEnvironment(NamedTuple):
    run: str
    settings: Settings
    upstreams: Upstreams
    variables: Mapping[str, str | None]  # every upstream, with its own variable if it has one
    trust: dict[str, str]  # the variables that make clients trust retape's certificates
    secrets: Mapping[str, str]  # the variables whose values the recorded agent sent, with their placeholders

    def for_agent(self, url: str, environ: Mapping[str, str]) -> dict[str, str]:
        """What to add to `environ`, which is as much as is known here of the agent's own variables."""
        settings, parts = self.settings, urlsplit(url)
        added = {"RETAPE_URL": url, "RETAPE_SEED": str(settings.seed)} | _dummy_keys(settings, environ)
        added |= _addresses({name: env for name, env in self.variables.items() if not self._left_alone(name)}, url)
        added |= aws.endpoint_variables(self.upstreams.urls, url, intercept=settings.intercept)
        # A client that ignores its base URL is still seen, if it honours these.
        user = f"{self.run}:retape@" if parts.path.endswith(self.run) else ""
        added |= dict.fromkeys(_PROXY_VARIABLES, f"{parts.scheme}://{user}{parts.netloc}")
        added |= {"NODE_USE_ENV_PROXY": "1"} | no_proxy(environ, parts.hostname or "") | self._hooks(url, environ)
        if not settings.modes.some.fetches:
            added |= {name: value for name, value in self.secrets.items() if name not in environ}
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
        named = {name: env for name, env in self.variables.items() if not is_origin(name)}
        addresses = {next(iter(provider_env.variables(name, env))): f"{url}/{name}" for name, env in named.items()}
        addresses |= aws.endpoint_variables(self.upstreams.urls, url, intercept=self.settings.intercept)
        return addresses | self._hooks(url, {})

    def _hooks(self, url: str, environ: Mapping[str, str]) -> dict[str, str]:
        """The variables for clients that ignore the others. They name files, which another machine would not have."""
        settings, parts = self.settings, urlsplit(url)
        run = self.run if parts.path.endswith(self.run) else ""
        joining = {IN_PROCESS: f"{parts.netloc}{':80' * (not parts.port)},{run}"} if settings.is_in_process else {}
        if settings.exposed or parts.hostname not in LOOPBACK or parts.scheme != "http":
            return joining | (self.trust if settings.intercept else {})
        network = "online" if settings.modes.default.fetches else "offline"
        described = ",".join([parts.netloc, run, network, *self.upstreams.origins])
        return {"RETAPE_SOCKETS": described} | joining | children.loading(environ or settings.environ) | self.trust

    def _left_alone(self, name: str) -> bool:
        """Whether the client is to reach this provider at its real URL, through the proxy variables."""
        if (provider := PROVIDERS.all().get(name)) is None:
            return False
        on_loopback = urlsplit(self.upstreams.urls[name]).hostname in LOOPBACK  # clients send that through no proxy
        if not self.settings.base_urls:
            inherited = provider_env.inherited(Config(), self.settings.environ, ()) if on_loopback else {}
            return not (on_loopback and (provider.local or name in inherited))
        return provider.signs_host and self.settings.intercept and not on_loopback


def before_any_run(settings: Settings, url: str) -> dict[str, str]:
    """The variables for a client that is built before its run is known, and so before its cassette is."""
    variables = provider_env.names(settings.config, [*PROVIDERS.all(), *settings.urls], {})
    return (
        {"RETAPE_URL": url}
        | _addresses(variables, url)
        | aws.endpoint_variables(settings.urls, url, intercept=settings.intercept)
        | _dummy_keys(settings, settings.environ)
        | no_proxy(os.environ)
    )


def no_proxy(environ: Mapping[str, str], own: str = "localhost") -> dict[str, str]:
    """Without these, Python's clients would send even loopback traffic through a proxy."""
    variables = {}
    for name, other_case in (("NO_PROXY", "no_proxy"), ("no_proxy", "NO_PROXY")):
        given = environ.get(name) or environ.get(other_case, "")
        listed = [host.strip() for host in given.split(",") if host.strip()]
        variables[name] = given if listed == ["*"] else ",".join(dict.fromkeys([*listed, *LOOPBACK, own]))
    return variables


def _addresses(variables: Mapping[str, str | None], url: str) -> dict[str, str]:
    return {
        variable: f"{url}/{name}{end}"
        for name, env in variables.items()
        if not is_origin(name)
        for variable, end in provider_env.variables(name, env).items()
    }


def _dummy_keys(settings: Settings, environ: Mapping[str, str]) -> dict[str, str]:
    dummies = provider_env.dummy_keys(
        [name for name in PROVIDERS.all() if not settings.modes.of(name).fetches], environ
    )
    if not settings.modes.some.fetches:
        dummies |= {name: placeholders.named(name) for name in settings.config.redact.env if name not in environ}
    return dummies
