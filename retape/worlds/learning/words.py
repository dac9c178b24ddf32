"""What names suggest. A name only ever chooses among rules that fit the recordings."""

import re
from functools import lru_cache

from retape.cassettes.order import records
from retape.worlds.learning.wrappers import bare
from retape.worlds.questions import outline_of

ID = re.compile(r"(\w+_)?(id|uuid|guid|pk|key|sku|number|code|slug|ref|isbn|no)")
NAME = re.compile(r"(\w+_)?(name|login|username|handle|email|symbol)")
STATUS = re.compile(
    r"(\w+_)?(status|state|stage|phase|visibility|archived|deleted|hidden|active|closed|published)(_at)?"
)
FREE_TEXT = re.compile(
    r"(\w+_)?(name|title|subject|note|notes|text|body|description|comment|message|content|summary|q)"
)
UPDATED = re.compile(r"updat|modif|edit|chang", re.IGNORECASE)
QUANTITY = re.compile(r"(\w+_)?(quantity|qty|amount|size|units|points|seats|guests|nights)")
READING = frozenset(
    {"get", "list", "search", "find", "fetch", "describe", "lookup", "read", "show", "view", "query", "count", "check"}
    | {"info", "browse", "retrieve", "filter", "history", "calculate"}
)
DELETING = frozenset({"delete", "remove", "destroy", "del", "drop"})
CREATING = frozenset({"create", "add", "new", "insert", "register"})
VERBS = READING | DELETING | CREATING | {"update", "set", "edit", "cancel", "place", "modify", "make"}
_FILLER = frozenset({"details", "detail", "info", "all", "my", "the", "a"})

words, noun_of = records.words, lru_cache(maxsize=4096)(records.noun_of)


@lru_cache(maxsize=4096)
def verb_and_noun(route: str) -> tuple[list[str], str]:
    """The words of the procedure or of the path's last segment, and the thing that they are about."""
    _, template, procedure = outline_of(route)
    literal = [each.rpartition("}")[2] for each in template.split("/")]
    parts = words(procedure or next(filter(None, reversed(literal)), "")).split("_")
    before_by = parts[: parts.index("by")] if "by" in parts else parts
    nouns = [each for each in before_by if each not in READING | DELETING | CREATING | _FILLER | {"update", "set"}]
    return parts, nouns[-1] if nouns else ""


def is_plural(word: str) -> bool:
    return bool(re.fullmatch(r"[a-z]+[^\Wsu]s|people|children", word))


def is_count(field: str) -> bool:
    parts = words(field).split("_")
    return is_plural(parts[-1]) or bool({"count", "num"} & set(parts))


def plural(noun: str) -> str:
    if is_plural(noun):
        return noun
    if re.search(r"[^aeiou]y$", noun):
        return noun[:-1] + "ies"
    return noun + ("es" if noun.endswith(("s", "x", "ch")) else "s")


@lru_cache(maxsize=4096)
def thing(name: str) -> str:
    """`product`, of `product_id`, `productIds` and `products`."""
    plain = re.sub(r"_(id|uuid|key|sku|number|code|slug)s?$", "", words(name))
    return plain if not is_plural(plain) else re.sub(r"ies$", "y", plain) if plain.endswith("ies") else plain[:-1]


def sets_field(parameter: str, field: str) -> bool:
    """Whether a parameter has the name of a field, as `tags[colour]` has of `colour`, and `lock` of `locked`."""
    name = thing(parameter.rstrip("]").rpartition("[")[2])
    return thing(field) in (name, f"{name}d", f"{name}ed")


@lru_cache(maxsize=4096)
def are_alike(parameter: str, field: str) -> bool:
    """Whether a parameter is named after a field, as `min_price` and `price__gte` are after `price`."""
    named = {noun_of(each) for each in words(parameter).split("_")}
    first = [noun_of(each) for each in words(bare(field).partition(".")[0]).split("_")]
    telling = [each for each in first if each not in ("id", "at", "i")] or first
    return named.issuperset(telling)
