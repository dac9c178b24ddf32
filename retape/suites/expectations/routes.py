"""A route, such as `POST /refunds`, where an expectation has a tool's name."""

import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from urllib.parse import parse_qs, unquote

from retape.suites.expectations.calls import Call
from retape.traces.events import Notice
from retape.traces.trace import TracedStep

WRITES = ("POST", "PUT", "PATCH", "DELETE")


class RouteNearlyFitted(Notice, frozen=True):
    wording = "{key} names `{route}`, which no request fitted. Did you mean `{nearest}`?"
    key: str
    route: str
    nearest: str


def is_route(name: str) -> bool:
    return " /" in name


def glob(route: str) -> str:
    return re.sub(r"\{\w*\}", "*", route)


def calls(name: str, steps: Mapping[int, TracedStep]) -> list[Call]:
    """The requests that fit, as calls. There are none if `name` is a tool's."""
    found = []
    for number, step in steps.items():
        if is_route(name) and _fits(name, request := f"{step.method} {step.path}"):
            query = {"query": parse_qs(step.query)} if step.query else {}
            found.append(Call(number, request, {"route": step.path, **query, "body": step.request.body}, set()))
    return found


def nearly_fitted(key: str, names: Sequence[str], steps: Sequence[TracedStep]) -> Iterator[RouteNearlyFitted]:
    """A warning for each route that no request fits, although a write nearly does."""
    routes = list(filter(is_route, names))
    writes = {f"{step.method} {step.path}" for step in steps if step.kind == "tool" and step.method in WRITES}
    others = sorted(each for each in writes if not any(_fits(route, each) for route in routes))
    for route in (route for route in routes if not calls(route, dict(enumerate(steps)))):
        yield from (RouteNearlyFitted(key, route, nearest) for nearest in get_close_matches(route, others, 1, 0.8))


def _fits(route: str, request: str) -> bool:
    """Servers commonly take `//refunds` and `/refunds/` for `/refunds`."""

    def plain(text: str) -> str:
        return re.sub(r"/+", "/", unquote(text)).removesuffix("/")

    return fnmatchcase(request, glob(route)) or fnmatchcase(plain(request), glob(plain(route)))
