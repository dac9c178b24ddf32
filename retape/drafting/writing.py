"""The file of drafts. Its first line has a checksum of the rest, which tells whether anyone has edited it."""

import csv
import io
import re
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

import yaml

from retape.base import files
from retape.base.wording import plural
from retape.drafting.drafts import Draft, shares
from retape.drafting.logs.log import Log
from retape.errors import RetapeError

_FIRST_LINE = "# Drafted by `retape scenarios`. Once you edit this file, only --force replaces it. [{}]\n"
_TODO = "Say what the agent must do, such as with expected_tools or expected_answer_contains."
_LONGEST_EXAMPLE = 110
ONE_OFF = "(one-off)"


def check_replaceable(path: Path) -> None:
    text = files.text(path, "replace").replace("\r\n", "\n") if path.is_file() else ""
    if text.strip() and text != _sealed(text.partition("\n")[2]):
        raise RetapeError(f"{path} has someone's edits. Write to another file, or replace it with --force.")


def check_members_replaceable(path: Path | None) -> None:
    if path and path.is_file() and files.text(path, "replace").splitlines()[:1] not in ([], ["where,scenario"]):
        raise RetapeError(f"{path} is not a list of members. Write to another file, or replace it with --force.")


def summary(drafts: Sequence[Draft], total: int) -> str:
    *_, rest = parts = _sizes(drafts, total)
    return (
        f"{plural(total, 'request')}: {total - rest} in {plural(len(drafts), 'group')}, "
        f"and {plural(rest, 'one-off')} ({percent(shares(parts)[-1])}) with no scenario"
    )


def percent(share: float) -> str:
    return f"{round(share * 100, 8):g}%"


def write(path: Path, drafts: Sequence[Draft], total: int) -> None:
    lines = [
        f"# {summary(drafts, total)}.",
        "# Personal data was replaced by rules. Read this file before you share it.",
    ]
    for draft, share in zip(drafts, shares(_sizes(drafts, total)), strict=False):
        lines += [
            "",
            f"# {plural(len(draft.requests), 'request')} ({percent(share)})" + ", also:" * bool(draft.examples),
        ]
        lines += [f"#   {_comment(each)}" for each in draft.examples]
        lines += [f"- id: {_quoted(draft.id)}", f"  input: {_quoted(draft.input)}"]
        lines += [f"  share: {share:.10f}".rstrip("0").rstrip(".")]
        if draft.tools is not None:
            evidence = f"as in {draft.agreeing} of {plural(draft.recorded, 'recording')}"
            lines += [f"  expected_tools: [{', '.join(map(_quoted, draft.tools))}]  # {evidence}"]
        if not draft.tools:  # an agent that does nothing at all would meet `expected_tools: []`
            lines += [f"  todo: {_TODO}"]
    files.write(path, _sealed("\n".join([*lines, ""])).encode())


def write_members(path: Path, drafts: Sequence[Draft], log: Log) -> None:
    """Where each request is, and its scenario. It holds no request's text."""
    ids = {id(request): draft.id for draft in drafts for request in draft.requests}
    writer = csv.writer(text := io.StringIO())
    writer.writerow(["where", "scenario"])
    writer.writerows((each.where, ids.get(id(each), ONE_OFF)) for each in log.requests)
    files.write(path, text.getvalue().encode(errors="replace"))


def _sizes(drafts: Sequence[Draft], total: int) -> list[int]:
    """The one-offs come last."""
    sizes = [len(draft.requests) for draft in drafts]
    return [*sizes, total - sum(sizes)]


def _sealed(body: str) -> str:
    return _FIRST_LINE.format(sha256(body.encode(errors="replace")).hexdigest()[:8]) + body


def _quoted(text: str) -> str:
    if re.fullmatch(r"[^\W\d]+[_-][\w-]+", text):
        return text
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=2**30).strip()


def _comment(text: str) -> str:
    line = "".join(filter(str.isprintable, " ".join(text.split())))
    return line if len(line) <= _LONGEST_EXAMPLE else f"{line[:_LONGEST_EXAMPLE]}..."
