"""The secrets among an environment's variables, and how a cassette notes which of them its agent sent."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from retape.cassettes.scrubbing import credentials, placeholders
from retape.cassettes.scrubbing.detection import assignments, values
from retape.cassettes.scrubbing.detection.values import Look
from retape.cassettes.scrubbing.known import KnownSecrets
from retape.protocols.exchange import Request
from retape.protocols.providers import PROVIDERS
from retape.protocols.text import edits, rewriting

_LEAST_MIXED, _LEAST_WORDS = 8, 16  # characters. A shorter value could be any word of a prompt.


class Variables:
    """Makes the values of the variables that are named like a secret `known`, each as REDACTED-NAME.

    `recorded` has the placeholder of each variable whose value the cassette's requests held.
    """

    def __init__(self, environ: Mapping[str, str], recorded: Mapping[str, str], known: KnownSecrets) -> None:
        self.secrets: dict[str, str] = {}  # with the placeholder of each
        self.dummies: dict[str, str] = {}  # too plain to look for everywhere, each with its variable's placeholder
        self._names: dict[str, list[str]] = {}  # by placeholder. Two variables can have one value.
        self._given = set(recorded.values())
        own = {key for each in PROVIDERS.all().values() if not each.defers for key in each.keys}
        for name in sorted(filter(is_named_secret, environ.keys() - own)):
            value, placeholder = environ[name].strip(), recorded.get(name) or placeholders.named(name)
            if not value or placeholders.ANY.fullmatch(value):
                continue
            if not _is_secret(name, value):
                self.dummies |= {value: placeholder} if name in recorded else {}
                continue
            if value not in known.placeholders:
                self.secrets[value] = placeholder
                known.inferred.add(value)
                known.assume(value, placeholder, declared=True)
            if value in self.secrets:
                self._names.setdefault(self.secrets[value], []).append(name)

    def __contains__(self, value: str) -> bool:
        """Whether it is a variable's secret, or the placeholder that the agent was given for one."""
        return value in self.secrets or value in self._given

    def notes(self, request: Request, clean: Request) -> set[str]:
        """For an exchange's `credentials`: NAME=PLACEHOLDER for each variable whose value the request held."""
        if not self._names or clean is request:
            return set()
        headers = "\n".join(value for _, value in clean.headers)
        sent = {placeholder for placeholder in self._names if placeholder in headers}
        if (clean.body, clean.target) != (request.body, request.target):
            sent.update(self.secrets[value] for value in self.held_by(request))
        return {f"{name}={placeholder}" for placeholder in sent for name in self._names[placeholder]}

    def held_by(self, request: Request) -> list[str]:
        """The secrets that are in the request's URL or body."""
        text = rewriting.decoded_text(request.but(headers=())) if self.secrets else ""
        return [value for value in self.secrets if value in text or edits.unescaped(value) in text]


@lru_cache(maxsize=1024)
def is_named_secret(name: str) -> bool:
    if name in ("PWD", "OLDPWD") or not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        return False
    return _is_plainly_named(name) or (name.endswith(("_KEY", "_PAT")) and not credentials.is_harmless(name))


def _is_plainly_named(name: str) -> bool:
    return assignments.is_secret_name(name.upper())


def _is_secret(name: str, value: str) -> bool:
    if not _is_plainly_named(name):
        return credentials.looks_random(value) and credentials.may_be_api_key(value)
    look = values.look(value)
    if look is Look.WORDS:
        return len(value) >= _LEAST_WORDS - 4 * any(map(str.isdigit, value))
    return look > Look.WORDS and len(value) >= _LEAST_MIXED


def noted(notes: Iterable[str]) -> dict[str, str]:
    """The placeholder of each variable in an exchange's `credentials`.

    A cassette can name only what is named like a secret, so it cannot set PATH or LD_PRELOAD.
    """
    pairs = (each.split("=", 1) for each in notes if "=" in each)
    return {name: value for name, value in pairs if is_named_secret(name) and placeholders.ANY.fullmatch(value)}
