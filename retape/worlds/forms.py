"""A response as a value, whatever carries it, and back.

A form is a few words. The first is `json`, `text`, `bytes` or `empty`, or the envelope: `mcp`, `rpc`.
The others say how JSON is spaced, and how an MCP result repeats its value.
"""

import json
import re
from base64 import b64decode, b64encode
from itertools import product
from typing import Any, NamedTuple

from retape.base.json_values import at, to_json
from retape.protocols import functions, mcp
from retape.protocols.exchange import Request, Response
from retape.protocols.protocol import Protocol
from retape.protocols.wire import bodies

_SPACINGS: dict[str, dict[str, Any]] = {
    "tight": {"separators": (",", ":")},
    "spaced": {},
    "indent2": {"indent": 2},
    "indent4": {"indent": 4},
}
_ACTED_ON = re.compile(
    r"content-type|link|location|content-range|x-retape-python|total-\w+|next-page|x-(has-?more|.*(total|count|page|cursor).*)"
)
_LINK = re.compile(r'\s*<([^>]*)>;\s*rel="(\w+)"\s*(?:,|$)')
WORDS = {
    "json",
    "text",
    "bytes",
    "empty",
    "mcp",
    "rpc",
    "whole",
    "each",
    "structured",
    "wrapped",
    "failed",
    "ok",
    "ascii",
    "complete",
    *_SPACINGS,
}
PYTHON = functions.PYTHON.lower()


class Reply(NamedTuple):
    status: int
    headers: dict[str, Any]  # those that clients act on, by lower-case name. `link` is a mapping from each `rel`.
    body: Any
    form: str


def reply_of(request: Request, response: Response, protocol: Protocol) -> Reply:
    if isinstance(protocol, mcp.Mcp):
        message = next(filter(mcp.is_response, mcp.messages_in(response)), None)
        if message and protocol.tool and (found := _of_tool_result(message.get("result"))):
            return Reply(response.status, {}, *found)
        if message:
            return Reply(response.status, {}, {k: v for k, v in message.items() if k != "id"}, "rpc")
    headers: dict[str, Any] = {n.lower(): v for n, v in response.headers if _ACTED_ON.fullmatch(n.lower())}
    if (links := headers.get("link")) and not _LINK.sub("", links):
        headers["link"] = {rel: url for url, rel in _LINK.findall(links)}
    if (text := bodies.as_text(response.body)) is None:
        return Reply(response.status, headers, b64encode(response.body).decode(), "bytes")
    value, form = _of_text(text, scalars="json" in response.media_type)
    if (
        isinstance(value, dict)
        and "id" in value
        and "method" in request.fields
        and value["id"] == request.fields.get("id")
    ) and ("result" in value or "error" in value):
        return Reply(response.status, headers, {k: v for k, v in value.items() if k != "id"}, "rpc")
    return Reply(response.status, headers, value, form)


def _of_text(text: str, *, scalars: bool = False) -> tuple[Any, str]:
    if not text:
        return None, "empty"
    if scalars or text.lstrip()[:1] in ("{", "["):
        try:
            value = _DECODER.decode(text)
        except (ValueError, RecursionError):
            return text, "text"
        start = text[:400]
        spacing = (
            "indent4"
            if start[1:6] == "\n    "
            else "indent2"
            if start[1:2] == "\n"
            else "spaced"
            if '": ' in start
            else "tight"
        )
        return value, f"json {spacing}" + " ascii" * (text.isascii() and "\\u" in text)
    return text, "text"


def _refuse(name: str) -> None:
    raise ValueError(name)


_DECODER = json.JSONDecoder(parse_constant=_refuse)


def _of_tool_result(result: Any) -> tuple[Any, str] | None:
    blocks = at(result, "content")
    if not isinstance(blocks, list) or not all(isinstance(at(block, "text"), str) for block in blocks):
        return None
    texts, structured = [_of_text(block["text"]) for block in blocks], result.get("structuredContent")
    values = [structured, at(structured, "result"), *(value for value, _ in texts[:1]), [value for value, _ in texts]]
    spacing = next((form[4:] for _, form in texts if form.startswith("json")), "")
    ending = {True: " failed", False: " ok"}.get(result.get("isError"), "") + " complete" * ("resultType" in result)
    wanted = {name: value for name, value in result.items() if name != "_meta"}
    kinds = ("",) if structured is None else (" wrapped", " structured")
    for value, kind, each in product(
        values[::-1] if len(texts) != 1 else values[2:] + values[:2], kinds, ("", " each")
    ):
        form = f"mcp{spacing}{kind}{each}{ending}"
        if (not each or isinstance(value, list)) and _tool_result(value, form.split()) == wanted:
            return value, form
    return None


def _tool_result(value: Any, words: list[str]) -> dict[str, Any]:
    items = value if "each" in words and isinstance(value, list) else [value]
    texts = [item if isinstance(item, str) else _as_json(item, words) for item in items]
    result: dict[str, Any] = {"content": [{"type": "text", "text": text} for text in texts]}
    if "wrapped" in words or "structured" in words:
        result["structuredContent"] = {"result": value} if "wrapped" in words else value
    if "failed" in words or "ok" in words:
        result["isError"] = "failed" in words
    return result | ({"resultType": "complete"} if "complete" in words else {})


def _as_json(value: Any, words: list[str]) -> str:
    spacing = next((_SPACINGS[word] for word in words if word in _SPACINGS), _SPACINGS["tight"])
    return json.dumps(value, ensure_ascii="ascii" in words, **spacing)


def response_of(reply: Reply, request: Request) -> Response:
    """The reply must be plain JSON."""
    status, body, words = reply.status, reply.body, reply.form.split()
    headers = {
        name.title(): ", ".join(f'<{url}>; rel="{rel}"' for rel, url in value.items())
        if isinstance(value, dict)
        else str(value)
        for name, value in reply.headers.items()
        if value not in (None, {})
    }
    if words[0] in ("mcp", "rpc"):
        newer = at(request.fields, "params", "_meta", "io.modelcontextprotocol/protocolVersion")
        words = [word for word in words if word != "complete"] + ["complete"] * bool(newer)
        message = {"jsonrpc": "2.0", "result": _tool_result(body, words)} if words[0] == "mcp" else body
        data = to_json({**message, "id": request.fields.get("id")})
        headers.setdefault("Content-Type", "application/json")
    elif words[0] == "json":
        data = _as_json(body, words).encode(errors="backslashreplace")
        headers.setdefault("Content-Type", "application/json")
    else:
        data = b64decode(body) if words[0] == "bytes" else b"" if body is None else str(body).encode(errors="replace")
    return Response(
        status=status, headers=tuple((n, re.sub(r"[\x00-\x1f\x7f]", " ", v)) for n, v in headers.items()), body=data
    )


def is_error(reply: Reply) -> bool:
    """An error may come with the status 200."""
    body = reply.body
    if reply.status >= 400 or " failed" in reply.form:
        return True
    if isinstance(body, str):
        return bool(re.match(r"\s*(error|failed|invalid)\b", body, re.IGNORECASE))
    if not isinstance(body, dict):
        return False
    if (
        isinstance(inner := body.get("result"), dict | str)
        and is_error(reply._replace(body=inner))
        and "id" not in inner
    ):
        return True
    refused = body.get("ok") is False or body.get("success") is False
    says_so = body.get("error") or body.get("errors") or body.get("errcode") or body.get("status") in ("error", "fail")
    return (
        refused or (list(body) == ["detail"] and isinstance(body["detail"], str)) or bool(says_so and "id" not in body)
    )
