"""Adds the exchanges of other tools' files to a cassette: those of every file, or of none."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from retape.base.json_values import digest
from retape.cassettes.format.cassette_format import moment
from retape.cassettes.importers import conversion, sources
from retape.cassettes.importers.spans import otlp
from retape.cassettes.importers.spans.importing import Traces, TracesReport
from retape.cassettes.matching.keys import Keys
from retape.cassettes.order import episodes
from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.cassettes.storage import store
from retape.cassettes.storage.recorder import without_client_details
from retape.config import Config
from retape.errors import RetapeError
from retape.protocols.addresses import Upstreams, public_urls
from retape.protocols.exchange import Exchange
from retape.protocols.wire import checksums

_REASONS_SHOWN = 3


class Skipped(NamedTuple):
    number: int  # of the entry in its file, from 1
    reason: str
    request: str = ""  # method and URL, where the entry has usable ones


class Report(NamedTuple):
    """What became of one file."""

    path: Path
    imported: Counter[str]  # exchanges by upstream
    skipped: list[Skipped]


def import_files(
    paths: Sequence[Path], cassette: Path, config: Config, urls: Mapping[str, str], environ: Mapping[str, str]
) -> list[Report | TracesReport]:
    """Append to `cassette`. `urls` names upstreams, beside those that are built in or in the cassette."""
    opened = [sources.read(path) for path in paths]
    traces = Traces(found) if (found := [each for each in opened if isinstance(each, otlp.File)]) else None
    with store.held(cassette), store.changing(cassette) as recording:
        # Traffic to a provider's public URL keeps the provider's name, wherever the cassette was recorded.
        named = {name: url for name, url in recording.upstreams.items() if name not in public_urls()}
        latest = max((exchange.at for exchange in recording.exchanges), default=0)
        batch = _Batch(Keys(config, Upstreams({**named, **urls}), environ), Scrubber(config, environ), latest)
        reports = [batch.add(source) for source in opened if not isinstance(source, otlp.File)]
        recording.exchanges += batch.finish()
        traced = [traces.add_to(recording, config, environ, batch.scrubber)] if traces else []
        recording.upstreams |= {name: batch.scrubber.scrub_text(url) for name, url in batch.urls.items()}
        recording.variables |= {name: u.env for name, u in config.declared_upstreams().items() if u.env}
    # Only now is every secret known that a skipped URL might hold.
    for report in reports:
        report.skipped[:] = [s._replace(request=batch.scrubber.scrub_text(s.request)) for s in report.skipped]
    return [*reports, *traced]


class _Batch:
    """The exchanges of one import. They share a scrubber, as those of one run do."""

    def __init__(self, keys: Keys, scrubber: Scrubber, latest: int) -> None:
        self.scrubber = scrubber
        self.urls: dict[str, str] = {}
        self._keys, self._upstreams, self._latest = keys, keys.upstreams, latest
        self._exchanges: list[Exchange] = []

    def add(self, source: sources.Source) -> Report:
        report, run = Report(source.path, Counter(), []), f"{episodes.IMPORTED}{digest(self._latest)[:8]}"
        for number, entry in enumerate(source.entries, 1):
            try:
                captured = source.captured(entry)
                route = conversion.route(captured, self._upstreams)
            except ValueError as error:
                report.skipped.append(Skipped(number, str(error)))
                continue
            exchange, flaw = conversion.exchange(captured, route, self._upstreams, self._at(captured.started))
            if flaw:
                # Its credentials may be echoed in an exchange that is kept.
                self.scrubber.scrub(exchange.request)
                self.scrubber.scrub(exchange.response)
                report.skipped.append(Skipped(number, flaw, f"{exchange.request.method} {route.url}"))
            else:
                request = without_client_details(exchange.request, self._keys.headers)
                self._exchanges.append(exchange.but(request=request, run=exchange.run or run))
                self.urls[route.upstream] = route.base
                report.imported[route.upstream] += 1
        if not report.imported:
            raise RetapeError(_nothing_to_import(report))
        return report

    def finish(self) -> list[Exchange]:
        return [
            each.but(id=self._keys.of(each.request).id, response=checksums.fitted(each.response))
            for each in self.scrubber.scrub_all(self._exchanges)
        ]

    def _at(self, started: datetime | None) -> int:
        """The source's time where order allows it. Never the clock's: same files, same cassette."""
        self._latest += 1
        if started and started.year < datetime.max.year:
            since = started.replace(tzinfo=started.tzinfo or UTC) - moment(0)
            self._latest = max(self._latest, since // timedelta(microseconds=1))
        return self._latest


def _nothing_to_import(report: Report) -> str:
    first: dict[str, int] = {}
    for skipped in report.skipped:
        first.setdefault(skipped.reason, skipped.number)
    causes = [f"entry {number}: {reason}" for reason, number in first.items()][:_REASONS_SHOWN]
    return (
        f"{report.path}: nothing can be imported: {'; '.join(causes) or 'it has no entries'}. "
        "Leave this file out, or capture its HTTP traffic again, with bodies. The cassette was not changed."
    )
