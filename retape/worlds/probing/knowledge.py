"""What is known of one upstream when a round begins, in the forms that trials are made from."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any
from urllib.parse import unquote

from retape.base.json_paths import leaves
from retape.worlds.episodes import Seen
from retape.worlds.file import Route, Service
from retape.worlds.learning import words
from retape.worlds.probing import values
from retape.worlds.probing.requests import Example, place_of
from retape.worlds.questions import Routes, inputs_of, last_name
from retape.worlds.rules import filters
from retape.worlds.state import StartTable, key_of
from retape.worlds.values import ABSENT, UNKNOWN, Row, UnknownError

_MOST_ROWS = 2000


class Knowledge:
    def __init__(self, service: Service, episodes: Iterable[list[Example]], began: float) -> None:
        """`began` is when this probe did."""
        self.service = service
        self.start = {name: StartTable.of(table) for name, table in service.tables.items()}
        self.routes = Routes(dict.fromkeys([*service.routes, *service.unrecorded]))
        self.examples: dict[str, list[Example]] = defaultdict(list)  # by route, without what a probe made up
        self.probed_earlier: set[str] = set()
        self.answers_in_html = False
        self.at_start: dict[str, Seen] = {}  # by route, the plainest successful read that no write came before
        self._accepted: dict[str, list[Seen]] = defaultdict(list)
        self._passed: dict[tuple[str, str], list[Any]] = {}  # `typed` asks once for every record
        for episode in episodes:
            has_written = False
            for seen, request in episode:
                if found := self.routes.find(seen.question):
                    seen.route, seen.question = found
                    seen.inputs = inputs_of(seen.question.parts)
                    has_written |= seen.route in service.routes and service.routes[seen.route].writes
                    if not seen.lost:
                        self._add(Example(seen, request), is_at_start=not has_written, began=began)

    def _add(self, example: Example, *, is_at_start: bool, began: float) -> None:
        seen = example.seen
        self._accepted[seen.route] += [seen] * (not seen.failed)
        if seen.by_probe:
            self.probed_earlier |= {seen.route} if seen.at < began else set()
            return
        self.examples[seen.route].append(example)
        self.answers_in_html |= not seen.failed and "text/html" in str(seen.reply.headers.get("content-type"))
        if is_at_start and not seen.failed and len(seen.inputs) <= len(self.at_start.get(seen.route, seen).inputs):
            self.at_start[seen.route] = seen

    def accepted(self, route: str) -> list[Seen]:
        """The route's successful calls. An agent's are better models than a probe's own."""
        return [each for each in self._accepted[route] if not each.by_probe] or self._accepted[route]

    def passed(self, route: str, source: str) -> list[Any]:
        """The values that were accepted, and then those that OpenAPI lists."""
        if (route, source) not in self._passed:
            recorded = [each.inputs[source] for each in self.accepted(route) if source in each.inputs]
            listed = self.service.unrecorded.get(route, {}).get(source, ())
            self._passed[route, source] = values.distinct([*recorded, *listed])
        return self._passed[route, source]

    def typed(self, route: str, source: str, value: Any) -> Any:
        """The value as this input is written: as text in a URL, and otherwise as it was recorded."""
        examples = self.passed(route, source)
        return values.like(value, examples[0] if examples else "" if place_of(source)[0] != "body" else value)

    def required(self, route: str) -> list[dict[str, Any]]:
        """Each recorded combination of the inputs that no call leaves out."""
        calls = self.accepted(route) or [each.seen for each in self.examples[route]]
        is_list = route in self.service.routes and self.service.routes[route].listing
        every = [*calls, *self._accepted[route]] if is_list else calls  # a probe may have shown that it needs fewer
        always = [source for source in (calls[0].inputs if calls else ()) if all(source in e.inputs for e in every)]
        return values.distinct({source: each.inputs[source] for source in always} for each in calls)

    def rows(self, table: str) -> list[Row]:
        return list(islice(self.start[table].rows.values(), _MOST_ROWS)) if table in self.start else []

    def column(self, table: str, field: str) -> list[Any]:
        """The field's plain values, with those in lists."""
        found = []
        for row in self.rows(table):
            with suppress(UnknownError):
                found += value if isinstance(value := filters.value_at(row, field), list) else [value]
        return [each for each in found if isinstance(each, str | int | float) and each != ""]

    def fields(self, table: str) -> list[str]:
        """Those with plain values, down to the fields of an object in the record."""
        places = (place for row in self.rows(table)[:200] for place, leaf in leaves(row) if leaf is not UNKNOWN)
        named = ([each for each in place if isinstance(each, str)] for place in places)
        found = dict.fromkeys(".".join(each) for each in named if 0 < len(each) < 3 and each[0][:1] != "$")
        return [each for each in found if self.column(table, each)]

    def naming(self, route: str, sources: Iterable[str], key: str) -> dict[str, Any]:
        """The inputs by which the route names the record with this key."""
        pairs = zip(sources, key.split("/"), strict=False)
        return {source: self.typed(route, source, unquote(part)) for source, part in pairs if place_of(source)}

    def keys(self, table: str) -> Iterator[str]:
        """Of the records that others refer to but no answer has shown, and then of the known ones."""
        start, known = self.start[table], self.start[table].rows
        if len(start.table.within) + bool(start.table.key) == 1:
            noun = _noun(table)
            own = start.table.key or start.table.within[0].lstrip("$")
            for name, other in self.start.items():
                for field in self.fields(name):
                    last = field.rpartition(".")[2]
                    is_its_key = last == own and ("_" in own or (field == own and _noun(name) == noun))
                    by_name = name != table and (words.thing(last) == noun or is_its_key)
                    if other.table.refers.get(field) == table or by_name:
                        referred = (key_of([each]) for each in values.distinct(self.column(name, field)))
                        yield from (key for key in referred if key not in known and "%20" not in key and " " not in key)
        yield from known

    def unused_keys(self, table: str) -> list[str]:
        """Keys of the usual form that no known record has."""
        keys = list(self.start[table].rows)
        if not keys or not keys[-1]:
            return []
        within, slash, last = keys[-1].rpartition("/")
        made = (within + slash + key_of([values.another(unquote(last), number)]) for number in (1, 2))
        return [each for each in made if each not in self.start[table].rows]

    def reader(self, table: str, key: str) -> tuple[str, dict[str, Any]] | None:
        """A call that reads just this record."""
        for name, route in self.service.routes.items():
            if route.does == "read" and route.table == table and self.accepted(name):
                if is_named(route):
                    return name, self.required(name)[0] | self.naming(name, route.at, key)
                if route.at == (repr(key),) or not (key or route.at):
                    return name, self.required(name)[0]
        return None


def is_named(route: Route) -> bool:
    """Whether the request passes the key of the route's record."""
    return bool(route.at and place_of(route.at[-1]))


def field_for(source: str, row: Mapping[str, Any]) -> Any:
    """What the record has in the field that the input is named after."""
    return value if isinstance(value := row.get(last_name(source)), str | int | float) else ABSENT


def _noun(table: str) -> str:
    """`user`, of `/api/users` and of `/users_2`."""
    return words.thing(table.rstrip("/").rpartition("/")[2].rstrip("_0123456789"))
