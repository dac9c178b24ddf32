"""`pin`: one temperature, seed and model for every conversation, wherever the model takes them."""

import re
from os.path import commonprefix
from typing import Any

from retape.base.json_paths import Place
from retape.base.json_values import parse_json, to_json
from retape.config import Pin
from retape.protocols.dialects.dialect import Dialect
from retape.protocols.dialects.sampling import Asked
from retape.protocols.protocol import Protocol
from retape.sandbox.admission import first_pins
from retape.sandbox.admission.rewrite import Arrival, Rewrite
from retape.sandbox.call import Door

_RECORDED_WITHOUT = "an earlier release recorded its requests without it. Record them again"


class Pins(Rewrite):
    def __init__(self, pin: Pin) -> None:
        self._pin = pin
        self._sampling = {name: value for name in ("temperature", "seed") if (value := getattr(pin, name)) is not None}

    def apply(self, arrival: Arrival, protocol: Protocol, door: Door) -> Arrival:
        if not (dialect := protocol.dialect) or not arrival.request.fields:
            return arrival
        left_out = {}
        if model := self._model(arrival):
            if why := self._against(model, arrival, dialect):
                left_out["model"] = why
            else:
                arrival = _with_model(arrival, dialect, model)
        asked = Asked(arrival.request, dialect, arrival.route.url)
        for name, value in self._sampling.items():
            if why := asked.refusal(name, value):
                left_out[name] = why
            else:
                arrival = _with(arrival, asked.place_of(name), value)
        return arrival._replace(pins_left_out=tuple(left_out.items()))

    def formerly(self, arrival: Arrival, today: Arrival, protocol: Protocol) -> Arrival | None:
        if not (dialect := protocol.dialect) or not arrival.request.fields:
            return None
        if today.request.fields.get(dialect.history) != arrival.request.fields.get(dialect.history):  # by a fault
            history = parse_json(today.request.body, as_written=True)[dialect.history]
            arrival = _with(arrival, (dialect.history,), history)
        missing = {*self._sampling, *(["model"] if self._model(arrival) else [])}
        if rules := first_pins.rules_for(arrival.request):
            model = self._model(arrival)
            if model and (isinstance(self._pin.model, dict) or not re.match(rules.foreign_models, model)):
                path = dialect.path_with_model(arrival.request.path, model) if rules.model_in_path else None
                arrival = _at(arrival, path) if path else _with(arrival, ("model",), model)
                missing.discard("model")
            for name, place in rules.places(arrival.request).items():
                if name in self._sampling:
                    arrival = _with(arrival, place, self._sampling[name])
                    missing.discard(name)
        if (arrival.request.path, arrival.request.json) == (today.request.path, today.request.json):
            return None
        reasons = dict(today.pins_left_out)
        left_out = ((name, reasons.get(name, _RECORDED_WITHOUT)) for name in sorted(missing) if protocol.conversation)
        return today._replace(request=arrival.request, route=arrival.route, pins_left_out=tuple(left_out))

    def _model(self, arrival: Arrival) -> str | None:
        model = self._pin.model
        return model.get(arrival.route.upstream) if isinstance(model, dict) else model

    def _against(self, model: str, arrival: Arrival, dialect: Dialect) -> str:
        """A model that is named for one upstream may have any name, since that upstream may be a router."""
        for_all = not isinstance(self._pin.model, dict)
        is_foreign = for_all and Asked(arrival.request, dialect, arrival.route.url).is_foreign(model)
        return f"its API has no {model}" if is_foreign or not dialect.can_ask(model, arrival.request) else ""


def _with_model(arrival: Arrival, dialect: Dialect, model: str) -> Arrival:
    if (path := dialect.path_with_model(arrival.request.path, model)) is None:
        return _with(arrival, ("model",), model)
    if isinstance(named := arrival.request.fields.get("model"), str):  # it must agree with the path
        collection = named[: named.rfind("models/") + len("models/")] if "models/" in named else ""
        arrival = _with(arrival, ("model",), collection + model.removeprefix("models/").partition("@")[0])
    return _at(arrival, path)


def _at(arrival: Arrival, path: str) -> Arrival:
    route = arrival.route
    same = len(commonprefix([route.path, path]))  # the real URL may have another version before that
    route = route._replace(path=path, url=route.url.removesuffix(route.path[same:]) + path[same:])
    return arrival._replace(request=arrival.request.but(path=path), route=route)


def _with(arrival: Arrival, place: Place, value: Any) -> Arrival:
    body = parent = parse_json(arrival.request.body, as_written=True)
    for step in place[:-1]:
        snake_case = re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), str(step))  # Gemini takes either
        step = snake_case if snake_case in parent else step
        if not isinstance(parent.get(step), dict):
            parent[step] = {}
        parent = parent[step]
    parent[place[-1]] = value
    return arrival._replace(request=arrival.request.but(body=to_json(body)))
