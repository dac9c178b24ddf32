"""From a fetched exchange to the cassette, by way of the journal."""

import shlex
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.cassettes.storage import store, unchanged
from retape.cassettes.storage.journal import Journal, Note
from retape.config import Upstream
from retape.errors import RetapeError
from retape.protocols import functions
from retape.protocols.addresses import Upstreams
from retape.protocols.exchange import Exchange, Identity, Request, without

# They say which build of a client asked, and would change with every upgrade.
_CLIENT_DETAILS = ("x-stainless-", "amz-sdk-", "sec-", "x-goog-api-client", "accept-encoding")


def without_client_details(request: Request, counted: Collection[str] = ()) -> Request:
    noise = {name.lower() for name, _ in request.headers if name.lower().startswith(_CLIENT_DETAILS)}
    return request.but(headers=without(request.headers, noise.difference(counted))) if noise else request


def recovery_command(cassette: Path) -> str:
    return f"retape recover -c {shlex.quote(str(cassette))}"


class Saved(NamedTuple):
    exchanges: int
    waiting: int  # for `recovery`, since the run failed
    recovery: str  # a command


class Recorder:
    """What one run records."""

    def __init__(self, path: Path, run: str, scrubber: Scrubber, upstreams: Upstreams) -> None:
        self._path, self._run, self._scrubber, self._upstreams = path, run, scrubber, upstreams
        self._journal = Journal(path)
        self._borrowed: dict[Identity, Note] = {}
        self.problems: set[str] = set()
        self._last_upstream: tuple[object, Upstream] = (None, Upstream())
        self._notes: dict[int, Note] = {}

    def keep(self, exchange: Exchange, upstream: Upstream, *, replaces: bool) -> None:
        """Scrub and journal the exchange, in place of any earlier version of it."""
        exchange = self._scrubber.scrub_exchange(exchange)
        if self._last_upstream[0] != (asked := (self._scrubber.known.changes, upstream)):
            self._last_upstream = asked, Upstream(self._scrubber.scrub_text(upstream.url or ""), upstream.env)
        self._put(Note(self._run, replaces, self._last_upstream[1], exchange))
        self.purge()

    def kept(self, at: int) -> Exchange:
        return self._notes[at].exchange

    def add_to_last(self, drawn: dict[str, str]) -> None:
        """Store what the agent drew after its last request with that request."""
        if drawn and self._notes and (note := self._notes[max(self._notes)]).exchange.clock:
            exchange = note.exchange.but(drawn=note.exchange.drawn | drawn)
            self._put(note._replace(exchange=self._scrubber.scrub_exchange(exchange)))

    def purge(self) -> None:
        """Scrub again whatever holds a value that has since turned out to be a secret."""
        stale = self._scrubber.known.stale
        if stale:
            while stale:
                if note := self._notes.get(stale.pop()):
                    self._put(note._replace(exchange=self._scrubber.scrub_exchange(note.exchange)))
            with self._surviving():
                self._journal.erase_old_versions()

    def borrow(self, request_id: str, since: int, fits: Callable[[Exchange], bool]) -> list[Exchange]:
        """What other runs in `auto` have fetched for this request and not yet saved.

        This run will save it too: it must replay afterwards even if those runs never finish.
        """
        notes = []
        with self._surviving():
            notes = [
                note
                for note in self._journal.notes(request_id)
                if note.run != self._run and not note.replaces and note.exchange.at >= since and fits(note.exchange)
            ]
        self._borrowed |= {note.identity: note for note in notes}
        return [note.exchange for note in notes]

    def close(self) -> None:
        """Save nothing. What was recorded stays in the journal."""
        self._journal.close()

    def save(self, *, succeeded: bool, pruned: Collection[Identity] = ()) -> Saved:
        with closing(self._journal):
            notes = list(self._notes.values())
            if not succeeded and self._path.exists():
                notes = [note for note in notes if not note.replaces]
            if notes or pruned or self._borrowed:
                try:
                    apply(self._path, notes, self._upstreams, self._borrowed.values(), pruned)
                except RetapeError as error:
                    advice = (
                        f"\nThe journal has the recording. Put that right, then: {self._recovery()}" if notes else ""
                    )
                    raise RetapeError(f"{error}{advice}") from error
                with self._surviving():
                    self._journal.remove([*notes, *self._borrowed.values()])
                    if succeeded:
                        self._journal.remove_upstreams({note.asked for note in notes if note.replaces})
            waiting = len(self._notes) - len(notes)
            return Saved(len(notes), waiting, self._recovery() if waiting else "")

    def _recovery(self) -> str:
        """The command that saves this recording later. If the journal failed, a temporary one takes its place."""
        command = recovery_command(self._path)
        if not self.problems:
            return command
        try:
            home = Path(tempfile.mkdtemp(prefix="retape-rescue-"))
            with closing(Journal(self._path, home)) as journal:
                for note in self._notes.values():
                    journal.put(note)
        except (OSError, RetapeError) as error:
            raise RetapeError(
                f"the recording for {self._path} could be written nowhere, not even in the temporary folder: {error}\n"
                f"`{command}` saves what the journal took before it failed."
            ) from error
        return f"RETAPE_HOME={shlex.quote(str(home))} {command}"

    def _put(self, note: Note) -> None:
        self._notes[note.exchange.at] = note
        with self._surviving():
            self._journal.put(note)

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        """A journal that fails must not fail the agent: the cassette can still be saved from memory."""
        try:
            yield
        except RetapeError as error:
            self.problems.add(str(error))


def apply(
    path: Path,
    notes: Collection[Note],
    upstreams: Upstreams,
    borrowed: Collection[Note] = (),
    pruned: Collection[Identity] = (),
) -> None:
    """Save the notes to the cassette. Those of `record` take the place of all that it has for their upstreams."""
    replaced = {note.asked for note in notes if note.replaces}
    with store.changing(path) as recording:
        if replaced and not any(note.exchange.clock for note in notes):  # recorded again without --in-process
            recording.exchanges = [each for each in recording.exchanges if each.request.method != functions.METHOD]
        # Later ones win: what the owner of a borrowed exchange saved may be scrubbed more thoroughly.
        exchanges = {note.identity: note.exchange for note in borrowed}
        earlier = [each for each in recording.exchanges if upstreams.renamed(each.request).upstream in replaced]
        fresh = unchanged.kept_where_same(earlier, [note.exchange for note in notes if note.replaces])
        fresh += [note.exchange for note in notes if not note.replaces]
        exchanges |= {
            (exchange.at, exchange.id): exchange
            for exchange in recording.exchanges
            if upstreams.renamed(exchange.request).upstream not in replaced and (exchange.at, exchange.id) not in pruned
        }
        recording.exchanges = list((exchanges | {(each.at, each.id): each for each in fresh}).values())
        for note in [*borrowed, *notes]:
            name, upstream = note.asked, note.upstream
            if upstream.url != functions.URL or name not in recording.upstreams:  # a service may have that name too
                recording.upstreams[name] = upstream.url or ""
            if upstream.env:
                recording.variables[name] = upstream.env
