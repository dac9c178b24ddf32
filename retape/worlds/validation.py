"""Mistakes in a world file that its types do not show."""

from collections.abc import Collection, Iterable
from typing import Any

from retape.base.documents import InvalidError, Place, invalid_at
from retape.base.json_paths import leaves
from retape.config import Upstream, check_upstream
from retape.errors import suggest
from retape.protocols.addresses import is_origin
from retape.worlds import forms
from retape.worlds.file import Answer, Listing, Route, Service, Table, WorldFile
from retape.worlds.rules import expressions, filters, ordering
from retape.worlds.state import key_in

_ALWAYS = ("path", "query", "body", "header", "old", "new", "record", "records", "page")


def check(world: WorldFile) -> None:
    for upstream, service in world.upstreams.items():
        with invalid_at("upstreams", upstream):
            check_upstream("origin" if is_origin(upstream) else upstream, service.url or None)
            Upstream(env=service.env)
        for name, table in service.tables.items():
            _table(("upstreams", upstream, "tables", name), table, service)
        for name, route in service.routes.items():
            _route(("upstreams", upstream, "routes", name), route, service)


def _known_table(place: Place, name: str, service: Service) -> None:
    if name not in service.tables:
        raise InvalidError(place, f"there is no table `{name}`. {suggest(name, service.tables)}")


def _table(place: Place, table: Table, service: Service) -> None:
    keys = set()
    for number, record in enumerate(table.records):
        for field in (*table.within, *filter(None, [table.key])):
            if type(record.get(field)) not in (str, int):
                raise InvalidError(
                    (*place, "records", number), f"a record needs its `{field}`, as text or a whole number"
                )
        if (key := key_in(table, record)) in keys:
            raise InvalidError((*place, "records", number), f"an earlier record has the key `{key}` too; keep one")
        keys.add(key)
        unknown = record.get("$unknown", [])
        if not isinstance(unknown, list) or not all(isinstance(each, str) for each in unknown):
            raise InvalidError((*place, "records", number, "$unknown"), "it takes a list of fields")
    for field, target in table.refers.items():
        _known_table((*place, "refers", field), target.removeprefix("copy of "), service)
    for number, field in enumerate(table.live):
        if not table.refers.get(field, "").startswith("copy of "):
            raise InvalidError((*place, "live", number), f"`refers` must say of which table `{field}` is a copy")
    for number, beginning in enumerate(table.whole_until):
        _each((*place, "whole_until", number), [beginning.order], ordering.terms)
    _template((*place, "changing"), table.changing, ())


def _route(place: Place, route: Route, service: Service) -> None:
    if route.table or route.does in ("list", "create", "update", "delete") or route.shows is not None or route.key_at:
        _known_table((*place, "table"), route.table, service)
    if (route.does == "list") != (route.listing is not None):
        raise InvalidError((*place, "does"), "a route has a `listing` exactly if it does `list`")
    names = {*_ALWAYS, *route.related, *(f"new_{each}" for each in route.related)}
    for key, sources in (("at", route.at), ("only_if", route.only_if)):
        for number, source in enumerate(sources):
            _expression((*place, key, number), source, names)
    for field, source in route.scope.items():
        _expression((*place, "scope", field), source, names)
    for role, related in route.related.items():
        _known_table((*place, "related", role, "table"), related.table, service)
        for number, source in enumerate(related.at):
            _expression((*place, "related", role, "at", number), source, names)
        _template((*place, "related", role, "sets"), related.sets, names)
    for table in route.unsettles:
        _known_table((*place, "unsettles", table), table, service)
    for number, case in enumerate(route.errors):
        _expression((*place, "errors", number, "when"), case.when, names)
        _answer((*place, "errors", number, "answer"), case.answer, names)
    for number, memo in enumerate(route.recorded):
        _form((*place, "recorded", number, "answer"), memo.answer)
    _template((*place, "sets"), route.sets, names)
    _answer((*place, "answer"), route.answer, names)
    if route.listing:
        _listing((*place, "listing"), route.listing)


def _listing(place: Place, listing: Listing) -> None:
    _each((*place, "always"), listing.always, filters.parsed)
    _each((*place, "order"), listing.order, ordering.terms)
    for choice, orders in listing.sorts.items():
        _each((*place, "sorts", choice), orders, ordering.terms)
    for name, rule in listing.filters.items():
        _each((*place, "filters", name, "tests"), rule.tests, filters.parsed)
        _each((*place, "filters", name, "absent"), rule.absent, filters.parsed)
        for value, tests in rule.switches.items():
            _each((*place, "filters", name, "switches", value), tests or [""], filters.parsed)


def _each(place: Place, texts: Iterable[str], parse: Any) -> None:
    for text in texts:
        with invalid_at(*place):
            parse(text)


def _form(place: Place, answer: Answer) -> None:
    for word in set(answer.form.split() or [""]) - forms.WORDS:
        raise InvalidError((*place, "form"), f"`{word}` is no form. {suggest(word, forms.WORDS)}")


def _answer(place: Place, answer: Answer | None, names: Collection[str]) -> None:
    if answer:
        _form(place, answer)
        _template((*place, "headers"), answer.headers, names)
        _template((*place, "body"), answer.body, names)


def _template(place: Place, template: Any, names: Collection[str]) -> None:
    for inner, leaf in leaves(template):
        if isinstance(leaf, str) and leaf.startswith(expressions.MARK):
            _expression((*place, *inner), leaf[len(expressions.MARK) :], names)
        elif not isinstance(leaf, str | int | float | list | dict | None):
            raise InvalidError((*place, *inner), f"JSON cannot hold a value of type {type(leaf).__name__}")


def _expression(place: Place, source: str, names: Collection[str]) -> None:
    with invalid_at(*place):
        for name in expressions.names_in(source).difference(names):
            raise ValueError(f"`{name}` stands for nothing here. {suggest(name, names)}")
