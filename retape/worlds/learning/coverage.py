"""What a world can answer on each route, and what it cannot, in words."""

from retape.base.json_paths import leaves
from retape.base.wording import plural
from retape.worlds.checking import Played
from retape.worlds.file import Coverage, Listing, Route, Service, Table
from retape.worlds.questions import last_name
from retape.worlds.rules.expressions import NOT_KNOWN

_DOES = {"read": "reads", "create": "creates", "update": "updates", "delete": "deletes", "write": "writes"}


def coverage_of(service: Service, played: list[Played]) -> dict[str, Coverage]:
    found = {}
    for name, route in service.routes.items():
        can, cannot = abilities(route, service)
        own = [each for each in played if each.seen.route == name]
        if route.answer and own:
            can.append(f"its rules answer {sum(not each.miss for each in own)} of its {plural(len(own), 'recording')}")
        found[name] = Coverage("; ".join(can) or "nothing", "; ".join(cannot))
    return found | {
        name: Coverage("nothing", "it was never recorded") for name in service.unrecorded if name not in found
    }


def abilities(route: Route, service: Service) -> tuple[list[str], list[str]]:
    """What the route can answer, and what it cannot."""
    table = service.tables.get(route.table)
    can = _ruled(route, table) if route.answer else []
    if statuses := [case.answer.status for case in route.errors if case.answer]:
        can.append(f"{plural(len(statuses), 'error')} ({', '.join(map(str, sorted(set(statuses))))})")
    if route.recorded:
        can.append(f"{plural(len(route.recorded), 'recorded request')} as recorded")
    return can, _gaps(route, table)


def _names(sources: list[str]) -> str:
    return ", ".join(map(last_name, sources))


def _ruled(route: Route, table: Table | None) -> list[str]:
    if route.listing:
        return [f"lists {route.table}", *_list_features(route.listing)]
    changed = [each.table for each in route.related.values() if each.sets]
    return [
        f"{_DOES[route.does]} {route.table}".strip(),
        *([f"also changes {', '.join(dict.fromkeys(changed))}"] if changed else []),
    ]


def _list_features(listing: Listing) -> list[str]:
    paging = listing.paging
    features = {
        "filters": [name for name, rule in listing.filters.items() if rule.tests or rule.switches],
        "sorting": list(listing.sort_by) * bool(listing.sorts),
        "paging": list(filter(None, (paging.size, paging.page, paging.offset, paging.cursor))),
    }
    return [f"{feature} by {_names(sources)}" for feature, sources in features.items() if sources]


def _gaps(route: Route, table: Table | None) -> list[str]:
    if not route.answer:
        return [f"any other request, because {route.doubt}" if route.doubt else "any other request"]
    gaps = []
    if table and table.key and not table.whole and route.does != "create":
        parts = "lists beyond the recorded filters and pages" if table.whole_where or table.whole_until else "lists"
        gaps.append(
            f"{parts if route.listing else 'records that no recording shows'}, because {route.table} is not known whole"
        )
    if route.listing and (
        open_ := [name for name, rule in route.listing.filters.items() if not (rule.tests or rule.switches)]
    ):
        gaps.append(f"requests with {_names(open_)}")
    if (
        route.at
        and route.does != "create"
        and not any("missing(old)" in case.when and case.answer for case in route.errors)
    ):
        gaps.append("a record that does not exist")
    if unknown := [str(place[0]) for place, leaf in leaves(route.sets or {}) if leaf == NOT_KNOWN]:
        gaps.append(f"what it sets {', '.join(dict.fromkeys(unknown))} to")
    unsure = [each.table for each in route.related.values() if each.sets is None or NOT_KNOWN in each.sets.values()]
    if route.writes and (tables := dict.fromkeys([*unsure, *route.unsettles])):
        gaps.append(f"what it does to {', '.join(tables)}, so reads of that miss afterwards")
    return gaps
