"""`redact.fields`: finds the values that JSONPaths select, leaving the text around them as it is.

The paths apply to a body, to each event of a stream, to JSON inside a string (a tool's arguments or
result), and to a query or form.
"""

import re
from collections.abc import Callable, Sequence
from urllib.parse import unquote_plus

from retape.base import json_paths
from retape.base.json_values import parse_json
from retape.protocols.text import edits
from retape.protocols.text.edits import Edit

_PARAMETER = re.compile(r"(?:^|[?&])([^\s=&?]+)=([^\s&]+)")


def find(text: str, paths: Sequence[str], placeholder: Callable[[str], str]) -> list[Edit]:
    def in_json(text: str) -> list[Edit]:
        end = max(map(text.rfind, "}]"))
        for start in sorted(map(text.find, "[{")):
            if 0 <= start < end and (value := parse_json(text[start : end + 1], as_written=True)) is not None:
                return edits.shifted(in_value(text[start : end + 1], value), start)
        if "\n" in text:
            lines = re.finditer(r"[^\n]+", text)
            return [edit for line in lines for edit in edits.shifted(in_json(line[0]), line.start())]
        return edits.through_string(text, in_json) if '\\"' in text else []  # a stream's deltas, joined

    def in_value(text: str, value: object) -> list[Edit]:
        chosen, spans, found = json_paths.places(paths, value), json_paths.leaf_spans(text), []
        leaves = list(json_paths.leaves(value))
        for (place, leaf), (start, end) in zip(leaves, spans, strict=False):
            secret = leaf not in (None, "") and not isinstance(leaf, bool)
            if secret and any(place[:depth] in chosen for depth in range(1, len(place) + 1)):
                found.append(Edit(start, end, f'"{placeholder(str(leaf))}"'))
            elif isinstance(leaf, str) and "{" in leaf:
                found += edits.shifted(edits.through_string(text[start + 1 : end - 1], in_json), start + 1)
        # With a key that appears twice the spans are off. The values are known by now, and hunted instead.
        return found if len(leaves) == len(spans) else []

    if "{" in text:
        return in_json(text)
    return [
        Edit(*found.span(2), placeholder(unquote_plus(found[2])))
        for found in _PARAMETER.finditer("" if " " in text else text)
        if json_paths.places(paths, {unquote_plus(found[1]): found[2]})
    ]
