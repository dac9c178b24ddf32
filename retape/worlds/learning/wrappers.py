"""Some services wrap a record's fields, as in `{"id": 1, "attributes": {"status": "open"}}`."""

import re
from collections.abc import Iterator
from functools import reduce
from typing import Any

from retape.worlds.questions import last_name, step
from retape.worlds.values import Row

WRAPPERS = frozenset({"attributes", "relationships", "fields", "properties"})
_DEEPEST = 4


def unwrapped(row: Row) -> Row:
    """The record with each wrapped value as a field of its own, such as `attributes.status`."""
    if WRAPPERS.isdisjoint(row):
        return row
    return dict(
        pair for name, value in row.items() for pair in (_leaves(name, value) if name in WRAPPERS else [(name, value)])
    )


def _leaves(field: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and field.count(".") + 1 < _DEEPEST:
        for name in filter(re.compile(r"\w[\w-]*").fullmatch, value):
            yield from _leaves(f"{field}.{name}", value[name])
    else:
        yield field, value


def bare(field: str) -> str:
    """`author`, of `relationships.author.data.id`."""
    first, _, rest = field.partition(".")
    return rest.partition(".")[0] if first in WRAPPERS and rest else field


def is_field(name: str) -> bool:
    """Whether a test or an order can name it."""
    return bool(re.fullmatch(r"\w[\w-]*", bare(name)))


def is_link(field: str) -> bool:
    """Whether it is like `relationships.author.data.id`."""
    return bare(field) != field and field.endswith(".id") and field.count(".") > 1


def expression(role: str, field: str) -> str:
    return reduce(step, field.split(".") if bare(field) != field else [field], role)


def field_for(source: str) -> str:
    """The field that an input is named after: `attributes.title`, of `body.data.attributes.title`."""
    parts = source.split(".")
    return next((".".join(parts[n:]) for n, each in enumerate(parts[:-1]) if each in WRAPPERS), last_name(source))
