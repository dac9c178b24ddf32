"""All the rules together."""

import re
from collections.abc import Iterator
from itertools import chain

from retape.cassettes.scrubbing import credentials, placeholders
from retape.cassettes.scrubbing.detection import assignments, commands, keys, urls
from retape.cassettes.scrubbing.detection.values import Secret

_PLACEHOLDER = re.compile(rf"{placeholders.OWN}(?:-[\da-f]{{12}}|-[A-Z_](?:(?!{placeholders.OWN})[A-Z\d_])*)?")
_LEAST_LEFT = 4


def secrets(text: str, runs: list[tuple[int, int]]) -> Iterator[Secret]:
    """The secrets in unescaped `text`, whose `encodings.long_runs` are `runs`. None overlaps a placeholder."""
    lower = credentials.lowered(text)
    for secret in chain(
        keys.by_prefix(text, runs),
        keys.private(text),
        urls.find(text, lower),
        assignments.find(text, lower),
        commands.find(text, lower),
    ):
        yield from _not_yet_hidden(text, secret)


def _not_yet_hidden(text: str, secret: Secret) -> Iterator[Secret]:
    """A secret of which only a part was replaced, such as the part before a semicolon, still has the rest."""
    value = text[secret.start : secret.end]
    if placeholders.OWN not in value:
        if len(value) >= 3:
            yield secret
    elif " " not in value:  # with a space, the rest is a scheme or a sentence
        edges = [0, *(edge for found in _PLACEHOLDER.finditer(value) for edge in found.span()), len(value)]
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            if end - start >= _LEAST_LEFT and re.search(r"\w", value[start:end]):
                yield secret._replace(start=secret.start + start, end=secret.start + end)
