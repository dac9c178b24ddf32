"""A world file: its routes, what each can and cannot answer, and the evidence for that."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from retape.config import Config
from retape.viewer.model.run import Json
from retape.worlds import loading
from retape.worlds.file import Answer, Coverage, Input, Listing, Route, Service, Table
from retape.worlds.learning.coverage import abilities

_MOST_RECORDS = 50  # that are shown of a table, and of a route's recorded requests
_MOST_CHARACTERS = 4000
Rule = tuple[str, str, str]  # a label, what holds, and its evidence


def page(path: Path, config: Config) -> Json:
    world = loading.read(path)
    return {
        "page": "world",
        "title": str(path),
        "sources": [*world.learned_from, *world.openapi],
        "contradictions": world.contradictions,
        "upstreams": [
            {
                "name": name,
                "url": service.url,
                "routes": list(_routes(name, service, world.summary, config.handlers.get(name, {}))),
                "tables": [_table(each, table) for each, table in service.tables.items()],
            }
            for name, service in world.upstreams.items()
        ],
    }


def _routes(upstream: str, service: Service, summary: dict[str, Coverage], handlers: dict[str, str]) -> Iterator[Json]:
    """What a route can answer is worked out anew, since the file may have been edited after its summary was written."""
    for name in dict.fromkeys([*service.routes, *service.unrecorded, *handlers]):
        route, handler = service.routes.get(name), handlers.get(name)
        can, cannot = abilities(route, service) if route else ([], ["any request, because it was never recorded"])
        learned, stem = summary.get(f"{upstream} {name}", Coverage()).answers, "; ".join(can) + "; "
        reach = "rules" if route and route.answer else "recordings" if can else "nothing"
        yield {
            "name": name,
            "does": route and route.does,
            "table": route and route.table,
            "reach": "handler" if handler else reach,
            "can": [f"whatever {handler} returns"] if handler else can,
            "cannot": [] if handler else cannot,
            "evidence": route and route.evidence,
            "checked": learned.removeprefix(stem) if learned.startswith(stem) else "",
            "rules": list(_rules(route)) if route else [],
        }


def _rules(route: Route) -> Iterator[Rule]:
    for name, taken in route.takes.items():
        yield "takes", f"{name}: {_accepted(taken)}", ""
    for condition in route.only_if:
        yield "only if", condition, ""
    for case in route.errors:
        yield "when", f"{case.when} → {_answer(case.answer) if case.answer else 'a miss'}", case.evidence
    if route.listing:
        yield from _listing(route.listing)
    if route.sets:
        yield "sets", _written(route.sets), ""
    for name, related in route.related.items():
        effect = "becomes unknown" if related.sets is None else f"gets {_written(related.sets)}"
        changes = route.writes and related.sets != {}
        yield "related", f"{name}, in {related.table}" + f", {effect}" * changes, related.evidence
    for name, fields in route.unsettles.items():
        yield "may change", f"{name}: {', '.join(fields)}", ""
    if route.answer:
        yield "answers", _answer(route.answer), ""
    for memo in route.recorded[:_MOST_RECORDS]:
        yield "as recorded", f"{_written(memo.inputs)} → {_answer(memo.answer)}", memo.evidence
    if more := len(route.recorded[_MOST_RECORDS:]):
        yield "as recorded", f"and {more:,} more", ""


def _listing(listing: Listing) -> Iterator[Rule]:
    for name, rule in listing.filters.items():
        tests = [*rule.tests, *(f"{value}: {' or '.join(each)}" for value, each in rule.switches.items())]
        yield "filter", f"{name}: {' or '.join(tests) or 'its effect is not known'}", rule.evidence
    if listing.always:
        yield "always", " or ".join(listing.always), ""
    if listing.order:
        yield "order", " or ".join(listing.order), ""
    for choice, orders in listing.sorts.items():
        yield "order", f"{choice}: {' or '.join(orders)}", ""


def _accepted(taken: Input) -> str:
    limits = [
        "required" if taken.required else "optional",
        " or ".join(taken.kinds),
        f"one of {_written(taken.values)}" if taken.values is not None else "",
        f"from {taken.between[0]} to {taken.between[1]}" if taken.between else "",
        f"no longer than {taken.longest}" if taken.longest is not None else "",
    ]
    return ", ".join(filter(None, limits))


def _answer(answer: Answer) -> str:
    return str(answer.status) if answer.body is None else f"{answer.status} {_written(answer.body)}"


def _table(name: str, table: Table) -> Json:
    in_part = table.whole_where or table.whole_until
    return {
        "name": name,
        "key": table.key,
        "count": len(table.records),
        "known": "known whole" if table.whole else "whole in parts" if in_part else "may have more",
        "records": [_written(record) for record in table.records[:_MOST_RECORDS]],
    }


def _written(value: Any) -> str:
    text = msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
    more = len(text) - _MOST_CHARACTERS
    return text if more <= 0 else f"{text[:_MOST_CHARACTERS]}… ({more:,} more characters)"
