"""Of the recorded answers to one request, which are for this caller, and which hold in this run's state."""

from collections.abc import Sequence

from msgspec import Struct

from retape.cassettes.cassette import Cassette
from retape.cassettes.order.progress import Mismatch, Progress
from retape.cassettes.scrubbing import callers, tokens
from retape.cassettes.scrubbing.scrubber import SLOW_ASKER, Scrubber
from retape.cassettes.storage.index import Entry
from retape.protocols.exchange import Identity, Request
from retape.protocols.recognition import recognise

_MOST_COMPARED = 20


class Asking(Struct, frozen=True):
    request: Request
    clean: Request  # scrubbed, at least in its head

    @property
    def session(self) -> str:
        return recognise(self.request).session(self.clean)


class Choosing:
    """One run's."""

    def __init__(self, cassette: Cassette, scrubber: Scrubber) -> None:
        self._cassette, self._scrubber = cassette, scrubber
        self._causal = cassette.keys.config.match.order == "causal"
        self.used: set[Identity] = set()
        self._progress: dict[str, Progress] = {}
        self._sessions: dict[str, str] = {}  # the recorded session that each of today's has last followed

    def for_caller(self, answers: list[Entry], asking: Asking) -> tuple[list[Entry], str]:
        """The answers that this caller may have. If there are none, also the reason."""
        if self._cassette.users.presenters and answers and not (answers := self._for_user(answers, asking)):
            return [], "it was recorded only for another login"
        if len(answers) < 2 or not all(entry.row.asker for entry in answers):
            return answers, ""
        request, recorded = asking.request, {entry.row.asker for entry in answers}
        slow = any(asker.startswith(SLOW_ASKER) for asker in recorded)
        askers = self._scrubber.asker(request), self._scrubber.stored_asker(request) if slow else ""
        if own := [entry for entry in answers if entry.row.asker in askers]:
            return own, ""
        # An older tag covers all credentials at once. It tells of the password only if there is no other.
        by_password = slow or (callers.passwords(request) and not callers.has_credential_header(request))
        if len(recorded) > 1 and by_password and callers.passwords(request):
            return [], f"it was recorded with {len(recorded)} passwords, and this is none of them"
        return answers, ""

    def _for_user(self, answers: list[Entry], asking: Asking) -> list[Entry]:
        users, presented = self._cassette.users, tokens.presented(asking.clean)
        row = answers[0].row
        if row.upstream not in users.presenters or row.login == "password":
            return answers  # an import may have lost the headers, and a login may come with an old session or none
        who = users.who(presented)
        own = [entry for entry in answers if users.who(entry.row.presents) == who]
        if own or who:
            return own
        # A caller with no credential, or with one that no recorded login gave out, cannot choose between users.
        several = len({users.who(entry.row.presents) for entry in answers}) > 1
        return [] if several else answers

    def progress(self, upstream: str) -> Progress | None:
        """None if the order of this upstream's calls does not matter."""
        if not self._causal or upstream not in self._cassette.with_writes:
            return None
        timeline = self._cassette.timeline(upstream)
        if (progress := self._progress.get(upstream)) is None:
            progress = self._progress[upstream] = Progress(timeline)
        elif progress.timeline is not timeline:
            progress.follow(timeline)
        return progress

    def due(self, answers: Sequence[Entry], asking: Asking) -> Entry | None:
        """The first answer that this run has not had, and that holds now."""
        if not answers or not (progress := self.progress(answers[0].row.upstream)):
            for entry in answers:
                if entry.identity not in self.used:
                    return entry
            return None
        session, first = asking.session, None
        for entry in answers:
            if entry.identity not in self.used and progress.holds(entry, session):
                if not session or entry.row.session == self._sessions.get(session, session):
                    return entry
                first = first or entry
        return first

    def last(self, answers: Sequence[Entry], asking: Asking) -> Entry | None:
        """The answer to give again, once none is due."""
        if not answers or not (progress := self.progress(answers[0].row.upstream)):
            return answers[-1] if answers else None
        session = asking.session
        return next((entry for entry in reversed(answers) if progress.may_stand_again(entry, session)), None)

    def is_read(self, entry: Entry) -> bool:
        """Whether the call changes nothing, whatever its method."""
        row = entry.row
        if row.login in tokens.TRUE_LOGINS:
            return True
        if row.upstream not in self._cassette.with_writes:
            return row.footprint is not None
        event = self._cassette.timeline(row.upstream).events.get(entry)
        return event is not None and event.is_read

    def take(self, entry: Entry, asking: Asking, at: int) -> None:
        self.used.add(entry.identity)
        if entry.row.footprint:
            self.make(entry, asking, at)

    def make(self, entry: Entry, asking: Asking, at: int) -> None:
        """The call has taken effect, whoever answered it."""
        if progress := self.progress(entry.row.upstream):
            if session := asking.session:
                self._sessions[session] = entry.row.session
            progress.make(entry, session, at)

    def patience(self, answers: Sequence[Entry], asking: Asking, *, parallel: bool) -> float:
        """The seconds for which the request should wait for others that may be on their way. Mostly 0."""
        if not (entry := self._next(answers, asking)) or not (progress := self.progress(entry.row.upstream)):
            return 0
        return progress.patience(entry, asking.session, self.used, parallel=parallel)

    def stop_waiting(self, answers: Sequence[Entry], asking: Asking) -> None:
        if (entry := self._next(answers, asking)) and (progress := self.progress(entry.row.upstream)):
            progress.stop_waiting(entry)

    def _next(self, answers: Sequence[Entry], asking: Asking) -> Entry | None:
        return self.due(answers, asking) or next((each for each in answers if each.identity not in self.used), None)

    def mismatch(self, answers: Sequence[Entry], asking: Asking) -> Mismatch | None:
        """Why no answer holds now. None if the request has merely been made more often than it was recorded."""
        if not (progress := self.progress(answers[0].row.upstream)) or self.last(answers, asking):
            return None
        unused = [entry for entry in answers if entry.identity not in self.used]
        if not unused and not self.is_read(answers[0]):
            return None
        return progress.mismatch((unused or answers[::-1])[:_MOST_COMPARED], asking.session)
