"""What a URL's path says about records and collections, and its marks."""

import re
from urllib.parse import unquote

from retape.cassettes.order.records import Id, noun_of
from retape.protocols import procedures

_PREFIX = re.compile(r"api|rest|rpc|v\d+[\w.]*|\d+\.\d+|\d{4}-\d\d-\d\d", re.IGNORECASE)


def segments(path: str) -> list[str]:
    """Without a format's extension, and with Google's `:action` as a segment of its own."""
    plain = re.sub(r"(?<=[^/]):(?=[a-z][A-Za-z]+$)", "/", re.sub(r"\.(json|xml|csv)$", "", path))
    return [unquote(segment) for segment in plain.split("/") if segment]


def names_something(path: list[str]) -> bool:
    return not all(map(_PREFIX.fullmatch, path))


def is_id(segment: str) -> bool:
    return bool(re.search(r"[\d@]", segment)) and not _PREFIX.fullmatch(segment)


def is_plural(segment: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_-]+[^\W\dsu]s|people|children", segment))


def is_verb(segment: str) -> bool:
    """Slack's `chat.postMessage` is one too."""
    return not is_id(segment) and (procedures.starts_with_verb(segment) or bool(re.fullmatch(r"\w+\.\w+", segment)))


def is_nested(path: list[str]) -> bool:
    return any(map(is_plural, path[:-1]))


def collection(path: list[str]) -> str:
    """The path of the first collection that `path` goes into, or ""."""
    depth = next((n for n, segment in enumerate(path[:-1], 1) if is_plural(segment) or is_id(path[n])), 0)
    return "/".join(path[:depth])


def path_ids(path: list[str]) -> list[Id]:
    """The innermost record in the path. The outer ones, such as a tenant, hold much that it does not touch."""
    for noun, value in zip(path[-2::-1], path[::-1], strict=False):
        if not is_id(noun) and (is_id(value) or (is_plural(noun) and not is_verb(value))):
            return [] if any(map(is_plural, path[path.index(value) + 1 :])) else [Id(noun_of(noun), value)]
    return []


def seen_at(path: list[str]) -> set[str]:
    return {f"below {'/'.join(path)}", *(f"at {'/'.join(path[:depth])}" for depth in range(len(path) + 1))}


def changed_at(path: list[str]) -> set[str]:
    return {f"at {'/'.join(path)}", *(f"below {'/'.join(path[:depth])}" for depth in range(len(path)))}
