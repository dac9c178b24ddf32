"""Which rules fire for which request.

Invariant: a draw depends on the seed, the rule, the request's id and how often that request has
arrived. Only `calls` depends on the order of different requests.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from retape.base.dice import Dice
from retape.fault_profiles.fault import Fault, Scene
from retape.protocols.exchange import Request
from retape.protocols.recognition import Api


class Ticket(NamedTuple):
    """One rule's draw for one arrival of one request."""

    rule: int  # its position
    request: str
    attempt: int


class Only(NamedTuple):
    """Lets nothing fire but these tickets, and the first `fixed` rules."""

    tickets: frozenset[Ticket]
    fixed: int


class Fired(NamedTuple):
    fault: Fault
    scene: Scene
    ticket: Ticket
    call: int  # which of the rule's matching calls this is


class Schedule:
    """One run's counters."""

    def __init__(self, rules: Sequence[Fault], seed: int, only: Only | None = None) -> None:
        self.rules, self._seed, self._only = rules, seed, only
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
            ticket = Ticket(position, request_id, attempt)
            dice = Dice(self._seed, fault.rule, request_id, attempt)
            if (
                (fault.calls is None or self._matched[position] in fault.calls)
                and (fault.attempts is None or attempt <= fault.attempts)
                and dice.fraction("rate") < fault.rate
                and fault.may_apply(request, api)
                and (self._only is None or position < self._only.fixed or ticket in self._only.tickets)
            ):
                fired.append(Fired(fault, Scene(request, api, dice), ticket, self._matched[position]))
        return fired

    def idle_rules(self) -> list[str]:
        """Those whose `when` has matched no request."""
        return [fault.rule for fault, matched in zip(self.rules, self._matched, strict=True) if not matched]
