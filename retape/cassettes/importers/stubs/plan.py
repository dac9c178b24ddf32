"""Decides what each stub of an import becomes: an exchange, a mock, or a line in the report."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from retape.cassettes.importers import conversion
from retape.cassettes.importers.captured import Captured
from retape.cassettes.importers.report import Report, Skipped
from retape.cassettes.importers.stubs import ranking, templates
from retape.cassettes.importers.stubs.placing import Placed, Placing
from retape.cassettes.importers.stubs.sealing import Sealing
from retape.cassettes.importers.stubs.stub import NO_DELAY, Stubs, UnsupportedError
from retape.cassettes.matching.keys import Keys
from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.config import Mock, Reply
from retape.protocols.conditions import Conditions
from retape.protocols.exchange import Exchange, Message, Response, grouped
from retape.protocols.selector import When
from retape.protocols.wire import bodies

_NO_UPSTREAM = "no upstream has a URL that it matches; name one with -u"
_HIDDEN = "it never answers, because another stub for the same requests comes first"


class Entry(NamedTuple):
    """A stub, for the report."""

    report: Report
    placed: Placed

    def listed(self, reason: str) -> Skipped:
        return Skipped(self.placed.stub.number, reason, str(self.placed.stub))

    def skip(self, reason: str) -> None:
        self.report.skipped.append(self.listed(reason))

    def note_losses(self, *more: str) -> None:
        self.report.changed += map(self.listed, (*self.placed.stub.losses, *more))


class Plan:
    """First scrub `samples` together with all else that is imported. Then ask for `results`."""

    def __init__(
        self, sources: Sequence[tuple[Stubs, Report]], root: str | None, keys: Keys, scrubber: Scrubber
    ) -> None:
        reports = [report for _, report in sources]
        self._reports, self._keys, self._scrubber = reports, keys, scrubber
        placing = Placing(keys.upstreams, [stub for each, _ in sources for stub in each.stubs], root)
        placed = []
        for source, (each, report) in enumerate(sources):
            report.of_stubs = True
            for stub in each.stubs:
                placed += (found := placing.of(stub, source))
                if not found:
                    scrubber.scrub(Response(status=stub.status, headers=stub.response.headers, body=stub.response.body))
                    report.skipped.append(Skipped(stub.number, _NO_UPSTREAM, str(stub)))
        self._placed, hidden = ranking.in_order(placed)
        for one in hidden:
            Entry(reports[one.source], one).skip(_HIDDEN)
        # A hidden stub's secrets may be echoed by another.
        converted = [self._sample(one, -at) for at, one in enumerate((*self._placed, *hidden), 1)]
        self.samples = [sample for sample, _ in converted]
        self._placed = [
            one.but(flaw=one.stub.flaw or flaw) for one, (_, flaw) in zip(self._placed, converted, strict=False)
        ]
        pairs = sorted(zip((*self._placed, *hidden), self.samples, strict=True), key=lambda pair: pair[0].stub.number)
        # A token that one stub hands out and another asks for must be known as handed out, not as the agent's own.
        scrubber.scrub_all(sample for _, sample in pairs)
        for one, sample in pairs:
            scrubber.learn_route(one.route)
            Sealing(scrubber, sample.request).of(one.conditions)

    def _sample(self, placed: Placed, at: int) -> tuple[Exchange, str]:
        """The stub's response, to its exact request or else to a bare one."""
        stub = placed.stub
        captured = Captured(
            method=stub.method or "POST",
            url=placed.root + stub.exact.target if stub.exact else placed.route.url,
            request=stub.exact.message if stub.exact else Message(),
            status=stub.status,
            response=stub.response,
            wait=stub.wait,
        )
        return conversion.exchange(captured, placed.route, self._keys.upstreams, at)

    def results(self, clean: Sequence[Exchange]) -> tuple[list[tuple[Entry, Exchange]], list[tuple[Entry, Mock]]]:
        """`clean` is `samples`, scrubbed. The mocks come in the order in which they must be tried."""
        sealed = [
            Sealing(self._scrubber, clean[at].request).of(each.conditions) for at, each in enumerate(self._placed)
        ]
        placed = ranking.without_lost_state(
            [each.but(unsure=each.stub.unsure or doubt) for each, (_, doubt) in zip(self._placed, sealed, strict=True)]
        )
        exact = {
            at: self.samples[at].request
            for at, stub in enumerate(each.stub for each in placed)
            if stub.exact and not (stub.flaw or stub.templated or stub.needs or stub.sets)
            # An exchange is served whatever the credential, and a stub only for its own.
            if clean[at].request == self.samples[at].request
        }
        recorded = ranking.uncontested(placed, exact, {at: self._keys.of(clean[at].request).key for at in exact})
        entries = [Entry(self._reports[each.source], each) for each in placed]
        mocks = [
            (entry, self._mock(entry, sealed[at][0], clean[at].response))
            for at, entry in enumerate(entries)
            if at not in recorded
        ]
        in_file_order = sorted(recorded, key=lambda at: (placed[at].source, placed[at].stub.number))
        return [(entries[at], clean[at]) for at in in_file_order], list(_needed(mocks))

    def _mock(self, entry: Entry, conditions: Conditions, response: Response) -> Mock:
        stub, scrub = entry.placed.stub, self._scrubber.scrub_text
        needs, sets = ({scrub(k): scrub(v) for k, v in flags.items()} for flags in (stub.needs, stub.sets))
        when = When(
            upstream=entry.placed.route.upstream,
            method=stub.method,
            request=conditions if conditions != Conditions() else None,
        )
        try:
            if stub.unsure or stub.flaw:
                raise UnsupportedError(stub.flaw or stub.unsure)
            reply = _reply(response, entry.placed)
        except UnsupportedError as error:
            entry.skip(str(error))
            return Mock("pass", when, needs, sets)
        entry.note_losses(*[NO_DELAY] * bool(stub.wait))
        return Mock(reply, when, needs, sets)


def _reply(response: Response, placed: Placed) -> Reply:
    def written(text: str) -> str:
        return templates.from_handlebars(text, placed.prefix) if placed.stub.templated else templates.literal(text)

    if response.status > 599:
        raise UnsupportedError("a mock's status cannot be above 599")
    headers = grouped(tuple((name, written(value)) for name, value in response.headers))
    if (text := bodies.as_text(response.body)) is None:
        return Reply(status=response.status, headers=dict(headers), base64=response.body)
    return Reply(status=response.status, headers=dict(headers), body=written(text))


def _needed(mocks: list[tuple[Entry, Mock]]) -> Iterator[tuple[Entry, Mock]]:
    """A mock that passes is there only to set a flag, or to keep a later one from answering."""
    for at, (entry, mock) in enumerate(mocks):
        later = (other.placed for other, its_mock in mocks[at + 1 :] if its_mock.replies or its_mock.sets)
        if mock.replies or mock.sets or any(ranking.may_overlap(entry.placed, each) for each in later):
            yield entry, mock
