"""Faults for `when: {kind: tool_result}`: they change a tool's result inside the model request that carries it.

The agent keeps the true result and sends it with every later request. So each result is decided once, and that
decision is applied again wherever the result turns up.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from retape.base import json_paths
from retape.base.json_values import Json, at, digest, parse_json, to_json, with_value
from retape.cassettes.matching import masks
from retape.cassettes.matching.folders import Folders
from retape.cassettes.matching.keys import Keys
from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.fault_profiles.fault import Damage
from retape.fault_profiles.plans import Fired
from retape.protocols.dialects import conversation
from retape.protocols.dialects.answers import Slot, ToolCall
from retape.protocols.dialects.carried_results import CarriedCall, as_payload, as_response
from retape.protocols.dialects.conversation import Carried, Conversation
from retape.protocols.dialects.dialect import Dialect
from retape.protocols.exchange import Request, Response
from retape.protocols.protocol import Protocol
from retape.sandbox.admission.rewrite import Arrival, Rewrite
from retape.sandbox.call import Call, Door
from retape.sandbox.faults import Faults, raised
from retape.traces.events import Events
from retape.traces.trace import ResultFault

_JSON = (("Content-Type", "application/json"),)


class _Change(NamedTuple):
    fired: Fired
    damage: Damage
    payload: int  # which of the result's payloads it replaces. An error replaces them all.


class _Kept(NamedTuple):
    """A conversation whose history the provider keeps, up to and with one answer."""

    opening: list[str]
    calls: Sequence[ToolCall]


class _Keys(NamedTuple):
    """What a result is recognised by, from the surest to the vaguest."""

    exact: str
    moved: str  # the history before it has been trimmed or summarised
    reworded: str  # the agent has shortened the result itself


class ResultFaults(Rewrite):
    slow = True

    def __init__(self, faults: Faults, keys: Keys, scrubber: Scrubber, events: Events) -> None:
        self._faults, self._keys, self._scrubber, self._events = faults, keys, scrubber, events
        self._folders = Folders(keys.config.match.volatile)
        self._decided: dict[str, _Change | None] = {}  # under each of a result's keys
        self._asked: defaultdict[str, set[int]] = defaultdict(set)  # for each tool call, the answers that made it
        self._kept: dict[str, _Kept] = {}  # by the id of a tool call

    def apply(self, arrival: Arrival, protocol: Protocol, door: Door) -> Arrival:
        request, dialect = arrival.request, protocol.dialect
        assert dialect is not None
        (_, results), kept = self._read(dialect, request.fields)
        if not results:
            return arrival
        body = changed = unharmed = parse_json(request.body, as_written=True)
        opening = kept.opening if kept else conversation.opening(dialect, body)
        clean = None
        struck: list[ResultFault] = []
        for result in results:
            payloads, known = _payloads(dialect, body, result.slot), len(struck)
            keys = _keys_of(result, opening, payloads)
            if keys.exact in self._decided:
                change = self._decided[keys.exact]
            elif keys.moved in self._decided and (result.answered or self._times_asked(result) == 1):
                change = self._decided[keys.moved]
            elif result.answered and keys.reworded in self._decided:
                earlier = self._decided[keys.reworded]
                change = earlier and self._change([earlier.fired], result, payloads)
            elif result.answered and not self._times_asked(result):
                continue  # it is older than this run, such as an example in the prompt
            else:
                clean = clean or self._comparable(self._scrubber.scrub(door.address.conceal(request)))
                id = self._id(result, dialect, clean, kept)
                if change := self._change(self._draw(id, result, payloads, request, protocol), result, payloads):
                    struck.append(self._report(change))
            self._decided |= dict.fromkeys(keys, change)
            if change:
                changed = _with_change(dialect, changed, result.slot, change, request)
                if len(struck) == known:  # an earlier step has shown this one
                    unharmed = _with_change(dialect, unharmed, result.slot, change, request)
        if changed is body:
            return arrival
        return arrival._replace(
            request=request.but(body=to_json(changed)),
            result_faults=tuple(struck),
            unharmed=request.but(body=to_json(unharmed)) if struck else None,
        )

    def answered(self, call: Call, response: Response) -> None:
        dialect, answer = call.protocol.dialect, call.protocol.answer(response)
        if not dialect or not answer or not answer.tool_calls:
            return
        for made in answer.tool_calls:
            self._asked[_signature(made)].add(call.number)
        if dialect.keeps_history:
            (calls, _), kept = self._read(dialect, call.sent.fields)
            opening = kept.opening if kept else conversation.opening(dialect, self._comparable(call.clean))
            so_far = _Kept(opening, [*calls, *answer.tool_calls])
            self._kept |= {made.id: so_far for made in answer.tool_calls if made.id}

    def _read(self, dialect: Dialect, body: Json) -> tuple[Conversation, _Kept | None]:
        found = conversation.read(dialect, body)
        for result in found.results:
            if result.call is None and (kept := self._kept.get(str(result.slot.id))):
                return conversation.read(dialect, body, kept.calls), kept
        return found, None

    def _times_asked(self, result: Carried) -> int:
        return len(self._asked.get(_signature(result.call), ())) if result.call else 0

    def _comparable(self, clean: Request) -> Json:
        """The body in any folder, masked, and with None for what matching ignores, so that all else keeps its place.

        A mask depends on who says a text, so it must be applied before a result is taken out of its conversation.
        """
        match = self._keys.config.match
        body: Json = self._folders.nowhere(clean).fields
        for place in sorted(json_paths.places(match.ignore, body), key=len, reverse=True):
            body = with_value(body, place, None)
        masked: Json = masks.masked(match.mask, {"json": body})["json"] if match.mask else body
        return masked

    def _id(self, result: Carried, dialect: Dialect, clean: Json, kept: _Kept | None) -> str:
        """What the result's faults are drawn from. A seed must keep what it yields, so this must never change.

        It holds nothing that matching lets differ between runs: no secret, call id, folder, masked or volatile value.
        """
        opening = kept.opening if kept else conversation.opening(dialect, clean)
        nth = sum(call.name == result.tool for call in result.before)
        facts = to_json([opening, result.tool, nth, _payloads(dialect, clean, result.slot)])
        return self._keys.of(Request(upstream="", method="POST", path="/", headers=_JSON, body=facts)).loose

    def _draw(self, id: str, result: Carried, payloads: list[Any], carrier: Request, protocol: Protocol) -> list[Fired]:
        arguments = self._scrubber.scrub_text(result.call.as_text if result.call else "{}").encode()
        fired = self._faults.plan.draw_result(
            id,
            result.attempt,
            Request(upstream=carrier.upstream, method="POST", path=f"/{result.tool}", headers=_JSON, body=arguments),
            CarriedCall(result.tool),
            lambda when: when.matches_result(carrier, protocol, result.tool, payloads),
        )
        answers = [] if result.slot.failed else list(map(as_response, payloads))
        self._faults.plan.answered(id, result.attempt, _subject(result.tool), answers)
        return fired

    def _change(self, candidates: Sequence[Fired], result: Carried, payloads: list[Any]) -> _Change | None:
        """What the first fault that applies makes of the first payload that it applies to."""
        for fired in candidates:
            # As with any tool, there is no data to spoil in a result that reports a failure.
            spoilable = () if result.slot.failed else payloads
            for number, payload in enumerate(spoilable if fired.fault.effect.needs_answer else [""]):
                try:
                    damage = self._faults.damage(fired, as_response(payload))
                except Exception as error:  # the agent must not pass for having survived it
                    self._events.add(
                        raised(_subject(str(fired.scene.protocol.tool)), fired.fault, error, self._scrubber.scrub)
                    )
                    return None
                if damage:
                    return _Change(fired, damage, number)
        return None

    def _report(self, change: _Change) -> ResultFault:
        fired, damage, _ = change
        self._faults.note(fired, damage, _subject(str(fired.scene.protocol.tool)))
        tool, detail = (self._scrubber.scrub_text(text) for text in (str(fired.scene.protocol.tool), damage.detail))
        return ResultFault(fired.fault.kind, fired.fault.rule, tool, detail, damage.canary)


def _subject(tool: str) -> str:
    return f"the result of {tool[:200]}"


def _signature(call: ToolCall) -> str:
    """Without the id, because some clients make up their own."""
    return digest([call.name, parse_json(call.as_text) or call.as_text])


def _keys_of(result: Carried, opening: list[str], payloads: list[Any]) -> _Keys:
    call, position = [result.slot.id, result.call and _signature(result.call)], [opening, result.attempt]
    said = digest(payloads)
    return _Keys(digest([call, said, position]), digest([call, said]), digest([call, result.slot.id or position, None]))


def _payloads(dialect: Dialect, body: Json, slot: Slot) -> list[Any]:
    content = at(body, *slot.place, slot.field)
    return [at(content, *place) for place in dialect.payloads(content)]


def _with_change(dialect: Dialect, body: Json, slot: Slot, change: _Change, request: Request) -> Any:
    holder, response = at(body, *slot.place), change.damage.response
    if not 200 <= response.status < 300:
        return with_value(body, slot.place, dialect.as_error(holder, slot, as_payload(response, ""), request))
    content = holder.get(slot.field)
    place = dialect.payloads(content)[change.payload]
    content = dialect.with_payload(content, place, as_payload(response, at(content, *place)))
    return with_value(body, (*slot.place, slot.field), content)
