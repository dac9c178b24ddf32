"""Each exchange of a run as raw text, whole."""

import re

from retape.base.json_values import Json
from retape.protocols.exchange import ungrouped
from retape.traces.trace import TracedMessage, TracedStep
from retape.viewer.model.steps.exchanges import body_text
from retape.viewer.model.steps.parts import ranges, without_pictures

_BETWEEN_MESSAGES = re.compile(r"(,\n {2,4}(?! )|\n  \])")  # in indented JSON


def of(steps: list[TracedStep]) -> Json:
    """Each model request repeats the earlier ones. So a body is given as ranges of `pieces`, which all steps share."""
    numbers: dict[str, int] = {}

    def shown(first_line: str, message: TracedMessage) -> tuple[str, list[tuple[int, int]]]:
        start, *rest = _BETWEEN_MESSAGES.split(without_pictures(body_text(message))[0])
        pieces = [start, *map(str.__add__, rest[::2], rest[1::2])]
        head = [first_line, *(f"{name}: {value}" for name, value in ungrouped(message.headers))]
        return "\n".join(head), list(ranges([numbers.setdefault(piece, len(numbers)) for piece in pieces]))

    exchanges = [
        (shown(f"{step.method} {target(step)}", step.request), shown(str(step.status or "no response"), step.response))
        for step in steps
    ]
    return {"exchanges": exchanges, "pieces": list(numbers)}


def target(step: TracedStep) -> str:
    return step.path + (f"?{step.query}" if step.query else "")
