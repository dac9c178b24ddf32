"""A write that cannot be imported has still happened. So a call that may have seen it is left out too."""

from collections import defaultdict

from retape.cassettes.order import purpose, reads, records
from retape.cassettes.order.episodes import footprint_of
from retape.cassettes.order.footprints import ANY_COMMAND, ANY_PROCEDURE, EVERYTHING
from retape.config import Config
from retape.protocols import functions
from retape.protocols.exchange import Exchange

_WIDE = frozenset({records.ANY, ANY_COMMAND, ANY_PROCEDURE, EVERYTHING})


class Gaps:
    """Exchanges must come in order."""

    def __init__(self, config: Config) -> None:
        self._reads = getattr(config.upstreams.get(functions.UPSTREAM), "reads", ())
        self._by_run: dict[str, set[str]] = defaultdict(set)
        self._records: set[str] = set()  # another conversation sees a write only through a record that it names

    def leave(self, name: str, exchange: Exchange, *, has_arguments: bool) -> None:
        request = exchange.request
        is_read = any(reads.fits(each, request.method, request.path, name) for each in self._reads)
        if not (is_read or purpose.is_question(records.words(name))) and (found := footprint_of(exchange)):
            self._by_run[exchange.run] |= found.changes if has_arguments else _WIDE
            self._records |= {each for each in found.changes - _WIDE if not each.startswith("members ")}

    def precede(self, exchange: Exchange) -> bool:
        own = self._by_run.get(exchange.run, set())
        if not (own or self._records) or not (found := footprint_of(exchange)):
            return False
        return not (found.sees.isdisjoint(own) and found.sees.isdisjoint(self._records))
