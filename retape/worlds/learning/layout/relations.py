"""The other records that a call may touch: those that it names, and those that its own record refers to."""

import keyword
import re
from collections.abc import Iterator
from os.path import commonprefix
from typing import Any

from msgspec import structs

from retape.worlds.answering.copies import COPY_OF
from retape.worlds.episodes import Seen
from retape.worlds.file import Related, Route
from retape.worlds.learning import words, wrappers
from retape.worlds.learning.layout.drafts import Draft, is_rest, plain_path
from retape.worlds.learning.layout.scopes import scope_of
from retape.worlds.learning.layout.sites import names_a_record
from retape.worlds.learning.layout.tables import Layout
from retape.worlds.learning.proposing.arithmetic import is_amount
from retape.worlds.questions import last_name, outline_of, step
from retape.worlds.rules.builtins import seconds_of
from retape.worlds.values import Row, text_of

_PARTY = re.compile(r"from|to|source|target|destination|src|dst|sender|recipient|parent|owner|assignee|payer|payee")
_RESERVED = {"old", "new", "path", "query", "body", "header", "page", "record", "records", "absent", "unknown"}


def _targets(name: str, values: list[Any], drafts: list[Draft], noun: str = "") -> list[Draft]:
    """The tables whose keys these values may be. Small numbers are keys of every table, so there the name decides."""
    texts = {
        text_of(each)
        for value in values
        for each in (value if isinstance(value, list) else [value])
        if type(each) in (str, int)
    }
    if not texts - {""}:
        return []
    plain = words.words(name)
    own = {words.noun_of(words.thing(name).rpartition("_")[2])} if plain not in ("id", "ids") else {noun}
    if words.is_plural(plain.rpartition("_")[2]) and all(type(value) is int for value in values):
        return []  # a count
    keyed = [each for each in drafts if each.key and not each.within]
    holding = [each for each in keyed if len(texts & each.records.keys()) * 2 >= len(texts)]
    named = [
        each
        for each in keyed
        if (each.noun in own or (plain == words.words(each.key) != "id"))
        and (each in holding or words.ID.fullmatch(plain))
    ]
    if named or not all(text.isdigit() for text in texts):
        return named[:1] or holding
    may_be_key = plain.endswith(("_id", "_ids")) or plain in ("id", "ids") or _PARTY.fullmatch(words.thing(name))
    return [each for each in holding if len(texts & each.records.keys()) * 10 >= len(texts) * 9] if may_be_key else []


def references(draft: Draft, drafts: list[Draft]) -> dict[str, str]:
    found = {}
    records = list(draft.records.values())[:500] or [record for site in draft.sites for _, record in site.shown[:50]]
    records = [record | wrappers.unwrapped(record) for record in records]
    links = {name for record in records for name in record if wrappers.is_link(name)}
    for name in sorted(draft.fields - {draft.key, "id"} | links):
        values = [
            each
            for record in records
            for value in [record.get(name)]
            for each in (value if isinstance(value, list) else [value])
        ]
        if copies := [each for each in values if isinstance(each, dict)]:
            for other in drafts:
                pairs = [(each, other.records.get(text_of(each.get(other.key)))) for each in copies]
                if (
                    other.key
                    and len(copies[0].keys() & other.fields) * 5 >= len(copies[0]) * 4
                    and any(
                        known and sum(known.get(k) == v for k, v in each.items()) > max(1, len(each) / 2)
                        for each, known in pairs
                    )
                ):
                    found[name] = COPY_OF + other.name
        elif targets := _targets(f"{wrappers.bare(name)}_id" if name in links else name, values, drafts):
            found[name] = targets[0].name
    for name in {name for site in draft.sites for name in scope_of(site, draft) if name[:1] == "$"}:
        for other in sorted(drafts, key=lambda each: len(commonprefix([each.name, draft.name]))):
            if other.key and other is not draft and other.noun == words.noun_of(name[1:]):
                found[name] = other.name
    return dict(sorted(found.items()))


def live_copies(draft: Draft, refers: dict[str, str], layout: Layout) -> tuple[str, ...]:
    """The fields that embed a whole record that was everywhere the same at the start, as a snapshot would not be."""
    drafts, found = {COPY_OF + each.name: each for each in layout.drafts if not each.within}, []
    for name, other in ((name, drafts[target]) for name, target in refers.items() if target in drafts):
        copies = [
            (seen, each)
            for site in draft.sites
            for seen, record in site.shown[:2000]
            for held in [record.get(name)]
            for each in (held if isinstance(held, list) else [held])
            if isinstance(each, dict)
        ]
        originals, fields = [each for site in other.readers for each in site.shown[:2000]], other.fields
        first: dict[str, Row] = {}
        if all(each.keys() == fields for _, each in (*copies, *originals)) and all(
            first.setdefault(text_of(each[other.key]), each) == each
            for seen, each in (*copies, *originals)
            if seen in layout.before_any_write
        ):
            found.append(name)
    return tuple(found)


def _parents(name: str, layout: Layout) -> Iterator[tuple[str, Related]]:
    """The records that the path passes through, the innermost last."""
    template = outline_of(name)[1]
    for found in re.finditer(r"\{(\w+)\}", template):
        variables = re.findall(r"\{(\w+)\}", template[: found.end()])
        for draft in layout.drafts:
            if (
                draft.key
                and plain_path(template[: found.start()]) in draft.paths
                and len(draft.within) < len(variables)
            ):
                yield (
                    words.thing(plain_path(template[: found.start()]).rpartition("/")[2]) or draft.noun,
                    Related(draft.name, tuple(step("path", each) for each in variables[-1 - len(draft.within) :])),
                )


def _named(name: str, calls: list[Seen], layout: Layout) -> Iterator[tuple[str, Related]]:
    noun = words.noun_of(words.verb_and_noun(name)[1])
    for source in dict.fromkeys(
        source for each in calls for source in each.inputs if not source.startswith(("path", "header"))
    ):
        values = [each.inputs[source] for each in calls if source in each.inputs][:500]
        items = [item for value in values if isinstance(value, list) for item in value if isinstance(item, dict)]
        for field in dict.fromkeys(field for item in items for field in item):
            for draft in _targets(
                field, [item.get(field) for item in items], layout.drafts, words.noun_of(last_name(source))
            ):
                yield words.plural(words.thing(field)), Related(draft.name, (f"each({source}, {field!r})",))
        field = _reference(source)
        types = {words.noun_of(text_of(each.inputs.get(source.removesuffix("id") + "type"))) for each in calls[:500]}
        targets = _targets(field, values, layout.drafts, noun)
        for draft in [each for each in targets if each.noun in types] or targets:
            yield words.thing(field if field != "id" else draft.name), Related(draft.name, (source,))


def _reference(source: str) -> str:
    """What the input is called. The `id` inside `author` is `author_id`."""
    found = re.fullmatch(r"body\.(?:\w+\.)*?(\w+)(?:\.data)?\.id", source)
    return f"{found[1]}_id" if found and found[1] != "data" else last_name(source)


def repeats(route: Route, calls: list[Seen]) -> list[str]:
    """The inputs that say once more which record the path names."""
    own = route.at[-1] if route.at else ""
    return [
        source
        for source in (calls[0].inputs if calls and own.startswith("path") else ())
        if source.startswith("body")
        and words.ID.fullmatch(words.words(last_name(source)))
        and _reference(source) == last_name(source)
        and all(text_of(each.inputs.get(source)) == text_of(each.inputs.get(own)) for each in calls)
    ]


def _below(name: str, calls: list[Seen], layout: Layout) -> Iterator[tuple[str, Related]]:
    """The records that a procedure names by their parent and their key."""
    always = [source for source in calls[0].inputs if all(source in each.inputs for each in calls)] if calls else []
    by_name = {last_name(source): source for source in always}
    by_thing = {"$" + words.thing(field): source for field, source in by_name.items()}
    for draft in () if is_rest(name) else layout.drafts:
        holding = (source for source in always if _holds_keys(source, calls, draft))
        key = by_name.get(draft.key) or by_name.get(f"{draft.noun}_{draft.key}") or next(holding, "")
        if key and draft.within and by_thing.keys() >= set(draft.within):
            yield draft.noun, Related(draft.name, (*map(by_thing.__getitem__, draft.within), key))


def _holds_keys(source: str, calls: list[Seen], draft: Draft) -> bool:
    """Whatever the input is called. Small numbers are keys of every table, so they do not count."""
    passed = [text_of(each.inputs[source]) for each in calls]
    return sum(len(each) > 6 and each in draft.records for each in passed) * 2 > len(passed)


def _keyless(calls: list[Seen], layout: Layout, sources: list[str]) -> Iterator[tuple[str, Related]]:
    """Such a table is a summary or a setting, which any write may change."""
    for draft in (each for each in layout.drafts if not each.key):
        label = words.thing(re.sub(r"/\{[^/]*", "", draft.name).rpartition("/")[2]) or "summary"
        if not draft.within:
            yield label, Related(draft.name)
        elif len(draft.within) == 1:
            keys = {text_of(value) for each in draft.sites[0].calls for value in each.inputs.values()}
            noun = words.noun_of(draft.within[0][1:])
            for source in sources:
                values = {text_of(each.inputs.get(source)) for each in calls if source in each.inputs}
                by_name = noun in map(words.noun_of, words.words(last_name(source)).split("_"))
                if by_name or (
                    values & keys
                    and (
                        names_a_record(source)
                        or not all(map(str.isdigit, values))
                        or _PARTY.fullmatch(words.thing(last_name(source)))
                    )
                ):
                    yield label, Related(draft.name, (source,))


def _spelt_out(name: str, drafts: list[Draft]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The counts and times of a listed record that the path passes through by a fixed name, as in /repos/web/issues."""
    path = f"{outline_of(name)[1]}/"
    for single in (each for each in drafts if not (each.key or each.within) and path.startswith(f"{each.name}/")):
        record = single.sites[0].shown[0][1]
        for draft in (each for each in drafts if each.key and not each.within):
            is_alike = len(draft.fields & single.fields) * 4 >= len(draft.fields) * 3
            moving = [
                field
                for field in sorted(draft.fields & record.keys() - {draft.key})
                if is_amount(field, record[field]) or (seconds_of(record[field]) and "creat" not in field.lower())
            ]
            if is_alike and moving and text_of(record.get(draft.key)) in draft.records:
                yield draft.name, tuple(moving)


def _other_views(draft: Draft, drafts: list[Draft]) -> Iterator[Draft]:
    """Tables that seem to show the same things in another shape. A write to one may change the other."""
    for other in drafts:
        if other is not draft and draft.key and other.key and len(other.within) == len(draft.within):
            pairs = [(draft.records[key], other.records[key]) for key in sorted(draft.records.keys() & other.records)]
            for name in draft.fields & other.fields - {draft.key, other.key}:
                alike = [a[name] for a, b in pairs if isinstance(a.get(name), str) and a[name] == b.get(name)]
                if len(set(alike)) > max(1, len(pairs) * 2 / 3):
                    yield other
                    break


def with_relations(name: str, route: Route, layout: Layout, refers: dict[str, dict[str, str]]) -> Route:
    calls, drafts = layout.succeeded[name], {each.name: each for each in layout.drafts}
    found = list(_parents(name, layout))
    if route.writes or not route.table:
        found += _named(name, calls, layout)
        found += _below(name, calls, layout)
    elif route.does == "list":
        found += [each for each in _named(name, calls, layout) if all(each[1].at[0] in call.inputs for call in calls)]
    if not route.table and (own := _own(name, found, calls)):
        found.remove(own)
        route = structs.replace(route, table=own[1].table, at=own[1].at)
        if route.writes:
            deletes = layout.deletes(name, drafts[own[1].table], own[1].at[-1])
            route = structs.replace(route, does="delete" if deletes else "update")
    itself = [(route.table, at) for at in (route.at, *((each,) for each in repeats(route, calls)))]
    found = [each for each in found if (each[1].table, each[1].at) not in itself or route.does == "write"]
    if route.writes:
        held = refers[route.table] if route.does in ("update", "delete") else {}
        for field, target in held.items():
            other = drafts[target.removeprefix(COPY_OF)]
            source = (
                wrappers.expression("old", field) if field[:1] != "$" else route.scope.get(field, step("old", field))
            )
            if not other.within and all(source not in each.at for _, each in found):
                found.append(
                    (
                        words.thing(wrappers.bare(field)),
                        Related(other.name, (f"keys({source}, {other.key!r})" if target != other.name else source,)),
                    )
                )
        sources = [
            *dict.fromkeys(source for each in calls for source in each.inputs),
            *(wrappers.expression("old", field) for field in held if field[:1] != "$"),
        ]
        found += [
            each for each in _keyless(calls, layout, sources) if (each[1].table, each[1].at) != (route.table, route.at)
        ]
        route = structs.replace(route, unsettles=route.unsettles | dict(_spelt_out(name, layout.drafts)))
        touched = [each for _, each in found if each.at] + [Related(route.table, route.at)] * bool(route.at)
        for each in touched:
            for other in _other_views(drafts[each.table], layout.drafts):
                if (view := Related(other.name, each.at)) not in touched:
                    found.append((other.noun, view))
    related: dict[str, Related] = {}
    for label, each in found:
        label = re.sub(r"\W", "_", label)
        label = (
            label
            if label.isidentifier() and label.isascii() and not keyword.iskeyword(label) and label not in _RESERVED
            else f"the_{label}"
        )
        related[next(free for n in range(1, 1000) if (free := label + f"_{n}" * (n > 1)) not in related)] = each
    return structs.replace(route, related=related)


def _own(name: str, found: list[tuple[str, Related]], calls: list[Seen]) -> tuple[str, Related] | None:
    """Of the records that a call names, the one that it is about."""
    if in_path := [each for each in found if each[1].at[-1].startswith("path")]:
        return in_path[-1]
    if len(below := [each for each in found if each[1].at[1:]]) == 1:
        return below[0]
    nouns = {words.noun_of(each) for each in words.verb_and_noun(name)[0]}
    single = [each for each in found if all(type(call.inputs.get(each[1].at[-1])) in (str, int) for call in calls)]
    about = [each for each in single if words.noun_of(each[0]) in nouns]
    if is_rest(name) and words.is_plural(words.verb_and_noun(name)[1]):
        return None
    return about[0] if len(about) == 1 else single[0] if len(single) == 1 else None
