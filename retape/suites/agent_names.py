"""How reports name the agent under test. A command line can hold secrets, in places where no message has them."""

import os
import shlex
from collections.abc import Callable, Sequence
from itertools import pairwise
from urllib.parse import urlsplit

from retape.cassettes.scrubbing import command_lines, credentials, placeholders
from retape.cassettes.scrubbing.scrubber import SALT_VARIABLE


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
    if command_lines.exists(word) or word == placeholders.OWN:
        return word
    name, equals, value = word.partition("=")
    if equals and name.replace("-", "_").isidentifier():
        return f"{name}={_argument('', value)}"
    if "://" in word and not any(map(str.isspace, word)):
        return _address(word)
    if command_lines.is_unnamed_value(before, word):
        return _tag(word)
    return word if word.startswith("--") and " " not in word else _plain(word)


def of(command: Sequence[str], url: str | None, scrub: Callable[[str], str]) -> str:
    """Inline code, a header and any other word that may hide a secret become placeholders."""
    if url:
        return scrub(_address(url))
    words = command_lines.without_credentials(command)
    arguments = [_argument(before, word) for before, word in pairwise(words)]
    program = os.path.basename(words[0]) if os.path.isabs(words[0]) else _argument("", words[0])  # noqa: PTH117, PTH119
    return scrub(shlex.join([program, *arguments]))
