"""How reports name the agent under test. A command line can hold secrets, in places where no message has them."""

import os
import shlex
from collections.abc import Callable, Sequence
from itertools import pairwise
from urllib.parse import urlsplit

from retape.cassettes.scrubbing import credentials, placeholders
from retape.cassettes.scrubbing.credentials import Name
from retape.cassettes.scrubbing.scrubber import SALT_VARIABLE


def _takes_credential(name: str) -> bool:
    is_key = name.lower().endswith("key") and credentials.header_name(name) is Name.CREDENTIAL
    return is_key or credentials.field_name(name) is not Name.ORDINARY


def _exists(word: str) -> bool:
    """Path.exists would raise on a word that is too long for a name."""
    return os.path.exists(word)  # noqa: PTH110


def without_credentials(command: Sequence[str]) -> list[str]:
    """The command, less the values of such as `--token X`, `--password=X` and `MY_KEY=X`."""
    shown = []
    for before, word in zip(["", *command], command, strict=False):
        name, _, value = word.partition("=")
        if before.startswith("-") and "=" not in before and _takes_credential(before) and not word.startswith("--"):
            shown.append(word if _exists(word) else placeholders.OWN)
        elif value and name.replace("-", "_").isidentifier() and _takes_credential(name) and not _exists(value):
            shown.append(f"{name}={placeholders.OWN}")
        else:
            shown.append(word)
    return shown


def _tag(text: str) -> str:
    """Unlike a plain placeholder, it still tells two agents apart."""
    return placeholders.slowly_tagged(text, os.environ.get(SALT_VARIABLE, "").encode(errors="surrogateescape"))


def _plain(word: str) -> str:
    return _tag(word) if credentials.looks_random(word) or any(map(str.isspace, word)) else word


def _address(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        return _tag(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{'/'.join(map(_plain, parts.path.split('/')))}"


def _argument(before: str, word: str) -> str:
    if _exists(word) or word == placeholders.OWN:
        return word
    name, equals, value = word.partition("=")
    if equals and name.replace("-", "_").isidentifier():
        return f"{name}={_argument('', value)}"
    if "://" in word and not any(map(str.isspace, word)):
        return _address(word)
    # One letter does not say what its value is: -p may be a port or a password.
    follows_letter = len(before) == 2 and before[0] == "-" and before != "-m" and not word.startswith("-")
    return _tag(word) if follows_letter else word if word.startswith("--") and " " not in word else _plain(word)


def of(command: Sequence[str], url: str | None, scrub: Callable[[str], str]) -> str:
    """Inline code, a header and any other word that may hide a secret become placeholders."""
    if url:
        return scrub(_address(url))
    words = without_credentials(command)
    arguments = [_argument(before, word) for before, word in pairwise(words)]
    program = os.path.basename(words[0]) if os.path.isabs(words[0]) else _argument("", words[0])  # noqa: PTH117, PTH119
    return scrub(shlex.join([program, *arguments]))
