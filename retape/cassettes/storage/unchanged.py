"""Recording again changes the file only where the answers changed."""

import re
from collections import defaultdict

from retape.cassettes.order import episodes
from retape.cassettes.scrubbing import tokens
from retape.protocols.exchange import Exchange, Response
from retape.protocols.recognition import recognise

# Response headers that differ each time, and that say nothing about the answer.
_PASSING = re.compile(
    r"date|age|expires|via|nel|report-to|reporting-endpoints|alt-svc|server-timing|traceparent|tracestate|baggage"
    r"|cf-.*|x-(cache|served-by|timer|runtime|varnish|amz-cf|amz-id|amzn-trace|envoy|vercel|azure-ref|ms-region).*"
    r"|.*(req(uest)?|trace|span|correlation|transaction|activity|invocation)[-_]?id.*"
    r"|.*(rate-?limit|processing|response-time|process-time|elapsed|duration|latency).*"
)
_PER_SESSION = ("set-cookie", "mcp-session-id")

Pairs = list[tuple[Exchange, Exchange]]


def kept_where_same(earlier: list[Exchange], fresh: list[Exchange]) -> list[Exchange]:
    """`fresh`, with the earlier exchange in place of each that says the same."""
    if not earlier:
        return fresh
    before, now = _by_request(earlier), _by_request(fresh)
    same: list[Pairs] = []
    for request, repeats in now.items():
        pairs = list(zip(before.get(request, ()), repeats, strict=False))
        if len(before.get(request, ())) == len(repeats) and all(_same_answer(*pair) for pair in pairs):
            same.append(pairs)
    old_of = {new.at: old for pairs in same for old, new in pairs}
    groups = list(episodes.related(fresh))
    if len(old_of) == len(earlier) == len(fresh) and all(_same_order(group, old_of) for group in groups):
        return earlier
    # Old and new exchanges will stand side by side. So they must agree on ids, tokens and sessions too.
    old_of = {new.at: old for pairs in same if all(_identical(*pair) for pair in pairs) for old, new in pairs}
    for group in groups:
        if not all(each.at in old_of for each in group) or not _same_order(group, old_of):
            for each in group:
                old_of.pop(each.at, None)
    return [old_of.get(each.at, each) for each in fresh]


def _by_request(exchanges: list[Exchange]) -> dict[str, list[Exchange]]:
    repeats = defaultdict(list)
    for exchange in sorted(exchanges, key=lambda each: each.at):
        repeats[exchange.id].append(exchange)
    return repeats


def _same_answer(old: Exchange, new: Exchange) -> bool:
    answer = recognise(new.request).readdressed(old.response, lambda: old.request)
    notes = (old.abandoned, old.under, old.asker or new.asker) == (new.abandoned, new.under, new.asker)
    return notes and bool(old.clock) == bool(new.clock) and _said(answer) == _said(new.response)


def _said(response: Response) -> object:
    headers = [(name.lower(), value) for name, value in response.headers if not _PASSING.fullmatch(name.lower())]
    lasting = sorted((name, "" if name in _PER_SESSION else value) for name, value in headers)
    return response.status, response.body, response.broken, response.open, lasting


def _identical(old: Exchange, new: Exchange) -> bool:
    def particulars(exchange: Exchange) -> object:
        request, response = exchange.request, exchange.response
        content = request.body if request.json is None else request.json
        sessions = [message.header(name) for message in (request, response) for name in _PER_SESSION]
        return request.target, content, tokens.presented(request), sessions

    return not new.clock and particulars(old) == particulars(new)  # what two runs drew cannot be mixed


def _same_order(group: list[Exchange], old_of: dict[int, Exchange]) -> bool:
    """Whether the earlier exchanges are of one run, and had these calls in the same order wherever that matters."""
    olds = [old_of[each.at] for each in group]
    if len({(each.run, bool(each.after)) for each in olds}) > 1 or len({each.run for each in group}) > 1:
        return False
    seen: dict[str, int] = {}  # when the latest call so far that saw each mark arrived, in the earlier recording
    changed: dict[str, int] = {}
    under_way: list[tuple[Exchange, frozenset[str], frozenset[str]]] = []
    for new in sorted(group, key=lambda each: each.at):
        ended = [each for each in under_way if episodes.end_of(each[0].at, each[0].response) < new.at]
        for other, sees, changes in ended:
            for marks, latest in ((sees, seen), (changes, changed)):
                latest.update({mark: max(latest.get(mark, 0), old_of[other.at].at) for mark in marks})
        under_way = [each for each in under_way if each not in ended]
        if found := episodes.footprint_of(new):
            old, changes = old_of[new.at], found.changes if found.writes else frozenset()
            before = [*(changed.get(mark, 0) for mark in found.sees), *(seen.get(mark, 0) for mark in changes)]
            if max(before, default=0) > episodes.end_of(old.at, old.response):
                return False
            under_way.append((new, found.sees, changes))
    return True
