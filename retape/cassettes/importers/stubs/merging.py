"""Fits what the stubs became among the exchanges and mocks that the user has already."""

from collections.abc import Sequence

from retape.base.json_values import digest
from retape.cassettes.importers.repeats import fingerprint
from retape.cassettes.importers.stubs.plan import Entry
from retape.config import Mock
from retape.protocols.exchange import Exchange
from retape.protocols.recognition import recognise

_OTHER_ANSWER = "the cassette has another answer to its request; import into a new cassette"
_OTHER_REPLY = "a mock for the same requests has another reply; remove that mock and import again"
_MOCKED = "a mock that was there before answers its request first"
_WRITES = "Unlike a stub, an exchange that writes answers once. `match: {repeats: reuse}` in retape.yaml lifts that."


def new_exchanges(
    planned: Sequence[tuple[Entry, Exchange]], held: Sequence[Exchange], mocks: Sequence[Mock]
) -> list[tuple[Entry, Exchange]]:
    answers, asked, new = set(map(fingerprint, held)), {each.id for each in held}, []
    for entry, exchange in planned:
        request = exchange.request
        if fingerprint(exchange) in answers:
            entry.report.repeated += 1
        elif exchange.id in asked:
            entry.skip(_OTHER_ANSWER)
        else:
            protocol = recognise(request)
            first = next((mock for mock in mocks if mock.when.matches(request, protocol)), None)
            entry.note_losses(*[_MOCKED] * bool(first and first.replies))
            entry.report.notes += [_WRITES] * (not protocol.repeatable(request))
            new.append((entry, exchange))
    return new


def new_mocks(planned: Sequence[tuple[Entry, Mock]], had: Sequence[Mock]) -> dict[int, list[Mock]]:
    """The mocks to add, by the index of the one that they must precede."""
    places: dict[str, list[int]] = {}
    for at, mock in enumerate(had):
        places.setdefault(_asks(mock), []).append(at)
    before, new = len(had), dict[int, list[Mock]]()
    for entry, mock in reversed(planned):
        if alike := places.get(_asks(mock)):
            before = min(before, *alike)
            if any(digest(had[at]) == digest(mock) for at in alike):
                entry.report.repeated += bool(mock.replies)
            elif mock.replies:
                entry.skip(_OTHER_REPLY)
        else:
            new.setdefault(before, []).insert(0, mock)
            entry.report.mocks.update([entry.placed.route.upstream] if mock.replies else [])
    return new


def _asks(mock: Mock) -> str:
    return digest([mock.when, mock.needs])
