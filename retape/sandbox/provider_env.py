"""Each upstream's URL, and the variables through which an agent learns its address."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from retape.base import files
from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.config import Config, check_upstream
from retape.errors import RetapeError
from retape.protocols.providers import PROVIDERS
from retape.protocols.providers.provider import DUMMY_KEY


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
    keys = (environ.get(key) for provider in PROVIDERS.all().values() for key in provider.keys)
    return Scrubber(config, environ, [DUMMY_KEY, *filter(None, keys)], recorded)


def variables(name: str, env: str | None) -> dict[str, str]:
    """The variables that carry this upstream's address, each with the path that it must end in."""
    provider = PROVIDERS.all().get(name)
    usual = provider.variables if provider else {}
    if env is None and usual:
        return usual
    return {env or re.sub(r"\W", "_", name).upper() + "_BASE_URL": ""} | usual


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


def inherited(config: Config, environ: Mapping[str, str], given: Iterable[str]) -> dict[str, str]:
    """The URLs that the agent would use without retape, for the upstreams that were not `given` one.

    Were they ignored, a private gateway's key would go to the provider's public API.
    """
    urls = {}
    providers = PROVIDERS.all()
    envs = dict.fromkeys(providers) | {name: u.env for name, u in config.declared_upstreams().items()}
    for name in envs.keys() - set(given):
        for variable, suffix in variables(name, envs[name]).items():
            if url := environ.get(variable, "").strip().rstrip("/"):
                url = providers[name].base_url(url) if name in providers else url
                url = re.sub(rf"({re.escape(suffix)}|/v1(beta|alpha)?)$", "", url) if suffix else url
                urls[name] = _checked(variable, name, url.replace("http://:", "http://127.0.0.1:"))
                break
    return urls


def regional(environ: Mapping[str, str]) -> dict[str, str]:
    return {name: url for name, provider in PROVIDERS.all().items() if (url := provider.regional_url(environ))}


def dummy_keys(replayed: Iterable[str], environ: Mapping[str, str]) -> dict[str, str]:
    """Keys for the `replayed` providers that the agent has none for. SDKs refuse to send without one."""
    dummies: dict[str, str] = {}
    for provider in map(PROVIDERS.all().__getitem__, replayed):
        # Without `environ`, the agent is on another machine, and the files here are not its own.
        if environ.keys().isdisjoint(provider.keys) and not (environ and any(map(_exists, provider.key_files))):
            dummies |= provider.dummy_keys(environ)
    return dummies


def _exists(file: str) -> bool:
    with suppress(OSError, RuntimeError):  # the home folder is another user's, or there is none
        return Path(file).expanduser().exists()
    return False


def _checked(source: str, name: str, url: str) -> str:
    try:
        check_upstream(name, url)
    except ValueError as error:
        raise RetapeError(f"{source}: {error}") from error
    return url
