"""Which step of one run answers to which step of another."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from retape.base.alignment import shared_blocks

_WINDOW = 20_000  # steps that are aligned at a time, in 50 MB


class Side(NamedTuple):
    """A step, as it is compared."""

    number: int  # in its trace
    line: str  # its endpoint
    reads: bool
    facts: dict[str, Any]
    key: str  # its request


Pair = tuple[Side, Side]
_Matcher = Callable[[Sequence[Side], Sequence[Side]], list[Pair]]
_KEY, _LINE = attrgetter("key"), attrgetter("line")


def pairs(a: list[Side], b: list[Side]) -> Iterator[tuple[Side | None, Side | None]]:
    """Every step of both runs, in the order of the first, with its partner if it has one.

    Identical requests are paired first, and then those for the same endpoint. Writes and model calls keep their order.
    Between two of them reads are paired in any order, since those that are made side by side arrive so.
    """
    ordered = [[side for side in run if not side.reads] for run in (a, b)]
    fixed = _filled(_in_order(ordered[0], ordered[1], _KEY), ordered[0], ordered[1], _by_endpoint)
    partners = {old.number: new for old, new in _filled(fixed, a, b, _reads)}
    paired = {new.number for new in partners.values()}
    added: dict[int | None, list[Side]] = defaultdict(list)  # by the paired step that they follow
    last = None
    for new in b:
        if new.number in paired:
            last = new.number
        else:
            added[last].append(new)

    waiting = added[None]
    for old in a:
        if partner := partners.get(old.number):
            yield from ((None, new) for new in waiting)
            waiting = added[partner.number]
        yield old, partner
    yield from ((None, new) for new in waiting)


def _filled(fixed: list[Pair], a: list[Side], b: list[Side], match: _Matcher) -> list[Pair]:
    """The `fixed` pairs, and those that `match` finds in each gap between them."""
    at_a, at_b = ({side.number: place for place, side in enumerate(run)} for run in (a, b))
    found, i, j = [], 0, 0
    for old, new in fixed:
        found += [*match(a[i : at_a[old.number]], b[j : at_b[new.number]]), (old, new)]
        i, j = at_a[old.number] + 1, at_b[new.number] + 1
    return found + match(a[i:], b[j:])


def _by_endpoint(a: Sequence[Side], b: Sequence[Side]) -> list[Pair]:
    return _in_order(a, b, _LINE) if a and b else []


def _in_order(a: Sequence[Side], b: Sequence[Side], by: Callable[[Side], str]) -> list[Pair]:
    """Of a request that repeats, the earliest are paired, so that the runs part where their answers do."""
    names = [by(side) for side in a]
    blocks = shared_blocks(names, [by(side) for side in b], _WINDOW)
    shared = [name for start, _, size in blocks for name in names[start : start + size]]

    def earliest(run: Sequence[Side]) -> list[Side]:
        rest = iter(run)
        return [next(side for side in rest if by(side) == name) for name in shared]

    return list(zip(earliest(a), earliest(b), strict=True))


def _reads(a: Sequence[Side], b: Sequence[Side]) -> list[Pair]:
    partners: dict[int, Pair] = {}
    for by in (_KEY, _LINE) if a and b else ():
        taken = {new.number for _, new in partners.values()}
        free: dict[str, deque[Side]] = defaultdict(deque)
        for new in b:
            if new.reads and new.number not in taken:
                free[by(new)].append(new)
        for old in a:
            if old.reads and old.number not in partners and free[by(old)]:
                partners[old.number] = old, free[by(old)].popleft()
    return list(partners.values())
