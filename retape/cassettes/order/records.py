"""The records that a call's arguments and its answer name, and their marks."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from retape.base.json_paths import leaves
from retape.base.json_values import at, parse_json

ANY = "any"
_MOST_IDS = 500  # an answer that holds more is taken to see everything
_LONGEST_ID = 200

_ID_FIELD = re.compile(
    r"(?:(\w+?)_)?(?:ids?|uuid|guid|key|pk|sku|slug|number|code|name|path|ur[il]|arn|email)|username|filename|filepath"
)
RECORD_ID_FIELD = re.compile(r"(?:\w+_)?(?:ids?|uuid|guid|key|pk|sku|slug|number)")
_PREFIXED_ID = re.compile(r"[a-z]{2,8}_[A-Za-z]*\d[A-Za-z\d]*")  # as Stripe's are
_PARTY = re.compile(r"from|to|source|target|destination|src|dst|sender|recipient|parent")
_FREE_TEXT = re.compile(r"q|query|text|prompt|message|content|input|role|type|model|lang(uage)?|format|sort|order_by")


class Id(NamedTuple):
    noun: str  # "" if nothing says what kind of record it is
    value: str


@lru_cache(maxsize=4096)
def words(name: str) -> str:
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name)).lower().strip("_")


def noun_of(name: str) -> str:
    """The same for the singular and the plural."""
    return re.sub(r"(ie|e|y)?s*$", "", words(name))


def scalars(value: Any) -> Iterator[tuple[list[str], str]]:
    """Each value that could be an id, with the names of the two fields that it is innermost in."""
    for place, leaf in leaves(value):
        if type(leaf) is int or (isinstance(leaf, str) and 0 < len(leaf) <= _LONGEST_ID):
            # DynamoDB wraps a value in the letter of its type.
            names = [words(step) for step in place if isinstance(step, str) and step not in ("S", "N")]
            yield ["", "", *names][-2:], str(leaf)


def named_ids(value: Any, field: re.Pattern[str] = _ID_FIELD) -> Iterator[Id]:
    for (_, name), leaf in scalars(value):
        if field.fullmatch(name) or _PARTY.fullmatch(name):
            noun = name.rpartition("_")[0]
            yield Id("" if _PARTY.match(name) else noun_of(noun.rpartition("_")[2]), leaf)


def mentioned_ids(value: Any) -> Iterator[Id]:
    """Any word that a write passes may be a record's id. A number is one only of what its field is named after."""
    for (_, name), leaf in scalars(value):
        if not leaf.lstrip("-").isdigit():
            yield from [Id("", leaf)] * (" " not in leaf)
        elif not _ID_FIELD.fullmatch(name):
            yield Id(noun_of(name), leaf)


def numbered_ids(value: Any) -> list[Id]:
    """The numbers that may be ids of what their fields are named after, as in `{"bill": 1}`."""
    return [each for each in mentioned_ids(value) if each.noun]


def answered_marks(result: Any, noun: str) -> set[str]:
    """For the records that a write's answer names: its own, of the kind `noun`, and those that it refers to."""
    ids = {Id(noun, value) for value in own_ids(result)}
    ids.update(each for each in named_ids(result, RECORD_ID_FIELD) if each.noun)
    ids.update(Id(noun_of(name), leaf) for (_, name), leaf in scalars(result) if _PREFIXED_ID.fullmatch(leaf))
    return {f"answered {each.noun} {each.value}" for each in sorted(ids)[:_MOST_IDS]}


def shown_ids(result: Any, noun: str) -> set[str]:
    """The marks that an answer sees because it shows those records."""
    shown = {
        Id(noun if outer in ("", "data", "items", "results", "result") else noun_of(outer), leaf)
        for (outer, name), leaf in scalars(result)
        if name in ("id", "uuid", "sku")
    }
    return {ANY} if len(shown) > _MOST_IDS else set(seen_records(shown))


def own_ids(result: Any) -> list[str]:
    """The id of the one record that an answer is, perhaps inside an envelope."""
    if not isinstance(result, dict):
        return []
    records = [result, *(inner for inner in result.values() if isinstance(inner, dict))]
    for wanted in (r"id|uuid|sid", r"\w+_id"):
        for record in records:
            ids = [str(v) for k, v in record.items() if type(v) in (int, str) and re.fullmatch(wanted, words(k))]
            if len(ids) == 1:
                return ids
    return []


def is_listing(result: Any) -> bool:
    inner = list(result.values()) if isinstance(result, dict) and not own_ids(result) else [result]
    return any(isinstance(each, list) for each in inner)


def seen_records(ids: Iterable[Id]) -> Iterator[str]:
    for noun, value in ids:
        yield from (f"record {noun} {value}" if noun else f"typed {value}", f"untyped {value}")


def changed_records(ids: Iterable[Id]) -> Iterator[str]:
    for noun, value in ids:
        yield from (f"record {noun} {value}", f"typed {value}") if noun else (f"untyped {value}",)


def unwrapped(result: Any) -> Any:
    """What a tool returned, without MCP's or JSON-RPC's envelope."""
    if at(result, "jsonrpc"):
        return result.get("result")
    if not isinstance(blocks := at(result, "content"), list) or not all(at(block, "type") for block in blocks):
        return result
    parsed = [parse_json(str(at(block, "text"))) for block in blocks]
    return result.get("structuredContent") or (parsed[0] if len(parsed) == 1 else parsed)


def passed_words(value: Any) -> set[Id]:
    """The single words in a value. Each may name a record, as `tea` does in `{"item": "tea"}`."""
    found = {Id("", leaf) for (_, name), leaf in scalars(value) if not _FREE_TEXT.fullmatch(name)}
    single = {each for each in found if " " not in each.value and not each.value.lstrip("-").isdigit()}
    return set(sorted(single)[:_MOST_IDS])


def has_text(value: Any) -> bool:
    return any(isinstance(leaf, str) for _, leaf in leaves(value))
