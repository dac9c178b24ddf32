"""A rule is kept only if it reproduces every recording. This finds those that do not, and takes them back."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from msgspec import structs

from retape.base.json_values import digest
from retape.worlds import checking
from retape.worlds.answering import pages
from retape.worlds.checking import Played
from retape.worlds.episodes import Episode, Seen
from retape.worlds.file import EVERY_FIELD, EVERY_WRITE, Answer, Filter, Memo, Route
from retape.worlds.learning.walk import Address
from retape.worlds.state import StartTable

_ROUNDS, _LAST_ROUND = 4, 20
_MOST_CALLS = 1000  # that are played on after a wrong answer, before the rules are repaired


def blamed(routes: dict[str, Route], surprises: Mapping[Address, Iterable[tuple[str, ...]]]) -> dict[str, Route]:
    """Each change that no rule predicted is put down to the writes that came before it most often."""
    routes = dict(routes)
    for (table, field), each in sorted(surprises.items()):
        windows = [set(window) for window in each if window]
        while windows:
            counts = Counter(name for window in windows for name in window)
            guilty = {name for name, count in counts.items() if count == max(counts.values())}
            for name in guilty:
                unsettles = routes[name].unsettles | {
                    table: tuple(sorted({*routes[name].unsettles.get(table, ()), field}))
                }
                routes[name] = structs.replace(routes[name], unsettles=dict(sorted(unsettles.items())))
            windows = [window for window in windows if not window & guilty]
    return routes


def repaired(
    routes: dict[str, Route], episodes: list[Episode], start: Mapping[str, StartTable], clock: float
) -> tuple[dict[str, Route], list[Played]]:
    """The routes without what is wrong, and how each recorded call fares with them."""
    played: dict[int, list[Played]] = {}  # by episode, for as long as its routes stay as they are
    attempts = Counter[str]()
    while True:
        wrong: dict[str, list[Played]] = defaultdict(list)
        calls, repeats = 0, dict[str, Played]()
        for number, episode in enumerate(episodes):
            if number not in played:
                played[number] = list(checking.play(episode, routes, start, clock, informed=True, repeats=repeats))
            for each in played[number]:
                if each.wrong:
                    wrong[each.seen.route].append(each)
            calls += len(episode) * bool(wrong)
            if calls > _MOST_CALLS:
                break
        if not wrong:
            return routes, [each for number in range(len(episodes)) for each in played[number]]
        before, routes, surprises = routes, dict(routes), defaultdict(list)
        for name, failures in wrong.items():
            route, attempt = routes[name], attempts[name]
            attempts[name] += 1
            if attempt < _ROUNDS - 1 and not route.writes and route.table and all(each.writes for each in failures):
                for each in failures:
                    for field in _fields(route, each):
                        surprises[route.table, field].append(each.writes)
            elif attempt < _LAST_ROUND:
                routes[name] = _without(route, failures, wholly=attempt >= _ROUNDS)
            else:
                doubt = f"its rules do not reproduce {failures[0].seen}"
                routes[name] = structs.replace(route, errors=(), answer=None, recorded=(), doubt=doubt)
        routes = blamed(routes, surprises)
        changed = {name for name, route in routes.items() if route is not before[name]}
        played = {n: each for n, each in played.items() if changed.isdisjoint(seen.route for seen in episodes[n])}


def _fields(route: Route, played: Played) -> set[str]:
    """The fields in which the answer was wrong, or `*` if it had other records."""
    depth = 1 + len(route.shows or ()) + bool(route.listing)
    inside = ("body", *(route.shows or ()))
    fields = {
        str(place[depth])
        if place[: len(inside)] == inside and len(place) > depth and route.shows is not None
        else EVERY_FIELD
        for place, _, _ in played.wrong
    }
    return {EVERY_FIELD} if EVERY_FIELD in fields or played.state.start[route.table].table.key in fields else fields


def _without(route: Route, failures: list[Played], *, wholly: bool) -> Route:
    rules = {each.rule for each in failures}
    errors = tuple(
        structs.replace(case, answer=None) if f"errors[{n}]" in rules else case for n, case in enumerate(route.errors)
    )
    route = structs.replace(route, errors=errors)
    if not (failures := [each for each in failures if each.rule == "answer"]):
        return route
    listing = route.listing
    if listing and not wholly:  # one way of sorting, or one parameter, may be to blame
        choices = {pages.sort_choice(listing, each.seen.inputs) for each in failures}
        if "" not in choices and len(choices) < len(listing.sorts):
            sorts = {choice: orders for choice, orders in listing.sorts.items() if choice not in choices}
            return structs.replace(route, listing=structs.replace(listing, sorts=sorts))
        used = [
            each
            for each in (*listing.filters, *listing.sort_by)
            if all(each in failure.seen.inputs for failure in failures)
        ]
        if used:
            filters = {
                name: Filter(absent=rule.absent) if name in used else rule for name, rule in listing.filters.items()
            }
            sorts = {} if set(used) & set(listing.sort_by) else listing.sorts
            return structs.replace(route, listing=structs.replace(listing, filters=filters, sorts=sorts))
    return structs.replace(route, answer=None, doubt=f"its rules do not reproduce {failures[0].seen}")


def _as_login(route: Route, calls: list[Seen]) -> Route:
    """Each login gets another token. Any one of them will do, whatever the run has written."""
    first: dict[str, Seen] = {}
    for each in sorted(calls, key=lambda each: each.failed):
        first.setdefault(digest(each.inputs), each)
    memos = tuple(Memo(each.inputs, Answer(*each.reply), str(each)) for each in first.values())
    return structs.replace(route, recorded=memos, survives=(EVERY_WRITE,), doubt="")


def with_memos(
    routes: dict[str, Route], played: list[Played], doubted: set[Seen]
) -> tuple[dict[str, Route], list[str]]:
    """Recorded answers for what the rules miss, and the recordings that contradict each other."""
    missed: dict[str, dict[str, list[Played]]] = defaultdict(lambda: defaultdict(list))
    for each in played:
        if each.miss and each.seen not in doubted:
            missed[each.seen.route][digest(each.seen.inputs)].append(each)
    routes, contradictions = dict(routes), []
    for name, by_inputs in missed.items():
        route, memos, harmless, harmful = routes[name], [], Counter[str](), set[str]()
        calls = [each.seen for repeats in by_inputs.values() for each in repeats]
        if not route.table and all(each.is_login for each in calls):
            routes[name] = _as_login(route, calls)
            continue
        for repeats in by_inputs.values():
            clean = [
                each
                for each in repeats
                if not each.state.writes or (name.startswith("mcp:") and name != "mcp:resources/read")
            ]
            if not clean:
                continue
            first = clean[0].seen
            if other := next((each.seen for each in clean if each.seen.reply[::2] != first.reply[::2]), None):
                is_plain_read = not route.writes and not name.startswith("mcp:") and route.shows is None
                if is_plain_read or (route.writes and first.failed != other.failed):
                    contradictions.append(f"{name}: {first} and {other} ask the same, and got different answers")
                if not name.startswith("mcp:") and not (
                    route.writes and other.reply.status == first.reply.status and not first.failed
                ):
                    continue
            for each in repeats:
                harmless.update(each.state.writes) if each.seen.reply[::2] == first.reply[::2] else harmful.update(
                    each.state.writes
                )
            memos.append(Memo(first.inputs, Answer(*first.reply), str(first)))
        survives = (
            ()
            if route.writes
            else tuple(sorted(kind for kind, count in harmless.items() if count >= 2 and kind not in harmful))
        )
        routes[name] = structs.replace(route, recorded=tuple(memos), survives=survives)
    return routes, contradictions
