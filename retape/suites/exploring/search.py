"""Which plans to run, and in which order. The plans of each size come from what the runs of the last size met."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, count
from typing import NamedTuple

from msgspec import structs

from retape.fault_profiles.aiming import Aims, Opening, PlannedFault
from retape.fault_profiles.fault import Effect
from retape.fault_profiles.faults import FAULTS
from retape.suites.results import Untried
from retape.suites.scenario import Task
from retape.suites.trial import Trial, TrialOutput

Name = tuple[str, int, frozenset[object]]  # a scenario, a seed and a plan


class _Survived(NamedTuple):
    plan: tuple[PlannedFault, ...]
    openings: list[Opening]


class _Candidate(NamedTuple):
    rank: tuple[int, ...]
    task: Task
    seed: int
    plan: tuple[PlannedFault, ...]


def _name(id: str, seed: int, plan: Sequence[PlannedFault]) -> Name:
    return id, seed, frozenset(each.identity for each in plan)


def _harm(id: str, seed: int, plan: Sequence[PlannedFault]) -> Name:
    """A fault that breaks a request breaks its retry too, so this leaves out which occurrence is struck."""
    harms = Counter(structs.replace(each, occurrence=1).identity for each in plan)
    return id, seed, frozenset(harms.items())


class Search:
    """The order depends on what the runs met, never on when they met it, so a budget always buys the same runs."""

    def __init__(self, tasks: Sequence[Task], seeds: Sequence[int], depth: int, budget: int | None) -> None:
        self._starts = [(task, seed) for seed in seeds for task in tasks]
        self._depth, self._left = depth, budget
        self._survived: defaultdict[tuple[str, int, int], list[_Survived]] = defaultdict(list)  # by size too
        self._not_survived: set[Name] = set()
        self._waiting: dict[Name, _Candidate] = {}

    def rounds(self) -> Iterator[list[Trial]]:
        """The clean runs, then those with one fault, and so on. Give each result to `take` before going on."""
        for size in range(self._depth + 1):
            candidates = self._candidates(size)
            self._waiting |= {_name(each.task.id, each.seed, each.plan): each for each in candidates}
            if not (chosen := candidates[: self._left]):
                return
            self._left = None if self._left is None else self._left - len(chosen)
            yield [
                Trial(task, seed, not plan, Aims(plan, len(task.profile.rules), surveyed=size < self._depth))
                for _, task, seed, plan in chosen
            ]
            if self._waiting:
                return

    def take(self, done: TrialOutput) -> None:
        result, plan = done.result, tuple(done.result.plan or ())
        del self._waiting[_name(result.id, result.seed, plan)]
        if result.outcome == "passed":
            self._survived[result.id, result.seed, len(plan)].append(_Survived(plan, done.openings))
        else:
            self._not_survived.add(_harm(result.id, result.seed, plan))

    def untried(self) -> list[Untried]:
        found: defaultdict[tuple[int, str], list[_Candidate]] = defaultdict(list)
        for each in self._waiting.values():
            found[len(each.plan), each.task.id].append(each)
        return [
            Untried(id, size, len(these), dict(sorted(Counter(each.plan[-1].fault for each in these if size).items())))
            for (size, id), these in sorted(found.items())
        ]

    def _candidates(self, size: int) -> list[_Candidate]:
        """The scenarios take turns, so that a budget is spread over them all."""
        if not size:
            return [_Candidate((), task, seed, ()) for task, seed in self._starts]
        queues = [sorted(self._extended(*each, size), key=lambda each: each.rank) for each in self._starts]
        in_turn = (((each.rank[:2], turn), each) for queue in queues for turn, each in enumerate(queue))
        return [each for _, each in sorted(in_turn, key=lambda pair: pair[0])]

    def _extended(self, task: Task, seed: int, size: int) -> Iterator[_Candidate]:
        """Each plan that survived, with one more fault."""
        parents = sorted(self._survived[task.id, seed, size - 1], key=lambda each: [f.identity for f in each.plan])
        usual = _Usual([each for smaller in range(size - 1) for each in self._survived[task.id, seed, smaller]])
        ways: defaultdict[Name, list[tuple[_Survived, Opening]]] = defaultdict(list)
        for parent in parents:
            for opening in sorted(parent.openings, key=lambda each: (each.variant, each.planned.identity)):
                ways[_name(task.id, seed, (*parent.plan, opening.planned))].append((parent, opening))
        tried: defaultdict[object, Iterator[int]] = defaultdict(count)
        for found in ways.values():
            # A fault on an earlier call may turn the run away from the later one. Calls side by side keep both.
            later = [each for each in found if each[1].is_later]
            if not later and len({id(parent) for parent, _ in found}) < size:
                continue
            parent, opening = (later or found)[0]
            plan = (*parent.plan, opening.planned)
            parts = (part for length in range(1, size) for part in combinations(plan, length))
            if any(_harm(task.id, seed, part) in self._not_survived for part in parts):
                continue
            planned, novelty = opening.planned, usual.novelty(opening.planned)
            # Each fault meets each call once, before any does so again on another field or after another fault.
            call = novelty, planned.call if size > 1 else planned.request, planned.occurrence
            turn = next(tried[call, planned.fault])
            # Faults with one effect tend to find one bug, so each call meets each effect first. Delays come last.
            effect = FAULTS.all()[planned.fault].effect
            alike = next(tried[call, turn, effect])
            yield _Candidate((novelty == _USUAL, turn, novelty, effect is Effect.DELAYS, alike), task, seed, plan)


_NEW_CALL, _RETRY, _NEW_REQUEST, _USUAL = range(4)


class _Usual:
    """The calls that runs with fewer faults made too."""

    def __init__(self, runs: list[_Survived]) -> None:
        every = [opening.planned for run in runs for opening in run.openings]
        self._calls, self._requests = {each.call for each in every}, {each.request for each in every}
        self._places = {(each.request, each.occurrence) for each in every}

    def novelty(self, planned: PlannedFault) -> int:
        if (planned.request, planned.occurrence) in self._places:
            return _USUAL
        return (
            _RETRY if planned.request in self._requests else _NEW_REQUEST if planned.call in self._calls else _NEW_CALL
        )
