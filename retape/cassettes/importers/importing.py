"""Adds other tools' files to a cassette, and their patterns to retape.yaml: those of every file, or of none."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from retape.cassettes.importers import sources
from retape.cassettes.importers.batch import Batch
from retape.cassettes.importers.report import Report
from retape.cassettes.importers.spans import otlp
from retape.cassettes.importers.spans.importing import Traces, TracesReport
from retape.cassettes.importers.stubs import merging, mocks_file, placing
from retape.cassettes.importers.stubs.plan import Plan
from retape.cassettes.importers.stubs.stub import Stubs
from retape.cassettes.matching.keys import Keys
from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.cassettes.storage import store
from retape.config import DEFAULT_FILE, Config
from retape.errors import RetapeError
from retape.protocols.addresses import Upstreams, public_urls
from retape.protocols.providers import deferring


def import_files(
    paths: Sequence[Path],
    cassette: Path,
    config: Config,
    urls: Mapping[str, str],
    environ: Mapping[str, str],
    config_file: Path = DEFAULT_FILE,
    chosen: Collection[str] = (),
) -> list[Report | TracesReport]:
    """Append to `cassette`, and to the mocks of `config_file`, from which `config` was read.

    `urls` names upstreams, beside those that are built in or in the cassette. `chosen` are those given with -u.
    """
    opened = [sources.read(path) for path in paths]
    traces = Traces(found) if (found := [each for each in opened if isinstance(each, otlp.File)]) else None
    files = [(each, Report(each.path)) for each in opened if not isinstance(each, otlp.File)]
    stubbed = [(each, report) for each, report in files if isinstance(each, Stubs)]
    recorded = [(each, report) for each, report in files if isinstance(each, sources.Source)]
    # The config is written last, and only if the cassette was.
    with store.held(cassette), ExitStack() as afterwards, store.changing(cassette) as recording:
        # Traffic to a provider's public URL keeps the provider's name, wherever the cassette was recorded.
        named = {
            name: url for name, url in recording.upstreams.items() if name not in public_urls().keys() - deferring()
        }
        home = placing.home(stubbed, {name: urls[name] for name in chosen or urls})
        known = {**({home.name: home.url} if home else {}), **named, **urls}
        keys, scrubber = Keys(config, Upstreams(known), environ), Scrubber(config, environ)
        batch = Batch(keys, scrubber, recording.exchanges)
        for source, report in recorded:
            batch.add(source, report)
        plan = Plan(stubbed, home and home.root, keys, scrubber)
        exchanges, mocks = plan.results(batch.scrub(plan.samples))
        batch.store()
        for entry, exchange in merging.new_exchanges(exchanges, recording.exchanges, config.mocks):
            batch.store_alone(exchange, entry.placed.route.base, entry.report)
        new_mocks = merging.new_mocks(mocks, config.mocks)
        traced = [traces.add_to(recording, config, environ, scrubber)] if traces else []
        # Only now is every secret known that a skipped URL might hold.
        for _, report in files:
            report.scrub(scrubber.scrub_text)
        # Stubs often have a file each, so one that cannot be carried over does not stop the rest.
        for group in (*([report] for _, report in recorded), [report for _, report in stubbed]):
            if group and not any(report.imported or report.mocks or report.repeated for report in group):
                raise RetapeError(group[0].why_empty())
        afterwards.enter_context(mocks_file.adding(config_file, config.mocks, new_mocks))
        recording.upstreams |= {name: scrubber.scrub_text(url) for name, url in batch.urls.items()}
        recording.variables |= {name: u.env for name, u in config.declared_upstreams().items() if u.env}
    return [*(report for _, report in files), *traced]
