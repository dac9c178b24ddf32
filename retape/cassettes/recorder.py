"""From a fetched exchange to the cassette, by way of the journal."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from retape.cassettes import placeholders, store
from retape.cassettes.journal import Journal, Note
from retape.cassettes.scrubber import Scrubber
from retape.config import Upstream
from retape.errors import RetapeError
from retape.protocols.addresses import Upstreams
from retape.protocols.exchange import Exchange, without

# They say which build of a client asked, and would change with every upgrade.
_CLIENT_DETAILS = ("x-stainless-", "amz-sdk-", "sec-", "x-goog-api-client", "accept-encoding")


def scrubbed(exchange: Exchange, scrubber: Scrubber) -> Exchange:
    """The exchange as it may be stored. Afterwards `scrubber.stale` names those that need this again."""
    request = exchange.request
    noise = {name.lower() for name, _ in request.headers if name.lower().startswith(_CLIENT_DETAILS)}
    request = request.but(headers=without(request.headers, noise))
    scrubber.scrub(request)  # the response may echo the request's credentials, and the other way round
    response = scrubber.scrub(exchange.response)
    request = scrubber.scrub(request)
    scrubber.watch(exchange.at, request, response)
    tags = placeholders.TAGGED.findall(request.target + request.body.decode("latin-1")) if scrubber.maybe_own else []
    credentials = sorted(scrubber.maybe_own.intersection(tags).union(exchange.credentials))
    return exchange.but(request=request, response=response, credentials=tuple(credentials))


class Recorder:
    """What one run records."""

    def __init__(self, path: Path, run: str, scrubber: Scrubber, upstreams: Upstreams) -> None:
        self._path, self._run, self._scrubber, self._upstreams = path, run, scrubber, upstreams
        self._journal = Journal(path)
        self.problems: set[str] = set()
        self._notes: dict[int, Note] = {}

    def keep(self, exchange: Exchange, upstream: Upstream, *, replaces: bool) -> Exchange:
        """Scrub and journal the exchange, in place of any earlier version of it."""
        exchange = scrubbed(exchange, self._scrubber)
        upstream = Upstream(self._scrubber.scrub_text(upstream.url or ""), upstream.env)
        self._put(Note(self._run, replaces, upstream, exchange))
        self.purge()
        return exchange

    def purge(self) -> None:
        """Scrub again whatever holds a value that has since turned out to be a secret."""
        stale = self._scrubber.stale
        if stale:
            while stale:
                if note := self._notes.get(stale.pop()):
                    self._put(note._replace(exchange=scrubbed(note.exchange, self._scrubber)))
            with self._surviving():
                self._journal.erase_old_versions()

    def save(self, *, succeeded: bool) -> tuple[int, int]:
        """Write the cassette. Return how many exchanges were saved, and how many wait for `recover`."""
        with closing(self._journal):
            notes = list(self._notes.values())
            if not succeeded and self._path.exists():
                notes = [note for note in notes if not note.replaces]
            if notes:
                try:
                    _apply(self._path, notes, self._upstreams)
                except RetapeError as error:
                    advice = f"\nThe journal has the recording. Put that right, then: retape recover -c {self._path}"
                    raise RetapeError(f"{error}{'' if self.problems else advice}") from error
                with self._surviving():
                    self._journal.remove(notes)
                    self._journal.remove_replacements({n.exchange.request.upstream for n in notes if n.replaces})
            return len(notes), len(self._notes) - len(notes)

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


def recover(path: Path, upstreams: Upstreams) -> int:
    """Write what failed or killed runs recorded, as if each had succeeded. Return how many exchanges that is."""
    with closing(Journal(path)) as journal, store.held(path):
        notes = journal.notes()
        if not notes:
            raise RetapeError(
                f"nothing to recover for {path}. Run this in the folder where you recorded, with the same -c."
            )
        latest = {note.exchange.request.upstream: note.run for note in notes if note.replaces}
        wanted = [note for note in notes if not note.replaces or latest[note.exchange.request.upstream] == note.run]
        _apply(path, wanted, upstreams)
        journal.remove(notes)
        return len(wanted)


def _apply(path: Path, notes: Collection[Note], upstreams: Upstreams) -> None:
    replaced = {note.exchange.request.upstream for note in notes if note.replaces}
    new = {(note.exchange.at, note.exchange.id): note.exchange for note in notes}

    def stays(exchange: Exchange) -> bool:
        name = upstreams.renamed(exchange.request).upstream
        return name not in replaced and (exchange.at, exchange.id) not in new

    with store.changing(path) as recording:
        recording.exchanges = [*filter(stays, recording.exchanges), *new.values()]
        for note in notes:
            name, upstream = note.exchange.request.upstream, note.upstream
            recording.upstreams[name] = upstream.url or ""
            if upstream.env:
                recording.variables[name] = upstream.env
