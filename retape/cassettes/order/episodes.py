"""Which exchanges one run made, and what a cassette must note for that to be known.

A cassette that one run recorded without a pause needs no notes: the times of its exchanges say it all. Where there are
no notes, a pause is taken for the start of another run, whose state may or may not follow from the writes before it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from retape.cassettes.order.footprints import SAFE_METHODS, Footprint, footprint
from retape.cassettes.scrubbing import callers
from retape.protocols.exchange import Exchange, Response
from retape.protocols.recognition import recognise

IMPORTED = "import-"  # begins the `run` of an exchange that came from another tool's file
TRACED = f"{IMPORTED}trace-"  # and of one from a conversation in production, which had no fresh start
_LONGEST_PAUSE = 250_000  # microseconds. retape takes longer than this to start again.


class Span(NamedTuple):
    at: int
    end: int
    under: str


def end_of(at: int, response: Response) -> int:
    """When the answer was complete. Its times are rounded, so this errs on the early side."""
    return at + max(0, response.wait + sum(response.gaps) - 1) * 1000


def guessed(spans: Iterable[Span]) -> dict[int, str]:
    """A name for the run of each exchange that has no note, by its `at`. The spans come in order."""
    names: dict[int, str] = {}
    latest: dict[str, tuple[str, int, int]] = {}
    for at, end, under in spans:
        name, before, busy_until = latest.get(under, ("", 0, 0))
        # An import puts exchanges one microsecond apart if it does not know their times.
        if not name or at - busy_until > _LONGEST_PAUSE or at - before == 1:
            name = f"{IMPORTED}{at}"
        names[at], latest[under] = name, (name, at, max(end, busy_until))
    return names


def related(exchanges: Iterable[Exchange]) -> Iterator[list[Exchange]]:
    """For each upstream, the exchanges whose order may matter, if there are any."""
    by_upstream: dict[str, list[Exchange]] = defaultdict(list)
    for exchange in exchanges:
        by_upstream[exchange.request.upstream].append(exchange)
    for group in by_upstream.values():
        if all(each.request.method in SAFE_METHODS for each in group):
            continue
        prints = [(each, found) for each in group if (found := footprint_of(each))]
        changed = Counter(mark for _, found in prints if found.writes for mark in found.changes)
        seen = Counter(mark for _, found in prints for mark in found.sees)
        answers = Counter(asked for asked, _ in {(each.id, each.response.body) for each, _ in prints})
        varies = any(count > 1 for count in answers.values())  # so any write may be the cause
        if changed and (
            touched := [
                each
                for each, found in prints
                if answers[each.id] > 1
                or (found.writes and varies)
                or any(changed[mark] > (found.writes and mark in found.changes) for mark in found.sees)
                or (found.writes and any(seen[mark] > (mark in found.sees) for mark in found.changes))
            ]
        ):
            yield touched


def footprint_of(exchange: Exchange) -> Footprint | None:
    request = exchange.request.but()  # a copy, so that its parsed JSON is not kept
    return None if callers.is_login(request) else footprint(request, exchange.response, recognise(request))


def with_needed_notes(exchanges: list[Exchange]) -> list[Exchange]:
    """The exchanges with `run` and `after` only where their times would tell another story."""
    if not any(each.run for each in exchanges):
        return exchanges
    in_order = sorted(exchanges, key=lambda each: each.at)
    guesses = guessed(Span(each.at, end_of(each.at, each.response), each.under) for each in in_order)
    runs = {each.at: each.run for each in exchanges}
    after = {each.at: tuple(at for at in each.after if runs.get(at, each.run) != each.run) for each in exchanges}
    needed = {
        each.at
        for group in related(exchanges)
        if len({(each.run, guesses[each.at]) for each in group}) > 1 or any(after[each.at] for each in group)
        for each in group
    } | {each.at for each in exchanges if each.run.startswith(TRACED)}
    return [each.but(after=after[each.at]) if each.at in needed else each.but(run="", after=()) for each in exchanges]
