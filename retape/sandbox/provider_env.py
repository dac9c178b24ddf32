"""Each upstream's URL, and the variables through which an agent learns its address."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from retape.base import files
from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.config import Config, check_upstream
from retape.errors import RetapeError
from retape.protocols.providers import PROVIDERS
from retape.protocols.providers.provider import DUMMY_KEY
from retape.protocols.providers.values import Value


def environment() -> dict[str, str]:
    """The variables that an agent will see: the process's, then those in ./.env."""
    dotenv: Mapping[str, str | None] = {}
    if (file := Path(".env")).is_file():
        from io import StringIO

        from dotenv import dotenv_values

        dotenv = dotenv_values(stream=StringIO(files.text(file, "replace")))
    return {name: value for source in (dotenv, os.environ) for name, value in source.items() if value}


def scrubber(config: Config, environ: Mapping[str, str], recorded: Mapping[str, str] | None = None) -> Scrubber:
    """One that knows the providers' keys before any request has carried them."""
    # The keys of those that defer are known like any secret in a variable, by the variable's name.
    keys = (environ.get(key) for each in PROVIDERS.all().values() if not each.defers for key in each.keys)
    return Scrubber(config, environ, [DUMMY_KEY, *filter(None, keys)], recorded)


def own_variable(name: str, env: str | None) -> str:
    return env or re.sub(r"\W", "_", name).upper() + "_BASE_URL"


def variables(name: str, env: str | None) -> dict[str, str]:
    """The variables that carry this upstream's address, each with the path that it must end in."""
    provider, own = PROVIDERS.all().get(name), {own_variable(name, env): ""}
    if provider is None or (env and provider.defers):
        return own
    return (own if env else {}) | provider.variables


def names(config: Config, with_url: Iterable[str], recorded: Mapping[str, str]) -> dict[str, str | None]:
    """Every upstream, with its own variable if it has one."""
    declared = config.declared_upstreams()
    own = {name: upstream.env for name, upstream in declared.items() if upstream.env}
    return {**dict.fromkeys([*with_url, *declared]), **recorded, **own}


def parse_option(option: str) -> tuple[str, str]:
    name, equals, url = option.partition("=")
    if not equals or "://" in name:
        raise RetapeError("-u takes NAME=URL, such as -u weather=https://staging.weather.example/v2")
    return name, _checked("-u", name, url)


def declared(config: Config, overrides: Iterable[str | tuple[str, str]] = ()) -> dict[str, str]:
    """The URLs given in retape.yaml and by `-u NAME=URL`, which wins."""
    urls = {name: upstream.url for name, upstream in config.declared_upstreams().items() if upstream.url}
    return urls | dict(parse_option(each) if isinstance(each, str) else each for each in overrides)


def values(envs: Mapping[str, str | None], environ: Mapping[str, str]) -> list[Value]:
    """What the user set the providers' variables to. `envs` has each upstream's own variable, if it names one."""
    providers = PROVIDERS.all()
    owners = {own_variable(name, env): name for name, env in envs.items() if env or name not in providers}
    found = [
        Value.of(provider, variable, environ[variable])
        for name, provider in providers.items()
        for variable in provider.variables
        if environ.get(variable, "").strip()
        and not (provider.defers and (envs.get(name) or variable in owners))
        and owners.get(variable, name) == name
    ]
    return [value for value in found if is_url(value.base)]


def inherited(config: Config, environ: Mapping[str, str], given: Iterable[str]) -> dict[str, str]:
    """The URLs that the agent would use without retape, for the upstreams that were not `given` one.

    Were they ignored, a private gateway's key would go to the provider's public API.
    """
    providers, envs = PROVIDERS.all(), names(config, given := set(given), {})
    urls = {value.provider.name: value.base for value in reversed(values(envs, environ))}
    for name in {*providers, *envs} - given:
        provider, env = providers.get(name), envs.get(name)
        if provider and provider.defers and not env:
            continue  # an agent that has no use for this provider must not be stopped by a stray value
        if first := next((each for each in variables(name, env) if environ.get(each, "").strip()), None):
            url = environ[first].strip().rstrip("/").replace("http://:", "http://127.0.0.1:")
            if provider and first in provider.variables and not provider.defers:
                url = Value.of(provider, first, environ[first]).base
            urls[name] = _checked(first, name, provider.base_url(url) if provider else url)
    return {name: url for name, url in urls.items() if name not in given}


def regional(environ: Mapping[str, str]) -> dict[str, str]:
    return {name: url for name, provider in PROVIDERS.all().items() if (url := provider.regional_url(environ))}


def is_url(url: str) -> bool:
    try:
        check_upstream("provider", url)
    except ValueError:
        return False
    return True


def _checked(source: str, name: str, url: str) -> str:
    try:
        check_upstream(name, url)
    except ValueError as error:
        raise RetapeError(f"{source}: {error}") from error
    return url
