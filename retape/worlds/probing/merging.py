"""Carries a person's edits of a world over to the world as it is learned anew."""

from typing import Any

import msgspec

from retape.base import documents
from retape.worlds import validation
from retape.worlds.file import WorldFile
from retape.worlds.state import key_in
from retape.worlds.values import ABSENT, same


def merged(before: WorldFile, edited: WorldFile, after: WorldFile) -> WorldFile:
    """`before` and `after` are what the old and the new cassettes give. An edit wins over both.

    Raises InvalidError if an edit does not fit the new rules.
    """
    old, mine = _document(before), _document(edited)
    if old == mine:
        return after
    document = _merge(old, mine, _document(after))
    for service in document.get("upstreams", {}).values():
        for table in service.get("tables", {}).values():
            table["records"] = list(table.get("records", {}).values())
    validation.check(world := documents.convert(document, WorldFile))
    return world


def _document(world: WorldFile) -> dict[str, Any]:
    """With each table's records by their keys, so that an edit of one leaves the others free."""
    document: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(world))
    for name, service in world.upstreams.items():
        for each, table in service.tables.items():
            written = document["upstreams"][name]["tables"][each]
            written["records"] = {key_in(table, record): record for record in written.get("records", ())}
    return document


def _merge(old: Any, mine: Any, new: Any) -> Any:
    if same(old, mine):
        return new
    if not isinstance(mine, dict) or not isinstance(new, dict):
        return mine
    old = old if isinstance(old, dict) else {}
    values = {name: _merge(*(each.get(name, ABSENT) for each in (old, mine, new))) for name in {**new, **mine}}
    return {name: value for name, value in values.items() if value is not ABSENT}
