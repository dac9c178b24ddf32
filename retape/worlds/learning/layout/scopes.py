"""The inputs that say whose records a route is about, such as an issue's comments."""

import re
from collections import defaultdict

from retape.worlds.learning import words, wrappers
from retape.worlds.learning.layout.drafts import Draft, is_rest
from retape.worlds.learning.layout.sites import Site, names_a_record
from retape.worlds.questions import last_name, outline_of
from retape.worlds.values import text_of


def hidden_name(route: str, source: str) -> str:
    if not source.startswith("path"):
        return "$" + words.thing(last_name(source))
    start, _, rest = outline_of(route)[1].partition("{" + last_name(source) + "}")
    before = start.rstrip("/").rpartition("/")[2]
    if (before.startswith("{") or rest.startswith("/{")) and not re.fullmatch(r"(\w+_)?id\d*", last_name(source)):
        return "$" + words.thing(last_name(source))  # as in /{owner}/{repo}, no segment says what it is
    return "$" + (words.thing(before) or last_name(source))


def scope_of(site: Site, draft: Draft) -> dict[str, str]:
    """The inputs that say whose records these are, by the field that holds each. A hidden one begins with `$`."""
    own = site.source_of(draft.key) if draft.key and not site.is_list else ""
    always = [
        source for source in site.calls[0].inputs if source != own and all(source in each.inputs for each in site.calls)
    ]
    if not draft.key:
        wanted = [last_name(each) for each in draft.sites[0].calls[0].inputs]
        return {hidden_name(site.route, source): source for source in always if last_name(source) in wanted}
    scope = {}
    for source in always:
        in_path = source.startswith("path")
        if not in_path and site in draft.readers and _changes_records(site, draft.key, source):
            scope[hidden_name(site.route, source)] = source
        elif in_path or (
            not is_rest(site.route)
            and (names_a_record(source) or source in site.parents)
            and (site.is_list or hidden_name(site.route, source) in draft_scopes(draft))
        ):
            noun = words.noun_of(hidden_name(site.route, source)[1:])
            fields = [
                name
                for name in sorted(site.always)
                if name != draft.key
                and all(text_of(record[name]) == text_of(seen.inputs[source]) for seen, record in site.shown[:2000])
            ]
            named = [
                name
                for name in fields
                if words.noun_of(words.thing(name)) == noun or len({each.inputs[source] for each in site.calls}) > 2
            ]
            named = named or _nested_fields(site, source, noun) * in_path
            if not named or in_path:
                scope[named[0] if named else hidden_name(site.route, source)] = source
    return scope


def _nested_fields(site: Site, source: str, noun: str) -> list[str]:
    """Those such as `relationships.author.data.id` that always hold this input."""
    shown = [(seen, wrappers.unwrapped(record)) for seen, record in site.shown[:2000]]
    return [
        name
        for name in shown[0][1]
        if wrappers.bare(name) != name
        and words.noun_of(words.thing(wrappers.bare(name))) == noun
        and all(text_of(record.get(name)) == text_of(seen.inputs[source]) for seen, record in shown)
    ]


def _changes_records(site: Site, key: str, source: str) -> bool:
    """Whether one key is another record for each value of this input, as a flight is on each date."""
    versions: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for seen, record in site.shown[:2000]:
        versions[text_of(record[key])][text_of(seen.inputs[source])].add(repr(record))
    compared = [each for each in versions.values() if len(each) > 1]
    differing = [
        each for each in compared if sum(map(len, each.values())) == len(set().union(*each.values())) == len(each)
    ]
    return len(differing) >= 2 and len(differing) * 10 >= len(compared) * 7


def draft_scopes(draft: Draft) -> set[str]:
    return {name for each in draft.readers if each.is_list for name in scope_of(each, draft)}
