"""`mocks`: answers written in retape.yaml."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

import msgspec
from msgspec import UNSET

from retape.base.dice import Dice
from retape.base.fakes import Fakes
from retape.base.json_values import compact, parse_json
from retape.config import Mock, Reply
from retape.protocols.dialects.answers import Answer, ToolCall
from retape.protocols.exchange import CONNECTION_HEADERS, Response, ungrouped, without
from retape.protocols.failures import Failure, json_response
from retape.protocols.wire import bodies
from retape.sandbox.call import Call, Served, refused
from retape.sandbox.sources.source import Source
from retape.traces.events import Refusal


class Mocks(Source):
    """One run's place in each mock's replies, and its flags."""

    def __init__(self, mocks: tuple[Mock, ...], seed: int, fakes: Fakes, scrub: Callable[[str], str]) -> None:
        self._mocks, self._seed, self._fakes, self._scrub = mocks, seed, fakes, scrub
        self._given: Counter[int] = Counter()
        self._asked: Counter[str] = Counter()
        self._flags: dict[str, str] = {}

    def answer(self, call: Call) -> Served | None:
        """The reply of the first mock that matches."""
        for index, mock in enumerate(() if call.background else self._mocks):
            if any(self._flags.get(name, "") != value for name, value in mock.needs.items()):
                continue
            reply = mock.replies[min(self._given[index], len(mock.replies) - 1)] if mock.replies else None
            if mock.when.matches(call.request, call.protocol) and (reply is None or _suits(reply, call)):
                self._flags |= mock.sets
                if reply is None:
                    return None
                self._given[index] += 1
                try:
                    return Served("mocked", self._response(reply, call))
                except ValueError as error:
                    cause, remedy = (
                        f"matched a mock, but {self._scrub(str(error))}.",
                        "Put the mock right, or narrow its `when`.",
                    )
                    return refused(call, Refusal("blocked", str(call), cause, remedy))
        return None

    def _response(self, reply: Reply, call: Call) -> Response:
        request, protocol = call.key.id, call.protocol
        # Reading the same thing again shows the same world. Each write or model call is a new event.
        self._asked[request] += call.sent.method not in ("GET", "HEAD")
        dice = Dice(self._seed, "mock", request, self._asked[request])
        if "{{" in repr(reply):
            reply = self._filled(reply, call, dice)
        status = reply.status or 200
        if (body := reply.verbatim) is not None:
            response = Response(status=status, body=body)
        elif status == 200 and (
            result := protocol.tool_result(reply.text or "" if reply.json is UNSET else reply.json)
        ):
            response = result
        elif reply.json is not UNSET:
            response = json_response(status, reply.json)
        elif status >= 400 and (protocol.has_error_format or reply.text is None):
            response = protocol.error(Failure(status, reply.text or ""))
        elif protocol.dialect and protocol.conversation and status == 200:
            response = protocol.dialect.respond(_answer(reply, call, dice), call.sent, f"{dice.integer('id'):012x}")
        else:
            kind = (("Content-Type", "text/plain; charset=utf-8"),) if reply.text else ()
            response = Response(status=status, headers=kind, body=(reply.text or "").encode())
        given = ungrouped({name: v if isinstance(v, list) else str(v) for name, v in reply.headers.items()})
        own = tuple((name, re.sub(r"[\x00-\x1f\x7f]", " ", value)) for name, value in given)
        usual = without(response.headers, {name.lower() for name, _ in own})
        return response.but(headers=usual + without(own, CONNECTION_HEADERS))

    def _filled(self, reply: Reply, call: Call, dice: Dice) -> Reply:
        from retape.sandbox.sources import templates

        names = {"request": _view(call), "fake": self._fakes.lazily(dice), "seed": self._seed}
        filled = templates.fill(msgspec.to_builtins(reply), names)
        filled |= {key: compact(filled[key]) for key in ("text", "body") if not isinstance(filled.get(key, ""), str)}
        try:
            return msgspec.convert(filled, Reply)
        except msgspec.ValidationError as error:
            raise templates.TemplateError(f"a template gave a value of the wrong type: {error}") from error


def _suits(reply: Reply, call: Call) -> bool:
    """What a model says is no answer to a request for embeddings, and a tool call none to a tool."""
    if not call.protocol.mockable:
        return False
    if reply.verbatim is not None:
        return True
    if reply.calls:
        return call.protocol.conversation
    return (
        call.protocol.conversation or not call.protocol.dialect or reply.json is not UNSET or reply.status is not None
    )


def _answer(reply: Reply, call: Call, dice: Dice) -> Answer:
    assert call.protocol.dialect is not None
    calls = tuple(
        ToolCall(each.tool, each.arguments, f"call_{dice.integer(f'call {number}'):012x}")
        for number, each in enumerate(reply.calls)
    )
    model = call.protocol.dialect.model(call.sent) or "mock"
    answer = Answer(model=model, text=reply.text or "", tool_calls=calls, finish="tool_calls" if calls else "stop")
    return answer.with_estimated_usage(call.request.json)


def _view(call: Call) -> dict[str, Any]:
    """`request`, as a template sees it."""
    request, dialect = call.sent, call.protocol.dialect
    results = [result.content for result in dialect.tool_results(request)] if dialect else []
    return {
        "method": request.method,
        "path": request.path,
        "segments": [unquote(segment) for segment in request.path.split("/")[1:]],
        "query": bodies.last_values(request.query),
        "query_values": {name: [v or "" for v in each] for name, each in bodies.parse_form(request.query).items()},
        "headers": {name.lower(): value for name, value in request.headers},
        "json": parse_json(request.body, as_written=True),
        "form": bodies.last_values(request.body.decode(errors="replace")) if request.media_type == bodies.FORM else {},
        "text": request.body.decode(errors="replace"),
        "model": dialect and dialect.model(request),
        "tool_results": [(isinstance(each, str) and parse_json(each, as_written=True)) or each for each in results],
    }
