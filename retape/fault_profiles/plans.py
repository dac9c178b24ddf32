"""The `FaultPlan` seam: which rules fire for which request.

A draw depends only on the seed, the rule, the request's id and how often that request has arrived.
The one exception is a rule's `calls`, which depends on the order of different requests.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from retape.base.dice import Dice
from retape.fault_profiles.fault import Fault, Scene
from retape.protocols.exchange import Request, Response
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

    @property
    def is_allowed(self) -> bool:
        """By the rule's `calls` and `attempts`."""
        calls, attempts = self.fault.calls, self.fault.attempts
        return (calls is None or self.call in calls) and (attempts is None or self.place.attempt <= attempts)


class FaultPlan(ABC):
    """One run's choice of faults."""

    def __init__(self, rules: Sequence[Fault], seed: int) -> None:
        self.rules, self._seed = rules, seed
        self._arrivals: Counter[str] = Counter()
        self._matched = [0] * len(rules)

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
        return list(filter(self.chooses, candidates))

    def draw_result(
        self, result_id: str, attempt: int, call: Request, protocol: Protocol, selects: Callable[[When], bool]
    ) -> list[Fired]:
        """The same for a tool's result inside a model request. Its conversation says which `attempt` it is."""
        candidates = self._candidates(result_id, attempt, call, protocol, selects)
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

    def arrivals(self, request_id: str) -> int:
        return self._arrivals[request_id]

    def answered(self, id: str, attempt: int, subject: str, answers: Sequence[Response]) -> None:  # noqa: B027
        """The true answers at a place, for a plan that reports where else a fault could have struck."""

    def idle_rules(self) -> list[str]:
        """The rules whose `when` has matched no request."""
        return [fault.rule for fault, matched in zip(self.rules, self._matched, strict=True) if not matched]


class SeededPlan(FaultPlan):
    """The seed chooses, at each rule's `rate`."""

    def chooses(self, candidate: Fired) -> bool:
        return candidate.is_allowed and candidate.scene.dice.fraction("rate") < candidate.fault.rate


class Exactly(NamedTuple):
    places: frozenset[Place]
    seeded: int  # this many rules at the start are a scenario's own, and still follow the seed

    def plan(self, rules: Sequence[Fault], seed: int) -> FaultPlan:
        return ExactPlan(rules, seed, self)


class ExactPlan(SeededPlan):
    """Faults fire at the given places and nowhere else. The seed still makes the choices within each fault."""

    def __init__(self, rules: Sequence[Fault], seed: int, exactly: Exactly) -> None:
        super().__init__(rules, seed)
        self._exactly = exactly

    def chooses(self, candidate: Fired) -> bool:
        if candidate.place.rule < self._exactly.seeded:
            return super().chooses(candidate)
        return candidate.place in self._exactly.places
