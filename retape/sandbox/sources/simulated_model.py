"""`--mode NAME=simulate`: a model's recorded answers, although its instructions have been edited."""

from retape.cassettes.choosing import Asking
from retape.cassettes.edited_prompts import EditedPrompts
from retape.cassettes.playback import Found, Miss, Playback
from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.errors import RetapeError
from retape.protocols import functions
from retape.protocols.providers import PROVIDERS
from retape.protocols.recognition import recognise
from retape.sandbox.call import Call, Served
from retape.sandbox.settings import Settings
from retape.sandbox.sources.source import Source


class NoModelError(RetapeError):
    """`simulate` was given for a tool."""


class SimulatedModel(Source):
    def __init__(self, settings: Settings, playback: Playback, scrubber: Scrubber) -> None:
        self._playback, self._scrubber, self._pace = playback, scrubber, settings.pace
        self._by_upstream: dict[str, EditedPrompts] = {}
        for name, mode in settings.modes.named.items():
            if mode.simulates and self._is_tool(name, settings):
                raise NoModelError(
                    f"{settings.caller.mode_option} {name}=simulate: `{name}` is not a model. "
                    "To answer a tool's unrecorded requests, use --world or a mock, in the mode `replay`."
                )

    def _is_tool(self, name: str, settings: Settings) -> bool:
        """An upstream that has no recordings may be the model of another scenario or test."""
        if name in PROVIDERS.all() and not PROVIDERS.all()[name].defers:
            return False
        if entries := self._playback.cassette.by_upstream.get(name):
            return not any(recognise(entry.request()).model_call for entry in entries)
        in_world = settings.loaded_world is not None and name in settings.loaded_world.file.upstreams
        return name == functions.UPSTREAM or name in settings.config.state or in_world

    def _prompts(self, upstream: str) -> EditedPrompts:
        if upstream not in self._by_upstream:
            self._by_upstream[upstream] = EditedPrompts.of(self._playback, self._scrubber, upstream)
        return self._by_upstream[upstream]

    def recorded_id(self, found: Found, asking: Asking) -> str | None:
        """What the recording's faults were drawn from, so that an edit leaves a seed its faults. It can be slow."""
        entry = self._prompts(asking.clean.upstream).stand_in(found.keyed, asking).entry
        return entry.row.id if entry else None

    def _applies(self, call: Call) -> bool:
        """A request that was recorded as it is gets those recordings, or misses."""
        if not (call.mode.simulates and call.protocol.model_call):
            return False
        found = self._playback.again(call.key, call.asking)
        return not (found.answers or found.objection)

    def answer(self, call: Call) -> Served | None:
        if not self._applies(call):
            return None
        prompts = self._prompts(call.clean.upstream)
        stand_in = prompts.stand_in(call.key, call.asking)
        if (entry := stand_in.entry) is None:
            return None
        response = prompts.serve(stand_in, call.key, call.asking, call.at).paced(self._pace)
        basis = f"the recording {entry.row.id[:12]}, made with other instructions or tool descriptions"
        if stand_in.versions > 1:
            basis += f": the nearest of the {stand_in.versions} that this conversation was recorded with"
        return Served("simulated", response, entry, basis)

    # These two change nothing in the run.

    def why_not(self, call: Call) -> Miss | None:
        """Why the call has missed in spite of this mode. None if the mode does not apply to it."""
        return self._prompts(call.clean.upstream).why_not(call.key, call.asking) if self._applies(call) else None

    def would_answer(self, call: Call) -> bool:
        """Whether the call would not have missed in this mode."""
        if call.mode.simulates or not call.protocol.model_call or not call.key.blanked:
            return False
        return EditedPrompts.would_answer(self._playback, self._scrubber, call.key, call.asking)
