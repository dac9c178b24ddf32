"""All that one response shows of a model's work, and what it leaves unknown.

An `Answer` is the part of a response that mocks write and faults edit. Verdicts rest on a `Reading`.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from msgspec import UNSET, Struct, UnsetType, structs

from retape.protocols.dialects.answers import UNEXPECTED_SHAPE, Answer, ToolCall, tokens

NO_USAGE = "its answer does not report all its tokens"
USAGE_NOT_ASKED_FOR = "its stream reports no usage. Ask for it with `stream_options.include_usage`"
CALL_NOT_SHOWN = "the model stopped for a call that its answer does not show"
MISSHAPEN = "its answer is not in a form that retape reads"


class NamedCall(ToolCall, frozen=True):
    """A call of a tool. `aliases` are the tool's other names, such as its `type` in the request."""

    aliases: tuple[str, ...] | UnsetType = UNSET

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, *(self.aliases or ()))


class Hosted(NamedTuple):
    """A call that the provider ran itself."""

    call: NamedCall


class Unread(NamedTuple):
    """Something that may be a call, or hide one."""

    why: str


Part = NamedCall | Hosted | Unread


class Usage(NamedTuple):
    input: int | None = None
    output: int | None = None

    @classmethod
    def of(cls, input: Any, output: Any, total: Any = None) -> "Usage":
        """Some services leave thinking out of the output, and show it only in the total."""
        input, output, total = (None if (tokens(n) or 0) < 0 else tokens(n) for n in (input, output, total))
        if input is not None and total is not None and total - input >= (output or 0):
            output = total - input
        return cls(input, output)

    @classmethod
    def sum(cls, usages: Iterable["Usage"]) -> "Usage":
        sides = list(zip(cls(0, 0), *usages, strict=True))
        return cls(*(None if None in side else sum(side) for side in sides))


class Reading(Struct, frozen=True, kw_only=True):
    calls: tuple[NamedCall, ...] = ()  # for the agent to run
    hosted: tuple[NamedCall, ...] = ()  # that the provider ran
    finished: bool = True  # these calls are written to their end
    usage: Usage = Usage()
    unread: str = ""  # why there may be more calls
    uncounted: str = ""  # why there may be more tokens
    id: str | None = None  # by which this output can be fetched
    awaits: str | None = None  # the `id` of the output that is still to come
    partial: bool = False  # it is only a view into that output, which ends elsewhere
    answer: Answer | None = None  # where the request's own dialect cannot give it

    @classmethod
    def of(
        cls, parts: Iterable[Part], usage: Usage, *, id: Any = None, going_on: bool = False, **more: Any
    ) -> "Reading":
        """A part of an unexpected shape ends the reading, and the calls before it stand.

        Output that is `going_on` is awaited, until a later request fetches its end by its `id`.
        """
        found: list[Part] = []
        try:
            found.extend(parts)
        except UNEXPECTED_SHAPE:
            found.append(Unread(MISSHAPEN))
        reading = cls(
            calls=tuple(part for part in found if isinstance(part, NamedCall)),
            hosted=tuple(part.call for part in found if isinstance(part, Hosted)),
            usage=usage,
            unread=next((part.why for part in found if isinstance(part, Unread)), ""),
            uncounted=NO_USAGE if None in usage and not going_on else "",
            id=str(id) if id else None,
            awaits=str(id or "it") if going_on else None,
            **more,
        )
        if all(call.name for call in reading.every_call):
            return reading
        return reading.but(unread=reading.unread or "its answer has a call with no name")

    @classmethod
    def unknown(cls, why: str) -> "Reading":
        return cls(finished=False, unread=why, uncounted=why)

    @property
    def completes(self) -> bool:
        """Whether this is the end of the output that has its `id`."""
        return self.awaits != self.id and not self.partial

    @property
    def every_call(self) -> tuple[NamedCall, ...]:
        return self.calls + self.hosted

    def but(self, **changes: Any) -> "Reading":
        return structs.replace(self, **changes)


def call(name: Any, arguments: Any = None, id: Any = None, aliases: Iterable[Any] = ()) -> NamedCall:
    plain = ToolCall.of(name, arguments, id)
    others = tuple(dict.fromkeys(str(alias) for alias in aliases if alias and alias != name))
    return NamedCall(plain.name, plain.arguments, plain.id, others or UNSET)


def unknown_kind(what: str, kind: Any) -> Unread:
    return Unread(f"its answer has {what} `{str(kind)[:80]}`, which retape does not know")


def in_any(alternatives: Iterable[Iterable[Part]]) -> Iterator[Part]:
    """The parts of several choices, of which the agent takes one. A call that they share is one call."""
    most: Counter[object] = Counter()
    for parts in alternatives:
        here: Counter[object] = Counter()
        for part in parts:
            made = part.call if isinstance(part, Hosted) else part
            here[key := (made.name, made.as_text) if isinstance(made, NamedCall) else made] += 1
            if here[key] > most[key]:
                yield part
        most |= here


def objects(value: Any) -> list[dict[str, Any]]:
    """The objects in what should be a list of them. For requests, which the agent may have got wrong."""
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
