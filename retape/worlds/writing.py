"""A world as YAML that a person can review: one record to a line, and small rules on one line."""

import re
from pathlib import Path
from typing import Any

import msgspec
import yaml

from retape.base import files
from retape.worlds.file import WorldFile

_HEADING = """\
# A world: what retape has learned of some tools. `retape world learn` wrote it, and you may edit it.
# Text that begins with `=` is an expression. `evidence` names exchanges as `retape show` numbers them.
"""
_SHORT = 100


class _Flow(dict[str, Any]): ...


class _FlowList(list[Any]): ...


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.Node:
        return self.represent_scalar(
            "tag:yaml.org,2002:str", text, style='"' if "\n" in text or (text[:2] == "= " and "'" in text) else None
        )


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(_Flow, lambda dumper, value: dumper.represent_mapping("tag:yaml.org,2002:map", value, True))
_Dumper.add_representer(
    _FlowList, lambda dumper, value: dumper.represent_sequence("tag:yaml.org,2002:seq", value, True)
)


def _laid_out(value: Any, depth: int = 0, key: str = "") -> Any:
    is_short = depth > 4 and key not in ("sets", "errors", "only_if") and len(repr(value)) < _SHORT
    if isinstance(value, dict):
        if is_short or (depth == 2 and "cannot" not in value and "answers" in value and len(repr(value)) < _SHORT):
            return _Flow(value)
        return {name: _laid_out(item, depth + 1, name) for name, item in value.items()}
    if not isinstance(value, list):
        return value
    if key == "records" and depth == 5:
        return list(map(_Flow, value))
    return (
        _FlowList(value)
        if is_short or key in ("order", "missing", "values")
        else [_laid_out(item, depth + 1) for item in value]
    )


def text_of(world: WorldFile) -> bytes:
    document = _laid_out(msgspec.json.decode(msgspec.json.encode(world)))
    written: bytes = yaml.dump(
        document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=-1, encoding="utf-8"
    )
    return _HEADING.encode() + written


def write(path: Path, world: WorldFile) -> None:
    files.write(path, text_of(world))


def may_replace(path: Path) -> bool:
    """Whether the file is absent, empty or a world."""
    text = files.text(path, "replace") if path.is_file() else ""
    return not text.strip() or bool(re.search(r"(?m)^format:", text) and re.search(r"(?m)^ +routes:", text))
