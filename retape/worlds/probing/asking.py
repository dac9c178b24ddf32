"""Sends one upstream the calls of trials, within the budget, and keeps what it answers."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime

from retape.base.json_values import digest
from retape.cassettes.scrubbing import placeholders
from retape.errors import RetapeError
from retape.protocols import mcp
from retape.protocols.exchange import Exchange, Request, Response, without
from retape.protocols.recognition import recognise
from retape.worlds import forms
from retape.worlds.episodes import Seen
from retape.worlds.probing.knowledge import Knowledge
from retape.worlds.probing.permission import Permission
from retape.worlds.probing.requests import Example, parts_of, request_for
from retape.worlds.probing.trials import Inputs, NoAnswerError
from retape.worlds.questions import Question, split_name

Send = Callable[[Request], tuple[Request, Response]]  # gives the request as it was sent, with its credentials
_ATTEMPTS, _MOST_FAILURES, _MOST_REFUSALS, _LONGEST_WAIT = 4, 5, 8, 300
_NO_ANSWER = Response(status=504)


class BudgetSpentError(Exception): ...


class StagingError(RetapeError):
    """There is no use in asking this upstream more."""


class UnreachableError(Exception):
    def __init__(self, reason: str, *, may_have_arrived: bool) -> None:
        super().__init__(reason)
        self.may_have_arrived = may_have_arrived


@dataclass
class Log:
    """What one probe has sent, to all its upstreams."""

    limit: int
    before_writing: Callable[[], None]
    sent: int = 0
    written: set[int] = field(default_factory=set)  # when each write was sent
    reserve: int = 0  # requests that only a delete may use, so that a trial can clean up
    exchanges: list[Exchange] = field(default_factory=list)  # not scrubbed
    _latest: int = 0

    def add(self, request: Request, response: Response) -> Exchange:
        self._latest = max(time.time_ns() // 1000, self._latest + 2)
        self.exchanges.append(Exchange(id="", at=self._latest, request=request, response=response))
        return self.exchanges[-1]

    def withdraw(self, exchanges: Iterable[Exchange]) -> None:
        """Nothing is to be learned from these. A write among them stays, as one of which there is no telling."""
        gone = {each.at for each in exchanges}
        self.exchanges[:] = [
            each.but(response=_NO_ANSWER) if each.at in gone else each
            for each in self.exchanges
            if each.at in self.written or each.at not in gone
        ]


class Asker:
    def __init__(
        self,
        upstream: str,
        permission: Permission,
        handshake: list[Request],
        send: Send,
        log: Log,
        say: Callable[[str], None],
    ) -> None:
        """`handshake` opens an MCP session."""
        self.upstream, self.permission, self._handshake = upstream, permission, handshake
        self._send, self._log, self._say = send, log, say
        self._session: tuple[tuple[str, str], ...] = ()
        self._answers: dict[str, Seen] = {}  # since the last write
        self._failures, self._not_before = 0, 0.0
        self._refusals: list[Exchange] = []  # since the last answer that showed staging to be serving this caller
        self.problem = ""

    def request(self, name: str, inputs: Inputs, known: Knowledge) -> Request | None:
        example = _example(name, known)
        return example and request_for(name, inputs, example)

    def ask(self, known: Knowledge, name: str, inputs: Inputs) -> Seen:
        """Every call passes here, so none is sent that the permission does not cover."""
        request, route = self.request(name, inputs, known), known.service.routes.get(name)
        if not request or self.permission.objection(name, request, known) or placeholders.ANY.search(repr(inputs)):
            raise NoAnswerError
        if earlier := self._answers.get(key := digest([name, inputs])):
            return earlier
        writes = bool(route and route.writes)
        if self._log.sent + (0 if route and route.does == "delete" else self._log.reserve) >= self._log.limit:
            raise BudgetSpentError
        if isinstance(protocol := recognise(request), mcp.Mcp):
            self._open_session()
        if len(self._refusals) >= _MOST_REFUSALS:
            self.confirm_refusals(known)
        exchange = self._write(request) if writes else self._read(request)
        reply = forms.reply_of(request, exchange.response, protocol)
        self._refusals = [*self._refusals, exchange] if _is_refusal(exchange, known) else []
        if _teaches_nothing(exchange, known):
            self._log.withdraw([exchange])
            raise NoAnswerError
        question = Question(*split_name(name), parts_of(inputs), not writes)
        seen = Seen("", time.time(), question, reply, forms.is_error(reply), False, name, dict(inputs))
        if not writes:
            self._answers[key] = seen
        return seen

    def confirm_refusals(self, known: Knowledge) -> None:
        """Errors in a row are the service's own only if it still answers a recorded read. Otherwise none is kept."""
        refusals, self._refusals = self._refusals, []
        plainest = sorted(known.at_start.values(), key=lambda seen: "{" in seen.route)
        requests = ((seen, self.request(seen.route, seen.inputs, known)) for seen in plainest if refusals)
        for seen, request in requests:
            if not request or self.permission.objection(seen.route, request, known):
                continue
            is_confirmed = False
            try:
                today = Exchange(id="", at=0, request=request, response=self._exchange(request)[1])
                if not (is_confirmed := not _is_refusal(today, known)):
                    raise self.stopped(
                        f"it answers {seen.route} with {_described(today.response)}, unlike in {seen}. "
                        "Its last errors were not kept. Check its URL and credentials"
                    )
            finally:
                self._log.withdraw(() if is_confirmed else refusals)
            return

    def _open_session(self) -> None:
        while self._handshake:
            _, response = self._exchange(self._handshake[0])
            self._handshake = self._handshake[1:]
            if session := response.header("mcp-session-id"):
                self._session = (("Mcp-Session-Id", session),)

    def _read(self, request: Request) -> Exchange:
        return self._log.add(*self._exchange(request))

    def _write(self, request: Request) -> Exchange:
        """Until its answer has come, the log says that there is no telling what the write did."""
        log = self._log
        self._answers.clear()
        log.written.add(log.add(request, _NO_ANSWER).at)
        if len(log.written) == 1:
            log.before_writing()
        sent, response = self._exchange(request)
        log.exchanges[-1] = log.exchanges[-1].but(request=sent, response=response)
        return log.exchanges[-1]

    def _exchange(self, request: Request) -> tuple[Request, Response]:
        request = request.but(headers=(*without(request.headers, {"mcp-session-id"}), *self._session))
        for attempt in range(_ATTEMPTS):
            self._wait()
            self._log.sent += 1
            try:
                sent, response = self._send(request)
            except UnreachableError as error:
                if not error.may_have_arrived:
                    raise self.stopped(
                        f"it cannot be reached: {error}. Name its URL with -u {self.upstream}=URL"
                    ) from error
                sent, response = request, _NO_ANSWER
            wait = _asked_wait(response)
            is_throttled = response.status == 429 or (wait is not None and response.status in (403, 503))
            self._not_before = time.monotonic() + (2**attempt * is_throttled if wait is None else wait)
            if not is_throttled or self._log.sent >= self._log.limit:
                break
        if response.status == 401:
            raise self.stopped(f"it refused the credentials of {request.method} {request.path} with 401")
        if is_throttled:
            response = response.but(status=429)
        self._failures = self._failures + 1 if response.transient else 0
        if self._failures >= _MOST_FAILURES:
            last = "no answer" if response is _NO_ANSWER else response.status
            raise self.stopped(f"{_MOST_FAILURES} calls in a row failed, the last with {last}")
        return sent, response

    def _wait(self) -> None:
        if self.problem:
            raise StagingError(self.problem)
        if self._log.sent >= self._log.limit:
            raise BudgetSpentError
        seconds = self._not_before - time.monotonic()
        if seconds > _LONGEST_WAIT:
            raise self.stopped(f"it asks for a wait of {seconds:.0f} s. Probe again after that")
        if seconds > 2:
            self._say(f"waiting {seconds:.0f} s, as {self.upstream} asks")
        time.sleep(max(0, seconds))

    def stopped(self, reason: str) -> StagingError:
        self.problem = f"stopped probing {self.upstream}: {reason}."
        return StagingError(self.problem)


def _example(name: str, known: Knowledge) -> Example | None:
    """A route that only OpenAPI names takes its headers from another."""
    own = known.examples[name]
    if not own and name.startswith("GET "):
        own = [each for route in list(known.examples.values()) for each in route if each.seen.question.method]
    return min(
        own,
        key=lambda each: (each.seen.failed, each.request.method != "GET", len(each.seen.question.parts["header"])),
        default=None,
    )


def _teaches_nothing(exchange: Exchange, known: Knowledge) -> bool:
    """A redirect is never followed. It may lead to another host, or to a page for signing in."""
    response = exchange.response
    is_page = _is_page(response) and not known.answers_in_html
    return is_page or response.transient or response.status // 100 == 3 or recognise(exchange.request).failed(response)


def _is_page(response: Response) -> bool:
    return response.status < 300 and response.media_type == "text/html"


def _is_refusal(exchange: Exchange, known: Knowledge) -> bool:
    reply = forms.reply_of(exchange.request, exchange.response, recognise(exchange.request))
    return _teaches_nothing(exchange, known) or forms.is_error(reply)


def _described(response: Response) -> str:
    if response.status // 100 == 3:
        return f"a redirect ({response.status})"
    return "a web page" if _is_page(response) else f"an error ({response.status})"


def _asked_wait(response: Response) -> float | None:
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(response.header("retry-after")).timestamp() - time.time())
    return response.asked_wait
