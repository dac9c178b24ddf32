"""The user's AWS credentials, found as botocore finds them. Any of this may block, on a program or the network."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from botocore import credentials, utils
from botocore.session import Session

from retape.proxy.fetch.aws import CannotSignError

_FROM_ENVIRONMENT = {
    "config_file": "AWS_CONFIG_FILE",
    "credentials_file": "AWS_SHARED_CREDENTIALS_FILE",
    "ec2_metadata_service_endpoint": "AWS_EC2_METADATA_SERVICE_ENDPOINT",
}
# These issue new keys to each process that asks, so retape's would never be the agent's.
_ISSUING = ("assume-role", "assume-role-with-web-identity", "sso")
_SECONDS_UNKNOWN = 10  # for which a key that was not found is not looked for again


class Credentials:
    def __init__(self, environ: Mapping[str, str]) -> None:
        """`environ` is as the run found it: it includes .env, and by now this process's own may hold dummies."""
        self._environ = dict(environ)
        self._lock = threading.Lock()
        self._secrets: dict[str, str] = {}  # by access key. An agent may go on using one that has been replaced.
        self._unknown: dict[str, float] = {}
        self._default: Any = None

    def default(self) -> Any:
        """Those that an SDK would use now."""
        with self._lock, _explained():
            self._default = self._default or self._chain(self._session()).load_credentials()
            if self._default is None:
                remedy = "Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
                raise CannotSignError("retape finds no AWS credentials", remedy)
            return self._default.get_frozen_credentials()

    def secret_of(self, access_key: str, *, temporary: bool) -> str | None:
        """The secret of this very key, if the user has it."""
        if secret := self._secrets.get(access_key):
            return secret
        with self._lock, _explained():
            now = time.monotonic()
            self._unknown = {key: at for key, at in self._unknown.items() if now - at < _SECONDS_UNKNOWN}
            if access_key not in self._secrets and access_key not in self._unknown:
                for key, secret in self._pairs(temporary):
                    self._secrets[key] = secret
                    if key == access_key:
                        break
                else:
                    self._unknown[access_key] = time.monotonic()
            return self._secrets.get(access_key)

    def _pairs(self, temporary: bool) -> Iterator[tuple[str, str]]:
        """Access keys with their secrets, the cheapest first. All is read afresh, since keys rotate."""
        if found := credentials.EnvProvider(self._environ).load():
            yield found.access_key, found.secret_key
        session = self._session()
        for profile in session.full_config["profiles"].values():  # the agent's code may name any of them
            if "aws_access_key_id" in profile and "aws_secret_access_key" in profile:
                yield profile["aws_access_key_id"], profile["aws_secret_access_key"]
        chain = self._chain(session)
        for method in ("env", *_ISSUING, *(() if temporary else ("container-role", "iam-role"))):
            chain.remove(method)
        if found := chain.load_credentials():
            frozen = found.get_frozen_credentials()
            yield frozen.access_key, frozen.secret_key

    def _session(self) -> Any:
        environ, session = self._environ, Session()
        for setting, variable in _FROM_ENVIRONMENT.items():
            if variable in environ:
                session.set_config_variable(setting, environ[variable])
        if profile := environ.get("AWS_DEFAULT_PROFILE") or environ.get("AWS_PROFILE"):
            session.get_component("config_store").set_config_variable("profile", profile)
        return session

    def _chain(self, session: Any) -> Any:
        chain = credentials.create_credential_resolver(session)
        address = {"ec2_metadata_service_endpoint": session.get_config_variable("ec2_metadata_service_endpoint")}
        own = (
            credentials.EnvProvider(self._environ),
            credentials.ContainerProvider(self._environ),
            credentials.InstanceMetadataProvider(utils.InstanceMetadataFetcher(env=self._environ, config=address)),
        )
        by_method = {provider.METHOD: provider for provider in own}
        chain.providers = [by_method.get(provider.METHOD, provider) for provider in chain.providers]
        return chain


@contextmanager
def _explained() -> Iterator[None]:
    """Names the error and never quotes it: it may hold what a `credential_process` printed."""
    try:
        yield
    except CannotSignError:
        raise
    except Exception as error:  # botocore lets through those of programs, files and JSON
        cause = f"retape could not load the AWS credentials ({type(error).__name__})"
        raise CannotSignError(cause, "Check them with `aws sts get-caller-identity`.") from None
