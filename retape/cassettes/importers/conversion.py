"""From what another tool captured to the exchange that retape would have recorded."""

import string
from collections.abc import Callable
from urllib.parse import quote, urlsplit

from retape.base.json_values import parse_json
from retape.cassettes.importers import media_types
from retape.cassettes.importers.captured import TOKEN, Captured, has_body
from retape.config import check_upstream
from retape.protocols.addresses import Route, Upstreams
from retape.protocols.exchange import CONNECTION_HEADERS, Exchange, Message, Request, Response, without
from retape.protocols.wire import bodies, codings

_MAGIC = {"gzip": b"\x1f\x8b\x08", "zstd": b"\x28\xb5\x2f\xfd"}


def route(captured: Captured, upstreams: Upstreams) -> Route:
    """Raises ValueError with the reason if retape could never be asked for this URL."""
    try:
        parts = urlsplit(captured.url.strip())
        check_upstream("origin", f"{parts.scheme}://{parts.netloc}")
        parts.netloc.encode()  # JSON can hold half a character; a cassette cannot
    except ValueError as error:
        raise ValueError("its URL is not an http or https one") from error
    return upstreams.by_url(parts._replace(path=_on_the_wire(parts.path)).geturl())


def exchange(captured: Captured, route: Route, upstreams: Upstreams, at: int) -> tuple[Exchange, str]:
    """The exchange, not yet scrubbed or identified, and why it cannot be replayed, if it cannot."""
    method, notes = captured.method.upper(), captured.notes
    flaw = _unanswerable(method, captured.status) or captured.flaw
    question, answer = captured.request, captured.response
    if not has_body(method, captured.status):
        answer = answer.but(body=b"")
    try:
        question = _plain(question, media_types.of_request)
        answer = _plain(answer, media_types.of_response)
    except (ValueError, codings.TooLargeError) as error:
        flaw = flaw or str(error)
    length = captured.response.header("content-length")
    if method == "HEAD" and length.isascii() and length.isdecimal():
        answer = answer.but(headers=(*answer.headers, ("Content-Length", length)))
    request = Request(
        upstream=route.upstream,
        method=method,
        path=route.path,
        query=_on_the_wire(urlsplit(captured.url.strip()).query),
        headers=question.headers,
        body=question.body,
    )
    try:
        request.check_depth()
    except codings.TooLargeError as error:
        flaw = flaw or str(error)
    response = Response(
        status=captured.status,
        headers=upstreams.linked(answer.headers, route.url),
        body=answer.body,
        wait=captured.wait,
        gaps=notes.gaps,
        sizes=notes.sizes,
        broken=notes.broken,
    )
    return Exchange(
        id="",
        at=at,
        request=request,
        response=response,
        abandoned=notes.abandoned,
        credentials=notes.credentials,
        run=notes.run,
        after=notes.after,
        zone=notes.zone,
        folders=notes.folders,
    ), flaw


def _unanswerable(method: str, status: int) -> str:
    if not TOKEN.fullmatch(method):
        return "its method is not an HTTP one"
    if status <= 0:
        return "the request got no response"
    if method == "CONNECT" or status == 101:
        return "it opens a tunnel or WebSocket, which a cassette cannot hold"
    return "" if 200 <= status <= 999 else f"{status} is not the status of a final response"


def _on_the_wire(text: str) -> str:
    """Some tools store a URL as it was typed, with spaces and accents."""
    return quote(text, safe=string.punctuation, errors="surrogatepass")


def _plain(message: Message, infer: Callable[[bytes], str | None]) -> Message:
    """The message decompressed, with only those headers that are true of it."""
    body = _decompressed(message)
    headers = without(message.headers, CONNECTION_HEADERS | {"content-encoding"})
    if "/" not in message.media_type:  # missing, or replaced by a word such as REDACTED
        headers = without(headers, {"content-type"})
        if inferred := infer(body):
            headers += (("Content-Type", inferred),)
    return Message(headers=headers, body=body)


def _decompressed(message: Message) -> bytes:
    """Many tools decompress a body and keep the header that says it is compressed."""
    body, declared = message.body, message.header("content-encoding")
    if not declared or declared.lower() == "identity" or parse_json(body) is not None:
        return body
    evident = next((coding for coding, magic in _MAGIC.items() if body.startswith(magic)), None)
    for coding in filter(None, (declared, evident)):  # the header's value may have been redacted
        if (plain := codings.decompress(body, coding)) is not None:
            return plain
    always_text = "json" in message.media_type or message.media_type == "text/event-stream"
    if evident or (always_text and bodies.as_text(body) is None):
        raise ValueError("a compressed body is damaged or cut short")
    return body
