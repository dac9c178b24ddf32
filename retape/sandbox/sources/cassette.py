"""Answers from the cassette."""

from collections.abc import Callable

from retape.cassettes.playback import Playback
from retape.cassettes.scrubbing import tokens
from retape.protocols.exchange import Response
from retape.sandbox.call import Call, Served
from retape.sandbox.modes import REPLAY, Modes
from retape.sandbox.sources.source import Source
from retape.traces.events import Events, TokenRenewed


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
        found = self._playback.again(call.key, call.request)
        entry = found.entry or (found.answers[-1] if found.answers and self._may_repeat(call) else None)
        if entry is None:
            return None
        response = self._playback.take(entry, found.keyed)
        if self._modes.some.fetches and self._is_stale(call, entry.response):
            return Served("replayed", response, entry, stale=True)
        return Served("replayed", call.protocol.readdressed(response.paced(self._pace), entry.request), entry)

    def _may_repeat(self, call: Call) -> bool:
        repeats = self._cassette.keys.config.match.repeats
        if call.protocol.background:  # how often a client does that is up to the client
            return True
        if repeats != "sequence":
            return repeats == "reuse"
        return not call.mode.fetches and (call.protocol.repeatable(call.clean) or self._is_retry(call))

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
        told_to_replay = self._modes.named.get(call.route.upstream) == REPLAY
        if told_to_replay or not any(self._modes.of(name).fetches for name in users):
            return False
        self._events.add(TokenRenewed(str(call)))
        return True
