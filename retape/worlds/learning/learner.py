"""The steps of learning one upstream."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import structs

from retape.worlds.checking import Played
from retape.worlds.episodes import Episode
from retape.worlds.file import Listing, Route, Service, Table
from retape.worlds.learning import repair, start, twins
from retape.worlds.learning.layout import relations, routes
from retape.worlds.learning.layout.tables import Layout
from retape.worlds.learning.lists import paging
from retape.worlds.learning.lists.listing import with_lists
from retape.worlds.learning.proposing.changes import with_changes
from retape.worlds.learning.start import Start
from retape.worlds.learning.walk import Evidence, walk
from retape.worlds.rules.builtins import seconds_of
from retape.worlds.state import StartTable

_ROUNDS = 2
_MOST_CALLS, _CALLS_OF_A_ROUTE = 2000, 15


class Learned(NamedTuple):
    service: Service
    contradictions: list[str]
    played: list[Played]  # how each recorded call fares with the rules alone


def learn(episodes: list[Episode], declared: Iterable[str] = ()) -> Learned:
    by_route = routes.assign(list(dict.fromkeys(each for episode in episodes for each in episode)), list(declared))
    episodes = [[each for each in episode if each.route] for episode in episodes]
    layout = Layout(by_route, episodes)
    refers = {each.name: relations.references(each, layout.drafts) for each in layout.drafts}
    live = {each.name: relations.live_copies(each, refers[each.name], layout) for each in layout.drafts}
    tables = {
        name: structs.replace(table, refers=refers[name], live=live[name]) for name, table in layout.tables().items()
    }
    rules = {name: _outline(name, layout, refers, tables) for name in by_route}
    alike = twins.Twins(layout, rules)
    rules = alike.with_relations(rules)

    # The start decides what a write is seen to change, and that decides how much of what follows shows the start.
    few = _some_of_each_route(episodes)
    evidence = walk(few, rules, {name: StartTable.of(table) for name, table in tables.items()})
    known = Start(tables, rules, evidence)
    for _ in range(_ROUNDS if any(each.writes for each in rules.values()) else 0):
        evidence = walk(few, rules, known.tables)
        rules, _ = alike.with_changes(_with_changes(rules, evidence, known.tables), evidence, known.tables)
        known = Start(tables, rules, evidence)
        rules = _blamed(rules, evidence, tables)
    evidence = walk(episodes, rules, known.tables)
    if len(few) < len(episodes):
        earlier, known = known, Start(tables, rules, evidence)
        earlier_rules, rules = rules, _blamed(rules, evidence, tables)
        if rules != earlier_rules or any(each.rows != earlier.tables[name].rows for name, each in known.tables.items()):
            evidence = walk(episodes, rules, known.tables)
        else:  # the samples refer to the earlier tables
            for name, each in known.tables.items():
                earlier.tables[name].table = each.table
                vars(earlier.tables[name]).pop("missing", None)
            known.tables = earlier.tables

    rules |= with_lists(rules, evidence.samples, known.tables)
    changed, pooled = alike.with_changes(_with_changes(rules, evidence, known.tables), evidence, known.tables)
    for name, route in changed.items():
        if not route.listing and not name.startswith("mcp:") and evidence.samples[name]:
            rules[name] = twins.with_outcomes(route, evidence.samples[name], pooled.get(name), known.tables)
    clock = _clock(episodes, known.tables)
    rules, played = repair.repaired(rules, episodes, known.tables, clock)
    rules, contradictions = repair.with_memos(rules, played, known.doubted())
    in_order = {
        route.table
        for route in rules.values()
        if route.listing and "$" in repr((route.listing.order, route.listing.sorts))
    }
    stored = {
        name: structs.replace(
            each.table, records=start.records_of(each), order=each.table.order if name in in_order else ()
        )
        for name, each in sorted(known.tables.items())
    }
    return Learned(Service(clock=clock, routes=rules, tables=stored), [*known.contradictions, *contradictions], played)


def _with_changes(rules: dict[str, Route], evidence: Evidence, start: dict[str, StartTable]) -> dict[str, Route]:
    return {name: with_changes(name, each, evidence, start) if each.writes else each for name, each in rules.items()}


def _some_of_each_route(episodes: list[Episode]) -> list[Episode]:
    """The episodes from which the first rules are drafted. The final ones rest on them all."""
    if sum(map(len, episodes)) <= _MOST_CALLS:
        return episodes
    chosen, calls = [], Counter[str]()
    for episode in episodes:
        routes = [each.route for each in episode if not each.failed]
        if any(calls[route] < _CALLS_OF_A_ROUTE for route in routes):
            chosen.append(episode)
            calls.update(routes)
    return chosen


def _blamed(rules: dict[str, Route], evidence: Evidence, tables: dict[str, Table]) -> dict[str, Route]:
    return repair.blamed(rules, {address: each for address, each in evidence.surprises.items() if address[0] in tables})


def _outline(name: str, layout: Layout, refers: dict[str, dict[str, str]], tables: dict[str, Table]) -> Route:
    """What the route is about, before any rule is known."""
    route = (
        relations.with_relations(name, layout.route(name), layout, refers)
        if not name.startswith("mcp:") and name not in layout.logins
        else Route("read")
    )
    if route.does != "list":
        return route
    return structs.replace(
        route, listing=Listing(paging=paging.paging_of(route, layout.succeeded[name], tables[route.table].key))
    )


def _clock(episodes: list[Episode], tables: dict[str, StartTable]) -> int:
    """Later than the recordings, and than anything that the records say has happened."""
    past = (
        seconds_of(value) or 0
        for table in tables.values()
        for row in table.rows.values()
        for name, value in row.items()
        if any(word in name.lower() for word in ("creat", "updat", "modif"))
    )
    return int(max(*(each.at for episode in episodes for each in episode), *past, 0)) + 1
