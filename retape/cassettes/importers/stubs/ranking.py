"""Keeps each request with the stub that had it.

Mocks are asked in order, and before the cassette. So an exact stub may be an exchange only if no mock competes for its
request. A stub that cannot be carried over still takes its place in the order, so that a lower one does not answer.
"""

from collections import Counter
from collections.abc import Sequence

from msgspec import UNSET, structs

from retape.base.json_values import digest
from retape.cassettes.importers.stubs.placing import Placed
from retape.protocols.conditions import as_condition
from retape.protocols.exchange import Request

_LOST_STATE = "its scenario is moved on by a stub that retape cannot match"


def in_order(placed: Sequence[Placed]) -> tuple[list[Placed], list[Placed]]:
    """The stubs in the order in which they are tried, and those that an earlier one leaves no request to."""
    ordered, hidden, seen = [], [], set()
    for _, each in sorted(enumerate(placed), key=lambda pair: (pair[1].stub.rank, -pair[0])):
        stub = each.stub
        asks = digest([each.route.upstream, stub.method, each.conditions, stub.needs])
        if asks in seen:
            hidden.append(each)
            continue
        ordered.append(each)
        if not stub.unsure:
            seen.add(asks)
    return ordered, hidden


def without_lost_state(placed: list[Placed]) -> list[Placed]:
    """A flag is unknown if retape cannot tell when it is set, and so is what depends on it."""
    while lost := {name for each in placed if each.stub.unsure for name in each.stub.sets}:
        placed = [_without_flags(each, lost) for each in placed]
    return placed


def _without_flags(each: Placed, lost: set[str]) -> Placed:
    needs, sets = ({k: v for k, v in flags.items() if k not in lost} for flags in (each.stub.needs, each.stub.sets))
    if needs == each.stub.needs:
        return each.but(sets=sets)
    return each.but(needs=needs, sets=sets, exact=None, unsure=each.stub.unsure or _LOST_STATE)


def uncontested(placed: Sequence[Placed], requests: dict[int, Request], keys: dict[int, str]) -> set[int]:
    """Of the exact stubs, whose requests and keys are given by their place, those that can be exchanges."""
    counts = Counter(keys.values())
    exact = {at for at in requests if counts[keys[at]] == 1}
    mocks = [at for at in range(len(placed)) if at not in exact]
    for mock in mocks:  # it grows
        contested = sorted(at for at in exact if _competes(placed[mock], placed[at], requests[at]))
        exact.difference_update(contested)
        mocks += contested
    return exact


def _competes(mock: Placed, exact: Placed, request: Request) -> bool:
    """Whether some request matches both. What the exact stub leaves open might be anything."""
    if not may_overlap(mock, exact):
        return False
    theirs, own = mock.conditions, exact.stub.conditions
    theirs = structs.replace(theirs, headers={}, cookies={})
    if not own.url:
        theirs = structs.replace(theirs, url=None, query={k: v for k, v in theirs.query.items() if k in own.query})
    if own.body is None:
        theirs = structs.replace(theirs, body=None, form={}, fields={})
    elif as_condition(own.body).equals is None and as_condition(theirs.body or "").json is UNSET:
        theirs = structs.replace(theirs, body=None)
    return theirs.hold(request)


def may_overlap(one: Placed, other: Placed) -> bool:
    """Going by upstream, method and the start of the path."""
    methods = {one.stub.method, other.stub.method} - {None}
    if one.route.upstream != other.route.upstream or len(methods) > 1:
        return False
    (short, whole), (long, _) = sorted((one.stub.head, other.stub.head), key=lambda head: (len(head[0]), head[1]))
    return one.root != other.root or (long == short if whole else long.startswith(short))
