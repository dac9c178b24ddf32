"""Which rules fire for which request.

Invariant: a draw depends on the seed, the rule, the request's id and how often that request has
arrived. Only `calls` depends on the order of different requests.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from retape.fault_profiles.dice import Dice
from retape.fault_profiles.fault import Fault, Scene
from retape.protocols.exchange import Request
from retape.protocols.providers import Api


class Fired(NamedTuple):
    fault: Fault
    scene: Scene


class Schedule:
    """One run's counters."""

    def __init__(self, rules: Sequence[Fault], seed: int) -> None:
        self.rules, self._seed = rules, seed
        self._arrivals: Counter[str] = Counter()
        self._matched = [0] * len(rules)

    def draw(self, request_id: str, request: Request, api: Api) -> list[Fired]:
        """Count this arrival, and return the rules that fire for it, in the profile's order."""
        self._arrivals[request_id] += 1
        attempt = self._arrivals[request_id]
        fired = []
        for position, fault in enumerate(self.rules):
            if not fault.when.matches(request, api):
                continue
            self._matched[position] += 1
            dice = Dice(self._seed, fault.rule, request_id, attempt)
            if (
                (fault.calls is None or self._matched[position] in fault.calls)
                and (fault.attempts is None or attempt <= fault.attempts)
                and dice.fraction("rate") < fault.rate
                and fault.may_apply(request, api)
            ):
                fired.append(Fired(fault, Scene(request, api, dice)))
        return fired

    def idle_rules(self) -> list[str]:
        """Those whose `when` has matched no request."""
        return [fault.rule for fault, matched in zip(self.rules, self._matched, strict=True) if not matched]
