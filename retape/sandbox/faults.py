"""A run's faults: drawing them, and remembering what they did."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace

from retape.base.fakes import Fakes
from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.fault_profiles.fault import Effect
from retape.fault_profiles.plans import Fired, Schedule, Ticket
from retape.sandbox.call import Call
from retape.sandbox.refusals.misses import subject
from retape.sandbox.settings import Settings


class Chaos:
    def __init__(self, settings: Settings, fakes: Fakes, scrubber: Scrubber) -> None:
        self.schedule = Schedule(settings.profile.rules, settings.seed, settings.only)
        self.struck: dict[Ticket, int] = {}  # each fault that took effect, with its number among its rule's calls
        self.recent: deque[str] = deque(maxlen=3)  # the latest faults, which a miss may be due to
        self._fakes, self._scrubber = fakes, scrubber
        self._tried: set[str] = set()
        self._applied: set[str] = set()
        self._struck: set[str] = set()  # the requests whose latest answer was a fault
        # Answers that a fault kept from the agent, by subject and call number, each with whether it is due yet.
        self._withheld: dict[str, dict[int, tuple[Call, Callable[[], bool]]]] = {}

    def delay(self, call: Call, fired: list[Fired]) -> None:
        for fault, scene, ticket, number in fired:
            if fault.effect is Effect.DELAYS and (damage := fault.apply(scene)):
                call.fault = call.fault or fault
                self.struck[ticket] = number
                call.latency += damage.response.wait

    def strike(self, call: Call, fired: Fired) -> bool:
        """Apply the fault to the call's answer, or to the lack of one. False if it does not apply."""
        fault, scene, ticket, number = fired
        self._tried.add(fault.rule)
        if (damage := fault.apply(scene._replace(response=call.response, scrub=self._scrubber.scrub))) is None:
            return False
        call.fault, call.damage, call.unharmed = fault, damage, call.response
        if fault.effect is Effect.BREAKS or (fault.effect is Effect.REPLACES and call.source != "fault"):
            self.withhold(call)
        if fault.effect is Effect.REPLACES:
            call.source = "recorded" if call.source == "recorded" else "live" if call.source == "live" else "fault"
        call.response = damage.response
        self._fakes.used |= damage.faked
        self.struck[ticket] = number
        self._applied.add(fault.rule)
        self._struck.add(call.subject)
        if (told := f"`{fault.kind}` on {subject(call)}") not in self.recent:
            self.recent.append(told)
        return True

    def warnings(self) -> Iterator[str]:
        """A slip in a rule must not pass for a fault that the agent survived."""
        if idle := self.schedule.idle_rules():
            yield f"{'these fault rules' if idle[1:] else 'this fault rule'} matched nothing: {'; '.join(idle)}"
        for fault in self.schedule.rules:
            if (field := getattr(fault, "field", None)) and fault.rule in self._tried - self._applied:
                yield f"the fault rule {fault.rule} found nothing to work on at {field}"

    def withhold(self, call: Call, *, once: Callable[[], bool] = lambda: True) -> None:
        """Keep the call's true answer for the next identical request that comes `once` that holds."""
        self._withheld.setdefault(call.subject, {})[call.number] = replace(call, response=call.unharmed), once

    def delivered(self, call: Call) -> None:
        """The answer got through after all."""
        self._withheld[call.subject].pop(call.number, None)

    def release(self, call: Call) -> bool:
        """Give the call the answer that was withheld from an identical one, if there is any."""
        waiting = self._withheld.get(call.subject) if self._withheld else None
        if not waiting or (earlier := next((each for each, due in waiting.values() if due()), None)) is None:
            return False
        del waiting[earlier.number]
        call.response, call.entry = earlier.response, earlier.entry
        if call.api.mcp and earlier.api.mcp:
            call.response = call.api.mcp.readdressed(call.response, earlier.api.mcp)
        call.source = "mocked" if earlier.source == "mocked" else "replayed"
        return True

    def is_retry(self, call: Call) -> bool:
        """Whether the last identical request met a fault. Ask once for each call that is to be answered."""
        if not self._struck or call.subject not in self._struck:
            return False
        self._struck.remove(call.subject)
        return True
