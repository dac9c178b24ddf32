"""A step's word diffs: of a miss against the nearest recording, or of what a fault damaged against the truth."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from retape.base.json_values import at, parse_json
from retape.base.word_diffs import FULL, Contrast
from retape.cassettes.matching.differences import differences
from retape.protocols.dialects import conversation
from retape.protocols.dialects.carried_results import as_response
from retape.protocols.dialects.dialect import Dialect
from retape.protocols.exchange import Request, Response
from retape.protocols.protocol import Protocol
from retape.protocols.wire.bodies import as_text
from retape.traces.trace import StepDiff

MOST_VALUES = 50


class Mismatches(NamedTuple):
    """A miss's diff before it is cut into pieces, in which a secret could no longer be found."""

    contrasts: tuple[Contrast, ...]
    more: int
    cause: str
    advice: str

    def scrubbed(self, scrub: Callable[[str], str]) -> "Mismatches":
        contrasts = (Contrast(scrub(where), scrub(was), scrub(now), by) for where, was, now, by in self.contrasts)
        return Mismatches(tuple(contrasts), self.more, scrub(self.cause), scrub(self.advice))


def of_miss(miss: Mismatches) -> StepDiff:
    return StepDiff([each.diff(FULL) for each in miss.contrasts], miss.more, miss.cause, miss.advice)


def of_fault(protocol: Protocol, true: Response, damaged: Response) -> StepDiff | None:
    """None unless the fault changed what a whole answer says."""
    if damaged.broken or damaged.status != true.status:
        return None
    was, now = _content(protocol, true), _content(protocol, damaged)
    if was.keys() != now.keys():  # such as JSON that no longer parses
        was, now = ({"text": as_text(response.body)} for response in (true, damaged))
    found = list(differences(was, now))
    shown = [each.narrowed().contrast.diff(FULL) for each in found[:MOST_VALUES]]
    return StepDiff(shown, len(found) - len(shown)) if found else None


def of_results(dialect: Dialect, true: Request, damaged: Request) -> StepDiff | None:
    """What faults changed in the tools' results that a model request carries."""
    found = []
    for (tool, was), (_, now) in zip(_results(dialect, true), _results(dialect, damaged), strict=False):
        if was.keys() != now.keys():  # such as JSON that no longer parses
            was, now = {"text": was["text"]}, {"text": now["text"]}
        form = "json" if "json" in was else "text"
        found += [(tool, each) for each in differences(was[form], now[form], (form,))]
    shown = [
        each.narrowed().contrast._replace(where=f"{tool} {each.where}".strip()).diff(FULL)
        for tool, each in found[:MOST_VALUES]
    ]
    return StepDiff(shown, len(found) - len(shown)) if found else None


def _results(dialect: Dialect, request: Request) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each result's tool, and the result as text and, if it is that, as JSON."""
    body = parse_json(request.body, as_written=True) or {}
    for result in conversation.read(dialect, body).results:
        content = at(body, *result.slot.place, result.slot.field)
        text = "\n".join(as_response(at(content, *place)).body.decode() for place in dialect.payloads(content))
        value = parse_json(text, as_written=True)
        yield result.tool, {"text": text} | ({} if value is None else {"json": value})


def _content(protocol: Protocol, response: Response) -> dict[str, Any]:
    if protocol.conversation and (answer := protocol.answer(response)):
        calls = [{"name": call.name, "arguments": call.arguments} for call in answer.tool_calls]
        return {"answer": {"text": answer.text, "tool_calls": calls, "finish": answer.finish}}
    result = protocol.result(response)
    return {"text": as_text(response.body)} if result is None else {"json": result}
