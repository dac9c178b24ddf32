"""Faults that are aimed: each strikes one named place. Such a run also reports where else a fault could have struck."""

from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import UNSET, Meta, UnsetType, structs

from retape.base import documents
from retape.base.dice import Dice
from retape.base.json_values import to_sorted_json
from retape.fault_profiles.fault import NO_RESPONSE, Effect, Fault, Scene
from retape.fault_profiles.plans import FaultPlan, Fired, Place, SeededPlan
from retape.fault_profiles.profiles import profile_type
from retape.protocols.exchange import Request, Response
from retape.protocols.protocol import Protocol
from retape.protocols.selector import When

_ID_LENGTH = 16
_CHOOSING = ("fault", "rate", "attempts", "calls", "field")  # a plan takes the place of these keys of a rule
Scrub = Callable[[Response], Response]


class PlannedFault(documents.Strict, frozen=True, kw_only=True):
    """One fault at one place."""

    fault: str
    call: str = ""  # what the request is, for people
    request: Annotated[str, Meta(pattern="^[0-9a-f]{8,64}$")]  # the start of its id
    occurrence: Annotated[int, Meta(ge=1)]  # among identical requests
    field: str | UnsetType = UNSET
    settings: dict[str, Any] = {}  # the rest of the fault's rule

    @classmethod
    def of(cls, fault: Fault, id: str, occurrence: int, call: str) -> "PlannedFault":
        rule = msgspec.json.decode(msgspec.json.encode(fault))
        settings = {key: value for key, value in rule.items() if key not in _CHOOSING and (key, value) != ("when", {})}
        field, id = rule.get("field") or UNSET, id[:_ID_LENGTH]
        return cls(fault=fault.kind, call=call, request=id, occurrence=occurrence, field=field, settings=settings)

    def rule(self) -> Fault:
        """Raises InvalidError."""
        written = self.settings | {"fault": self.fault} | ({"field": self.field} if self.field else {})
        return documents.convert({"rules": [written]}, profile_type()).rules[0]

    @property
    def identity(self) -> tuple[str, int, str, str, bytes]:
        return self.request, self.occurrence, self.fault, self.field or "", to_sorted_json(self.settings)

    def __str__(self) -> str:
        how = ", ".join(f"{key} {str(value)[:40]}" for key, value in self.settings.items() if key != "when")
        fault = self.fault + f" ({how})" * bool(how) + f" of {self.field}" * bool(self.field)
        which = self.request[:8] + f", occurrence {self.occurrence}" * (self.occurrence > 1)
        return f"{fault} on {self.call or 'a request'} ({which})"


class Opening(NamedTuple):
    """A fault that could have struck in a run."""

    planned: PlannedFault
    variant: int  # 0 for the first field that a rule could change there, and so on
    is_later: bool  # its call arrived after each that the run's own plan struck


class Survey(NamedTuple):
    plan: list[PlannedFault]  # with each call as the run knew it
    unmet: list[str]  # why some of those did not strike
    openings: list[Opening]


class Aims(NamedTuple):
    faults: tuple[PlannedFault, ...]
    seeded: int  # this many rules at the start are a scenario's own, and still follow the seed
    surveyed: bool = False  # report where the other rules could have struck

    def plan(self, rules: Sequence[Fault], seed: int) -> FaultPlan:
        return AimedPlan(rules, seed, self)


class _Visit(NamedTuple):
    candidates: list[Fired]
    subject: str = ""
    answers: Sequence[Response] = ()


class AimedPlan(SeededPlan):
    """The aimed faults are numbered after the rules. The seed still makes the choices within each."""

    def __init__(self, rules: Sequence[Fault], seed: int, aims: Aims) -> None:
        super().__init__(rules, seed)
        self._aims, self._faults = aims, [each.rule() for each in aims.faults]
        self._visits: dict[tuple[str, int], _Visit] = {}  # in order of arrival

    def chooses(self, candidate: Fired) -> bool:
        return candidate.place.rule >= len(self.rules) or super().chooses(candidate)

    def _candidates(
        self, id: str, attempt: int, request: Request, protocol: Protocol, selects: Callable[[When], bool]
    ) -> list[Fired]:
        found, seeded = super()._candidates(id, attempt, request, protocol, selects), self._aims.seeded
        others = [each for each in found if each.place.rule >= seeded and each.is_allowed and self._aims.surveyed]
        self._visits.setdefault((id, attempt), _Visit(others))
        aimed = [
            Fired(fault, Scene(request, protocol, Dice(self._seed, fault.rule, id, attempt)), Place(n, id, attempt), 1)
            for n, (planned, fault) in enumerate(zip(self._aims.faults, self._faults, strict=True), len(self.rules))
            if _is_at(planned, id, attempt) and fault.may_apply(request, protocol)
        ]
        return [*(each for each in found if each.place.rule < seeded), *aimed]

    def answered(self, id: str, attempt: int, subject: str, answers: Sequence[Response]) -> None:
        visit = self._visits[id, attempt]
        self._visits[id, attempt] = visit._replace(subject=subject, answers=answers if visit.candidates else ())

    def survey(self, struck: Sequence[Place], scrub: Scrub, scrub_text: Callable[[str], str]) -> Survey:
        """What became of the aimed faults, once the run has ended. It may take a while."""
        visits, plan, unmet, last = list(self._visits), [], [], -1
        for number, planned in enumerate(self._aims.faults, len(self.rules)):
            place = next((each for each in visits if _is_at(planned, *each)), None)
            if place and (subject := self._visits[place].subject):
                planned = structs.replace(planned, call=scrub_text(subject))
            if not place:
                unmet.append(f"the place of {planned} was never reached")
            elif Place(number, *place) not in struck:
                unmet.append(f"{planned} was reached, but the fault does not apply to its answer")
            else:
                last = max(last, visits.index(place))
            plan.append(planned)
        taken = {place[1:] for place in struck if not self._is_own_delay(place)}
        openings = [
            Opening(PlannedFault.of(fault, *place, scrub_text(self._visits[place].subject)), variant, position > last)
            for position, place in enumerate(visits)
            for candidate in (self._visits[place].candidates if place not in taken else ())
            for variant, fault in enumerate(_variants(candidate, self._visits[place].answers, scrub))
        ]
        # A key may be a secret.
        return Survey(plan, unmet, [each for each in openings if scrub_text(f := each.planned.field or "") == f])

    def _is_own_delay(self, place: Place) -> bool:
        return place.rule < len(self.rules) and self.rules[place.rule].effect is Effect.DELAYS


def _is_at(planned: PlannedFault, id: str, attempt: int) -> bool:
    return attempt == planned.occurrence and id.startswith(planned.request)


def _variants(candidate: Fired, answers: Sequence[Response], scrub: Scrub) -> Iterator[Fault]:
    fault = candidate.fault
    for answer in answers if fault.effect.needs_answer else [NO_RESPONSE]:
        try:
            yield from fault.variants(candidate.scene._replace(response=answer, scrub=scrub))
        except Exception:  # a plug-in's. The run that aims it here reports that.
            yield fault
