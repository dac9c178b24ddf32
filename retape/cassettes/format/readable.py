"""Writes JSON values as YAML that reads well in a pull request and loads back exactly.

Text with line breaks is a block. Where YAML allows none (tabs, carriage returns, emoji, a space at
a line's end) it is `$lines`, a list. A key of the data that looks like such a marker gains a `$`.
"""

import re
from typing import Any

import yaml

_MARKER = re.compile(r"\$+(lines|shared|history|after|keep|add)")
# Compiled when first used, since that takes 4 ms and a replay never does.
_NO_BLOCK = r"[^\n\x20-\x7e\xa0-\u2027\u202a-\ud7ff\ue000-\ufefe\uff00-\ufffd]"


class OneLine(dict[str, Any]):
    """A mapping that is written on one line."""


class _Line(str):
    """One of `$lines`: in double quotes, where its line break shows."""


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True  # anchors renumber on every insertion, and grow quadratically with a conversation

    def represent_text(self, text: str) -> yaml.Node:
        style = '"' if isinstance(text, _Line) else "|" if "\n" in text else None
        return self.represent_scalar("tag:yaml.org,2002:str", str(text), style=style)

    def represent_one_line(self, mapping: OneLine) -> yaml.Node:
        return self.represent_mapping("tag:yaml.org,2002:map", mapping, flow_style=True)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(_Line, _Dumper.represent_text)
_Dumper.add_representer(OneLine, _Dumper.represent_one_line)


def dump(document: Any) -> bytes:
    text: bytes = yaml.dump(
        document,
        Dumper=_Dumper,
        sort_keys=False,
        allow_unicode=True,
        width=-1,
        explicit_start=True,
        encoding="utf-8",
    )
    return text


def encode(value: Any) -> Any:
    if isinstance(value, str):
        if value.find("\n", 0, -1) >= 0 and (" \n" in value or value[-1] == " " or re.search(_NO_BLOCK, value)):
            return {"$lines": list(map(_Line, re.findall(r"[^\n]*\n(?:\r?\n)?|[^\n]+", value)))}
    elif isinstance(value, dict):
        return {
            ("$" + key if key[:1] == "$" and _MARKER.fullmatch(key) else key): encode(v) for key, v in value.items()
        }
    elif isinstance(value, list):
        return [encode(item) for item in value]
    return value


def decode(value: Any) -> Any:
    """Undo `encode`. Raises ValueError at what it cannot have written."""
    if isinstance(value, dict):
        if "$lines" in value:
            lines = value["$lines"]
            if not isinstance(lines, list) or not all(isinstance(line, str) for line in lines):
                raise ValueError("`$lines` must be a list of text")
            return "".join(lines)
        return {_key(key): item if type(item) is str else decode(item) for key, item in value.items()}
    if isinstance(value, list):
        return [decode(item) for item in value]
    if not isinstance(value, str | int | float | None):
        raise ValueError(f"JSON cannot hold a value of type {type(value).__name__}")
    return value


def _key(key: Any) -> str:
    if not isinstance(key, str):
        raise ValueError(f"the key {key!r} must be in quotes")
    if key[:1] != "$" or not _MARKER.fullmatch(key):
        return key
    if key[1] != "$":
        raise ValueError(f"`{key}` has no meaning here")
    return key[1:]
