"""What retape needs to know of a model API. Each provider's file fills it in.

A dialect reads and writes only whole answers, in the provider's own JSON. A stream is gathered into
one first, and made from one afterwards.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

from retape.base.json_paths import Place
from retape.base.json_values import Json, at, parse_json, to_json, with_value
from retape.protocols.dialects.answers import UNEXPECTED_SHAPE, Answer, Event, Slot, ToolCall, ToolResult
from retape.protocols.exchange import Request, Response
from retape.protocols.failures import Failure
from retape.protocols.readers.reading import Reading, Usage, call
from retape.protocols.wire import streams

_HOLD_ERRORS = ("response", "delta", "x_groq")  # in an event of OpenAI Responses, of Cohere, and of Groq


class Dialect(ABC):
    name: ClassVar[str]
    conversation_path: ClassVar[re.Pattern[str]]
    history: ClassVar[str]  # the request field that holds the conversation
    other_model_calls: ClassVar[re.Pattern[str]] = re.compile(r"(?!)")  # embeddings, token counts
    framing: ClassVar[streams.Framing] = streams.SSE
    sampling: ClassVar[dict[str, tuple[str, ...]]]  # where a request has `temperature`, and `seed` if there is one
    foreign_models: ClassVar[re.Pattern[str]] = re.compile(r"(?!)")  # those that this API is sure to reject
    textual_arguments: ClassVar[bool] = False  # a tool call's arguments are a string, which may not be JSON
    keeps_history: ClassVar[bool] = False  # a request may leave out the earlier turns, which the provider has stored
    ignored_fields: ClassVar[frozenset[str]] = frozenset()  # at the top of a request: those that `equivalent` drops
    # What the first release made of these requests, where that is not `equivalent`. Seeded faults rest on it.
    first_equivalent: Callable[[Json], Json] | None = None

    def __init_subclass__(cls) -> None:
        """A dialect with an `equivalent` of its own may count the fields that its parent ignores."""
        if "equivalent" in vars(cls) and "ignored_fields" not in vars(cls):
            cls.ignored_fields = frozenset()

    # Requests

    def converses(self, request: Request) -> bool:
        """Whether the request asks this API for the next turn of a conversation."""
        return bool(self.conversation_path.search(request.path)) and self.history in request.fields

    def model(self, request: Request) -> str | None:
        model = request.fields.get("model")
        return model if isinstance(model, str) else None

    def path_with_model(self, path: str, model: str) -> str | None:
        """The path that asks for another model; None where the body names it."""
        return None

    def deployment(self, path: str) -> str | None:
        """The user's own name for the model, if the path holds one."""
        return None

    def can_ask(self, model: str, request: Request) -> bool:
        """Whether the request could go to that model, where its path or its form ties it to one vendor."""
        return True

    def wants_stream(self, request: Request) -> bool:
        return request.fields.get("stream") is True

    def framing_for(self, request: Request) -> streams.Framing:
        """That of the stream that answers this request."""
        return self.framing

    @abstractmethod
    def equivalent(self, body: Json) -> Json:
        """A conversation's request in the one form shared by all that must get the same answer."""

    def other_equivalent(self, body: Json) -> Json:
        """The same for one of the `other_model_calls`."""
        return body

    @abstractmethod
    def results(self, body: Json) -> Iterator[ToolResult]:
        """The tool results that a request has gained since the model last spoke."""

    def tool_results(self, request: Request) -> list[ToolResult]:
        """Those that the model has not answered yet."""
        try:
            return list(self.results(request.fields))
        except UNEXPECTED_SHAPE:
            return []

    # Tools' results in the history

    def is_models(self, item: Json) -> bool:
        """Whether the model said this item of the history."""
        return item.get("role") == "assistant"

    def tool_parts(self, item: Json) -> Iterator[ToolCall | Slot]:
        """The calls and results in one item of the history. A slot's place is within that item."""
        return iter(())

    def payloads(self, content: Any) -> list[Place]:
        """The places in a result's content that hold the tool's text or data."""
        if not isinstance(content, list):
            return [] if content is None else [()]
        return [(n, key) for n, block in enumerate(content) for key in ("text", "json") if at(block, key) is not None]

    def with_payload(self, content: Any, place: Place, payload: Any) -> Any:
        """The content with another payload at that place, in a form that the provider accepts."""
        if payload == "" and place:  # an empty text block would be rejected
            return [block for n, block in enumerate(content) if n != place[0]] or ""
        return with_value(content, place, payload)

    def as_error(self, holder: Json, slot: Slot, text: str, request: Request) -> Json:
        """The object that holds a result, changed to say that the tool failed."""
        return {**holder, slot.field: text}

    # Errors

    @abstractmethod
    def error(self, failure: Failure) -> Response:
        """The failure as this provider would send it."""

    @abstractmethod
    def error_event(self, position: int) -> Event:
        """How this provider says, as a stream's event number `position`, that it is overloaded."""

    # Answers

    @abstractmethod
    def is_last(self, name: str, payload: bytes) -> bool:
        """Whether clients take this stream event for the end of the answer."""

    @abstractmethod
    def gather(self, events: list[Event]) -> Json:
        """The whole answer that a stream amounts to, as far as it got."""

    @abstractmethod
    def events(self, whole: Json, request: Request) -> Iterator[Event]:
        """The stream that amounts to this whole answer."""

    @abstractmethod
    def read(self, whole: Json) -> Answer:
        """What a whole answer says, as far as `write` can change it."""

    def reading(self, whole: Json, request: Json) -> Reading:
        """Every call and token in a whole answer. An API that has more of them than `read` gives overrides this."""
        answer = self.read(whole)
        calls = (call(each.name, each.arguments, each.id) for each in answer.tool_calls)
        return Reading.of(calls, Usage(answer.input_tokens, answer.output_tokens), finished=bool(answer.finish))

    @abstractmethod
    def write(self, whole: Json, answer: Answer) -> Json:
        """`whole`, with the answer's text, calls and finish, and everything else as it was."""

    @abstractmethod
    def blank(self, answer: Answer, id: str) -> Json:
        """A whole answer with the model and usage of `answer`, for `write` to fill."""

    def answer(self, response: Response) -> Answer | None:
        """What the model said, streamed or not; None if the response is not an answer."""
        try:
            whole = self.whole(response) if response.status == 200 else None
            answer = None if whole is None else self.read(whole)
        except UNEXPECTED_SHAPE:
            return None
        return answer if answer and answer.well_formed else None

    def saying(self, answer: Answer, request: Request, response: Response) -> Response:
        """`response`, which `answer()` can read, changed to say something else over the same time."""
        whole = self.write(self.whole(response) or {}, answer)
        framing = response.framing
        body = self._stream(whole, request, framing) if framing else self.body(whole, request, streamed=False)
        changed = response.but(body=body, sizes=())
        count = max(1, len(changed.pieces()))
        return changed.but(gaps=(sum(response.gaps) // count,) * count)

    def respond(self, answer: Answer, request: Request, id: str) -> Response:
        """A response of retape's own that says `answer`, streamed if the request asks for that."""
        streamed = self.wants_stream(request)
        body = self.body(self.write(self.blank(answer, id), answer), request, streamed=streamed)
        media_type = self.framing_for(request).media_type if streamed else "application/json"
        return Response(status=200, headers=(("Content-Type", media_type),), body=body)

    def whole(self, response: Response) -> Json | None:
        if framing := response.framing:
            events = ((framing.name(e), parse_json(framing.unwrapped(e), as_written=True)) for e in response.pieces())
            return self.gather([(name, data) for name, data in events if isinstance(data, dict)])
        body = parse_json(response.body, as_written=True)
        return self.gather([("", data) for data in body]) if isinstance(body, list) else body

    def body(self, whole: Json, request: Request, *, streamed: bool) -> bytes:
        if not streamed:
            return to_json(whole)
        return self._stream(whole, request, self.framing_for(request))

    def _stream(self, whole: Json, request: Request, framing: streams.Framing) -> bytes:
        return b"".join(framed(framing, event) for event in self.events(whole, request))


def error_in_stream(response: Response) -> str | None:
    """The message of an error that came as an event, inside the 200."""
    framing = response.framing
    for event in response.pieces() if framing else ():
        if framing and (b"error" in event or b"Exception" in event):
            data = parse_json(framing.payload(event))
            error = at(data, "error") or next(filter(None, (at(data, key, "error") for key in _HOLD_ERRORS)), None)
            if error or framing.name(event).endswith(("error", "Exception")):
                return str(at(error, "message") or error or at(data, "message"))
    return None


def framed(framing: streams.Framing, event: Event) -> bytes:
    name, data = event
    return framing.build(data.encode() if isinstance(data, str) else to_json(data), name)
