"""Of the recorded answers to one request, which are for this caller, and which hold in this run's state."""

from itertools import islice

from msgspec import Struct

from retape.cassettes.answers import Answers, Repeats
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
        self._repeats: dict[int, Repeats] = {}  # by the id of its list, which it keeps alive

    def among(self, entries: list[Entry]) -> Answers:
        """`entries` is one of the cassette's own lists. How far the run has got in it is remembered."""
        if len(entries) < 2:
            return Answers(entries[:], self.used, None)
        repeats = self._repeats.get(id(entries))
        while not (repeats and repeats.catch_up()):
            repeats = self._repeats[id(entries)] = Repeats(entries)
        return Answers(entries, self.used, repeats)

    def stands_alone(self, entry: Entry) -> bool:
        """Whether there is nothing to choose: it is the one answer to its request, for any caller and in any state."""
        cassette, row = self._cassette, entry.row
        alone = cassette.by_key[row.key] == [entry]
        return alone and not cassette.users.presenters and row.upstream not in cassette.with_writes

    def for_caller(self, answers: Answers, asking: Asking) -> tuple[Answers, str]:
        """The answers that this caller may have. If there are none, also the reason."""
        if self._cassette.users.presenters and answers and not (answers := self._for_user(answers, asking)):
            return answers, "it was recorded only for another login"
        if not (repeats := answers.repeats) or len(repeats.askers) < 2 or not answers:
            return answers, ""
        if "" in repeats.askers and not all(entry.row.asker for entry in answers):
            return answers, ""
        request = asking.request
        slow = repeats.has_slow_asker and any(entry.row.asker.startswith(SLOW_ASKER) for entry in answers)
        askers = self._scrubber.asker(request), self._scrubber.stored_asker(request) if slow else ""
        if not repeats.askers.isdisjoint(askers) and (own := answers.where(lambda entry: entry.row.asker in askers)):
            return own, ""
        # An older tag covers all credentials at once. It tells of the password only if there is no other.
        by_password = slow or (callers.passwords(request) and not callers.has_credential_header(request))
        if by_password and callers.passwords(request) and (count := len({each.row.asker for each in answers})) > 1:
            return self.among([]), f"it was recorded with {count} passwords, and this is none of them"
        return answers, ""

    def _for_user(self, answers: Answers, asking: Asking) -> Answers:
        users, presented = self._cassette.users, tokens.presented(asking.clean)
        may_log_in = not answers.repeats or answers.repeats.has_password_login
        if answers.upstream not in users.presenters or (may_log_in and next(iter(answers)).row.login == "password"):
            return answers  # an import may have lost the headers, and a login may come with an old session or none
        who = users.who(presented)
        own = answers.where(lambda entry: users.who(entry.row.presents) == who)
        if who or own:
            return own
        # A caller with no credential, or with one that no recorded login gave out, cannot choose between users.
        several = len({users.who(entry.row.presents) for entry in answers}) > 1
        return self.among([]) if several else answers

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

    def due(self, answers: Answers, asking: Asking) -> Entry | None:
        """The first answer that this run has not had, and that holds now."""
        if not (progress := self.progress(answers.upstream)):
            return next(answers.unused(), None)
        session, first = asking.session, None
        for entry in answers.unused():
            if progress.holds(entry, session):
                if not session or entry.row.session == self._sessions.get(session, session):
                    return entry
                first = first or entry
        return first

    def last(self, answers: Answers, asking: Asking) -> Entry | None:
        """The answer to give again, once none is due."""
        if not self._cassette.with_writes or not (progress := self.progress(answers.upstream)):
            return answers.last()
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

    def patience(self, answers: Answers, asking: Asking, *, parallel: bool) -> float:
        """The seconds for which the request should wait for others that may be on their way. Mostly 0."""
        if not (entry := self._next(answers, asking)) or not (progress := self.progress(entry.row.upstream)):
            return 0
        return progress.patience(entry, asking.session, self.used, parallel=parallel)

    def stop_waiting(self, answers: Answers, asking: Asking) -> None:
        if (entry := self._next(answers, asking)) and (progress := self.progress(entry.row.upstream)):
            progress.stop_waiting(entry)

    def _next(self, answers: Answers, asking: Asking) -> Entry | None:
        return self.due(answers, asking) or next(answers.unused(), None)

    def mismatch(self, answers: Answers, asking: Asking) -> Mismatch | None:
        """Why no answer holds now. None if the request has merely been made more often than it was recorded."""
        if not (progress := self.progress(answers.upstream)) or self.last(answers, asking):
            return None
        unused = list(islice(answers.unused(), _MOST_COMPARED))
        if not unused and not self.is_read(answers[0]):
            return None
        return progress.mismatch(unused or islice(reversed(answers), _MOST_COMPARED), asking.session)
