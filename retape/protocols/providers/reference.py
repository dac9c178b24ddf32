"""The table in docs/providers.md. `make docs` puts it there."""

from collections.abc import Iterable

from retape.protocols.providers import PROVIDERS
from retape.protocols.providers.provider import NO_PUBLIC_URL


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in dict.fromkeys(names)) or "None"


def table() -> str:
    rows = [
        (
            "Upstream",
            "Public URL",
            "Variables that point at retape",
            "Keys",
            "Messages, tool calls and tokens are read from",
        )
    ]
    for name, each in PROVIDERS.all().items():
        url = "Your own" if each.url == NO_PUBLIC_URL else f"`{each.url}`"
        dialects = _code(dialect.name for dialect in each.dialects)
        rows.append((f"`{name}`", url, _code(each.variables), _code(each.keys), dialects))
    head, *lines = ("| " + " | ".join(row) + " |" for row in rows)
    return "\n".join([head, "|---" * len(rows[0]) + "|", *lines]) + "\n"
