"""What an argument or a result was before a span held it as text, and whether all of it is there."""

import ast
import json
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from retape.base.json_paths import leaves
from retape.base.json_values import is_too_deep
from retape.cassettes.importers.spans.otlp import Span

_REDACTED = re.compile(
    r"__REDACTED__|\[REDACTED\]|<redacted>|<replaced>|<not (?:serializable|specified)>|<elided>"
    r"|\[Scrubbed due to |^\*{4}$"
)
_TRUNCATED = re.compile(r"[\[<(][^\[\]<>()\n]{0,30}\btruncated\b[^\[\]<>()\n]{0,40}[\]>)]", re.IGNORECASE)
_OPENS = re.compile(r"""\s*(?:\[\s*)*(?:\{\s*(?:["']|$)|\[\s*(?:["'{]|-?\d|true|false|null|$))""")
_STRING = re.compile(r""""(?:[^"\\]|\\.)*+(?:"|\\?$)|'(?:[^'\\]|\\.)*+(?:'|\\?$)""", re.DOTALL)
_SHORTEST_LIMIT = 100


def structure(value: Any) -> Any:
    """The mapping or list that a text holds as JSON or as Python's `repr`. Anything else stays as it is."""
    if not isinstance(value, str) or value.lstrip()[:1] not in ("{", "["):
        return value
    for read in (json.loads, _from_repr):
        try:
            found = read(value)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        return value if is_too_deep(found) else found
    return value


def _from_repr(text: str) -> Any:
    with warnings.catch_warnings(action="ignore"):
        found = json.loads(json.dumps(ast.literal_eval(text)))
    if repr(found) != text:  # it holds what JSON would change, such as a tuple
        raise ValueError(text)
    return found


def is_unclosed(text: str) -> bool:
    """Whether it begins as JSON or a `repr` does, and stops before that ends."""
    if not _OPENS.match(text):
        return False
    depth = 0
    for bracket in re.findall(r"[\[\]{}]", _STRING.sub("", text)):
        if not (depth := depth + (1 if bracket in "[{" else -1)):
            return False
    return True


class Limits:
    """The length at which each service's attributes seem to be cut. The SDKs and the collector leave no mark there.

    The longest text is taken to be at the limit if its length is a round number, or if JSON of that length is unclosed.
    """

    def __init__(self, spans: Iterable[Span]) -> None:
        longest: dict[str, list[str]] = defaultdict(lambda: [""])
        for span in spans:
            texts = longest[_service(span)]
            for text in _texts(span):
                if len(text) > len(texts[0]):
                    texts[:] = [text]
                elif len(text) == len(texts[0]):
                    texts.append(text)
        self._limits = {
            service: len(texts[0])
            for service, texts in longest.items()
            if _is_round(len(texts[0])) or any(map(is_unclosed, texts))
        }

    def flaw(self, value: Any, span: Span) -> str:
        """How a value from that span falls short of the real one. Empty if it is whole."""
        if value is None:
            return "not captured"
        parsed = structure(value)
        texts = [leaf for _, leaf in leaves([parsed]) if isinstance(leaf, str)]
        if any(map(_REDACTED.search, texts)):
            return "redacted"
        limit = self._limits.get(_service(span))
        is_cut = any(len(each) == limit or _TRUNCATED.search(each) for each in texts)
        return "truncated" if is_cut or (isinstance(parsed, str) and is_unclosed(parsed)) else ""


def _service(span: Span) -> str:
    return str(span.resource.get("service.name"))


def _texts(span: Span) -> Iterator[str]:
    held = [span.attributes, *(each.attributes for each in span.events)]
    return (leaf for _, leaf in leaves(held) if isinstance(leaf, str))


def _is_round(length: int) -> bool:
    return length >= _SHORTEST_LIMIT and (length % 100 == 0 or length % 128 == 0 or length % 1024 == 1023)
