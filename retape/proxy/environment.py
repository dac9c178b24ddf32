"""The variables that point an agent at its run."""

import os
from collections.abc import Mapping
from pathlib import Path

from retape.cassettes.scrubbing import placeholders
from retape.cassettes.scrubbing.scrubber import SALT_VARIABLE
from retape.protocols.addresses import is_origin
from retape.sandbox import upstreams
from retape.sandbox.run import Run
from retape.sandbox.upstreams import DUMMY_KEY

_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def addresses(run: Run, url: str) -> dict[str, str]:
    variables = {"RETAPE_URL": url, "RETAPE_SEED": str(run.settings.seed)}
    for name, env in run.variables.items():
        if not is_origin(name):
            variables |= {variable: f"{url}/{name}{end}" for variable, end in upstreams.variables(name, env).items()}
    return variables


def main_addresses(run: Run, url: str) -> dict[str, str]:
    """One variable for each upstream, for people to read."""
    named = {name: env for name, env in run.variables.items() if not is_origin(name)}
    return {next(iter(upstreams.variables(name, env))): f"{url}/{name}" for name, env in named.items()}


def dummy_keys(run: Run) -> dict[str, str]:
    """SDKs refuse to send without a key, even to a replay."""
    environ = run.settings.environ
    dummies: dict[str, str] = {}
    for name, provider in upstreams.PROVIDERS.items():
        if provider.keys and run.settings.modes.of(name) == "replay" and environ.keys().isdisjoint(provider.keys):
            dummies |= _aws_dummies(environ) if name == "bedrock" else {provider.keys[0]: DUMMY_KEY}
    if not run.settings.modes.any("auto", "record", "live"):
        dummies |= {name: placeholders.named(name) for name in run.settings.config.redact.env if name not in environ}
    return dummies


def _aws_dummies(environ: Mapping[str, str]) -> dict[str, str]:
    # AWS keys are not Bedrock's alone: dummies must not shadow those that the agent has by other means.
    means = ("AWS_PROFILE", "AWS_ACCESS_KEY_ID", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_SHARED_CREDENTIALS_FILE")
    if not environ.keys().isdisjoint(means) or Path("~/.aws/credentials").expanduser().exists():
        return {}
    region = environ.get("AWS_DEFAULT_REGION") or environ.get("AWS_REGION") or "us-east-1"
    keys = dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), DUMMY_KEY)
    return keys | {name: environ.get(name, region) for name in ("AWS_DEFAULT_REGION", "AWS_REGION")}


def for_command(run: Run, url: str) -> dict[str, str]:
    environ = {name: value for name, value in os.environ.items() if name not in ("RETAPE_TOKEN", SALT_VARIABLE)}
    for name, twin in (("NO_PROXY", "no_proxy"), ("no_proxy", "NO_PROXY")):
        given = os.environ.get(name) or os.environ.get(twin, "")
        hosts = [host.strip() for host in given.split(",") if host.strip()]
        environ[name] = given if hosts == ["*"] else ",".join(dict.fromkeys([*hosts, *_LOOPBACK]))
    return environ | dummy_keys(run) | addresses(run, url)
