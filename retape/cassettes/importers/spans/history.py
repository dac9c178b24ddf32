"""The calls that a model's messages show. Each request repeats the history, so a call is seen many times."""

from collections import defaultdict

from retape.base.groups import Groups
from retape.base.json_values import compact
from retape.cassettes.importers.spans import messages
from retape.cassettes.importers.spans.calls import CONTROL_FLOW, Call, Failure, is_control_flow
from retape.cassettes.importers.spans.content import structure
from retape.cassettes.importers.spans.messages import Answered, Asked
from retape.cassettes.importers.spans.otlp import Span

_Key = tuple[str, str, str]  # a call's id, name and arguments
_Pairs = list[tuple[Asked, Answered]]


class History:
    """A call counts where the model asked for it, and gets its result from a later request."""

    def __init__(self, traces: Groups[str]) -> None:
        """`traces` are grouped by conversation. Those that turn out to continue each other are joined."""
        self.calls: list[Call] = []
        self._traces = traces
        self._asked: dict[_Key, list[Call]] = defaultdict(list)
        self._by_id: dict[str, _Key] = {}
        self._older: dict[tuple[_Key, str], list[Span]] = defaultdict(list)

    def take(self, span: Span) -> None:
        """Model spans must come in order."""
        for key, pairs in _paired(span).items():
            self._take_results(span, key if key[1] else self._by_id.get(key[0], key), pairs)
        for question in messages.received(span):
            key = self._by_id[str(question.id or "")] = _key(question)
            # Two instrumentations may each have made a span for this request.
            if not any(each.result is None and each.span is not span for each in self._asked_beside(span, key)):
                self.calls.append(call := _call(span, question, max(span.start, span.end)))
                self._asked[key].append(call)

    def _take_results(self, span: Span, key: _Key, pairs: _Pairs) -> None:
        own, anywhere = self._asked_beside(span, key), self._asked[key]
        if not own and key[0] and anywhere and _continues(anywhere[-1], pairs[-1][1]):
            own = anywhere[-1:]  # each request may be a trace of its own
            self._traces.join(own[0].span.trace, span.trace)
        waiting = [each for each in own if each.result is None]
        for call, (_, answer) in zip(reversed(waiting), reversed(pairs), strict=False):
            _answer(call, answer)
        for question, answer in () if own else pairs:  # no span shows the model asking
            others = self._older[key, compact(answer.result)]
            if not any(each is not span and (key[0] or self._together(each, span)) for each in others):
                others.append(span)
                self.calls.append(_answer(_call(span, question, span.start), answer))

    def _asked_beside(self, span: Span, key: _Key) -> list[Call]:
        return [each for each in self._asked[key] if self._together(each.span, span)]

    def _together(self, one: Span, other: Span) -> bool:
        return self._traces.of(one.trace) == self._traces.of(other.trace)


def _key(question: Asked) -> _Key:
    return str(question.id or ""), str(question.name or ""), compact(structure(question.arguments))


def _paired(span: Span) -> dict[_Key, _Pairs]:
    """The calls in a request's messages, each with its result. Without ids, results come in the order of the calls."""
    waiting: list[Asked] = []
    pairs = defaultdict(list)
    for part in messages.sent(span):
        if isinstance(part, Asked):
            waiting.append(part)
            continue
        fitting = (each for each in waiting if _fits(each, part))
        if question := next(fitting, None):
            waiting.remove(question)
        # A provider may keep the history itself. The request then holds the result alone.
        question = question or Asked(part.id, None, None)
        pairs[_key(question)].append((question, part))
    return pairs


def _fits(question: Asked, answer: Answered) -> bool:
    return bool(question.id == answer.id if question.id and answer.id else answer.name in (None, question.name))


def _continues(call: Call, answer: Answered) -> bool:
    """Some servers number their calls, so an id alone does not prove that two traces are one conversation."""
    return bool(call.result is None or structure(call.result) == structure(answer.result))


def _call(span: Span, question: Asked, start: int) -> Call:
    call = Call(span, str(question.name or ""), start, start, str(question.id or ""), question.arguments)
    call.arguments = {} if call.arguments == "" else call.arguments
    if question.by_provider:
        call.left_out = "the model's provider ran it, and not the agent"
    elif is_control_flow(call.name):
        call.left_out = CONTROL_FLOW
    return call


def _answer(call: Call, answer: Answered) -> Call:
    call.result = answer.result
    if answer.failed and answer.result is not None:
        call.failure = Failure(answer.result if isinstance(answer.result, str) else compact(answer.result))
    return call
