"""A cassette's tool calls, in the order in which they were made."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from retape.cassettes.order import reads
from retape.cassettes.order.episodes import TRACED
from retape.cassettes.scrubbing import callers
from retape.cassettes.storage.store import Recording
from retape.config import Config
from retape.protocols import mcp
from retape.protocols.exchange import Exchange, Request, Response
from retape.protocols.protocol import Protocol
from retape.protocols.recognition import recognise
from retape.worlds import forms
from retape.worlds.forms import Reply
from retape.worlds.questions import Question, question_of

PROBE_AGENT = "retape-probe"  # the User-Agent of `retape world probe`


@dataclass(slots=True, eq=False)
class Seen:
    """One recorded call."""

    where: str  # the cassette, and the exchange's number in `retape show`
    at: float
    question: Question
    reply: Reply
    failed: bool  # the service refused it
    lost: bool  # there is no telling what the service did
    route: str = ""
    inputs: dict[str, Any] = field(default_factory=dict)
    by_probe: bool = False
    is_login: bool = False
    traced: Exchange | None = None  # itself, if it came from production

    def __str__(self) -> str:
        return self.where


Episode = list[Seen]


def is_for_a_world(protocol: Protocol) -> bool:
    if isinstance(protocol, mcp.Mcp):  # its notifications get the usual answer
        return bool(protocol.method) and "id" in protocol.first and len(protocol.messages) == 1
    return protocol.kind == "tool" and not protocol.background


def is_by_probe(request: Request) -> bool:
    return request.header("user-agent") == PROBE_AGENT


def asked(request: Request, protocol: Protocol, config: Config, hinted: frozenset[str] = frozenset()) -> Question:
    """The question, which knows whether the config or its server says that it changes nothing."""
    question, upstream = question_of(request, protocol), config.upstreams.get(request.upstream)
    patterns = getattr(upstream, "reads", ())
    harmless = question.reads or question.procedure in hinted or callers.is_login(request)
    if harmless or any(reads.fits(each, request.method, request.path, question.procedure) for each in patterns):
        return question._replace(reads=True)
    return question


class Reader:
    """Turns recordings into episodes. Most calls come up again and again, and each distinct one is parsed only once."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._protocol = cache(recognise)
        self._read: dict[object, Seen] = {}

    def episodes(self, name: str, recording: Recording) -> dict[str, list[Episode]]:
        """By upstream. If several runs made the cassette, each is an episode, with the writes that it followed."""
        calls: dict[str, list[tuple[Exchange, Protocol, int]]] = defaultdict(list)
        for number, exchange in enumerate(recording.exchanges, 1):
            if is_for_a_world(protocol := self._protocol(exchange.request)):
                calls[exchange.request.upstream].append((exchange, protocol, number))
        found = {}
        for upstream, each in calls.items():
            hinted = frozenset(
                tool for exchange, protocol, _ in each for tool in protocol.read_only_tools(exchange.response)
            )
            seen = {
                exchange.at: self._seen(f"{name} #{number}", exchange, protocol, hinted)
                for exchange, protocol, number in each
            }
            runs: dict[str, set[int]] = defaultdict(set)
            for exchange, _, _ in each:
                runs[exchange.run] |= {exchange.at, *exchange.after}
            found[upstream] = [[seen[at] for at in sorted(times) if at in seen] for times in runs.values()]
        return found

    def _seen(self, where: str, exchange: Exchange, protocol: Protocol, hinted: frozenset[str]) -> Seen:
        request, response = exchange.request, exchange.response
        content = request, hinted, response.status, response.headers, response.body, response.broken, response.open
        if (first := self._read.get(content)) is None:
            first = self._read[content] = _parsed(request, response, protocol, self._config, hinted)
        return Seen(
            where,
            exchange.at / 1e6,
            first.question,
            first.reply,
            first.failed,
            first.lost,
            by_probe=first.by_probe,
            is_login=first.is_login,
            traced=exchange if exchange.run.startswith(TRACED) else None,
        )


def _parsed(request: Request, response: Response, protocol: Protocol, config: Config, hinted: frozenset[str]) -> Seen:
    """The call, at no particular place or time."""
    reply = forms.reply_of(request, response, protocol)
    lost = protocol.failed(response) or response.open or not 200 <= response.status < 600 or response.status == 401
    question = asked(request, protocol, config, hinted)
    if lost and response.status in (401, 408, 429, 503):  # it was turned away, so it changed nothing
        question = question._replace(reads=True)
    failed, is_login = forms.is_error(reply), callers.is_login(request)
    return Seen("", 0, question, reply, failed, lost, is_login=is_login, by_probe=is_by_probe(request))
