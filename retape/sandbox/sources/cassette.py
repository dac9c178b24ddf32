"""Answers from the cassette."""

from collections.abc import Callable

from retape.cassettes.playback import Found, Playback
from retape.cassettes.scrubbing import tokens
from retape.cassettes.storage.index import Entry
from retape.protocols.exchange import Response
from retape.sandbox.call import Call, Served
from retape.sandbox.modes import REPLAY, SIMULATE, Modes
from retape.sandbox.sources.source import Source
from retape.traces.events import Events, TokenRenewed


def final_failures(call: Call, found: Found, entry: Entry) -> list[Entry]:
    """The answers from `entry` on, if all are failures that may pass. A failure that a retry got past stays."""
    if not call.protocol.failed(entry.response):
        return []
    rest = found.answers[found.answers.index(entry) :]
    return rest if all(call.protocol.failed(each.response) for each in rest) else []


class Recordings(Source):
    def __init__(
        self, playback: Playback, modes: Modes, pace: float, is_retry: Callable[[Call], bool], events: Events
    ) -> None:
        self._playback, self._modes, self._pace = playback, modes, pace
        self._is_retry, self._events = is_retry, events
        self._cassette = playback.cassette

    def answer(self, call: Call) -> Served | None:
        if not call.mode.replays:
            return None
        playback, asking = self._playback, call.asking
        found = playback.again(call.key, asking)
        if (entry := found.entry) is None:
            entry = playback.choosing.last(found.answers, asking)
            if entry is None or not self._may_repeat(call, entry):
                return None
        if call.mode.fetches and final_failures(call, found, entry):
            return None
        response = playback.take(entry, found.keyed, asking, call.at)
        if self._modes.some.fetches and self._is_stale(call, entry.response):
            return Served("replayed", response, entry, stale=True)
        response = call.protocol.readdressed(response.paced(self._pace), entry.request)
        if found.keyed.values and playback.is_for_another_time(entry, found.keyed):
            return Served("simulated", response, entry, f"the recording {entry.row.id[:12]}, for another date or time")
        return Served("replayed", response, entry)

    def patience(self, call: Call, parallel: bool) -> float:
        """The seconds for which the call should wait for others that came before it when it was recorded."""
        answers = self._playback.again(call.key, call.asking).answers
        return self._playback.choosing.patience(answers, call.asking, parallel=parallel)

    @property
    def used(self) -> int:
        """How many recordings the run has had."""
        return len(self._playback.used)

    def stop_waiting(self, call: Call) -> None:
        self._playback.choosing.stop_waiting(self._playback.again(call.key, call.asking).answers, call.asking)

    def answered_elsewhere(self, call: Call) -> None:
        """A mock has stood in for a recorded write, so what was recorded after that write holds now."""
        if entry := self._playback.again(call.key, call.asking).entry:
            self._playback.make(entry, call.asking, call.at)

    def _may_repeat(self, call: Call, entry: Entry) -> bool:
        repeats = self._cassette.keys.config.match.repeats
        if call.protocol.background:  # how often a client does that is up to the client
            return True
        if repeats != "sequence":
            return repeats == "reuse"
        if call.mode.fetches:
            return False
        return call.protocol.repeatable(call.clean) or self._is_retry(call) or self._playback.choosing.is_read(entry)

    def _is_stale(self, call: Call, recorded: Response) -> bool:
        """Whether this answer hands out a session or a scrubbed token that the agent may take to a real service."""
        if call.mode.fetches and call.protocol.opens_session:
            return True
        if not call.protocol.may_issue_tokens or not (issued := tokens.issued(recorded)):
            return False
        if call.mode.fetches and tokens.is_oauth(recorded):
            return True
        if tokens.grant(recorded):  # a grant leads to a token, but nothing says to which one
            issued = list(self._cassette.token_users)
        users = {name for token in issued for name in self._cassette.token_users.get(token, ())}
        told_to_replay = self._modes.named.get(call.route.upstream) in (REPLAY, SIMULATE)
        if told_to_replay or not any(self._modes.of(name).fetches for name in users):
            return False
        self._events.add(TokenRenewed(str(call)))
        return True
