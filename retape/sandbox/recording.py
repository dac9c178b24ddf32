"""A run's dealings with its cassette: what is played from it, added to it and pruned from it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from retape.base import files
from retape.cassettes.cassette import Cassette
from retape.cassettes.playback import Found, Playback
from retape.cassettes.scrubbing import tokens
from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.cassettes.storage import store
from retape.cassettes.storage.index import Entry
from retape.cassettes.storage.recorder import Recorder, without_client_details
from retape.config import Upstream
from retape.protocols import mcp
from retape.protocols.addresses import Upstreams
from retape.protocols.exchange import Exchange
from retape.sandbox.call import Call
from retape.sandbox.refusals.misses import subject
from retape.sandbox.settings import Settings
from retape.traces.summary import Summary


class Tape:
    def __init__(
        self,
        run: str,
        settings: Settings,
        cassette: Cassette,
        upstreams: Upstreams,
        scrubber: Scrubber,
        summary: Summary,
    ) -> None:
        self._settings, self._cassette, self._scrubber, self._summary = settings, cassette, scrubber, summary
        self.playback = Playback(cassette, scrubber)
        self._at_start = cassette.next_moment()
        self._fetching: dict[str, int] = {}
        self._recorder = None
        with ExitStack() as stack:
            if settings.modes.any("record") and not settings.held_already:
                stack.enter_context(store.held(cassette.path))
            if settings.modes.any("record", "auto") or settings.prune:
                self._recorder = Recorder(cassette.path, run, scrubber, upstreams)
            self._hold = stack.pop_all()

    def find(self, call: Call) -> Found:
        # What `record` is about to replace must not decide its draws: replay will go by the new id.
        if call.mode == "record":
            call.found = Found(self._cassette.keys.of(call.clean), [], None)
        else:
            call.found = self.playback.find(call.request, call.clean, call.exact_match)
        return call.found

    def play(self, call: Call, *, retrying: bool) -> bool:
        """Answer the call from the cassette, if it has an answer that may be given."""
        found = self.find(call)
        entry = found.entry or (found.answers[-1] if found.answers and self._may_repeat(call, retrying) else None)
        if entry is None:
            return False
        response = self.playback.take(entry, found.keyed)
        if self._must_renew(call, entry):
            call.renews = entry
            return False
        call.source, call.entry = "replayed", entry
        call.response = response.paced(self._settings.pace)
        if call.api.mcp and (recorded := mcp.recognise(entry.request())):
            call.response = call.api.mcp.readdressed(call.response, recorded)
        return True

    def _may_repeat(self, call: Call, retrying: bool) -> bool:
        repeats = self._settings.config.match.repeats
        if call.api.mcp and call.api.mcp.housekeeping:  # how often a client does that is up to the client
            return True
        if repeats != "sequence":
            return repeats == "reuse"
        return call.mode == "replay" and (
            call.clean.method in ("GET", "HEAD")
            or call.api.model_call
            or retrying
            or bool(call.api.mcp and call.api.mcp.repeatable)
        )

    def _must_renew(self, call: Call, entry: Entry) -> bool:
        """Whether this answer hands out a scrubbed token, or a session, that the agent may take to a real service."""
        modes = self._settings.modes
        if call.api.mcp:
            return call.mode == "auto" and call.api.mcp.opens_session
        if call.api.dialect or not modes.any("auto", "record", "live") or not (issued := tokens.issued(entry.response)):
            return False
        if call.mode == "auto" and tokens.is_oauth(entry.response):
            return True
        if tokens.grant(entry.response):  # it leads to a token, though nothing says to which
            issued = list(self._cassette.token_users)
        users = {name for token in issued for name in self._cassette.token_users.get(token, ())}
        if modes.named.get(call.route.upstream) == "replay" or all(modes.of(name) == "replay" for name in users):
            return False
        self._summary.warn(f"{subject(call)} was sent live: a real service would not accept the recorded token.")
        return True

    @contextmanager
    def fetching(self, call: Call) -> Iterator[Path]:
        """Yield the lock that runs share when they lack the same repeat of the same request."""
        assert call.found is not None
        request, waiting = call.found.id, self._fetching.get(call.found.id, 0)
        self._fetching[request] = waiting + 1
        try:
            repeat = len(call.found.answers) + waiting
            yield files.working_file("fetching", self._cassette.path, f"-{request[:16]}-{repeat}.lock")
        finally:
            if remaining := self._fetching.pop(request) - 1:
                self._fetching[request] = remaining

    def catch_up(self, call: Call) -> None:
        """Take in what other runs have fetched: the journal first, since saving moves it from there."""
        assert call.found is not None and self._recorder is not None
        borrowed = self._recorder.borrow(call.found.id, self._settings.renewal.since if self._settings.renewal else 0)
        self._cassette.catch_up()
        for exchange in borrowed:
            self._cassette.add(exchange)

    def keep(self, call: Call, env: str | None, *, faker: str, abandoned: bool, final: bool) -> None:
        """Record the call's fresh response, if its mode says so. Until `final`, more of it may follow."""
        response = call.response
        if call.renews:
            for token, placeholder in tokens.renewed(call.renews.response, response).items():
                self._scrubber.known.assume(token, placeholder)
            return
        if self._recorder is None or call.mode not in ("auto", "record"):
            return
        # A provider's 401 is about today's key, which is no part of the request's own.
        passing = response.transient or (call.mode == "auto" and response.status == 401 and call.api.dialect)
        if call.mode == "auto" and (passing or (response.broken and not call.given_up)):
            return
        if passing and final:
            self._summary.warn(f"recorded a {response.status} for {subject(call)}; every replay will get it too.")
        found = call.found or self.find(call)
        if call.kept is None or call.kept[0] is not response:  # the end of a stream often adds nothing
            request = without_client_details(call.request, self._cassette.keys.headers)
            exchange = Exchange(
                id=found.id,
                at=call.at,
                request=self.playback.bindings.as_recorded(request),
                response=self.playback.bindings.as_recorded(call.door.address.conceal(response)),
                abandoned=abandoned,
                faker=faker,
                under=self._settings.circumstances,
            )
            self._recorder.keep(exchange, Upstream(call.route.base, env), replaces=call.mode == "record")
            call.source, call.kept = "recorded", (response, exchange)
        kept = self._recorder.kept(call.at)
        if final and kept.response.body != call.kept[1].response.body:
            self._summary.scrubbed_responses += 1
        if final and call.mode == "auto":
            self.playback.take(self._cassette.add(kept), found.keyed)

    def purge(self) -> None:
        if self._recorder:
            self._recorder.purge()

    def unused(self) -> list[Entry]:
        modes = self._settings.modes
        return [entry for entry in self.playback.unused() if modes.of(entry.row.upstream) in ("replay", "auto")]

    def save(self, *, succeeded: bool) -> list[str]:
        """Return what to tell the user of it."""
        with self._hold:
            if self._recorder is None:
                return []
            recorder, self._recorder = self._recorder, None
            path, playback = self._cassette.path, self.playback
            pruned = {
                entry.identity
                for entry in (self.unused() if succeeded and self._settings.prune and playback.used else ())
                if entry.row.under == self._settings.circumstances and entry.row.at < self._at_start
            }
            contacted = {self._cassette.entries[identity].row.upstream for identity in playback.used}
            replaced = {identity for identity, upstream in self._cassette.superseded.items() if upstream in contacted}
            if replaced and not succeeded:
                recorder.close()
                return [f"the run failed, so it replaced nothing in {path}"]
            saved = recorder.save(succeeded=succeeded, pruned=pruned | replaced)
            problems = [f"warning: {problem}" for problem in recorder.problems]
            return problems + self._summary.saved(path, saved, len(pruned))
