"""What a run changed in its records, field by field."""

from collections.abc import Iterator

from retape.base.json_values import Json, dropping, to_sorted_json
from retape.traces.trace import RecordChange

_UNKNOWN = "$unknown"


def change(record: RecordChange) -> Json:
    before, after = record.before, record.after
    kind = "added" if before is None else "removed" if after is None else "changed"
    if "*" in (after or {}).get(_UNKNOWN, ()):
        kind = "unknown"
    return {
        "record": f"{record.upstream} {record.path} {record.id}",
        "kind": kind,
        "fields": list(_fields(before, after)),
    }


def _fields(before: Json | None, after: Json | None) -> Iterator[tuple[str, str | None, str | None]]:
    """Each field that differs, with its two values. None stands for a field that is absent."""
    sides = before or {}, after or {}
    names = dropping(sides[0] | sides[1], [_UNKNOWN]) | {
        name: None for side in sides for name in side.get(_UNKNOWN, ())
    }
    for name in dropping(names, ["*"]):
        old, new = (_value(side, name) for side in sides)
        if old != new:
            yield name, old, new


def _value(record: Json, name: str) -> str | None:
    if name in record:
        return to_sorted_json(record[name]).decode()
    return "(unknown)" if {name, "*"} & set(record.get(_UNKNOWN, ())) else None
