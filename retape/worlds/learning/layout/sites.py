"""Where a route's answers hold records, and which field names a record."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from retape.base.json_values import at, with_value
from retape.worlds.episodes import Seen
from retape.worlds.file import Place
from retape.worlds.learning import words
from retape.worlds.questions import last_name, outline_of
from retape.worlds.values import ABSENT, Row, text_of

_DEEPEST = 3
_MOST = 2000  # records that are looked at to decide


@dataclass(eq=False)
class Site:
    route: str
    place: Place
    is_list: bool
    calls: list[Seen]  # those whose answers hold it
    shown: list[tuple[Seen, Row]] = field(default_factory=list)
    parents: set[str] = field(default_factory=set)  # the inputs that hold keys of another table, whatever their names

    @cached_property
    def _shapes(self) -> set[tuple[str, ...]]:
        return {tuple(record) for _, record in self.shown}

    @cached_property
    def fields(self) -> set[str]:
        return set().union(*self._shapes)

    @cached_property
    def always(self) -> set[str]:
        return self.fields.intersection(*self._shapes)

    def source_of(self, name: str, *, only_path: bool = False) -> str:
        """The input that always equals this field."""
        first = self.shown[0][0].inputs
        sources = sorted(
            (each for each in first if each.startswith("path") or not only_path),
            key=lambda each: (each != "path.id", not each.startswith("path")),
        )
        for source in sources:
            if all(
                text_of(seen.inputs.get(source, ABSENT)) == text_of(record.get(name)) != ""
                for seen, record in self.shown[:_MOST]
            ):
                return source
        return ""

    @cached_property
    def key(self) -> str:
        """Empty if no field names a record."""
        scalars = [
            name
            for name in self.shown[0][1]
            if name in self.always and all(type(record[name]) in (str, int) for _, record in self.shown[:_MOST])
        ]
        noun = words.noun_of(words.verb_and_noun(self.route)[1])
        if not self.is_list and outline_of(self.route)[1].rstrip("/").rpartition("/")[2].startswith("{"):
            last = [source for source in self.shown[0][0].inputs if source.startswith("path")][-1]
            if named := [name for name in scalars if self.source_of(name) == last]:
                return min(named, key=lambda name: _rank(name, noun))
        distinct = [
            name for name in scalars if _rank(name, noun) < (9 if self.is_list else 4) and self._is_distinct(name)
        ]
        return min(distinct, key=lambda name: _rank(name, noun), default="")

    def _is_distinct(self, name: str) -> bool:
        shown = self.shown[:_MOST]
        return len({(id(seen), record[name]) for seen, record in shown}) == len(shown)


def _rank(name: str, noun: str) -> int:
    plain = words.words(name)
    if plain in ("id", "uuid", "pk"):
        return 0
    if plain == "ts":  # some services name a message by its time
        return 3
    if words.ID.fullmatch(plain):
        return 1 if words.noun_of(words.thing(plain)) == noun else 2 if "_" not in plain else 3
    return 5 if words.NAME.fullmatch(plain) else 9


def site_of(route: str, calls: list[Seen], *, reads: bool) -> Site | None:
    parts, noun = words.verb_and_noun(route)
    ends_in_id = outline_of(route)[1].rstrip("/").endswith("}") and not outline_of(route)[2]
    wants_list = (
        reads and not ends_in_id and (words.is_plural(noun) or bool({"list", "search", "query", "filter"} & set(parts)))
    )
    found = _sites(route, calls, ())
    lists = [each for each in found if each.is_list and each.key and reads]
    records = [
        each
        for each in found
        if not each.is_list
        and each.key
        and (not reads or _is_enveloped(each) or (ends_in_id and each.source_of(each.key) == "path.id"))
    ]
    if lists and (
        wants_list
        or lists[0].place == ()
        or (not records and any(name[:4] != "path" for each in calls for name in each.inputs))
    ):
        return min(lists, key=lambda each: (len(each.place), -len(each.calls), -len(each.shown)))
    if records := [each for each in records if not any(_wraps(each, other) for other in records)]:
        return min(
            records,
            key=lambda each: (
                _rank(each.key, words.noun_of(noun)) > 1 and not each.source_of(each.key),
                len(each.place),
                -len(each.fields),
            ),
        )
    # One record that the request names, perhaps in an envelope.
    plain = [each for each in found if not each.is_list]
    inner = [each for each in plain if each.place[-1:] in (("data",), ("result",), (noun,))]
    return next(iter(inner or plain), None)


def _wraps(outer: Site, inner: Site) -> bool:
    """Whether the one only repeats the key of the record inside it."""
    return (
        inner.place[:-1] == outer.place != inner.place
        and inner.key == outer.key
        and len(inner.fields) >= len(outer.fields - {"ok", "success", inner.place[-1]})
        and all(at(record, inner.place[-1], inner.key) == record[outer.key] for _, record in outer.shown[:_MOST])
    )


def _is_enveloped(site: Site) -> bool:
    """Whether little around the record differs from one answer to the next."""
    around = [with_value(each.reply.body, site.place, None) for each in site.calls[:50]] if site.place else []
    varying = [
        values
        for name in (around[0] if around else ())
        if len(set(map(repr, values := [each.get(name) for each in around]))) > 1
    ]
    return len(varying) <= 2 and not any(
        isinstance(values[0], list) or len(repr(values[0])) > 200 for values in varying
    )


def _sites(route: str, calls: list[Seen], place: Place) -> list[Site]:
    values: list[tuple[Seen, Any]] = [(each, at(each.reply.body, *place)) for each in calls]
    lists = [(each, value) for each, value in values if isinstance(value, list)]
    dicts = [(each, value) for each, value in values if isinstance(value, dict) and value]
    if len(lists) > len(dicts):
        shown = [(each, item) for each, value in lists for item in value]
        fits = shown and all(isinstance(item, dict) for _, item in shown)
        return [Site(route, place, True, [each for each, _ in lists], shown)] if fits else []
    if not dicts:
        return []
    found = [Site(route, place, False, [each for each, _ in dicts], dicts)]
    nested = dict.fromkeys(
        name for _, value in dicts[:50] for name, item in value.items() if isinstance(item, dict | list)
    )
    for name in nested if len(place) < _DEEPEST else ():
        found += _sites(route, found[0].calls, (*place, name))
    return found


def names_a_record(source: str) -> bool:
    return source.startswith("path") or bool(words.ID.fullmatch(words.words(last_name(source))))
