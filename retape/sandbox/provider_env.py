"""Each upstream's URL, and the variables through which an agent learns its address."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from retape.base import files
from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.config import Config, check_upstream
from retape.errors import RetapeError

DUMMY_KEY = "retape-dummy-key"


class Provider(NamedTuple):
    variables: dict[str, str]  # the SDK's own first, then frameworks'; each with the path that it must end in
    keys: tuple[str, ...] = ()  # any one of these lets the SDK send


PROVIDERS = {
    "openai": Provider({"OPENAI_BASE_URL": "", "OPENAI_API_BASE": ""}, ("OPENAI_API_KEY",)),
    "anthropic": Provider(
        {"ANTHROPIC_BASE_URL": "", "ANTHROPIC_API_BASE": "", "ANTHROPIC_API_URL": ""},
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    ),
    "gemini": Provider(
        {"GOOGLE_GEMINI_BASE_URL": "", "GEMINI_BASE_URL": "", "GEMINI_API_BASE": "/v1beta"},
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    ),
    "bedrock": Provider(
        {"AWS_ENDPOINT_URL_BEDROCK_RUNTIME": "", "AWS_BEDROCK_RUNTIME_ENDPOINT": "", "BEDROCK_BASE_URL": ""},
        ("AWS_SECRET_ACCESS_KEY", "AWS_BEARER_TOKEN_BEDROCK"),
    ),
    "ollama": Provider({"OLLAMA_HOST": "", "OLLAMA_API_BASE": "", "OLLAMA_BASE_URL": ""}),
}


def environment() -> dict[str, str]:
    """The variables that an agent will see: the process's, then those in ./.env."""
    dotenv: Mapping[str, str | None] = {}
    if (file := Path(".env")).is_file():
        from io import StringIO

        from dotenv import dotenv_values

        dotenv = dotenv_values(stream=StringIO(files.read(file).decode("utf-8-sig", "replace")))
    return {name: value for source in (dotenv, os.environ) for name, value in source.items() if value}


def scrubber(config: Config, environ: Mapping[str, str]) -> Scrubber:
    """One that knows the providers' keys before any request has carried them."""
    keys = (environ.get(key) for provider in PROVIDERS.values() for key in provider.keys)
    return Scrubber(config, environ, [DUMMY_KEY, *filter(None, keys)])


def variables(name: str, env: str | None) -> dict[str, str]:
    """The variables that carry this upstream's address, each with the path that it must end in."""
    usual = PROVIDERS[name].variables if name in PROVIDERS else {}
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
    envs = dict.fromkeys(PROVIDERS) | {name: u.env for name, u in config.declared_upstreams().items()}
    for name in envs.keys() - set(given):
        for variable, suffix in variables(name, envs[name]).items():
            if url := environ.get(variable, "").strip().rstrip("/"):
                if name == "ollama" and "://" not in url:
                    url = f"http://{url}" if ":" in url else f"http://{url}:11434"
                url = re.sub(r"/v1(beta|alpha)?$", "", url) if suffix else url
                urls[name] = _checked(variable, name, url.replace("http://:", "http://127.0.0.1:"))
                break
    return urls


def regional(environ: Mapping[str, str]) -> dict[str, str]:
    region = environ.get("AWS_DEFAULT_REGION") or environ.get("AWS_REGION", "")
    known = re.fullmatch(r"[a-z0-9-]+", region)
    return {"bedrock": f"https://bedrock-runtime.{region}.amazonaws.com"} if known else {}


def _checked(source: str, name: str, url: str) -> str:
    try:
        check_upstream(name, url)
    except ValueError as error:
        raise RetapeError(f"{source}: {error}") from error
    return url
