"""What a run adds to its cassette, and what it prunes from it."""

from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from retape.base import files
from retape.base.fakes import Fakes
from retape.base.json_values import digest
from retape.base.wording import plural
from retape.cassettes.matching import present
from retape.cassettes.order.footprints import footprint
from retape.cassettes.order.records import ANY
from retape.cassettes.playback import Playback
from retape.cassettes.scrubbing import tokens
from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.cassettes.storage import store
from retape.cassettes.storage.index import Entry
from retape.cassettes.storage.recorder import Recorder, Saved, without_client_details
from retape.config import Upstream
from retape.protocols.exchange import Exchange, Identity, Response
from retape.protocols.recognition import recognise
from retape.sandbox.call import Call
from retape.sandbox.providers import stand_ins
from retape.sandbox.providers.use import ProviderUse
from retape.sandbox.settings import Settings
from retape.sandbox.sources.cassette import final_failures
from retape.traces.events import Events, FetchedAfterReplayedWrite, RecordedFailure

_MOST_OWN_WRITES = 8


class Fetched(NamedTuple):
    """An upstream's response, as far as it has arrived."""

    response: Response
    final: bool  # no more of it will follow
    abandoned: bool  # the client left before it began
    given_up: bool = False  # it is broken only because nobody was waiting for it any more


class Recording:
    def __init__(
        self,
        run: str,
        settings: Settings,
        playback: Playback,
        providers: ProviderUse,
        scrubber: Scrubber,
        fakes: Fakes,
        events: Events,
    ) -> None:
        self._settings, self._playback, self._cassette = settings, playback, playback.cassette
        self._variables, self._keys_note = providers.variables, cache(partial(stand_ins.note, providers))
        self._scrubber, self._fakes, self._events = scrubber, fakes, events
        self._at_start = self._cassette.next_moment()
        self._name = digest(run)[:8]  # the run's id gives control of it, so it is not stored
        self._retired: set[Identity] = set()
        self._unfinished: dict[int, Exchange] = {}  # by call: what was journalled of a response that may go on
        self._scrubbed_responses = 0
        self._recorder = None
        with ExitStack() as stack:
            if settings.modes.some.replaces and not settings.held_already:
                stack.enter_context(store.held(self._cassette.path))
            if settings.modes.some.stores or settings.prune:
                self._recorder = Recorder(self._cassette.path, run, scrubber, providers.upstreams)
            self._hold = stack.pop_all()

    def lock_for(self, call: Call, ahead: int) -> Path:
        """The lock that runs share when they lack the same repeat of the same request.

        `ahead` is how many identical requests this run is fetching already.
        """
        repeat = len(self._playback.again(call.key, call.asking).answers) + ahead
        return files.working_file("fetching", self._cassette.path, f"-{call.id[:16]}-{repeat}.lock")

    def catch_up(self, call: Call) -> Call:
        """Take in what other runs have fetched. Return the call with the key under which it is known now."""
        assert self._recorder is not None
        renewal, playback = self._settings.renewal, self._playback
        # The journal is read before the file, because saving moves an exchange from the journal to the file.
        playback.take_in(self._recorder.borrow(call.id, renewal.since if renewal else 0, self._follows_known_writes))
        found = playback.find(call.asking, call.exact_match)
        if playback.may_need_search(found, call.request):
            found = playback.search(found, call.asking)
        return structs.replace(call, key=found.keyed, id=found.id)

    def _follows_known_writes(self, exchange: Exchange) -> bool:
        """Another run's answer is of no use here without the writes that it followed."""
        entries = self._cassette.by_upstream.get(exchange.request.upstream, ()) if exchange.after else ()
        return {entry.row.at for entry in entries}.issuperset(exchange.after)

    def renew(self, stale: Entry, fetched: Fetched) -> bool:
        """Let each token in a fresh response stand for the recorded one. Nothing is recorded, so return False."""
        for token, placeholder in tokens.renewed(stale.response, fetched.response).items():
            self._scrubber.known.assume(token, placeholder)
        return False

    def keep(self, call: Call, fetched: Fetched) -> bool:
        """Put the response in the journal, if the call's mode says so. Return whether it did."""
        response = fetched.response
        earlier = self._unfinished.pop(call.number, None)
        if self._recorder is None or not call.mode.stores:
            return False
        if call.mode.fills_gaps:
            # A provider's 401 is about today's key, and the key is no part of what the request asks.
            rejected = response.status == 401 and call.protocol.kind == "llm"
            # A stream that nobody waited for any more has not failed. The same run would give up on it again.
            if rejected or (response.transient if fetched.given_up else call.protocol.failed(response)):
                return False
        elif response.transient and fetched.final:
            self._events.add(RecordedFailure(response.status, str(call)))

        exchange = self._exchange(call, fetched)
        if (draws := self._playback.draws) and draws.clock:
            drawn = earlier.drawn if earlier else draws.notes(call.clean, self._playback.bindings.recorded)
            exchange = exchange.but(clock=str(draws.clock), drawn=drawn)
        if exchange != earlier:  # the end of a stream often adds nothing to its last event
            upstream = Upstream(call.route.base, self._variables.get(call.route.upstream))
            self._recorder.keep(exchange, upstream, replaces=call.mode.replaces)
        if not fetched.final:
            self._unfinished[call.number] = exchange
            return True
        kept = self._recorder.kept(call.at)
        self._scrubbed_responses += kept.response.body != exchange.response.body
        if call.mode.replays:
            self._retire_failures(call)
            self._playback.take(self._cassette.add(kept), call.key, call.asking, call.at)
        return True

    def _retire_failures(self, call: Call) -> None:
        """The call was fetched although it had recordings. If those were failures, its answer replaces them."""
        playback = self._playback
        found = playback.again(call.key, call.asking)
        if entry := found.entry or playback.choosing.last(found.answers, call.asking):
            for failure in final_failures(call, found, entry):
                self._cassette.retire(failure)
                self._retired.add(failure.identity)

    def _writes_before(self, call: Call, response: Response) -> tuple[int, ...]:
        """The writes that the answer may depend on: all that were replayed, and the last few that were fetched."""
        if not call.mode.replays or not (progress := self._playback.choosing.progress(call.clean.upstream)):
            return ()
        if not (found := footprint(self._playback.bindings.as_recorded(call.clean), response, call.protocol)):
            return ()
        writes = progress.made_before(found.sees | {ANY} if found.searches else found.sees, call.at)
        if replayed := [entry for entry in writes if entry.row.run != self._name]:
            request = replayed[-1].request()
            self._events.add(FetchedAfterReplayedWrite(str(call), recognise(request).describe(request)[:200]))
        return tuple(sorted({entry.row.at for entry in (*replayed, *writes[-_MOST_OWN_WRITES:])}))

    def _exchange(self, call: Call, fetched: Fetched) -> Exchange:
        bindings = self._playback.bindings
        request = without_client_details(call.request, self._cassette.keys.headers)
        response = call.door.address.conceal(fetched.response)
        request, response, folders = self._playback.folders.as_recorded(request, response)
        response = bindings.as_recorded(response)
        return Exchange(
            id=call.id,
            at=call.at,
            request=bindings.as_recorded(request),
            response=response,
            abandoned=fetched.abandoned,
            credentials=self._keys_note(call.route.upstream) if call.protocol.model_call else (),
            faker=self._fakes.version,
            under=self._settings.circumstances,
            run=self._name,
            after=self._writes_before(call, response),
            zone=present.local_zone() if call.key.values and self._cassette.keys.volatile.only_now else 0,
            folders=folders,
            dialect=call.protocol.dialect.name if call.protocol.dialect and call.protocol.first_equivalent else "",
        )

    @property
    def holds_secret(self) -> bool:
        """Whether the journal holds a value that has since turned out to be a secret."""
        return bool(self._scrubber.known.stale)

    def purge(self) -> None:
        if self._recorder:
            self._recorder.purge()

    def unused(self) -> list[Entry]:
        modes = self._settings.modes
        return [entry for entry in self._playback.unused() if modes.of(entry.row.upstream).replays]

    def save(self, *, succeeded: bool) -> list[str]:
        """Return what to tell the user about it."""
        with self._hold:
            if self._recorder is None:
                return []
            recorder, self._recorder = self._recorder, None
            if draws := self._playback.draws:
                recorder.add_to_last(draws.own_notes())
            cassette, used = self._cassette, self._playback.used
            # After a miss that `--on-miss answer` excused, the agent may have left out what it still needs.
            prunes = succeeded and self._settings.prune and used and not self._events.missed
            pruned = {
                entry.identity
                for entry in (self.unused() if prunes else ())
                if entry.row.under == self._settings.circumstances and entry.row.at < self._at_start
            }
            contacted = {cassette.entries[identity].row.upstream for identity in used}
            replaced = {identity for identity, upstream in cassette.superseded.items() if upstream in contacted}
            if replaced and not succeeded:
                recorder.close()
                return [f"the run failed, so it replaced nothing in {cassette.path}"]
            saved = recorder.save(succeeded=succeeded, pruned=pruned | replaced | self._retired)
            return [*(f"warning: {problem}" for problem in recorder.problems), *self._told(saved, len(pruned))]

    def _told(self, saved: Saved, pruned: int) -> list[str]:
        path, scrubbed, notes = self._cassette.path, self._scrubbed_responses, []
        if saved.exchanges:
            changed = f"; {plural(scrubbed, 'response')} will replay with placeholders or stand-ins" if scrubbed else ""
            notes.append(f"saved {plural(saved.exchanges, 'exchange')} to {path}{changed}")
        if pruned:
            notes.append(f"pruned {plural(pruned, 'unused exchange')} from {path}")
        if saved.waiting:
            notes.append(
                f"the run failed, so it replaced nothing in {path}. To put its "
                f"{plural(saved.waiting, 'exchange')} there instead: {saved.recovery}"
            )
        return notes
