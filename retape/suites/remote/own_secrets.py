"""The secrets of the agent's machine. The server scrubs each run, but it cannot know these."""

from collections.abc import Mapping
from typing import Any

import msgspec

from retape.config import Config
from retape.protocols.text import edits
from retape.sandbox import provider_env
from retape.suites.agents import AgentReply
from retape.suites.remote import messages


class OwnSecrets:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._scrubber = provider_env.scrubber(Config(), environ)
        self._known = provider_env.scrubber(Config(), environ).known  # it learns nothing more

    def reply(self, said: AgentReply) -> messages.Reply:
        """The answer stays as it is, because scrubbing could hide what an expectation forbids."""
        label: Any = said.label
        return messages.Reply(said.answer, label, self._scrubber.scrub_text(said.problem), self._held_by(said.answer))

    def removed_from(self, done: messages.Done) -> messages.Done:
        """The agent may have put one in a request."""
        if not self._held_by(msgspec.json.encode(done).decode()):
            return done
        return msgspec.convert(self._without(msgspec.to_builtins(done)), messages.Done)

    def _held_by(self, text: str) -> dict[str, str]:
        return dict(self._known.hunted.held_by(f"{text}\n{edits.unescaped(text)}"))

    def _without(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._without(key): self._without(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(self._without, value))
        return edits.apply(value, edits.through_escapes(value, self._known.echoes)) if isinstance(value, str) else value
