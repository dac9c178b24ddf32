"""The `FaultPlan` seam: which rules fire for which request.

A draw depends only on the seed, the rule, the request's id and how often that request has arrived.
The one exception is a rule's `calls`, which depends on the order of different requests.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from retape.base.dice import Dice
from retape.fault_profiles.fault import Fault, Scene
from retape.protocols.exchange import Request
from retape.protocols.protocol import Protocol
from retape.protocols.selector import When


class Place(NamedTuple):
    """Where a fault can strike: one rule, at one arrival of one request or tool result."""

    rule: int  # its position in the profile
    request: str
    attempt: int


class Fired(NamedTuple):
    fault: Fault
    scene: Scene
    place: Place
    call: int  # how many calls the rule has matched, this one included


class FaultPlan(ABC):
    """One run's choice of faults."""

    def __init__(self, rules: Sequence[Fault], seed: int) -> None:
        self.rules, self._seed = rules, seed
        self._arrivals: Counter[str] = Counter()
        self._matched = [0] * len(rules)
        self._eligible: list[set[str]] = [set() for _ in rules]  # for each rule, the requests that it could strike
        self._in_results: dict[Place, None] = {}

    @abstractmethod
    def chooses(self, candidate: Fired) -> bool:
        """Whether the fault fires at this place, where it could."""

    def draw(self, request_id: str, request: Request, protocol: Protocol) -> list[Fired]:
        """Count this arrival, and return the rules that fire for it, in the profile's order."""
        self._arrivals[request_id] += 1
        attempt = self._arrivals[request_id]
        candidates = self._candidates(
            request_id, attempt, request, protocol, lambda when: when.matches(request, protocol)
        )
        for candidate in candidates:
            self._eligible[candidate.place.rule].add(request_id)
        return list(filter(self.chooses, candidates))

    def draw_result(
        self, result_id: str, attempt: int, call: Request, protocol: Protocol, selects: Callable[[When], bool]
    ) -> list[Fired]:
        """The same for a tool's result inside a model request. Its conversation says which `attempt` it is."""
        candidates = self._candidates(result_id, attempt, call, protocol, selects)
        self._in_results |= dict.fromkeys(candidate.place for candidate in candidates)
        return list(filter(self.chooses, candidates))

    def _candidates(
        self, id: str, attempt: int, request: Request, protocol: Protocol, selects: Callable[[When], bool]
    ) -> list[Fired]:
        candidates = []
        for position, fault in enumerate(self.rules):
            if not selects(fault.when):
                continue
            self._matched[position] += 1
            if fault.may_apply(request, protocol):
                scene = Scene(request, protocol, Dice(self._seed, fault.rule, id, attempt))
                candidates.append(Fired(fault, scene, Place(position, id, attempt), self._matched[position]))
        return candidates

    def places(self) -> Iterator[Place]:
        """Each place so far where a fault could have struck, whether or not it was chosen."""
        for request, arrivals in self._arrivals.items():
            for attempt in range(1, arrivals + 1):
                yield from (Place(rule, request, attempt) for rule, ids in enumerate(self._eligible) if request in ids)
        yield from self._in_results

    def idle_rules(self) -> list[str]:
        """The rules whose `when` has matched no request."""
        return [fault.rule for fault, matched in zip(self.rules, self._matched, strict=True) if not matched]


class SeededPlan(FaultPlan):
    """The seed chooses, at each rule's `rate`."""

    def chooses(self, candidate: Fired) -> bool:
        fault = candidate.fault
        return (
            (fault.calls is None or candidate.call in fault.calls)
            and (fault.attempts is None or candidate.place.attempt <= fault.attempts)
            and candidate.scene.dice.fraction("rate") < fault.rate
        )


class Exactly(NamedTuple):
    places: frozenset[Place]
    seeded: int  # this many rules at the start are a scenario's own, and still follow the seed


class ExactPlan(SeededPlan):
    """Faults fire at the given places and nowhere else. The seed still makes the choices within each fault."""

    def __init__(self, rules: Sequence[Fault], seed: int, exactly: Exactly) -> None:
        super().__init__(rules, seed)
        self._exactly = exactly

    def chooses(self, candidate: Fired) -> bool:
        if candidate.place.rule < self._exactly.seeded:
            return super().chooses(candidate)
        return candidate.place in self._exactly.places
