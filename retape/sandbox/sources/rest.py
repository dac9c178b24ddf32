"""The REST API of a run's `state`."""

from urllib.parse import quote, unquote, urlencode

from retape.base.json_values import compact, digest, parse_json
from retape.cassettes.scrubbing import credentials
from retape.protocols.addresses import PLACEHOLDER
from retape.protocols.exchange import Request, Response
from retape.protocols.failures import Failure, json_response, plain_error
from retape.protocols.wire import bodies
from retape.sandbox.call import Call, Served
from retape.sandbox.sources.source import Source
from retape.sandbox.sources.state import Record, Records, State

_PAGING = ("limit", "offset", "page", "per_page")
_PER_PAGE = 20


class _RejectedError(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.failure = Failure(status, message)


class RestApi(Source):
    def __init__(self, state: State) -> None:
        self._state = state
        self._done: dict[tuple[str, str], tuple[str, Response]] = {}  # by upstream and idempotency key

    def answer(self, call: Call) -> Served | None:
        """Answer a request for a collection, or for one of its records."""
        if call.background:
            return None
        request = call.sent
        collections, path = self._state.collections.get(request.upstream, {}), request.path.rstrip("/")
        parent, _, last = path.rpartition("/")
        name, id = (unquote(path), None) if unquote(path) in collections else (unquote(parent), unquote(last))
        if name not in collections:
            return None
        try:
            return Served("mocked", self._once(request, collections[name], id))
        except _RejectedError as rejected:
            return Served("mocked", plain_error(rejected.failure))

    def _once(self, request: Request, records: Records, id: str | None) -> Response:
        key = request.header("idempotency-key")
        if not key or request.method in ("GET", "HEAD"):
            return _perform(request, records, id)
        asked = digest([request.method, request.target, request.json or request.body])
        if (request.upstream, key) not in self._done:
            self._done[request.upstream, key] = asked, _perform(request, records, id)
        first, response = self._done[request.upstream, key]
        if first != asked:
            raise _RejectedError(422, "This Idempotency-Key was used for a different request.")
        return response


def _perform(request: Request, records: Records, id: str | None) -> Response:
    method = "GET" if request.method == "HEAD" else request.method
    if method not in (allowed := ("GET", "POST") if id is None else ("GET", "PUT", "PATCH", "DELETE")):
        raise _RejectedError(405, f"Use {', '.join(allowed)}.")
    if id is None:
        return _list(request, records) if method == "GET" else _create(request, records)
    if (record := records.get(id)) is None:
        raise _RejectedError(404, f"There is no record with the id {id}.")
    if method == "DELETE":
        records.delete(id)
        return Response(status=204)
    if method != "GET":
        identity = {"id": record["id"]}
        record = records.put((record if method == "PATCH" else identity) | _given(request) | identity)
    return json_response(200, record)


def _given(request: Request) -> Record:
    given = parse_json(request.body, as_written=True)
    if given is None and request.media_type == bodies.FORM and request.body[:1] not in b"{[":
        form = bodies.parse_form(request.body.decode(errors="replace"))
        given = {name: values if values[1:] else values[0] or "" for name, values in form.items()}
    if not isinstance(given, dict):
        raise _RejectedError(400, "The body must be a JSON object.")
    return given


def _create(request: Request, records: Records) -> Response:
    given = _given(request)
    if (id := given.get("id")) is not None:
        if type(id) not in (int, str) or id == "":
            raise _RejectedError(400, "An id must be an integer or a string.")
        if records.get(id):
            raise _RejectedError(409, f"There is already a record with the id {id}.")
    record = records.put(given)
    return json_response(201, record, (("Location", f"{_url(request)}/{quote(str(record['id']), safe='')}"),))


def _list(request: Request, records: Records) -> Response:
    query = bodies.parse_form(request.query)
    filters = {
        name: values
        for name, values in query.items()
        if name not in _PAGING and credentials.field_name(name) is not credentials.Name.CREDENTIAL
    }
    chosen = [record for record in records if all(_has(record.get(name), v) for name, v in filters.items())]
    paging = {name: _whole_number(name, query[name][-1] or "") for name in _PAGING if name in query}
    size = paging.get("limit", paging.get("per_page", _PER_PAGE if "page" in paging else len(chosen)))
    start = paging.get("offset", (paging.get("page", 1) - 1) * size)
    headers = [("X-Total-Count", str(len(chosen)))]
    if size and start + size < len(chosen):
        following = urlencode({**filters, "limit": size, "offset": start + size}, doseq=True)
        headers.append(("Link", f'<{_url(request)}?{following}>; rel="next"'))
    return json_response(200, chosen[start : start + size], tuple(headers))


def _has(value: object, wanted: list[str | None]) -> bool:
    items = value if isinstance(value, list) else [value]
    return any((item if isinstance(item, str) else compact(item)) in wanted for item in items)


def _whole_number(name: str, text: str) -> int:
    least = 1 if name == "page" else 0
    if not (text.isascii() and text.isdigit() and len(text) < 10 and int(text) >= least):
        raise _RejectedError(400, f"`{name}` must be a whole number from {least} up.")
    return int(text)


def _url(request: Request) -> str:
    return f"{PLACEHOLDER}/{request.upstream}{request.path.rstrip('/')}"
