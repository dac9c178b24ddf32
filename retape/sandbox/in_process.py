"""What a run knows of the agent's Python processes, under `--in-process`."""

from collections.abc import Iterator
from typing import Any

from retape.cassettes.cassette import Cassette
from retape.cassettes.format.drawn import Clock
from retape.cassettes.matching.draws import MOST_IDS, Draws, Rules
from retape.protocols import functions
from retape.sandbox.settings import Settings
from retape.traces.events import (
    ChildNotPatched,
    Events,
    FunctionsRanUnseen,
    NothingPatched,
    Notice,
    RanForReal,
    Refusal,
)

Message = dict[str, Any]
_MOST_NAMED = 20


class InProcess:
    def __init__(self, settings: Settings, cassette: Cassette, events: Events) -> None:
        self._settings, self._cassette, self._events = settings, cassette, events
        modes = settings.modes
        rules = Rules(
            replays=modes.default.replays,
            records=modes.some.stores,
            fills_gaps=modes.default.fills_gaps,
            waits=bool(modes.some.fetches or settings.profile.rules or settings.pace),
            real_clock=settings.config.in_process.clock == "real",
            scenario=settings.trial[0] if settings.trial else "",
        )
        self.draws = Draws(cassette.entries.values(), rules)
        self._ran: set[str] = set()

    def hear(self, message: Message) -> Message:
        """Answer what `inside/in_process/link.py` asks."""
        draws = self.draws
        match message:
            case {"hello": int(now), "zone": int(offset), "zone_name": str(name)}:
                zone, settings = draws.begin(Clock(now, offset, name)), self._settings
                told = {"offset": draws.offset, "zone": zone, "sites": draws.sites}
                told["ids_to_report"] = 0 if settings.modes.some.replays else MOST_IDS
                return {**told, "recording": settings.modes.some.stores, "run": settings.config.in_process.run}
            case {"draw": str(site), "time": int(real)}:
                draws.read_clock(site, real)
                return {"offset": draws.offset, "enough": draws.is_spent(site)}
            case {"draw": str(site), "id": str(random), "own": bool(own)}:
                return {"id": draws.draw_id(site, bytes.fromhex(random), own=own).hex, "enough": draws.is_spent(site)}
            case {"ran": str(name)}:
                self.ran_for_real(name)
            case {"unpatched": str(command)}:
                self._events.add(ChildNotPatched(command))
            case {"broken": str(framework)}:
                cause = "cannot be patched, so its tools would run for real."
                remedy = "Use a version that retape's docs list, or upgrade retape."
                self._events.add(refusal := Refusal("blocked", framework, cause, remedy))
                return {"refused": f"retape: {refusal}"}
        return {}

    def ran_for_real(self, name: str) -> None:
        if len(self._ran) < _MOST_NAMED:
            self._ran.add(name)

    def notices(self, *, agent_ran: bool) -> Iterator[Notice]:
        replayed = not self._settings.modes.of(functions.UPSTREAM).fetches
        if agent_ran and self.draws.clock is None:
            yield (
                FunctionsRanUnseen()
                if replayed and functions.UPSTREAM in self._cassette.by_upstream
                else NothingPatched()
            )
        if self._ran and replayed:
            yield RanForReal(tuple(sorted(self._ran)))
