"""A run's faults: drawing them, applying them, and remembering what they did."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from retape.base.fakes import Fakes
from retape.fault_profiles.fault import Damage, Effect, Fault, Retry
from retape.fault_profiles.plans import FaultPlan, Fired, Place
from retape.protocols.exchange import Response
from retape.sandbox.call import UNANSWERED, Call, Served, Strike, refused
from retape.sandbox.sources.withheld import Withheld
from retape.traces.events import FieldNotFound, IdleRules, Notice, Refusal


class Draw(NamedTuple):
    """The faults that fire for one call. Delays add up. Of the others, the first that applies wins."""

    delay: Fault | None = None  # the first of the delays
    latency: int = 0  # all the delays, in milliseconds
    instead: Sequence[Fired] = ()  # these come first, and answer without the true answer
    afterwards: Sequence[Fired] = ()  # the rest, from the first that needs the true answer
    attempt: int = 0  # which arrival of its request the call is, if any fault could be drawn for it


NO_FAULTS = Draw()


class Faults:
    def __init__(
        self, plan: FaultPlan, withheld: Withheld, fakes: Fakes, scrub: Callable[[Response], Response]
    ) -> None:
        self.plan, self._withheld, self._fakes, self._scrub = plan, withheld, fakes, scrub
        self.struck: dict[Place, int] = {}  # where faults took effect, and which of its rule's calls each was
        self.recent: deque[str] = deque(maxlen=3)  # the latest faults, which may have led to a miss
        self._tried: set[str] = set()
        self._applied: set[str] = set()
        self._awaiting_retry: set[str] = set()  # the requests whose latest answer was a fault

    def draw(self, call: Call) -> Draw:
        if not self.plan.rules or call.background or call.door.within_tool:
            return NO_FAULTS
        delay, latency, others = None, 0, []
        for fired in self.plan.draw(call.id, call.clean, call.protocol):
            if fired.fault.effect is not Effect.DELAYS:
                others.append(fired)
            elif damage := fired.fault.apply(fired.scene):
                delay, latency = delay or fired.fault, latency + damage.response.wait
                self.struck[fired.place] = fired.call
        first = next((n for n, fired in enumerate(others) if fired.fault.effect.needs_answer), len(others))
        return Draw(delay, latency, others[:first], others[first:], self.plan.arrivals(call.id))

    def finish(self, call: Call, draw: Draw, served: Served) -> None:
        if draw.attempt:
            true = served.strike.unharmed if served.strike else served
            self.plan.answered(call.id, draw.attempt, str(call), () if true.explanation else [true.response])

    def strike(self, call: Call, candidates: Sequence[Fired], served: Served) -> Served | None:
        """What the first fault that applies makes of `served`. None if no fault applies."""
        if served.explanation or served.sent:
            return None
        for fired in candidates:
            try:
                damage = self.damage(fired, served.response)
            except Exception as error:  # the agent must not pass for having survived it
                return refused(call, raised(str(call), fired.fault, error, self._scrub))
            if damage:
                self.note(fired, damage, str(call))
                return self._struck(call, Strike(fired.fault, damage, served))
        return None

    def damage(self, fired: Fired, response: Response) -> Damage | None:
        """What the fault would make of the response. A plug-in's may raise anything."""
        self._tried.add(fired.fault.rule)
        return _checked(fired.fault.apply(fired.scene._replace(response=response, scrub=self._scrub)))

    def note(self, fired: Fired, damage: Damage, subject: str) -> None:
        """The fault has taken effect."""
        self.struck[fired.place] = fired.call
        self._fakes.used |= damage.faked
        self._applied.add(fired.fault.rule)
        if (told := f"`{fired.fault.kind}` on {subject}") not in self.recent:
            self.recent.append(told)

    def _struck(self, call: Call, strike: Strike) -> Served:
        fault, damage, unharmed = strike
        if fault.effect.retry is Retry.ALWAYS and unharmed is not UNANSWERED:
            self._withheld.hold(call, unharmed)
        self._awaiting_retry.add(call.subject)
        # A step that reached the upstream says so, even if the agent got nothing of its answer.
        keeps_source = fault.effect.needs_answer or unharmed.source in ("recorded", "live")
        return unharmed.but(
            source=unharmed.source if keeps_source else "fault", response=damage.response, strike=strike
        )

    def is_retry(self, call: Call) -> bool:
        """Whether the last identical request met a fault."""
        return call.subject in self._awaiting_retry

    def retried(self, call: Call) -> None:
        if self._awaiting_retry:
            self._awaiting_retry.discard(call.subject)

    def notices(self) -> Iterator[Notice]:
        """A slip in a rule must not pass for a fault that the agent survived."""
        if idle := self.plan.idle_rules():
            yield IdleRules(tuple(idle))
        for fault in self.plan.rules:
            if (field := getattr(fault, "field", None)) and fault.rule in self._tried - self._applied:
                yield FieldNotFound(fault.rule, str(field))


def raised(subject: str, fault: Fault, error: Exception, scrub: Callable[[Response], Response]) -> Refusal:
    cause = scrub(Response(status=500, body=repr(error).encode())).body.decode()
    remedy = f"Fix {type(fault).__module__}.{type(fault).__name__}, or take it out of the profile."
    return Refusal("blocked", subject, f"met `{fault.kind}`, which raised {cause}", remedy)


def _checked(damage: object) -> Damage | None:
    """A plug-in's fault can return anything."""
    if damage is None:
        return None
    if not isinstance(damage, Damage) or not isinstance(response := damage.response, Response):
        raise TypeError("`apply` must return Damage(response), or None")
    if not isinstance(response.body, bytes) or not isinstance(response.headers, tuple):
        raise TypeError("a response's body is bytes, and its headers are a tuple of pairs")
    return damage
