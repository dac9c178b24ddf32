"""The Model Context Protocol, as Streamable HTTP carries it. stdio is translated to that at its door."""

import re
from collections.abc import Callable, Iterator
from typing import Any, Self

from retape.base.json_values import Json, at, compact, dropping, parse_json, to_json
from retape.protocols.exchange import Request, Response, retry_after
from retape.protocols.failures import Failure, json_response
from retape.protocols.protocol import Operation, Procedure, Protocol, ResultEdit

_PREFIX = "io.modelcontextprotocol/"
SUBSCRIPTION = f"{_PREFIX}subscriptionId"
_METHOD = re.compile(
    r"initialize|ping|(tools|resources|prompts|notifications|server|completion|logging|subscriptions|tasks)/.+"
)
_CALLS = ("tools/call", "resources/read", "prompts/get")
_PER_CONNECTION = ("progressToken", f"{_PREFIX}clientInfo", "traceparent", "tracestate", "baggage")
_METHOD_NOT_FOUND, _INTERNAL_ERROR = -32601, -32603
_OUR_ERRORS = 40000  # plus the status: JSON-RPC keeps -32768 to -32000 for itself


class Mcp(Protocol):
    """What one HTTP request says: a message, a batch of them, or none for the GET stream and DELETE."""

    names_calls = True
    has_error_format = True
    may_issue_tokens = False
    leaving_cancels = True
    cannot_resend = "MCP needs a session"

    def __init__(self, messages: list[Json]) -> None:
        self.messages = messages

    @classmethod
    def recognise(cls, request: Request) -> Self | None:
        in_session = request.header("mcp-protocol-version") or request.header("mcp-session-id")
        if request.method != "POST":
            return cls([]) if in_session and request.method in ("GET", "DELETE") else None
        messages = request.json if isinstance(request.json, list) else [request.json]
        if not messages or not all(at(message, "jsonrpc") == "2.0" for message in messages):
            return None
        # Keys must not depend on the session header. Only an answer to the server's own request needs it.
        method = messages[0].get("method")
        return cls(messages) if (_METHOD.fullmatch(str(method)) if method else in_session) else None

    @property
    def first(self) -> Json:
        return self.messages[0] if self.messages else {}

    @property
    def method(self) -> str:
        return str(self.first.get("method", ""))

    @property
    def tool(self) -> str | None:
        return str(at(self.first, "params", "name")) if self.method == "tools/call" else None

    @property
    def background(self) -> bool:
        return self.method not in _CALLS

    @property
    def mockable(self) -> bool:
        return self.tool is not None

    @property
    def opens_session(self) -> bool:
        """An answer to the server's own request counts too, because the server would wait for it for ever."""
        return self.method in ("initialize", "notifications/initialized") or not self.method

    def describe(self, request: Request) -> str:
        return f"{request.upstream} {self.method} {self.tool or ''}".strip() if self.method else str(request)

    def equivalent(self, body: Any) -> Any:
        """The messages without what differs from one connection to the next."""
        plain = [_equivalent(message) for message in (body if isinstance(body, list) else [body])]
        return plain[0] if len(plain) == 1 else plain

    def repeatable(self, request: Request) -> bool:
        """How often a client lists, pings or connects is up to the client. Only a tool call may have an effect."""
        return self.background or all(message.get("method") != "tools/call" for message in self.messages)

    def procedure(self, request: Request) -> Procedure:
        calls = [message for message in self.messages if message.get("method") == "tools/call"]
        if not calls:
            return Procedure(self.method, {"uri": at(self.first, "params", "uri")}, reads=True)
        names = ",".join(str(at(call, "params", "name")) for call in calls)
        return Procedure(names, [at(call, "params", "arguments") for call in calls])

    def session(self, request: Request) -> str:
        return request.header("mcp-session-id")

    def error(self, failure: Failure) -> Response:
        message = error_message(self.first.get("id"), failure.message or failure.phrase, _OUR_ERRORS + failure.status)
        return json_response(failure.status, message, retry_after(failure.retry_after))

    def _returning(self, result: Json) -> Response:
        if at(self.first, "params", "_meta", f"{_PREFIX}protocolVersion"):  # 2026-07-28 and later
            result = {**result, "resultType": "complete"}
        return json_response(200, {"jsonrpc": "2.0", "id": self.first.get("id"), "result": result})

    def tool_result(self, value: Any, *, is_error: bool = False) -> Response | None:
        if self.tool is None:
            return None
        content = [{"type": "text", "text": value if isinstance(value, str) else compact(value)}]
        # A client that knows of an output schema insists on structured content.
        structured = {} if is_error else {"structuredContent": value if isinstance(value, dict) else {"result": value}}
        return self._returning({"content": content, **structured, "isError": is_error})

    def unavailable(self) -> Response:
        if self.tool is not None:
            return super().unavailable()
        return json_response(200, error_message(self.first.get("id"), "Internal error", _INTERNAL_ERROR))

    def usual_answer(self) -> Response | None:
        if not self.messages:
            return Response(status=405, headers=(("Allow", "POST"),))
        if all("method" in message and "id" not in message for message in self.messages):
            return Response(status=202)
        if self.method == "server/discover":  # the client then falls back to `initialize`
            return json_response(200, error_message(self.first.get("id"), "Method not found", _METHOD_NOT_FOUND))
        return self._returning({}) if self.method == "ping" else None

    def readdressed(self, response: Response, earlier: Callable[[], Request]) -> Response:
        """Put this request's ids in the response. A client waits for ever if an id is wrong."""
        if (recorded := Mcp.recognise(earlier())) is None:
            return response
        pairs = list(zip(recorded.messages, self.messages, strict=False))
        ids = {compact(old["id"]): new.get("id") for old, new in pairs if "id" in old}
        tokens = {compact(_progress_token(old)): _progress_token(new) for old, new in pairs}

        def change(message: Json) -> Json | None:
            params = message.get("params")
            if is_response(message) and compact(message.get("id")) in ids:
                message = {**message, "id": ids[compact(message.get("id"))]}
            elif message.get("method") == "notifications/progress" and isinstance(params, dict):
                if (token := tokens.get(compact(params.get("progressToken")))) is None:
                    return None  # today nobody asked for progress
                message = {**message, "params": {**params, "progressToken": token}}
            for part in ("params", "result"):
                if (old := at(message, part, "_meta", SUBSCRIPTION)) is not None and compact(old) in ids:
                    meta = {**message[part]["_meta"], SUBSCRIPTION: ids[compact(old)]}
                    message = {**message, part: {**message[part], "_meta": meta}}
            return message

        return edit_messages(response, change)

    def with_result_edited(self, response: Response, edit: ResultEdit) -> Response | None:
        if (changed := _edited_result(result_of(response), edit)) is None:
            return None
        return edit_messages(
            response, lambda message: {**message, "result": changed} if is_response(message) else message
        )

    def is_last(self, name: str, payload: bytes) -> bool:
        return is_response(parse_json(payload))

    def result(self, response: Response) -> Any:
        return result_of(response)

    def failed(self, response: Response) -> bool:
        if super().failed(response):
            return True
        unanswered = response.framing and not response.open and not any(map(is_response, messages_in(response)))
        return bool(unanswered) and not self.background

    def read_only_tools(self, response: Response) -> list[str]:
        tools = at(result_of(response), "tools") if self.method == "tools/list" else None
        listed = tools if isinstance(tools, list) else []
        return [str(at(tool, "name")) for tool in listed if at(tool, "annotations", "readOnlyHint") is True]

    def operation(self, response: Response) -> Operation:
        result = result_of(response) if self.tool else None
        return Operation(self.method or None, at(self.first, "params", "arguments"), result)


def error_message(id: Any, text: str, code: int = _OUR_ERRORS + 502) -> Json:
    return {"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": text}}


def is_response(message: Any) -> bool:
    return isinstance(message, dict) and "method" not in message and ("result" in message or "error" in message)


def _progress_token(message: Json) -> Any:
    return at(message, "params", "_meta", "progressToken")


def _equivalent(message: Json) -> Json:
    if "method" not in message:  # an answer to the server, under the server's own id
        return message
    params = message.get("params")
    if isinstance(params, dict):
        meta = dropping(params["_meta"], _PER_CONNECTION) if isinstance(params.get("_meta"), dict) else {}
        cancelled = ("requestId", "reason") if message["method"] == "notifications/cancelled" else ()
        params = dropping(params, ("_meta", "clientInfo", *cancelled)) | ({"_meta": meta} if meta else {})
    return {"method": message["method"], **({"params": params} if params else {})}


def messages_in(response: Response) -> Iterator[Json]:
    for payload in map(response.framing.payload, response.pieces()) if response.framing else [response.body]:
        parsed = parse_json(payload, as_written=True)
        yield from (m for m in (parsed if isinstance(parsed, list) else [parsed]) if at(m, "jsonrpc") == "2.0")


def result_of(response: Response) -> Any:
    return next((message.get("result") for message in messages_in(response) if is_response(message)), None)


def edit_messages(response: Response, change: Callable[[Json], Json | None]) -> Response:
    """The response with each message changed, or dropped for None. What is not changed keeps its bytes."""

    def edited(payload: bytes) -> bytes | None:
        if (old := parse_json(payload, as_written=True)) is None:
            return payload
        if isinstance(old, list):
            new: Any = [each for message in old if isinstance(message, dict) and (each := change(message))]
        else:
            new = change(old)
        return payload if new == old else None if new is None else to_json(new)

    if not (framing := response.framing):
        body = edited(response.body) or b""
        return response if body is response.body else response.but(body=body, sizes=())
    events = []
    for event in response.pieces():
        payload = framing.payload(event)
        if (new := edited(payload)) is not None:
            others = b"".join(line + b"\n" for line in event.splitlines() if line and not line.startswith(b"data:"))
            events.append(event if new is payload else others + framing.build(new))
    return response.but(body=b"".join(events))


def _edited_result(result: Any, edit: ResultEdit) -> Json | None:
    if not isinstance(at(result, "content"), list) or result.get("isError"):
        return None
    texts = [block["text"] for block in result["content"] if at(block, "type") == "text" and "text" in block]
    structured = result.get("structuredContent")
    # A result says the same thing twice, as text and as structure. The agent may read either, so both must change.
    wraps_text = len(texts) == 1 and structured == {"result": texts[0]}
    as_text = structured is None or wraps_text or (len(texts) == 1 and parse_json(texts[0]) == structured)
    if as_text and not texts:
        return None
    body = str(texts[0]).encode() if as_text else to_json(structured)
    kind = "text/plain" if parse_json(body) is None else "application/json"
    if (edited := edit(Response(status=200, headers=(("Content-Type", kind),), body=body))) is None:
        return None

    text = edited.body.decode()
    others = [block for block in result["content"] if at(block, "type") != "text"]
    said = [text, *texts[1:]] if as_text else [*(each for each in texts if parse_json(each) is None), text]
    before, after = at(structured, "result"), at(parse_json(text, as_written=True), "result")
    if not as_text and isinstance(before, list) and len(before) == len(texts) and isinstance(after, list):
        said = [item if isinstance(item, str) else compact(item) for item in after]  # a block for each item
    changed: Json = {**result, "content": [*({"type": "text", "text": each} for each in said), *others]}
    if structured is not None:
        spoilt = {"result": text} if wraps_text else parse_json(text, as_written=True)
        changed["structuredContent"] = structured if spoilt is None else spoilt
    return changed
