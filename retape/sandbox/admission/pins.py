"""`pin`: one temperature, seed and model for every conversation, wherever its API accepts them."""

import re
from typing import Any

from retape.base.json_paths import Place
from retape.base.json_values import parse_json, to_json
from retape.config import Pin
from retape.protocols.addresses import Route
from retape.protocols.exchange import Request
from retape.protocols.protocol import Protocol
from retape.sandbox.admission.rewrite import Arrival, Rewrite
from retape.sandbox.call import Door


class Pins(Rewrite):
    def __init__(self, pin: Pin) -> None:
        self._pin = pin

    def apply(self, arrival: Arrival, protocol: Protocol, door: Door) -> Arrival:
        request, route = _pinned(arrival.request, arrival.route, protocol, self._pin)
        return arrival._replace(request=request, route=route)


def _pinned(request: Request, route: Route, protocol: Protocol, pin: Pin) -> tuple[Request, Route]:
    if not (dialect := protocol.dialect) or not request.fields:
        return request, route
    model = pin.model.get(route.upstream) if isinstance(pin.model, dict) else pin.model
    if model and (isinstance(pin.model, dict) or not dialect.foreign_models.match(model)):
        if (path := dialect.path_with_model(request.path, model)) is None:
            request = _with(request, ("model",), model)
        else:
            route = route._replace(path=path, url=route.url.removesuffix(route.path) + path)
            request = request.but(path=path)
    for name, value in (("temperature", pin.temperature), ("seed", pin.seed)):
        if value is not None and name in dialect.sampling and dialect.accepts(name, request):
            request = _with(request, dialect.sampling[name], value)
    return request, route


def _with(request: Request, place: Place, value: Any) -> Request:
    body = parent = parse_json(request.body, as_written=True)
    for step in place[:-1]:
        snake_case = re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), str(step))  # Gemini takes either
        step = snake_case if snake_case in parent else step
        if not isinstance(parent.get(step), dict):
            parent[step] = {}
        parent = parent[step]
    parent[place[-1]] = value
    return request.but(body=to_json(body))
