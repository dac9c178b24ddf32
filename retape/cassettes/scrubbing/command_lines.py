"""Secrets among the words of a command, which a report or a message is about to show."""

import os
import re
from collections.abc import Sequence

from retape.cassettes.scrubbing import credentials, placeholders
from retape.cassettes.scrubbing.credentials import Name
from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.config import Config

_LIKE_PASSWORD = re.compile(r"(?=.*[A-Za-z])(?=.*[\d!#$%&*?@^])\S{6,}")
_UNBROKEN = re.compile(r"[A-Za-z0-9]{12}")  # which a model's dated name never is


def exists(word: str) -> bool:
    """Path.exists would raise on a word that is too long for a name."""
    return os.path.exists(word)  # noqa: PTH110


def is_unnamed_value(before: str, word: str) -> bool:
    """One letter does not say what its value is: -p may be a port or a password."""
    return len(before) == 2 and before[0] == "-" and before != "-m" and not word.startswith("-")


def _takes_credential(name: str) -> bool:
    is_key = name.lower().endswith("key") and credentials.header_name(name) is Name.CREDENTIAL
    return is_key or credentials.field_name(name) is not Name.ORDINARY


def without_credentials(command: Sequence[str]) -> list[str]:
    """The command, less the values of such as `--token X`, `--password=X` and `MY_KEY=X`."""
    shown = []
    for before, word in zip(["", *command], command, strict=False):
        name, _, value = word.partition("=")
        if before.startswith("-") and "=" not in before and _takes_credential(before) and not word.startswith("--"):
            shown.append(word if exists(word) else placeholders.OWN)
        elif value and name.replace("-", "_").isidentifier() and _takes_credential(name) and not exists(value):
            shown.append(f"{name}={placeholders.OWN}")
        else:
            shown.append(word)
    return shown


def to_repeat(command: Sequence[str]) -> list[str]:
    """The command as it may be offered for running again.

    Each word is scrubbed before it is quoted for a shell, because the quoting would hide a secret in inline code.
    """
    words, scrub = without_credentials(command), Scrubber(Config(), {}).scrub_text
    pairs = zip(["", *words], words, strict=False)
    return [placeholders.OWN if _looks_secret(before, word) else scrub(word) for before, word in pairs]


def _looks_secret(before: str, word: str) -> bool:
    if not is_unnamed_value(before, word) or exists(word):
        return False
    is_key = credentials.looks_random(word) and credentials.may_be_api_key(word) and bool(_UNBROKEN.search(word))
    return is_key or (before.lower() == "-p" and bool(_LIKE_PASSWORD.fullmatch(word)))
