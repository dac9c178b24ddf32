"""One run's use of a world."""

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple
from urllib.parse import unquote

from retape.base.dice import Dice
from retape.config import Config
from retape.protocols.exchange import Request, Response
from retape.protocols.failures import json_response
from retape.protocols.protocol import Protocol
from retape.traces.trace import RecordChange
from retape.worlds import episodes, forms
from retape.worlds.answering import answers, effects, pages
from retape.worlds.answering.scenes import scene_of
from retape.worlds.file import Route
from retape.worlds.handlers import calling, skeletons
from retape.worlds.handlers.calling import Handler
from retape.worlds.learning import words
from retape.worlds.loading import World
from retape.worlds.questions import Question, Routes, inputs_of, route_name
from retape.worlds.state import UNSURE, State
from retape.worlds.values import UNKNOWN, UnknownError, plain


class Asking(NamedTuple):
    upstream: str
    name: str  # of its route, or what that would be called
    route: Route | None
    question: Question

    @property
    def may_write(self) -> bool:
        if self.question.reads:
            return False
        return self.route.writes if self.route else words.verb_and_noun(self.name)[0][0] not in words.READING


class Simulation:
    def __init__(self, world: World, config: Config, seed: int, own: Mapping[str, Mapping[str, Handler]]) -> None:
        """`own` are the user's handlers, by upstream and route."""
        self.world, self._config, self._handlers = world, config, own
        self._handled = {upstream: Routes(each) for upstream, each in own.items()}
        self._states = {
            name: State(
                world.start[name], dice := Dice(seed, "world", name), service.clock + dice.integer("clock") % 600
            )
            for name, service in world.file.upstreams.items()
        }

    def covers(self, upstream: str, protocol: Protocol) -> bool:
        return upstream in self._states and episodes.is_for_a_world(protocol)

    def asking(self, request: Request, protocol: Protocol) -> Asking:
        upstream, question = request.upstream, episodes.asked(request, protocol, self._config)
        if found := self.world.routes[upstream].find(question):
            return Asking(upstream, found[0], self.world.file.upstreams[upstream].routes[found[0]], found[1])
        ids = iter(["id", *(f"id{n}" for n in range(2, 200))])
        template = re.sub(r"(?<=/)(?!v\d+/)[^/]*\d[^/]*", lambda _: f"{{{next(ids, 'id')}}}", question.path)
        return Asking(upstream, route_name(question.method, template, question.procedure), None, question)

    def _handler_of(self, request: Request, protocol: Protocol) -> tuple[str, Question] | None:
        routes = self._handled.get(request.upstream)
        return routes.find(episodes.asked(request, protocol, self._config)) if routes else None

    def answer(self, asking: Asking, request: Request, protocol: Protocol) -> tuple[Response, str, bool]:
        """The response, the rule behind it, and whether it changed anything. Raises UnknownError or HandlerError."""
        upstream, name, route, question = asking
        before = self._states[upstream]
        if found := self._handler_of(request, protocol):
            state = before.copy()
            if said := calling.call(self._handlers[upstream][found[0]], found[1], state):
                if wrote := state.changed != before.changed:
                    state.writes |= {effects.EVERYTHING}
                self._states[upstream] = state
                return _response(*said, protocol), f"the handler of {found[0]}", wrote
        if route is None:
            raise UnknownError("no recording has this route")
        reply, state, rule = answers.answer(name, route, question, inputs_of(question.parts), before)
        response = forms.response_of(reply._replace(headers=plain(reply.headers), body=plain(reply.body)), request)
        self._states[upstream] = state
        return response, f"{self.world.path.name}: {name}, {rule}", route.writes and not forms.is_error(reply)

    def follow(self, asking: Asking, request: Request, protocol: Protocol, response: Response) -> None:
        """The real service, or a recording of it, has answered the call."""
        reply, route = forms.reply_of(request, response, protocol), asking.route
        if protocol.failed(response) and response.status not in (408, 429, 503):
            self.lose_track(asking)
        elif not forms.is_error(reply):
            if route is None or route.is_obscure:
                self.lose_track(asking)
                return
            state = self._states[asking.upstream] = self._states[asking.upstream].copy()
            scene = scene_of(route, asking.question, state)
            try:
                pages.note_cursors(route, inputs_of(asking.question.parts), reply, scene)
                effects.follow(asking.name, route, asking.question, reply, scene, state)
            except UnknownError:
                self.lose_track(asking)

    def lose_track(self, asking: Asking) -> None:
        """Nobody knows what the call did, so what it may have touched is unknown from now on."""
        if asking.may_write:
            state = self._states[asking.upstream] = self._states[asking.upstream].copy()
            if asking.route and not asking.route.is_obscure:
                effects.lose_track(asking.name, asking.route, scene_of(asking.route, asking.question, state), state)
            else:
                effects.lose_track_of_unknown(asking.question, state)

    def is_untouched(self, asking: Asking) -> bool:
        """Whether this run has left alone the tables that the call is known to be about."""
        route, state = asking.route, self._states[asking.upstream]
        tables = [route.table, *(each.table for each in route.related.values())] if route else []
        return all(state.is_untouched(table) for table in tables if table)

    def handler_advice(self, asking: Asking, request: Request, protocol: Protocol) -> str:
        """What a miss says of handlers: the one that was asked, or else how to begin one."""
        if found := self._handler_of(request, protocol):
            return f"The handler of {found[0]} was called, and could not answer it."
        service = self.world.file.upstreams[asking.upstream]
        text = skeletons.skeleton(asking.upstream, asking.name, asking.route, service.tables)
        unlearned = self._handlers.get(asking.upstream, {}).keys() - service.routes.keys()
        near = get_close_matches(asking.name, sorted(unlearned), n=1, cutoff=0.9)
        return f"The handler of `{near[0]}` does not fit `{asking.name}`.\n{text}" if near else text

    def tables(self) -> dict[str, dict[str, list[Any]]]:
        """The records by upstream and path. `$unknown` lists a record's unknown fields, or `*` if it may be gone."""
        found: dict[str, dict[str, list[Any]]] = {}
        for upstream, state in self._states.items():
            paths = found[upstream] = {}
            for name, start in state.start.items():
                paths |= {} if start.table.within else {name: []}
                changed = state.changed.get(name, {})
                for key, row in state.rows(name).items():
                    path = _filled(name, key.split("/")[: len(start.table.within)])
                    paths.setdefault(path, []).append(_public(row, may_be_generated=key in changed))
        return found

    def changes(self) -> Iterator[RecordChange]:
        """The records that differ from the start. One that the run only came to know was unknown before."""
        for upstream, state in self._states.items():
            start = State(state.start, state.dice, state.now)
            for name in {**state.changed, **state.blurred}:
                for key in {**(state.rows(name) if name in state.blurred else {}), **state.changed.get(name, {})}:
                    rows = start.held(name, key), state.held(name, key)
                    before, after = (row and _public(row, may_be_generated=True) for row in rows)
                    if (name, key) not in state.created and start.row(name, key) is UNKNOWN:
                        before = {"$unknown": ["*"]}
                    if before != after:
                        parts, within = key.split("/"), len(state.start[name].table.within)
                        id = unquote("/".join(parts[within:]))
                        yield RecordChange(upstream, _filled(name, parts[:within]), id, before, after)

    def partial_tables(self) -> dict[str, dict[str, dict[str, Any]]]:
        """The tables that may have more records: each with its `key`, and the `whole_where` that test for equality."""
        found: dict[str, dict[str, dict[str, Any]]] = {}
        for upstream, state in self._states.items():
            for name, start in state.start.items():
                if not state.knows_all(name, {}) and (start.table.key or start.table.within or name in state.open):
                    parts = () if name in state.open else start.table.whole_where
                    equal = [
                        {test[7:]: value for test, value in each.items()}
                        for each in parts
                        if all(re.fullmatch(r"equals \S+", test) for test in each)
                    ]
                    found.setdefault(upstream, {})[name] = {"key": start.table.key, "whole_where": equal}
        return found


def _filled(template: str, values: list[str]) -> str:
    left = iter(values)
    return re.sub(r"\{\w*\}", lambda each: next(left, each[0]), template) if values else template


def _public(row: dict[str, Any], *, may_be_generated: bool) -> dict[str, Any]:
    record = {name: value for name, value in row.items() if name[:1] != "$" and value is not UNKNOWN}
    if len(record) != len(row) and (
        unknown := ["*"] if UNSURE in row else [name for name, value in row.items() if value is UNKNOWN]
    ):
        record["$unknown"] = unknown
    return plain(record) if may_be_generated else record


def _response(status: int, body: Any, protocol: Protocol) -> Response:
    if result := protocol.tool_result(body, is_error=status >= 400):
        return result
    return Response(status=status) if body is None else json_response(status, body)
