"""The `Protocol` seam: what one kind of traffic means. The defaults here are those of plain HTTP."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Self

from msgspec import Struct

from retape.protocols.dialects.answers import Answer
from retape.protocols.dialects.dialect import Dialect
from retape.protocols.endings import ended_badly
from retape.protocols.exchange import Request, Response
from retape.protocols.failures import TOOL_UNAVAILABLE, Failure, plain_error

Kind = Literal["llm", "tool"]
ResultEdit = Callable[[Response], Response | None]


class Operation(Struct):
    """What a request asks for, in a protocol that names that in the body."""

    method: str | None = None
    arguments: Any = None  # of a tool call
    result: Any = None  # of a tool call


class Procedure(NamedTuple):
    """A call that names what to do, as opposed to the resource to do it to."""

    name: str
    arguments: Any
    reads: bool = False  # the protocol promises that it changes nothing


class Protocol:
    """How to read one request, and how to answer it. Each instance belongs to the request that it recognised."""

    kind: Kind = "tool"
    dialect: Dialect | None = None
    model_call = False  # asking again changes nothing but the bill
    conversation = False  # it asks a model for the next turn
    ignored_fields: frozenset[str] = frozenset()  # at the top of its JSON: some that `equivalent` always drops

    names_calls = False  # it says by itself which tool is called, so no model's output is looked for in it
    has_error_format = False  # its clients expect errors in the form that `error` gives
    may_issue_tokens = True  # an answer may hand out a token that the agent takes elsewhere
    leaving_cancels = False  # a client cancels a call by closing the connection
    cannot_resend = ""  # why a recorded request cannot be sent again by itself

    @classmethod
    def recognise(cls, request: Request) -> Self | None:
        return cls()

    # The request

    @property
    def tool(self) -> str | None:
        """The name of the tool that is called, if the protocol names tools."""
        return None

    @property
    def background(self) -> bool:
        """Whether this is the protocol's own business, as opposed to something that the agent asked for."""
        return False

    @property
    def opens_session(self) -> bool:
        """Whether a real server must see this request before it accepts those that follow."""
        return False

    @property
    def mockable(self) -> bool:
        return True

    def describe(self, request: Request) -> str:
        return str(request)

    def equivalent(self, body: Any) -> Any:
        """The request's JSON `body`, in the one form shared by all requests that must get the same answer."""
        return body

    @property
    def first_equivalent(self) -> Callable[[Any], Any] | None:
        """What stood for `equivalent` in the first release, if that was something else."""
        return None

    def repeatable(self, request: Request) -> bool:
        """Whether a request that has used up its recordings may have the last of them again."""
        return request.method in ("GET", "HEAD")

    def procedure(self, request: Request) -> Procedure | None:
        """What the request calls, if the protocol says so."""
        return None

    def session(self, request: Request) -> str:
        """The conversation with the server that the request belongs to, if the protocol has any."""
        return ""

    # Making a response

    def error(self, failure: Failure) -> Response:
        return plain_error(failure)

    def tool_result(self, value: Any, *, is_error: bool = False) -> Response | None:
        """The response in which the `tool` returns `value`. None if no tool is called."""
        return None

    def unavailable(self) -> Response:
        """An everyday error that says nothing of the data. A 404 would claim that something does not exist."""
        return self.tool_result(TOOL_UNAVAILABLE, is_error=True) or self.error(Failure(503))

    def usual_answer(self) -> Response | None:
        """What any server may say to this request, for when there is no recording."""
        return None

    def readdressed(self, response: Response, earlier: Callable[[], Request]) -> Response:
        """The response to an `earlier`, equivalent request, changed so that it answers this one."""
        return response

    def with_result_edited(self, response: Response, edit: ResultEdit) -> Response | None:
        """Apply `edit` to what the tool returned, and leave the protocol around it valid. None if it does not apply."""
        return edit(response)

    # Reading a response

    def is_last(self, name: str, payload: bytes) -> bool:
        """Whether clients take this stream event for the end of the answer."""
        return payload == b"[DONE]"

    def answer(self, response: Response) -> Answer | None:
        """What the model said, if this is a model call."""
        return None

    def result(self, response: Response) -> Any:
        """What the response returns, without the protocol around it."""
        return response.json

    def failed(self, response: Response) -> bool:
        """Whether the answer is a failure that asking again may not meet."""
        return response.transient or response.broken or ended_badly(response, model_call=self.model_call)

    def read_only_tools(self, response: Response) -> list[str]:
        """The tools that, according to the response, change nothing."""
        return []

    def operation(self, response: Response) -> Operation | None:
        return None
