"""The variables that point an agent at its run."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from retape.cassettes.scrubbing import placeholders
from retape.cassettes.scrubbing.scrubber import SALT_VARIABLE
from retape.config import Config
from retape.protocols.addresses import is_origin
from retape.proxy.pipeline import Pipeline
from retape.sandbox import provider_env
from retape.sandbox.provider_env import DUMMY_KEY
from retape.sandbox.refusals import hosts
from retape.sandbox.run import Run
from retape.sandbox.settings import Settings

_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy")
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def _addresses(variables: Mapping[str, str | None], url: str) -> dict[str, str]:
    return {
        variable: f"{url}/{name}{end}"
        for name, env in variables.items()
        if not is_origin(name)
        for variable, end in provider_env.variables(name, env).items()
    }


def main_addresses(run: Run, url: str) -> dict[str, str]:
    """One variable for each upstream, for people to read."""
    named = {name: env for name, env in run.variables.items() if not is_origin(name)}
    return {next(iter(provider_env.variables(name, env))): f"{url}/{name}" for name, env in named.items()}


def _dummy_keys(settings: Settings, environ: Mapping[str, str]) -> dict[str, str]:
    """SDKs refuse to send without a key, even to a replay."""
    dummies: dict[str, str] = {}
    for name, provider in provider_env.PROVIDERS.items():
        if provider.keys and settings.modes.of(name) == "replay" and environ.keys().isdisjoint(provider.keys):
            dummies |= _aws_dummies(environ) if name == "bedrock" else {provider.keys[0]: DUMMY_KEY}
    if not settings.modes.any("auto", "record", "live"):
        dummies |= {name: placeholders.named(name) for name in settings.config.redact.env if name not in environ}
    return dummies


def _aws_dummies(environ: Mapping[str, str]) -> dict[str, str]:
    # AWS keys are not Bedrock's alone: dummies must not shadow those that the agent has by other means.
    means = ("AWS_PROFILE", "AWS_ACCESS_KEY_ID", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_SHARED_CREDENTIALS_FILE")
    if not environ.keys().isdisjoint(means):
        return {}
    with suppress(OSError, RuntimeError):  # the home folder is another user's, or there is none
        if environ and Path("~/.aws/credentials").expanduser().exists():
            return {}
    region = environ.get("AWS_DEFAULT_REGION") or environ.get("AWS_REGION") or "us-east-1"
    keys = dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), DUMMY_KEY)
    return keys | {name: environ.get(name, region) for name in ("AWS_DEFAULT_REGION", "AWS_REGION")}


def no_proxy(environ: Mapping[str, str], own: str = "localhost") -> dict[str, str]:
    """Python's clients would send even loopback through a proxy."""
    variables = {}
    for name, twin in (("NO_PROXY", "no_proxy"), ("no_proxy", "NO_PROXY")):
        given = environ.get(name) or environ.get(twin, "")
        listed = [host.strip() for host in given.split(",") if host.strip()]
        variables[name] = given if listed == ["*"] else ",".join(dict.fromkeys([*listed, *_LOOPBACK, own]))
    return variables


def for_agent(pipeline: Pipeline, url: str, environ: Mapping[str, str]) -> dict[str, str]:
    """What to add to `environ`, the agent's own variables as far as they are known here."""
    run, parts = pipeline.run, urlsplit(url)
    settings = run.settings
    variables = {"RETAPE_URL": url, "RETAPE_SEED": str(settings.seed)} | _dummy_keys(settings, environ)
    variables |= _addresses({name: env for name, env in run.variables.items() if not _left_alone(name, run)}, url)
    # Whatever ignores its base URL is still seen, if it honours these.
    user = f"{run.id}:retape@" if parts.path.endswith(run.id) else ""
    variables |= dict.fromkeys(_PROXY_VARIABLES, f"{parts.scheme}://{user}{parts.netloc}")
    variables |= {"NODE_USE_ENV_PROXY": "1"} | no_proxy(environ, parts.hostname or "") | pipeline.trust
    if settings.modes.default == "replay":
        variables |= {name: value for name, value in hosts.QUIET.items() if name not in environ}
    return variables


def _left_alone(name: str, run: Run) -> bool:
    """Whether the client is to reach this provider at its real URL, through the proxy variables."""
    if name not in provider_env.PROVIDERS:
        return False
    on_loopback = urlsplit(run.upstreams.urls[name]).hostname in _LOOPBACK  # clients do not proxy that
    if not run.settings.base_urls:
        return not (
            on_loopback and (name == "ollama" or provider_env.inherited(Config(), run.settings.environ, ()).get(name))
        )
    return name == "bedrock" and run.settings.intercept and not on_loopback  # SigV4 signs the host


def before_any_run(settings: Settings, url: str) -> dict[str, str]:
    """The variables for a client that is built before its run, and so before any cassette, is known."""
    variables = provider_env.names(settings.config, [*provider_env.PROVIDERS, *settings.urls], {})
    return (
        {"RETAPE_URL": url}
        | _addresses(variables, url)
        | _dummy_keys(settings, settings.environ)
        | no_proxy(os.environ)
    )


def for_command(pipeline: Pipeline, url: str) -> dict[str, str]:
    environ = {name: value for name, value in os.environ.items() if name not in ("RETAPE_TOKEN", SALT_VARIABLE)}
    return environ | for_agent(pipeline, url, pipeline.run.settings.environ)
