"""The exchanges of one import. They share a scrubber, as those of one run do."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from retape.base.json_values import digest
from retape.cassettes.format.cassette_format import moment
from retape.cassettes.importers import conversion, repeats
from retape.cassettes.importers.report import Report, Skipped
from retape.cassettes.importers.sources import Source
from retape.cassettes.matching.keys import Keys
from retape.cassettes.order import episodes
from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.cassettes.storage.recorder import without_client_details
from retape.protocols.exchange import Exchange
from retape.protocols.wire import checksums


class _File(NamedTuple):
    report: Report
    exchanges: list[Exchange]
    started: int | None  # when its first exchange began, by its own word


class Batch:
    """`add` each file, `scrub` them together, then `store` them."""

    def __init__(self, keys: Keys, scrubber: Scrubber, held: list[Exchange]) -> None:
        self.urls: dict[str, str] = {}
        self._keys, self._scrubber, self._held = keys, scrubber, held
        self._latest = max((exchange.at for exchange in held), default=0)
        self._files: list[_File] = []

    def add(self, source: Source, report: Report) -> None:
        upstreams, run = self._keys.upstreams, f"{episodes.IMPORTED}{digest(self._latest)[:8]}"
        exchanges, times = [], []
        for number, entry in enumerate(source.entries, 1):
            try:
                captured = source.captured(entry)
                route = conversion.route(captured, upstreams)
            except ValueError as error:
                report.skipped.append(Skipped(number, str(error)))
                continue
            started = _microseconds(captured.started)
            exchange, flaw = conversion.exchange(captured, route, upstreams, self._at(started))
            if flaw:
                # Its credentials may be echoed in an exchange that is kept.
                self._scrubber.scrub(exchange.request)
                self._scrubber.scrub(exchange.response)
                report.skipped.append(Skipped(number, flaw, f"{exchange.request.method} {route.url}"))
            else:
                request = without_client_details(exchange.request, self._keys.headers)
                exchanges.append(exchange.but(request=request, run=exchange.run or run))
                times.append(started)
                self.urls[route.upstream] = route.base
        if exchanges:
            self._files.append(_File(report, exchanges, times[0]))

    def scrub(self, others: Sequence[Exchange]) -> list[Exchange]:
        """Scrub the files' exchanges of what they or the `others` give away. Returns the others, scrubbed too."""
        every = [*(exchange for file in self._files for exchange in file.exchanges), *others]
        clean = {
            each.at: each.but(id=self._keys.of(each.request).id, response=checksums.fitted(each.response))
            for each in self._scrubber.scrub_all(every)
        }
        for file in self._files:
            file.exchanges[:] = [clean[exchange.at] for exchange in file.exchanges]
        return [clean[exchange.at] for exchange in others]

    def store(self) -> None:
        earlier = list(self._held)  # each file of one import counts, even if another has the same
        for report, exchanges, started in self._files:
            places = repeats.already_held(exchanges, started, earlier)
            if new := exchanges[len(places) :]:  # what a file has gained belongs to the same run as its start
                for at, again in zip(places, exchanges, strict=False):
                    self._held[at] = self._held[at].but(run=again.run)
            self._held += new
            report.repeated += len(places)
            report.imported.update(exchange.request.upstream for exchange in new)

    def store_alone(self, exchange: Exchange, url: str, report: Report) -> None:
        """For a scrubbed exchange that follows from no other."""
        self._held.append(exchange.but(at=self._at(None)))
        self.urls[exchange.request.upstream] = url
        report.imported[exchange.request.upstream] += 1

    def _at(self, started: int | None) -> int:
        """The source's time where order allows it. Never the clock's: same files, same cassette."""
        self._latest = max(self._latest + 1, started or 0)
        return self._latest


def _microseconds(started: datetime | None) -> int | None:
    if not started or started.year == datetime.max.year:
        return None
    return (started.replace(tzinfo=started.tzinfo or UTC) - moment(0)) // timedelta(microseconds=1)
