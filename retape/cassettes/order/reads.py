"""Calls that look like writes, but that the user or the service says change nothing."""

from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from re import sub

from retape.cassettes.storage.index import Entry


def declared(entry: Entry, patterns: Sequence[str], hinted: Collection[str]) -> bool:
    """`patterns` are an upstream's `reads`. `hinted` are the tools that its MCP server marks as read-only."""
    row = entry.row
    names = row.footprint.name.split(",") if row.footprint else [""]  # several, for a batch
    return all(name in hinted or any(fits(each, row.method, row.path, name) for each in patterns) for name in names)


def fits(pattern: str, method: str, path: str, name: str) -> bool:
    wanted_method, _, wanted = pattern.strip().rpartition(" ")
    wanted, path = sub(r"\{\w+\}", "*", wanted), path.rstrip("/")
    if wanted_method and wanted_method.strip().upper() != method:
        return False
    if wanted.startswith("/"):
        return fnmatchcase(path, wanted.rstrip("/"))
    last = path.rpartition("/")[2]
    return any(each and fnmatchcase(each, wanted) for each in (name, last, last.rpartition(":")[2]))
