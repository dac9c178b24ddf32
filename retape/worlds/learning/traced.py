"""Episodes from conversations that were traced in production.

Those do not start from the same state: each meets what the earlier ones wrote. So conversations of which one may have
seen another's write become one episode, in the order of their calls. The starting state is then each record as it was
before the first traced write to it.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from retape.base.groups import Groups
from retape.base.json_values import at
from retape.cassettes.order import purpose, records
from retape.cassettes.order.episodes import footprint_of
from retape.protocols.exchange import Exchange
from retape.worlds.episodes import Episode, Seen

_PASSING = re.compile(r"Time(d?)out|Connect|RateLimit|Unavailable|Throttl", re.IGNORECASE)


def regrouped(episodes: list[Episode]) -> list[Episode]:
    """The recorded episodes as they are, and then the traced ones. A call that two cassettes hold counts once."""
    calls = {(seen.at, seen.traced.id): (seen.traced, seen) for each in episodes for seen in each if seen.traced}
    recorded = [each for each in episodes if not any(seen.traced for seen in each)]
    return [*recorded, *_linked(calls[key] for key in sorted(calls))]


def _linked(calls: Iterable[tuple[Exchange, Seen]]) -> list[Episode]:
    """A conversation's first reads stay an episode of their own, as long as they saw no write."""
    linked, begun = Groups[str](), set[str]()
    writers: dict[str, set[str]] = defaultdict(set)  # by mark
    placed: list[tuple[str, bool, Seen]] = []
    for exchange, seen in calls:
        run, found = exchange.run, footprint_of(exchange)
        # An outage is no rule of the tool, and the write that it struck may have happened.
        is_outage = seen.failed and bool(_PASSING.search(str(at(seen.reply.body, "error", "type"))))
        for mark in found.sees & writers.keys() if found else ():
            for writer in writers[mark]:
                linked.join(writer, run)
            writers[mark] = {run}  # which now stands for them all
            begun.add(run)
        is_read = seen.question.reads or purpose.is_question(records.words(seen.question.procedure))
        if found and not is_read and (is_outage or not seen.failed):
            begun.add(run)
            for mark in found.changes:
                writers[mark].add(run)
        placed.append((run, run in begun, replace(seen, lost=True) if is_outage else seen))
    members: dict[str, set[str]] = defaultdict(set)
    for run, _, _ in placed:
        members[linked.of(run)].add(run)
    grouped: dict[tuple[bool, str], Episode] = defaultdict(list)
    for run, has_begun, seen in placed:
        is_shared = has_begun and len(members[linked.of(run)]) > 1
        grouped[is_shared, linked.of(run) if is_shared else run].append(seen)
    return list(grouped.values())
