"""What an earlier import has added already."""

from collections.abc import Sequence

from retape.protocols.exchange import Exchange


def fingerprint(exchange: Exchange) -> object:
    response = exchange.response
    return exchange.id, response.status, tuple(sorted(response.headers)), response.body


def already_held(new: Sequence[Exchange], started: int | None, held: Sequence[Exchange]) -> range:
    """The places in `held` of the first exchanges of a file, which `started` at that time.

    One exchange that two captures share is no repeat: without it, what followed it would be served in the wrong state.
    So only a whole file counts, or the start of one that has grown, if its times prove it to be the same capture.
    """
    wanted, had = list(map(fingerprint, new)), list(map(fingerprint, held))
    grown = range(0)
    for start in (at for at, each in enumerate(had) if wanted and each == wanted[0]):
        if had[start : start + len(wanted)] == wanted:
            return range(start, start + len(wanted))
        if held[start].at == started and held[start].at % 1_000_000:
            pairs = enumerate(zip(wanted, had[start:], strict=False))
            grown = range(start, start + next((at for at, (a, b) in pairs if a != b), len(had) - start))
    return grown
