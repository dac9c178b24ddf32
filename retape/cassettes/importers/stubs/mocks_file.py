"""Adding mocks to retape.yaml. Text is only inserted, so comments, layout and encoding stay."""

import json
import re
import sys
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import yaml
from yaml import MappingNode, Node, SequenceNode

from retape import config
from retape.base import files
from retape.config import Mock
from retape.errors import RetapeError


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # Only double quotes keep the other characters that YAML takes for line breaks.
        style = '"' if re.search("[\r\x85\u2028\u2029]", data) else "|" if "\n" in data.strip() else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, '"' if data.endswith("\n\n") else style)


_Dumper.add_representer(str, _Dumper.represent_str)


@contextmanager
def adding(path: Path, had: Sequence[Mock], new: Mapping[int, Sequence[Mock]]) -> Iterator[None]:
    """Put each list of `new` before the mock at that index. The file is as it was if anything fails."""
    if not new:
        yield
        return
    before = files.read(path) if path.exists() else None
    encoding = json.detect_encoding(before or b"")
    text = files.decoded(before or b"")
    expected = tuple(mock for at in range(len(had) + 1) for mock in (*new.get(at, ()), *had[at : at + 1]))
    with files.replacing(path) as scratch:
        trial = scratch.with_suffix(path.suffix)
        try:
            for at in sorted(new, reverse=True):
                text = _inserted(text, at, [_written(mock) for mock in new[at]], path.suffix.lower() == ".json")
            trial.write_bytes(text.encode(encoding))
            if msgspec.to_builtins(config.load(trial).mocks) != msgspec.to_builtins(expected):
                raise ValueError(path)  # as when `mocks` comes from an alias
            trial.replace(scratch)
        except (ValueError, yaml.YAMLError, RetapeError) as error:
            raise RetapeError(
                f"retape cannot add to the `mocks` of {path}. Write them as a plain list, or name another file "
                "with --config. Nothing was imported."
            ) from error
        finally:
            trial.unlink(missing_ok=True)
        yield


def _written(mock: Mock) -> dict[str, Any]:
    given = json.loads(msgspec.json.encode(mock))
    return {key: given[key] for key in ("when", "needs", "sets", "reply") if key in given}


def _inserted(text: str, at: int, mocks: list[dict[str, Any]], is_json: bool) -> str:
    newline = next((each for each in ("\r\n", "\r") if each in text), "\n")
    flow = ", ".join(json.dumps(mock, ensure_ascii=False) for mock in mocks)
    flow = re.sub("[\x7f-\x9f\u2028\u2029\ufffe\uffff]", lambda odd: json.dumps(odd[0])[1:-1], flow)  # for YAML's sake

    def put(index: int, more: str, end: int | None = None) -> str:
        return text[:index] + more + text[index if end is None else end :]

    def lines(index: int, block: str, indent: int) -> str:
        """After the last line before `index` that is neither empty nor a comment."""
        kept = re.split(r"(?<=\n)|(?<=\r)(?!\n)", text[:index])
        while kept and re.fullmatch(rf"\s*| {{0,{indent}}}#.*\s*", kept[-1]) and (root or not kept[-1].strip()):
            kept.pop()
        start = "".join(kept)
        indented = textwrap.indent(block, " " * indent).replace("\n", newline)
        return put(len(start), newline * (start[-1:] not in "\r\n") + indented)

    block = yaml.dump(mocks, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=sys.maxsize)
    whole = "mocks:\n" + textwrap.indent(block, "  ")
    root = next((each for each in yaml.compose_all(text, yaml.SafeLoader) if isinstance(each, MappingNode)), None)
    if root is None:
        return f'{{"mocks": [{flow}]}}{newline}' if is_json else lines(len(text), whole, 0)
    known: Node | None = next((value for name, value in root.value if name.value == "mocks"), None)
    if known is None and root.flow_style:
        return put(root.start_mark.index + 1, f'"mocks": [{flow}]' + ", " * bool(root.value))
    if known is None:
        return lines(root.end_mark.index, whole, root.start_mark.column)
    if not isinstance(known, SequenceNode) or not known.value:
        if root.flow_style:
            return put(known.start_mark.index, f"[{flow}]", known.end_mark.index)
        text = put(known.start_mark.index, "", known.end_mark.index)
        end = re.compile(r"[^\r\n]*(\r\n?|\n)?").match(text, known.start_mark.index)
        return lines(end.end() if end else len(text), block, root.start_mark.column + 2)
    if known.flow_style:
        last = at == len(known.value)
        return (
            put(known.value[-1].end_mark.index, f", {flow}")
            if last
            else put(known.value[at].start_mark.index, f"{flow}, ")
        )
    index = known.end_mark.index if at == len(known.value) else text.rindex("-", 0, known.value[at].start_mark.index)
    return lines(index, block, known.start_mark.column)
