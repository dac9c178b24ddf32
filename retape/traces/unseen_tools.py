"""Which tools ran where retape could not see them. Such a tool runs for real in replay, too."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator

from retape.cassettes.scrubbing import placeholders
from retape.protocols.dialects import conversation
from retape.protocols.tool_names import stands_for
from retape.traces.steps import Step


class UnseenTools:
    """A result is explained by a tool step between the model's call and the request that carries the result.

    That step is a call of a tool of the same name, or else plain HTTP, which may be any tool's doing.
    """

    def __init__(self) -> None:
        self.names: set[str] = set()
        self._called: defaultdict[str, deque[int]] = defaultdict(deque)  # by tool: the answers that await its result
        self._by_id: dict[str | None, str] = {}  # a request need not repeat the call that its result answers
        self._latest: dict[str | None, int] = {}  # each tool's latest step; plain HTTP is under None
        self._judged: set[str] = set()
        self._scrubbed: set[str] = set()  # the tools that a recording calls with a placeholder

    @property
    def given_placeholders(self) -> set[str]:
        """Those that act on a placeholder in replay. A request that reaches retape with one matches as recorded."""
        return self.names & self._scrubbed

    def watching(self, steps: Iterable[Step]) -> Iterator[Step]:
        """Pass the steps on, so that they are read and parsed only once."""
        for position, step in enumerate(steps):
            if step.kind == "tool" and not step.dropped and not step.protocol.background:
                self._latest[step.protocol.tool] = position
            elif step.protocol.conversation:
                self._see_results(step)
                self._see_calls(step, position)
            yield step

    def _see_calls(self, step: Step, position: int) -> None:
        for call in step.reading.calls if _may_name_tools(step.response.body) and step.reading else ():
            self._called[call.name].append(position)
            self._by_id[call.id] = call.name
            if step.source in ("recorded", "replayed") and placeholders.ANY.search(call.as_text):
                self._scrubbed.add(call.name)

    def _see_results(self, step: Step) -> None:
        dialect = step.protocol.dialect
        if not dialect or step.subject in self._judged or not _may_name_tools(step.request.body):
            return
        self._judged.add(step.subject)
        for tool, id in conversation.unanswered(dialect, step.request.fields):
            if name := tool or self._by_id.get(str(id)):
                since = self._called[name].popleft() if self._called[name] else -1
                if not any(
                    at > since and (seen is None or stands_for(name, seen)) for seen, at in self._latest.items()
                ):
                    self.names.add(name)


def _may_name_tools(body: bytes) -> bool:
    return b"tool" in body or b"function" in body
