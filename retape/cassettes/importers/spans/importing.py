"""Adds the tool calls in traces to a recording, and accounts for every span."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from retape.base.json_values import digest
from retape.base.wording import plural
from retape.cassettes.importers.spans import exchanges, messages, otlp
from retape.cassettes.importers.spans.calls import Call
from retape.cassettes.importers.spans.content import Limits
from retape.cassettes.importers.spans.conversations import Conversations
from retape.cassettes.importers.spans.gaps import Gaps
from retape.cassettes.matching.keys import Keys
from retape.cassettes.order.episodes import TRACED
from retape.cassettes.scrubbing.scrubber import Scrubber
from retape.cassettes.storage.store import Recording
from retape.config import Config
from retape.errors import RetapeError
from retape.protocols import functions
from retape.protocols.addresses import Upstreams
from retape.protocols.exchange import Exchange

_MOST_SHOWN = 10
_AFTER_A_GAP = "it may have seen a write that was skipped"
_IMPORTED_BEFORE = "the cassette has it already"
_CAPTURE = (
    "Most instrumentations capture content only if asked, as with OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT."
)


@dataclass
class TracesReport:
    """What became of the traces. Its texts are scrubbed."""

    files: str
    imported: Counter[str] = field(default_factory=Counter)  # calls by tool
    conversations: int = 0
    skipped: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # places by reason
    notes: list[str] = field(default_factory=list)

    def lines(self) -> Iterator[str]:
        tools = ", ".join(f"{name} {count}" for name, count in self.imported.most_common())
        calls, conversations = plural(self.imported.total(), "tool call"), plural(self.conversations, "conversation")
        yield f"{self.files}: imported {calls} from {conversations}" + f" ({tools})" * bool(tools)
        yield from self.rest()
        yield "these calls replay under --in-process, and `retape world learn` learns from them"

    def rest(self) -> Iterator[str]:
        for reason, places in self.skipped.items():
            yield f"skipped {len(places)}: {reason}"
            yield from (f"  {each}" for each in places[:_MOST_SHOWN])
            if len(places) > _MOST_SHOWN:
                yield f"  and {len(places) - _MOST_SHOWN} more"
        yield from self.notes


class Traces:
    def __init__(self, files: Sequence[otlp.File]) -> None:
        """Raises RetapeError if a file is not whole OTLP JSON."""
        self._files, self._read = ", ".join(str(each.path) for each in files), otlp.read(files)
        self._limits = Limits(self._read.spans)
        self._conversations = Conversations(self._read.spans, self._limits)

    def add_to(
        self, recording: Recording, config: Config, environ: Mapping[str, str], scrubber: Scrubber
    ) -> TracesReport:
        """Calls keep their own times, so that traces can be imported in any order."""
        kept, skipped = self._sorted_out(recording, config, scrubber)
        keys = Keys(config, Upstreams(recording.upstreams), environ, in_process=True)
        clean = scrubber.scrub_all(exchange for _, exchange in kept)
        recording.exchanges += [each.but(id=keys.of(each.request).id) for each in clean]
        recording.exchanges.sort(key=lambda each: each.at)
        recording.upstreams[functions.UPSTREAM] = functions.URL

        def shown(text: str) -> str:
            return scrubber.scrub_text(text.encode(errors="replace").decode())

        report = TracesReport(
            self._files, Counter(shown(call.name) for call, _ in kept), len({each.run for each in clean})
        )
        for call, reason in skipped:
            report.skipped[reason].append(shown(f"{call.span.where}  span {call.span.id}  {call.name}".rstrip()))
        report.notes = [shown(each) for each in self._notes([call for call, _ in kept])]
        if not kept and _IMPORTED_BEFORE not in report.skipped:
            cause = "none of its tool calls is whole" if skipped else "it shows no call of a tool"
            heading = f"{self._files}: nothing can be imported: {cause}. The cassette was not changed."
            raise RetapeError("\n".join([heading, *report.rest(), _CAPTURE]))
        return report

    def _sorted_out(
        self, recording: Recording, config: Config, scrubber: Scrubber
    ) -> tuple[list[tuple[Call, Exchange]], list[tuple[Call, str]]]:
        """The calls to import, and the others with the reason."""
        runs = {
            trace: f"{TRACED}{digest(trace.encode(errors='replace').hex())[:12]}" for trace in self._conversations.calls
        }
        calls = [(call, runs[trace]) for trace, each in self._conversations.calls.items() for call in each]
        kept, skipped, gaps, latest = [], [], Gaps(config), -1
        taken = {each.at: each for each in recording.exchanges}
        for call, run in sorted(calls, key=lambda each: each[0].start):
            exchange, flaw = exchanges.exchange(call, run), exchanges.flaw(call, self._limits)
            reason = call.left_out or flaw or (_AFTER_A_GAP if gaps.precede(exchange) else "")
            if reason and not call.left_out:
                gaps.leave(call.name, exchange, has_arguments=exchanges.has_arguments(call, self._limits))
            elif not reason:
                latest = max(latest + 1, exchange.at)  # no two exchanges of a cassette have the same time
                while (other := taken.get(latest)) and not _is_same(other, exchange):
                    latest += 1
                reason = _IMPORTED_BEFORE if other else ""
            if reason:  # its credentials may be echoed in a call that is kept
                scrubber.scrub(exchange.request)
                scrubber.scrub(exchange.response)
                skipped.append((call, reason))
            else:
                kept.append((call, exchange.but(at=latest)))
        return kept, skipped

    def _notes(self, kept: list[Call]) -> Iterator[str]:
        read, models = self._read, self._conversations.models
        if models:
            yield (
                f"not replayable: {plural(len(models), 'model span')}. "
                "A trace lacks the bytes on the wire, so keep the model live, recorded or mocked"
            )
        if unreadable := [each for each in models if messages.is_unreadable(each)]:
            yield (
                f"messages are truncated or redacted in {len(unreadable)} of them, first at {unreadable[0].where}. "
                "A call that only they showed is missing"
            )
        if others := len(read.spans) - len(models) - len(self._conversations.tools):
            yield f"not replayable: {plural(others, 'other span')}, such as agents, retrievers and HTTP requests"
        if read.repeats:
            yield f"read once: {plural(read.repeats, 'span')} that the exporter repeated"
        if read.unrelated:
            yield f"not read: {plural(read.unrelated, 'item')} of metrics, or of logs that name no span"
        ids = {(each.trace, each.id) for each in read.spans}
        if partial := {
            each.span.trace for each in kept if each.span.parent and (each.span.trace, each.span.parent) not in ids
        }:
            yield f"warning: a parent span is missing from {plural(len(partial), 'trace')}, so calls may be missing too"
        if len(origins := sorted({_origin(each.span) for each in kept})) > 1:
            yield (
                f"warning: the calls come from {', '.join(origins[:_MOST_SHOWN])}. "
                "If those do not share their data, import each into its own cassette"
            )


def _is_same(stored: Exchange, new: Exchange) -> bool:
    """For two exchanges at the same time. A later export may begin in the middle of the conversation."""
    alike = (stored.request.path, stored.response.wait) == (new.request.path, new.response.wait)
    return (
        stored.run.startswith(TRACED) and alike and (stored.run == new.run or stored.request.body == new.request.body)
    )


def _origin(span: otlp.Span) -> str:
    names = ("service.name", "deployment.environment.name", "deployment.environment")
    return " in ".join(str(span.resource[name]) for name in names if name in span.resource) or "an unnamed service"
