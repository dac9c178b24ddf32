"""A list's rules, and how much of its table its pages show."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from msgspec import structs

from retape.base.json_paths import leaves
from retape.base.json_values import digest
from retape.worlds.answering import pages
from retape.worlds.file import Beginning, Route
from retape.worlds.learning import words
from retape.worlds.learning.lists import paging, sorting
from retape.worlds.learning.lists.filtering import FilterSearch
from retape.worlds.learning.lists.links import Links
from retape.worlds.learning.lists.recorded import Page, page_in
from retape.worlds.learning.lists.wholeness import with_wholeness
from retape.worlds.learning.proposing import outcomes, templates
from retape.worlds.learning.walk import Sample
from retape.worlds.rules import ordering
from retape.worlds.state import StartTable
from retape.worlds.values import UNKNOWN, UnknownError, plain, same, text_of

_MOST_PAGES = 200


def with_lists(
    routes: dict[str, Route], samples: dict[str, list[Sample]], start: dict[str, StartTable]
) -> dict[str, Route]:
    """The list routes with their rules. What they show of their tables is put into `start`."""
    lists = {name: _List(route, samples[name], start) for name, route in routes.items() if route.listing}
    for each in sorted(lists.values(), key=lambda each: -len(each.recorded)):
        each.learn_selection()
    for name in {each.route.table for each in lists.values()}:
        own = [each for each in lists.values() if each.route.table == name]
        parts, beginnings = (
            [part for each in own for part in (*each.known_parts(), *each.counted_parts())],
            [part for each in own for part in each.known_beginnings()],
        )
        start[name].table = with_wholeness(start[name], parts, beginnings)
    return {name: each.finished() for name, each in lists.items()}


class _List:
    def __init__(self, route: Route, samples: list[Sample], start: dict[str, StartTable]) -> None:
        assert route.listing is not None
        self.route, self._samples, self._start, self._listing = route, samples, start, route.listing
        good = [each for each in samples if not each.seen.failed]
        marks = paging.marks_of(route, [each.seen for each in good[:500]])
        distinct = {(digest(each.seen.inputs), id(each.state) if each.writes else 0): each for each in reversed(good)}
        self.recorded = [
            page for each in reversed(distinct.values()) if (page := page_in(each, route, route.listing.paging, marks))
        ]
        self._is_explained = False

    @cached_property
    def _chosen(self) -> list[Page]:
        """Not too many, but some of each combination of parameters."""
        by_names: dict[tuple[str, ...], list[Page]] = defaultdict(list)
        for page in self.recorded:
            by_names[tuple(sorted(page.inputs))].append(page)
        most = len(self.recorded) if len(self.recorded) <= _MOST_PAGES else max(2, _MOST_PAGES // len(by_names))
        return [page for each in by_names.values() for page in templates.spread(each, most)]

    def learn_selection(self) -> None:
        table, role = self._start[self.route.table], self._listing.paging
        listing = structs.replace(
            self._listing,
            sort_by=sorting.sort_parameters(self.recorded, (role.size, role.page, role.offset, role.cursor)),
        )
        if not table.table.order:
            table.table = structs.replace(table.table, order=sorting.recorded_order(self.recorded, listing, table))
            vars(table).pop("positions", None)
        listing = sorting.with_orders(self.route, listing, self._chosen, table)
        search = FilterSearch(self.route, listing, self._chosen, table, self._start)
        self._listing, self._is_explained = search.listing(), search.explains_plain_lists
        if len(usual := self._without_made_up_values()) < len(self.recorded):
            self.recorded = usual
            del self._chosen
            search = FilterSearch(self.route, listing, self._chosen, table, self._start)
            self._listing, self._is_explained = search.listing(), search.explains_plain_lists

    def _without_made_up_values(self) -> list[Page]:
        """A probe also passes values that no record has. If a filter ignores those, no test fits all its pages.

        The filter may then hold for the known values alone. Like any rule, it is taken back if it answers wrongly.
        """
        unexplained = [source for source, rule in self._listing.filters.items() if not rule.tests]
        probed = [page for page in self.recorded if page.sample.seen.by_probe]
        if not any(source in page.inputs for page in probed for source in unexplained):
            return self.recorded
        known = {text_of(leaf) for row in self._start[self.route.table].rows.values() for _, leaf in leaves(row)}
        known |= {text_of(v) for page in self.recorded if not page.sample.seen.by_probe for v in page.inputs.values()}
        return [
            page
            for page in self.recorded
            if all(text_of(page.inputs[source]) in known for source in unexplained if source in page.inputs)
        ]

    def known_parts(self) -> Iterator[dict[str, str]]:
        """The conditions under which a page's total is the number of known records that meet them."""
        table, done = self._start[self.route.table], set()
        for page in sorted(self.recorded, key=lambda page: len(page.inputs)) if self._is_explained else ():
            state = page.sample.state
            with suppress(UnknownError):
                found = list(pages.conditions(self.route, self._listing, page.inputs, page.sample.scene))
                name = digest(described := pages.described(found))
                if (
                    page.total is UNKNOWN
                    or name in done
                    or self.route.table in state.open
                    or digest({}) in done
                    or self._is_below_new(page)
                ):
                    continue
                rows = pages.matching(state.rows(self.route.table), found)
                if len(rows) == page.total and all(
                    table.row(key) or (self.route.table, key) in state.created for key, _ in rows
                ):
                    done.add(name)
                    yield described

    def counted_parts(self) -> Iterator[dict[str, str]]:
        """A record may count what is listed below it. Where all of those are known, its list need not be recorded."""
        route, table = self.route, self._start[self.route.table]
        if len(route.scope) != 1 or self._listing.filters or not self._is_explained:
            return
        ((field, source),) = route.scope.items()
        for role, parent in ((role, each) for role, each in route.related.items() if each.at == (source,)):
            totals = [
                (row, page.total)
                for page in self.recorded
                if page.total is not UNKNOWN and isinstance(row := page.sample.scene[role], dict)
            ]
            counts = [
                name
                for name in (totals[0][0] if totals else ())
                if words.noun_of(words.thing(route.table.rpartition("/")[2]))
                in map(words.noun_of, words.words(name).split("_"))
                and all(row.get(name) is UNKNOWN or same(row.get(name), total) for row, total in totals)
                and len({total for row, total in totals if row[name] is not UNKNOWN}) > 1
            ]
            known = Counter(text_of(row.get(field)) for row in table.rows.values())
            for key, row in self._start[parent.table].rows.items() if counts else ():
                if all(same(row.get(name), known[key]) for name in counts):
                    yield {f"equals {field}": key}

    def known_beginnings(self) -> Iterator[Beginning]:
        """A page that comes where the known records say that it should leaves no room for others before it."""
        table, listing = self._start[self.route.table], self._listing
        for page in self._chosen if self._is_explained else ():
            state, choice = page.sample.state, pages.sort_choice(listing, page.inputs)
            if (
                not page.rows
                or page.start < 0
                or page.more is False
                or self.route.table in state.open
                or self._is_below_new(page)
            ):
                continue
            with suppress(UnknownError):
                found = list(pages.conditions(self.route, listing, page.inputs, page.sample.scene))
                rows = pages.matching(state.rows(self.route.table), found)
                for order in listing.sorts.get(choice, ()) if choice else listing.order:
                    ahead = ordering.ordered(rows, order, self.route.table, state)[: page.start + len(page.rows)]
                    is_known = all(table.row(key) or (self.route.table, key) in state.created for key, _ in ahead)
                    if (
                        is_known
                        and [key for key, _ in ahead[page.start :]] == [key for key, _ in page.rows]
                        and (self.route.table, ahead[-1][0]) not in state.created
                    ):
                        key = ordering.sort_key(ordering.terms(order)[0], self.route.table, state)
                        is_unique = (
                            len(set(map(key, rows))) == len(rows) > 5
                            or ordering.terms(order)[0].field == table.table.key
                        )
                        yield Beginning(
                            order.partition(", ")[0], plain(key(ahead[-1])), pages.described(found), is_unique
                        )

    def _is_below_new(self, page: Page) -> bool:
        scene, created = page.sample.scene, page.sample.state.created
        return any(
            (each.table, key) in created
            for name, each in self.route.related.items()
            for key in scene["$keys"][name] or ()
        )

    def finished(self) -> Route:
        role, table = self._listing.paging, self.route.table
        below_new = [page for page in self.recorded if self._is_below_new(page)]
        starts_empty = bool(below_new) and all(
            (table, key) in page.sample.state.created for page in below_new for key, _ in page.rows
        )
        listing = structs.replace(self._listing, starts_empty=starts_empty)
        samples, seen = [], set()
        for page in self._chosen:
            scene = {name: value for name, value in page.sample.scene.items() if name != "$atoms"}
            scene["page"] = pages.variables(role, max(page.start, 0), page.rows, page.size, page.total, page.more)
            with suppress(UnknownError):
                rows, worked_out = pages.page_of(self.route, listing, page.inputs, scene)
                if [key for key, _ in rows] == [key for key, _ in page.rows] and page.total in (
                    UNKNOWN,
                    worked_out["total"],
                ):
                    scene["page"] = worked_out
            if page.start >= 0 or scene["page"]["start"]:
                seen |= set(pages.kinds_of(scene["page"], role))
                samples.append(page.sample._replace(scene=scene))
        if self.route.shows == () and not any(set(each.seen.reply.headers) - {"content-type"} for each in samples):
            seen |= {"later", "with more", "last", "exactly full"}  # there is no envelope that could differ
        usual = {source for page in self.recorded for source in page.inputs}
        for each in (each for each in self._samples if each.seen.failed):
            scene = dict(each.scene)
            with suppress(UnknownError):
                if each.seen.inputs.keys() <= usual:
                    scene["page"] = pages.page_of(self.route, listing, each.seen.inputs, scene)[1]
            samples.append(each._replace(scene=scene))
        route = structs.replace(self.route, listing=structs.replace(listing, seen=tuple(sorted(seen))))
        route = outcomes.with_outcomes(route, samples, self._start, Links(role)) if samples else route
        return (
            route
            if self._is_explained
            else structs.replace(route, answer=None, doubt="no rule explains which records it lists")
        )
