"""Every trial that only reads."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from retape.worlds.probing import values
from retape.worlds.probing.knowledge import Knowledge, is_named
from retape.worlds.probing.lists import ListTrials
from retape.worlds.probing.requests import place_of
from retape.worlds.probing.trials import Trial, one_call
from retape.worlds.questions import split_name, step


def trials_of(name: str, known: Knowledge) -> Iterator[Trial]:
    route = known.service.routes.get(name)
    if route and route.listing:
        yield from ListTrials(name, known).trials()
        return
    if not route or not known.examples[name]:
        for inputs in _path_values(name, known):
            yield one_call(1, name, "route", inputs)
    if not route:
        return
    base = next(iter(known.required(name)), {})
    named = [(route.table, route.at)] * is_named(route) + [(each.table, each.at) for each in route.related.values()]
    for table, sources in named:
        if sources and all(map(place_of, sources)):
            for key in known.keys(table):
                yield one_call(1, name, "records", base | known.naming(name, sources, key))
            for key in known.unused_keys(table):
                yield one_call(1, name, "missing", base | known.naming(name, sources, key))
    for field, source in route.scope.items() if not route.at else ():  # it finds a record by another field
        if place_of(source) and (held := known.column(route.table, field)):
            for value in (values.another(held[0], 1), *held):
                yield one_call(1, name, "records", base | {source: known.typed(name, source, value)})
    for inputs in values.distinct(each.inputs for each in known.accepted(name)):  # some were only asked after a write
        yield one_call(3, name, "recorded", inputs)
    for source, listed in known.service.unrecorded.get(name, {}).items():
        for value in listed:
            yield one_call(3, name, source, base | {source: value})


def _path_values(name: str, known: Knowledge) -> list[dict[str, Any]]:
    """For a route that only OpenAPI names. `/users/{id}/posts` takes the keys of the table `/users`."""
    template = split_name(name)[1]
    sources = [step("path", each) for each in re.findall(r"\{(\w+)\}", template)]
    if not sources:
        return [{}]
    collection = _shape(template.rpartition("/{")[0])
    for table in known.start:
        if _shape(table) == collection:
            found = (known.naming(name, sources, key) for key in islice(known.keys(table), 3))
            return [each for each in found if len(each) == len(sources)]
    beginning = template[: template.rindex("}") + 1]
    return values.distinct(
        {source: each.inputs[source] for source in sources}
        for other in known.service.routes
        if split_name(other)[1].startswith(beginning)
        for each in known.accepted(other)
    )[:3]


def _shape(template: str) -> str:
    return re.sub(r"\{\w*\}", "{}", template).rstrip("/")
