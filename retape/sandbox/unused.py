"""Recorded requests that the agent no longer makes, as findings for `--fail-on`."""

from collections import Counter
from collections.abc import Callable

from retape.cassettes.playback import Playback
from retape.cassettes.storage.index import Entry
from retape.protocols.recognition import recognise
from retape.sandbox.settings import Settings
from retape.traces.findings import UNUSED, UNUSED_WRITE
from retape.traces.trace import Finding


def findings(unused: Callable[[], list[Entry]], playback: Playback, settings: Settings) -> list[Finding]:
    """None unless `--fail-on` asks for them. A branch that was recorded under other faults is not expected."""
    if settings.fail_on.isdisjoint((UNUSED, UNUSED_WRITE)):
        return []
    left: Counter[tuple[str, str]] = Counter()
    for entry in unused():
        request, row = entry.request(), entry.row
        protocol = recognise(request)
        if protocol.background or row.under not in ("", settings.circumstances):
            continue
        writes = row.footprint and not row.refused and not playback.choosing.is_read(entry)
        if (kind := UNUSED_WRITE if writes and UNUSED_WRITE in settings.fail_on else UNUSED) in settings.fail_on:
            left[kind, protocol.describe(request)[:200]] += 1
    return [
        Finding(kind, [], f"{request} was recorded{f' {count} more times' * (count > 1)}, but this run did not send it")
        for (kind, request), count in left.items()
    ]
