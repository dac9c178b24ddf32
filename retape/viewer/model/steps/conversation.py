"""What each model call of a run sent and got, with the messages that an earlier step has shown folded away.

Nothing is left out: a fold names the parts that it repeats, so the page can unfold the whole request in its order.
"""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

from retape.base.json_values import at, digest, parse_json
from retape.protocols.dialects.answers import UNEXPECTED_SHAPE
from retape.protocols.recognition import recognise
from retape.traces.trace import ModelCall, TracedMessage, TracedStep
from retape.viewer.model.steps import messages
from retape.viewer.model.steps.messages import Said
from retape.viewer.model.steps.numbers import body as body_as_sent
from retape.viewer.model.steps.numbers import found_in
from retape.viewer.model.steps.parts import Part, part, ranges, text_of


class Conversations:
    """Show it a run's model calls in order."""

    def __init__(self) -> None:
        self._count = 0
        self._numbers: dict[Hashable, int] = {}  # of the part that last showed each thing
        self._answers: set[Hashable] = set()  # all that a model has said
        self._requests: set[int] = set()  # a hash of each request's messages
        self._tools: dict[str, str] = {}  # each call's name, by its id

    def sent(self, body: Any) -> list[Part]:
        history = [[self._named(said) for said in message] for message in messages.sent(body)]
        keys = [tuple(map(_key, message)) for message in history]
        newest = self._newest(history, keys)
        flat = [
            (self._numbers.get(key) if position < newest or said.style == "system" else None, said)
            for position, message in enumerate(history)
            for said, key in zip(message, keys[position], strict=True)
        ]
        if all(number is not None for number, _ in flat[-1:]):  # a request of instructions alone
            flat[-1:] = [(None, said) for _, said in flat[-1:]]
        parts = []
        if stored := at(body, "previous_response_id"):
            parts.append(part("other", "continues", stored))
        for is_new, group in groupby(flat, lambda pair: pair[0] is None):
            if is_new:
                parts += [self._shown(said, _label(said, "assistant")) for _, said in group]
            else:
                numbers = [number for number, _ in group if number is not None]
                text = f"{len(numbers)} earlier {'part' if len(numbers) == 1 else 'parts'}, sent again"
                parts.append(Part("earlier", "", text, repeats=list(ranges(numbers))))
        return parts

    def answered(self, step: TracedStep, llm: ModelCall) -> Iterator[Part]:
        choices = _choices(step, llm)
        for number, choice in enumerate(choices, 1):
            for said in map(self._named, choice):
                self._answers.add(_key(said))
                yield self._shown(said, _label(said, "model") + (f", choice {number}" if len(choices) > 1 else ""))
        if llm.error:
            yield part("error", "stream error", llm.error)

    def _newest(self, history: list[list[Said]], keys: list[tuple[Hashable, ...]]) -> int:
        """Where the request's own turn starts. It is shown even if an earlier request had the same.

        It starts after the model's last answer, or after an earlier request that this one continues.
        With neither, it is the last message and any prefill that follows it.
        """
        last = max((n for n, message in enumerate(history) if message[0].role != "assistant"), default=0)
        start, running = None, 0
        for position, message in enumerate(keys):
            running = hash((running, message))
            if position < last and (running in self._requests or not self._answers.isdisjoint(message)):
                start = position + 1
        self._requests.add(running)
        return last if start is None else start

    def _named(self, said: Said) -> Said:
        if said.style == "call":
            self._tools[said.id] = said.name
        elif said.role == "tool" and not said.name and said.id:
            return said._replace(name=self._tools.get(said.id, ""))
        return said

    def _shown(self, said: Said, label: str) -> Part:
        shown = part(said.style, label, said.text)
        shown.number = self._numbers[_key(said)] = self._count
        self._count += 1
        return shown


def _key(said: Said) -> Hashable:
    """Agents write a call's arguments anew when they send it back, with other spacing."""
    arguments = parse_json(said.text) if said.style == "call" else None
    return said.role, said.style, said.name, said.text if arguments is None else digest(arguments)


def _label(said: Said, assistant: str) -> str:
    """`assistant` is what to call that role: the model, in an answer."""
    match said.style:
        case "call":
            return f"{'the provider runs' if said.hosted else 'calls'} {said.name}"
        case "result" | "error":
            return f"{said.name or 'tool'} {'returned' if said.style == 'result' else 'failed'}"
        case "thinking":
            return "thinking"
    role = assistant if said.role == "assistant" else said.role
    return f"{role} ({said.name})" if said.name else role


def _choices(step: TracedStep, llm: ModelCall) -> list[list[Said]]:
    """The answer as it came, and whatever else the trace's own reading found, such as a call that only a bill shows."""
    choices = messages.answered(_whole(step, llm))
    hosted = {call.id for call in llm.hosted_calls or () if call.id}
    choices = [[said._replace(hosted=True) if said.id in hosted else said for said in each] for each in choices]
    shown = [said for choice in choices for said in choice]
    if llm.text and not any(said.style == "model" for said in shown):
        choices[0].append(Said("assistant", "model", llm.text))
    known = {each for said in shown if said.style == "call" for each in (said.id, said.name)}
    for calls, is_hosted in ((llm.tool_calls, False), (llm.hosted_calls or [], True)):
        for call in calls:
            if known.isdisjoint([call.id, *call.names]):
                choices[0].append(
                    Said("assistant", "call", text_of(call.arguments), call.name, call.id or "", is_hosted)
                )
    return choices


def _whole(step: TracedStep, llm: ModelCall) -> Any:
    if step.status != 200:
        return None
    if llm.streamed and (dialect := recognise(step.as_request()).dialect):
        with suppress(*UNEXPECTED_SHAPE):
            return _with_arguments_as_sent(dialect.whole(step.as_response()), step.response)
    return body_as_sent(step.response)


def _with_arguments_as_sent(value: Any, stream: TracedMessage) -> Any:
    """Putting a stream together parses its calls' arguments, which loses how their numbers were written."""
    if isinstance(value, list):
        return [_with_arguments_as_sent(item, stream) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: found_in(stream, item) if key in ("input", "args", "arguments") else _with_arguments_as_sent(item, stream)
        for key, item in value.items()
    }
