"""What a URL's path says about records and collections, and its marks."""

import re
from urllib.parse import unquote

from retape.cassettes.order.records import Id, noun_of
from retape.protocols import procedures

_PREFIX = re.compile(r"api|rest|rpc|v\d+[\w.]*|\d+\.\d+|\d{4}-\d\d-\d\d", re.IGNORECASE)
_FILE = re.compile(r".*\.(txt|md|pdf|png|jpe?g|gif|svg|html?|css|js|ts|py|ya?ml|toml|zip|gz|docx?|xlsx?|bin|parquet)")
# Spellings that hide which record or collection a path is about, and what each is read as.
_RESPELT = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"\.(json|xml|csv)$", ""),
        (r"^((?:/api|/rest)*)/v\d[\w.]*(?=/)", r"\1"),  # two versions of an API show the same records
        (r"(?<=[^/]):(?=[a-z][A-Za-z]+$)", "/"),  # Google's `:action`
        (r"(?<=\w)\((?:'|%27)?([^/]+?)(?:'|%27)?\)(?=/|$)", r"/\1"),  # OData's Products(1)
        (r"/_(?:doc|update|create|source)(?=/)", ""),  # Elasticsearch's ways to one document
        (r"(?<=/values)/(?:[^/]+(?:!|%21))?[A-Z]{1,3}\d*(?:(?::|%3A)[A-Z]{0,3}\d*)?(?=/|$)", ""),  # ranges may overlap
    )
]
_SWEEP = re.compile(
    r"((admin|test|debug|internal|system|dev|db)/)*_?(reset|bulk|batch|clear|flush|purge|restore|seed|import)"
)


def segments(path: str) -> list[str]:
    for pattern, plain in _RESPELT:
        path = pattern.sub(plain, path)
    return [unquote(segment) for segment in path.split("/") if segment]


def is_sweep(path: list[str]) -> bool:
    """Whether a write to the path may change any record, as one to /admin/reset does."""
    return bool(_SWEEP.fullmatch("/".join(segment for segment in path if not _PREFIX.fullmatch(segment))))


def is_service_method(path: list[str]) -> bool:
    """Twirp and Connect call /shop.Bills/GetBill. The service's name is not that of a record."""
    return bool(re.fullmatch(r"[a-z]\w*(\.\w+)*\.[A-Z]\w*/[A-Z]\w*", "/".join(path[-2:])))


def names_something(path: list[str]) -> bool:
    return not all(map(_PREFIX.fullmatch, path))


def is_id(segment: str) -> bool:
    return bool(re.search(r"[\d@]", segment)) and not _PREFIX.fullmatch(segment)


def is_plural(segment: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_-]+[^\W\dsu]s|people|children", segment))


def is_verb(segment: str) -> bool:
    """Slack's `chat.postMessage` is one too."""
    if is_id(segment) or _FILE.fullmatch(segment):
        return False
    return procedures.starts_with_verb(segment) or bool(re.fullmatch(r"\w+\.\w+", segment))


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
