"""The functions that an expression may call. Each takes the scene first."""

import re
import string
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, quote_plus, urlencode
from uuid import UUID

from retape.worlds.values import ABSENT, UNKNOWN, Generated, UnknownError, generated, kind_of, number_of, same, text_of

if TYPE_CHECKING:
    from retape.worlds.state import State

Scene = dict[str, Any]  # the values of the names. `$state` is the run's tables, and `$field` what is being worked out.
TIME = re.compile(r"(\d{4}-\d\d-\d\d)(?:([T ])(\d\d:\d\d)(:\d\d)?(\.\d+)?(Z|[+-]\d\d:?\d\d)?)?")
UUID_TEXT = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_BOOLEANS = {"true": True, "1": True, "on": True, "yes": True, "false": False, "0": False, "off": False, "no": False}


def _number(value: Any) -> int | float:
    if (number := number_of(value)) is None:
        raise TypeError("not a number")
    return number


def _integer(value: Any) -> int:
    if (number := _number(value)) % 1:
        raise ValueError("not whole")
    return int(number)


# Each lets `absent` and null through, so that `given(int(body.n), 1)` works.
CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "int": _integer,
    "float": lambda value: float(_number(value)),
    "number": _number,
    "bool": lambda value: _BOOLEANS[text_of(value).lower()],
    "str": lambda value: generated(text_of(value)) if isinstance(value, Generated) else text_of(value),
    "money": lambda value: f"{_number(value):.2f}",
    "lower": lambda value: value.lower(),
    "upper": lambda value: value.upper(),
    "strip": lambda value: value.strip(),
    "slug": lambda value: re.sub(r"[^a-z0-9]+", "-", value.lower()).strip("-"),
    "split": lambda value: [part.strip() for part in value.split(",") if part.strip()],
    "listed": lambda value: value if isinstance(value, list) else [value],
    "sorted": lambda value: sorted(list.copy(value)),
    "len": len,
}


def seconds_of(value: Any) -> float | None:
    """Since 1970, if the value is a time in ISO form, or a number of seconds or milliseconds."""
    if isinstance(value, str) and TIME.fullmatch(value):
        try:
            moment = datetime.fromisoformat(value)
        except ValueError:
            return None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    number = number_of(value) or 0
    return number if 1e9 < number < 4e9 else number / 1000 if 1e12 < number < 4e12 else None


def _now(scene: Scene, like: Any, later: float = 0) -> Any:
    """The run's own clock, spelt like the example."""
    seconds = scene["$state"].now + later
    if not isinstance(like, str) or not (found := TIME.fullmatch(like)):
        value = seconds * (1000 if _number(like) > 1e12 else 1)
        value = value if isinstance(_number(like), float) else int(value)
        return generated(f"{value:.{len(like.partition('.')[2])}f}" if isinstance(like, str) else value)
    offset = datetime.fromisoformat(like).utcoffset() or timedelta()
    full = datetime.fromtimestamp(seconds, timezone(offset)).isoformat(found[2] or "T", "microseconds")[:26] + "000"
    return generated(full[: len(like) - len(found[6] or "")] + (found[6] or ""))


def _serial(scene: Scene, first: int, prefix: str | None = None, digits: int = 0) -> Any:
    """The next number of this field, which no record has."""
    state: State = scene["$state"]
    name, field = scene["$field"]
    if name in state.start and state.start[name].table.within and field == state.start[name].table.key:
        number = state.next_number(name, scene["new"], first, prefix or "")
        return generated(number if prefix is None else f"{prefix}{number:0{min(digits, 40)}}")
    number = max(first, state.counters.get(scene["$field"], 0) + 1)
    while state.has_key(scene["$field"][0], spelt := f"{prefix or ''}{number:0{min(digits, 40)}}"):
        number += 1
    state.counters[scene["$field"]] = number
    return generated(number if prefix is None else spelt)


def _fresh(scene: Scene, prefix: str, like: str) -> Any:
    """A random id of the example's form, from the seed."""
    state: State = scene["$state"]
    while True:
        state.drawn += 1
        draws = (state.dice.integer(f"{state.drawn} {n}") for n in range(len(like) + 3))
        if UUID_TEXT.fullmatch(like):
            made = str(UUID(bytes=b"".join(next(draws).to_bytes(6) for _ in range(3))[:16], version=4))
        else:
            pools = (
                string.digits,
                string.digits + "abcdef",
                string.digits + string.ascii_lowercase,
                string.digits + string.ascii_uppercase,
            )
            used = set(filter(str.isalnum, like))
            pool = next((each for each in pools if used <= set(each)), string.digits + string.ascii_letters)
            made = "".join(
                pool[draw % len(pool)] if old.isalnum() else old for old, draw in zip(like, draws, strict=False)
            )
        if not state.has_key(scene.get("$field", ("",))[0], prefix + made):
            return generated(prefix + made)


def _cursor(scene: Scene, token: Any, way: str = "next") -> Any:
    """The token, which from now on leads to the page after this one, or before it."""
    scene["$state"].cursors[text_of(token)] = scene["page"]["$" + way]
    return token


def link_parameters(scene: Scene) -> dict[str, Any]:
    """A list that is asked for by POST may repeat its body in its links."""
    given = scene["query"] or scene["body"]
    return (
        {name: value if isinstance(value, list) else text_of(value) for name, value in given.items()}
        if isinstance(given, dict)
        else {}
    )


def spelt_variously(scene: Scene) -> set[str]:
    """The parameters that services write into a link in different ways, such as `true`, `True` and `1`."""
    given = scene["query"] or scene["body"]
    pairs = given.items() if isinstance(given, dict) else ()
    return {name for name, value in pairs if value is None or isinstance(value, bool | dict)}


def _link(scene: Scene, base: str, changes: dict[str, Any], style: str = "") -> Any:
    """This request's URL with those changes to its query.

    `style` may hold `sorted`, `last`, `percent` and `bare`. With `json`, a flag or a null is spelt as in JSON.
    """
    if "json" not in style and "bare" not in style and spelt_variously(scene) - changes.keys():
        raise UnknownError("no recording shows how a link spells a flag or a null")
    query = (
        {}
        if "bare" in style
        else {k: v for k, v in link_parameters(scene).items() if "last" not in style or k not in changes}
    )
    pairs = [(name, value) for name, value in (query | changes).items() if value is not ABSENT]
    pairs = sorted(pairs, key=lambda pair: pair[0]) if "sorted" in style else pairs
    text = urlencode(pairs, doseq=True, quote_via=quote if "percent" in style else quote_plus)
    url = f"{base}?{text}" if text else base
    return generated(url) if any(isinstance(value, Generated) for value in (base, *changes.values())) else url


def _others(scene: Scene, table: str, field: str, value: Any, *, folded: bool = False) -> tuple[bool, bool]:
    """Whether a record other than the call's own has that value, and whether a `no` is certain."""
    state: State = scene["$state"]
    certain, wanted = state.knows_all(table, {}), text_of(value).lower() if folded else text_of(value)
    for row in state.rows(table).values():
        held: Any = row
        for name in [field] if field in row else field.split("."):
            held = held.get(name, ABSENT) if isinstance(held, dict) else held
        if held is UNKNOWN or "$unsure" in row:
            certain = False
        elif row is not scene.get("old") and (text_of(held).lower() if folded else text_of(held)) == wanted:
            return True, True
    return False, certain


def _taken(scene: Scene, table: str, field: str, value: Any) -> bool:
    found, certain = _others(scene, table, field, value) if value is not ABSENT else (False, True)
    if not certain:
        raise UnknownError(f"it does not know every `{field}` in {table}")
    return found


def _deleted(scene: Scene, table: str) -> bool:
    """Whether this run has deleted the call's own record."""
    changed = scene["$state"].changed.get(table, {})
    return any(changed.get(key, UNKNOWN) is None for key in scene["$keys"].get("old") or ())


def _among(scene: Scene, named: Any, entries: Any, key: str) -> bool:
    """Whether the value, or each in a list, names one of the entries: by that field, or else by its key."""
    held = [each[key] for each in (entries.values() if isinstance(entries, dict) else entries) if key in each]
    held = held or (list(entries) if isinstance(entries, dict) else [])
    return all(any(same(one, each) for each in held) for one in (named if isinstance(named, list) else [named]))


def _each(scene: Scene, items: Any, *names: str) -> Any:
    for name in names:
        items = [item[name] for item in items] if isinstance(items, list) else items
    return items


def _keys(scene: Scene, copies: Any, name: str) -> Any:
    """The key of a record that is embedded, or of each in a list."""
    return (
        [each[name] for each in copies]
        if isinstance(copies, list)
        else copies[name]
        if isinstance(copies, dict)
        else ABSENT
    )


def _pick(scene: Scene, record: Any, *names: str) -> Any:
    """Those fields of a record, or of each in a list."""
    if isinstance(record, list):
        return [_pick(scene, each, *names) for each in record]
    if isinstance(record, dict) and any(record[name] is UNKNOWN for name in names):
        raise UnknownError("it does not know all of a record that this one holds")
    return record if record is None or record is ABSENT else {name: record[name] for name in names}


def _copy_of(scene: Scene, table: str, field: str, name: str, value: Any) -> Any:
    """What the table's records hold in that field, under that name. It may have no table of its own."""
    if isinstance(value, list):
        return [_copy_of(scene, table, field, name, each) for each in value]
    if value is ABSENT or value is None:
        return value
    held = (row.get(field) for row in scene["$state"].rows(table).values())
    copies = [
        each
        for one in held
        for each in (one if isinstance(one, list) else [one])
        if isinstance(each, dict) and same(each.get(name), value)
    ]
    if not copies or any(each != copies[0] for each in copies):
        raise UnknownError(f"it does not know the `{field}` that the request names")
    return copies[0]


def _total(scene: Scene, items: Any, *names: str) -> Any:
    """The sum over the items of the product of those fields."""
    total = 0
    for item in items:
        part: float = 1
        for name in names:
            if item[name] is UNKNOWN:
                raise UnknownError(f"it does not know `{name}`")
            part *= _number(item[name])
        total += part  # type: ignore[assignment]
    return total


def _changes(scene: Scene, *pairs: list[Any]) -> bool:
    """Whether any of the values that are given differs from the one beside it."""
    return any(new is not ABSENT and not same(new, old) for new, old in pairs)


def _passing_through(convert: Callable[[Any], Any]) -> Callable[..., Any]:
    return lambda _, value: value if value is ABSENT or value is None else convert(value)


def _encoded(encode: Callable[[bytes], bytes], padded: bool) -> Callable[..., Any]:
    return lambda _, value: encode(text_of(value).encode()).decode().rstrip("" if padded else "=")


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _passing_through(convert) for name, convert in CONVERSIONS.items()},
    "round": lambda _, value, digits=2: round(value, digits),
    "filled": lambda _, value: ABSENT if value == "" else value,
    "kind": lambda _, value: kind_of(value),
    "missing": lambda _, record: record is None or (isinstance(record, list) and None in record),
    "joined": lambda _, items, more: more if more is ABSENT else items + [each for each in more if each not in items],
    "without": lambda _, items, item: [each for each in items if not same(each, item)],
    "pick": _pick,
    "copy_of": _copy_of,
    "first": _passing_through(lambda items: list.copy(items)[0] if items else None),
    "sorted_by": lambda _, items, name: items if items is ABSENT else sorted(items, key=lambda item: item[name]),
    "base64": _encoded(b64encode, True),
    "base64url": _encoded(urlsafe_b64encode, False),
    "seen": lambda scene, table, field, value: (
        value is not ABSENT and _others(scene, table, field, value, folded=True)[0]
    ),
    "taken": _taken,
    "among": _among,
    "deleted": _deleted,
    "changes": _changes,
    "transition": lambda _, old, new: new if new is ABSENT else [old, new],
    "each": _each,
    "keys": _keys,
    "total": _total,
    "now": _now,
    "serial": _serial,
    "fresh": _fresh,
    "cursor": _cursor,
    "link": _link,
}
